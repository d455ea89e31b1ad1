//! Finds the runs of a routine's statements that one loop can do, with the same bits as a result.
//!
//! A loop's time goes on its loads and stores, so a run costs little more than one statement.

use fftune_kernels::ir::{Computation, Operator, Type, Value};

/// `((of + before) >> shift & mask) + after`, in wrapping integers.
#[derive(Clone, Copy)]
pub struct Field {
    pub of: Value,
    pub before: u64,
    pub shift: u32,
    pub mask: u64,
    pub after: u64,
}

#[derive(Clone)]
pub enum Fused {
    /// The highest power comes first.
    Polynomial {
        of: Value,
        coefficients: Vec<f64>,
    },
    Field(Field),
    /// The reals that are compared, the real to take if that holds, and the one to take otherwise.
    IfLess([Value; 4]),
    IfEqual([Value; 4]),
    IfBetween([Value; 5]),
}

impl Fused {
    pub fn operands(&self) -> Vec<Value> {
        match self {
            Self::Polynomial { of, .. } | Self::Field(Field { of, .. }) => vec![*of],
            Self::IfLess(all) | Self::IfEqual(all) => all.to_vec(),
            Self::IfBetween(all) => all.to_vec(),
        }
    }
}

/// Knows how each value so far was made.
pub struct Fuser {
    types: Vec<Type>,
    definitions: Vec<Option<Computation>>,
    fused: Vec<Option<Fused>>,
}

impl Fuser {
    pub fn new(types: Vec<Type>) -> Self {
        Self { definitions: vec![None; types.len()], fused: vec![None; types.len()], types }
    }

    /// Gives another way to the value, which may do the work of earlier statements as well.
    pub fn define(&mut self, value: Value, how: Computation) -> Option<Fused> {
        let is_real = self.is_real(value);
        let fused = match how {
            Computation::MultiplyAdd { factors: [a, b], addend, signs } => {
                let signs = [signs.minus_product, signs.minus_addend];
                self.polynomial([a, b, addend], signs)
                    .or_else(|| self.polynomial([b, a, addend], signs))
            }
            Computation::Binary(operator, a, b) if !is_real => self.field(operator, a, b),
            Computation::Select { condition, then, otherwise } if is_real => {
                self.choice(condition, then, otherwise)
            }
            _ => None,
        };
        // A later statement must not read a variable in this one's place.
        let is_settled = !how.operands().into_iter().any(|it| self.may_change(it));
        if is_settled || matches!(how, Computation::Variable(_)) {
            self.definitions[value.0 as usize] = Some(how);
            self.fused[value.0 as usize] = fused.clone();
        }
        fused
    }

    pub fn may_change(&self, value: Value) -> bool {
        matches!(self.definition(value), Some(Computation::Variable(_)))
    }

    fn definition(&self, value: Value) -> Option<Computation> {
        self.definitions[value.0 as usize]
    }

    fn is_real(&self, value: Value) -> bool {
        self.types[value.0 as usize] == Type::Real
    }

    /// Unless it is zero, whose sign a change of signs could lose.
    fn coefficient(&self, value: Value) -> Option<f64> {
        let Computation::Real(bits) = self.definition(value)? else { return None };
        Some(f64::from_bits(bits)).filter(|it| *it != 0.0)
    }

    fn polynomial(
        &self,
        [higher, of, addend]: [Value; 3],
        are_negated: [bool; 2],
    ) -> Option<Fused> {
        let [sign, own_sign] = are_negated.map(|it| if it { -1.0 } else { 1.0 });
        let higher = match &self.fused[higher.0 as usize] {
            Some(Fused::Polynomial { of: same, coefficients }) if *same == of => {
                coefficients.clone()
            }
            _ => vec![self.coefficient(higher)?],
        };
        let own = own_sign * self.coefficient(addend)?;
        let coefficients = higher.iter().map(|it| sign * it).chain([own]).collect();
        Some(Fused::Polynomial { of, coefficients })
    }

    fn field(&self, operator: Operator, left: Value, right: Value) -> Option<Fused> {
        let literal = |value| match self.definition(value)? {
            Computation::Integer(bits) => Some(bits),
            _ => None,
        };
        let (of, literal) = match literal(right) {
            None if operator != Operator::Divide => (right, literal(left)?),
            of_right => (left, of_right?),
        };
        let extended = |field: Field| match operator {
            Operator::Add if (field.shift, field.mask) == (0, u64::MAX) => {
                Some(Field { before: field.before.wrapping_add(literal), ..field })
            }
            Operator::Add => Some(Field { after: field.after.wrapping_add(literal), ..field }),
            Operator::And if field.after == 0 => {
                Some(Field { mask: field.mask & literal, ..field })
            }
            Operator::Divide
                if literal.is_power_of_two() && (field.shift, field.mask) == (0, u64::MAX) =>
            {
                Some(Field { shift: literal.ilog2(), ..field })
            }
            _ => None,
        };
        let joined = match self.fused[of.0 as usize] {
            Some(Fused::Field(earlier)) => extended(earlier),
            _ => None,
        };
        let whole = Field { of, before: 0, shift: 0, mask: u64::MAX, after: 0 };
        joined.or_else(|| extended(whole)).map(Fused::Field)
    }

    /// The two reals that a condition compares in this way.
    fn compared(&self, condition: Value, way: Operator) -> Option<[Value; 2]> {
        let Computation::Binary(operator, a, b) = self.definition(condition)? else { return None };
        (operator == way && self.is_real(a)).then_some([a, b])
    }

    fn choice(&self, condition: Value, then: Value, otherwise: Value) -> Option<Fused> {
        if let Computation::Binary(Operator::And, first, second) = self.definition(condition)? {
            let [a, b] = self.compared(first, Operator::Less)?;
            let [c, d] = self.compared(second, Operator::Less)?;
            let between = [(b == c, [a, b, d]), (d == a, [c, d, b])].into_iter().find(|it| it.0);
            let [low, it, high] = between?.1;
            return Some(Fused::IfBetween([low, it, high, then, otherwise]));
        }
        let all = |way| self.compared(condition, way).map(|[a, b]| [a, b, then, otherwise]);
        all(Operator::Less).map(Fused::IfLess).or_else(|| all(Operator::Equal).map(Fused::IfEqual))
    }
}
