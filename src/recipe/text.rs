//! The text form of a recipe: `SCHEME(option=value switch ...)[CHILD, CHILD]`.

use super::{Node, Recipe};
use crate::error::{Error, Result};
use crate::schemes::{Fuse, OtherAxes, Rotation, Scheme};
use fftune_kernels::spec::Settings;
use std::fmt;
use std::str::FromStr;

const MAX_DEPTH: usize = 32;

const FUSES: &[(&str, Fuse)] =
    &[("off", Fuse::Off), ("previous", Fuse::Previous), ("next", Fuse::Next)];
const ROTATIONS: &[(&str, Rotation)] =
    &[("XY_Z", Rotation::LastToFront), ("Z_XY", Rotation::FirstToBack)];
const AXES: &[(&str, OtherAxes)] = &[("columns", OtherAxes::Columns), ("rows", OtherAxes::Rows)];

/// Each on-or-off setting, with its name.
pub(crate) fn switches(settings: &mut Settings) -> [(&'static str, &mut bool); 14] {
    [
        ("pad", &mut settings.padding),
        ("half", &mut settings.exchange_in_parts),
        ("products", &mut settings.twiddle_products),
        ("stage-in", &mut settings.staged_load),
        ("stage-out", &mut settings.staged_store),
        ("paired", &mut settings.mirror_butterflies),
        ("skip", &mut settings.skips),
        ("stream", &mut settings.streaming),
        ("keep", &mut settings.keeps_result),
        ("admit", &mut settings.admits_next),
        ("usher", &mut settings.ushers_next),
        ("prefetch", &mut settings.prefetch),
        ("diagonal", &mut settings.diagonal),
        ("wide", &mut settings.wide),
    ]
}

fn join<T: ToString>(items: impl IntoIterator<Item = T>, separator: &str) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(separator)
}

fn named<T: PartialEq>(key: &str, names: &[(&str, T)], value: Option<T>) -> Option<String> {
    let (name, _) = names.iter().find(|(_, known)| Some(known) == value.as_ref())?;
    Some(format!("{key}={name}"))
}

fn kernel_words(mut settings: Settings) -> Vec<String> {
    let mut words = Vec::new();
    if !settings.radices.is_empty() {
        words.push(format!(
            "radices={}",
            join(settings.radices.iter().map(|axis| join(axis, "x")), "/")
        ));
    }
    let counts = [
        ("threads", settings.threads),
        ("width", settings.width),
        ("cluster", settings.cluster),
        ("blocks", settings.resident_blocks),
    ];
    words.extend(
        counts.iter().filter(|(_, count)| *count > 0).map(|(key, count)| format!("{key}={count}")),
    );
    words.extend(
        switches(&mut settings).iter().filter(|(_, on)| **on).map(|(name, _)| name.to_string()),
    );
    words
}

impl fmt::Display for Node {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let choices = self.choices;
        let options = [
            choices.split.map(|split| format!("split={split}")),
            choices.padded.map(|padded| format!("padded={padded}")),
            named("rotation", ROTATIONS, choices.rotation),
            named("axes", AXES, choices.axes),
            choices.pitch.map(|pitch| format!("pitch={pitch}")),
            named("fuse", FUSES, choices.fuse),
            choices.lag.map(|lag| format!("lag={lag}")),
        ];
        let words = join(
            options
                .into_iter()
                .flatten()
                .chain(self.kernel.clone().into_iter().flat_map(kernel_words)),
            " ",
        );
        f.write_str(self.scheme.name())?;
        if !words.is_empty() {
            write!(f, "({words})")?;
        }
        if !self.children.is_empty() {
            write!(f, "[{}]", join(&self.children, ", "))?;
        }
        Ok(())
    }
}

impl fmt::Display for Recipe {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

fn invalid(reason: String) -> Error {
    Error::invalid("recipe", reason)
}

/// Quotes the start of some text, which may be of any size.
fn excerpt(text: &str) -> String {
    format!("{:?}", text.chars().take(40).collect::<String>())
}

fn number<T: FromStr>(key: &str, text: &str) -> Result<T> {
    text.parse()
        .map_err(|_| invalid(format!("{key} needs a whole number in range, not {}", excerpt(text))))
}

fn choice<T: Copy>(key: &str, names: &[(&str, T)], text: &str) -> Result<T> {
    let known = names.iter().find(|(name, _)| name.eq_ignore_ascii_case(text));
    let options = || join(names.iter().map(|(name, _)| name), ", ");
    known
        .map(|(_, value)| *value)
        .ok_or_else(|| invalid(format!("{key} is one of {}, not {}", options(), excerpt(text))))
}

fn set_option(node: &mut Node, word: &str) -> Result<()> {
    let unknown = || invalid(format!("unknown option {}", excerpt(word)));
    let Some((key, value)) = word.split_once('=') else {
        let switch = switches(node.kernel.get_or_insert_default())
            .into_iter()
            .find(|(name, _)| *name == word);
        *switch.ok_or_else(unknown)?.1 = true;
        return Ok(());
    };
    match key {
        "split" => node.choices.split = Some(number(key, value)?),
        "padded" => node.choices.padded = Some(number(key, value)?),
        "rotation" => node.choices.rotation = Some(choice(key, ROTATIONS, value)?),
        "axes" => node.choices.axes = Some(choice(key, AXES, value)?),
        "pitch" => node.choices.pitch = Some(number(key, value)?),
        "fuse" => node.choices.fuse = Some(choice(key, FUSES, value)?),
        "lag" => node.choices.lag = Some(number(key, value)?),
        "threads" => node.kernel.get_or_insert_default().threads = number(key, value)?,
        "width" => node.kernel.get_or_insert_default().width = number(key, value)?,
        "cluster" => node.kernel.get_or_insert_default().cluster = number(key, value)?,
        "blocks" => node.kernel.get_or_insert_default().resident_blocks = number(key, value)?,
        "radices" => {
            let axis = |text: &str| text.split('x').map(|radix| number(key, radix)).collect();
            node.kernel.get_or_insert_default().radices =
                value.split('/').map(axis).collect::<Result<_>>()?;
        }
        _ => return Err(unknown()),
    }
    Ok(())
}

fn take(rest: &mut &str, sign: char) -> bool {
    rest.trim_start().strip_prefix(sign).map(|after| *rest = after).is_some()
}

fn parse_node(rest: &mut &str, depth: usize) -> Result<Node> {
    if depth > MAX_DEPTH {
        return Err(invalid(format!("it is nested more than the limit of {MAX_DEPTH} deep")));
    }
    let text = rest.trim_start();
    let (name, after) =
        text.split_at(text.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(text.len()));
    let mut node = Node::new(name.parse()?);
    *rest = after;
    if take(rest, '(') {
        let (options, after) = rest
            .split_once(')')
            .ok_or_else(|| invalid(format!("the options of {name} lack their `)`")))?;
        for word in options.split([' ', ',', '\t', '\n']).filter(|word| !word.is_empty()) {
            set_option(&mut node, word)?;
        }
        node.kernel.take_if(|settings| *settings == Settings::default());
        *rest = after;
    }
    if take(rest, '[') {
        loop {
            node.children.push(parse_node(rest, depth + 1)?);
            if take(rest, ']') {
                break;
            }
            if !take(rest, ',') {
                return Err(invalid(format!("expected `,` or `]` before {}", excerpt(rest))));
            }
        }
    }
    Ok(node)
}

impl FromStr for Scheme {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let names: Vec<_> = Self::ALL.iter().map(|scheme| (scheme.name(), *scheme)).collect();
        choice("a scheme", &names, text)
    }
}

impl FromStr for Recipe {
    type Err = Error;

    fn from_str(mut text: &str) -> Result<Self> {
        let root = parse_node(&mut text, 1)?;
        match text.trim() {
            "" => Ok(Self(root)),
            extra => Err(invalid(format!("unexpected {} after the end", excerpt(extra)))),
        }
    }
}

impl serde::Serialize for Recipe {
    fn serialize<S: serde::Serializer>(
        &self,
        serializer: S,
    ) -> std::result::Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> serde::Deserialize<'de> for Recipe {
    fn deserialize<D: serde::Deserializer<'de>>(
        deserializer: D,
    ) -> std::result::Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
    }
}
