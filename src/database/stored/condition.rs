//! The condition of a rule: clauses such as `rank=3 any_length=50,100 points<4096`, all of which must hold.

use std::cmp::Ordering;
use std::str::FromStr;

/// A number that a clause can ask about.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Quantity {
    Rank,
    ProblemRank,
    /// The length of this axis.
    Length(usize),
    /// At least this many of the lengths.
    SomeLengths(usize),
    EveryLength,
    Points,
    /// How many times the node's points fit in a block's shared memory.
    FitInShared,
}

/// A word that a clause can ask about.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Property {
    Leaf,
    Kind,
    Precision,
    Placement,
    Packed,
    UnitStride,
    /// The scheme that the rules prefer for the first two axes.
    Plane,
}

const QUANTITIES: &[(&str, Quantity)] = &[
    ("rank", Quantity::Rank),
    ("problem_rank", Quantity::ProblemRank),
    ("x", Quantity::Length(0)),
    ("y", Quantity::Length(1)),
    ("z", Quantity::Length(2)),
    ("any_length", Quantity::SomeLengths(1)),
    ("two_lengths", Quantity::SomeLengths(2)),
    ("every_length", Quantity::EveryLength),
    ("points", Quantity::Points),
    ("fit_in_shared", Quantity::FitInShared),
];

/// With the words that each takes; none for the name of a scheme.
const PROPERTIES: &[(&str, Property, &[&str])] = &[
    ("leaf", Property::Leaf, &[]),
    ("kind", Property::Kind, &["c2c", "r2c", "c2r"]),
    ("precision", Property::Precision, &["f32", "f64"]),
    ("placement", Property::Placement, &["in", "out"]),
    ("packed", Property::Packed, &["yes", "no"]),
    ("unit_stride", Property::UnitStride, &["yes", "no"]),
    ("plane", Property::Plane, &[]),
];

/// What a number is held against.
#[derive(Clone, Debug, PartialEq)]
pub enum Test {
    OneOf(Vec<f64>),
    PowerOfTwo,
    /// The number compares to the bound in one of these ways.
    Bound(f64, &'static [Ordering]),
}

impl Test {
    pub fn passes(&self, number: f64) -> bool {
        match self {
            Self::OneOf(numbers) => numbers.contains(&number),
            Self::PowerOfTwo => number.fract() == 0.0 && (number as u64).is_power_of_two(),
            Self::Bound(bound, orderings) => orderings.contains(&number.total_cmp(bound)),
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Clause {
    Number(Quantity, Test),
    Word(Property, Vec<String>),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Condition(pub Vec<Clause>);

fn number(text: &str) -> Result<f64, String> {
    let number = text.parse().ok().filter(|number: &f64| number.is_finite());
    number.ok_or_else(|| format!("{text:?} is not a number"))
}

fn test(operator: &str, values: &str) -> Result<Test, String> {
    let orderings: &[Ordering] = match operator {
        "=" if values == "pow2" => return Ok(Test::PowerOfTwo),
        "=" => return values.split(',').map(number).collect::<Result<_, _>>().map(Test::OneOf),
        "<" => &[Ordering::Less],
        "<=" => &[Ordering::Less, Ordering::Equal],
        ">" => &[Ordering::Greater],
        ">=" => &[Ordering::Greater, Ordering::Equal],
        _ => return Err("the comparisons are =, <, <=, > and >=".into()),
    };
    Ok(Test::Bound(number(values)?, orderings))
}

fn clause(text: &str) -> Result<Clause, String> {
    const SIGNS: [char; 3] = ['=', '<', '>'];
    let (subject, rest) = text.split_at(text.find(SIGNS).unwrap_or(text.len()));
    let values = rest.trim_start_matches(SIGNS);
    let operator = &rest[..rest.len() - values.len()];
    if let Some((_, quantity)) = QUANTITIES.iter().find(|(name, _)| *name == subject) {
        return Ok(Clause::Number(*quantity, test(operator, values)?));
    }
    let known = PROPERTIES.iter().find(|(name, ..)| *name == subject);
    let (_, property, allowed) = known.ok_or("nothing has that name")?;
    if operator != "=" {
        return Err("a word is compared with =".into());
    }
    let word = |word: &str| match allowed {
        [] => super::rows::scheme_name(word),
        _ if allowed.contains(&word) => Ok(word.to_owned()),
        _ => Err(format!("it is one of {}", allowed.join(", "))),
    };
    Ok(Clause::Word(*property, values.split(',').map(word).collect::<Result<_, _>>()?))
}

impl FromStr for Condition {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let named = |text| clause(text).map_err(|reason| format!("condition {text:?}: {reason}"));
        text.split_whitespace().map(named).collect::<Result<_, _>>().map(Self)
    }
}
