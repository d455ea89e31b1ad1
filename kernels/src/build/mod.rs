//! Writes IR, folding constants and sharing repeated integer work on the way.

mod analytic;
mod complex;
mod elementary;
mod index;
mod memory;
mod real;

pub(crate) use complex::{Complex, Real};
pub(crate) use index::{Guard, Index};
pub(crate) use memory::{Loaded, Place};

use crate::ir::{Computation, Kernel, Operator, Parameter, Statement, Type, Value};
use crate::pass::Precision;
use crate::scoped::ScopedMap;

pub(crate) struct Builder {
    precision: Precision,
    parameters: Vec<Parameter>,
    types: Vec<Type>,
    /// For each integer value, the largest that it can be.
    maxima: Vec<u64>,
    /// The statements of the innermost open block.
    body: Vec<Statement>,
    shared: ScopedMap<(Type, Computation), Value>,
    /// What the innermost loop carries from one round to the next, and how many more it may.
    carried: (Vec<Value>, u64),
}

impl Builder {
    pub fn new(precision: Precision) -> Self {
        Self {
            precision,
            parameters: Vec::new(),
            types: Vec::new(),
            maxima: Vec::new(),
            body: Vec::new(),
            shared: ScopedMap::default(),
            carried: Default::default(),
        }
    }

    pub fn finish(self, threads: u32, resident_blocks: u32, shared_bytes: u32) -> Kernel {
        let Self { precision, parameters, types, body, .. } = self;
        Kernel {
            precision,
            parameters,
            threads,
            resident_blocks,
            cluster_blocks: 1,
            shared_bytes,
            types,
            body,
        }
    }

    pub fn push(&mut self, statement: Statement) {
        self.body.push(statement);
    }

    /// The place of a parameter, which is added at its first use.
    pub fn parameter(&mut self, parameter: Parameter) -> usize {
        self.parameters.iter().position(|known| *known == parameter).unwrap_or_else(|| {
            self.parameters.push(parameter);
            self.parameters.len() - 1
        })
    }

    pub fn real_argument(&mut self, parameter: Parameter) -> Value {
        let place = self.parameter(parameter);
        self.define_once(Type::Real, Computation::Parameter(place), 0)
    }

    pub fn count_argument(&mut self, parameter: Parameter, maximum: u64) -> Index {
        let place = self.parameter(parameter);
        let value = self.define_once(Type::U64, Computation::Parameter(place), maximum);
        self.index(value)
    }

    pub fn thread_index(&mut self, threads: u32) -> Index {
        let value = self.define_once(Type::U32, Computation::ThreadIndex, u64::from(threads) - 1);
        self.index(value)
    }

    pub fn block_index(&mut self) -> Index {
        let value = self.define_once(Type::U32, Computation::BlockIndex, u32::MAX.into());
        self.index(value)
    }

    /// Runs `body` in the threads where the guard holds.
    pub fn when(&mut self, guard: Guard, body: impl FnOnce(&mut Self)) {
        match guard {
            Guard::Never => {}
            Guard::Always => body(self),
            Guard::When(condition) => {
                let body = self.block(body);
                self.push(Statement::If { condition, body });
            }
        }
    }

    pub fn repeat(&mut self, count: u32, body: impl FnOnce(&mut Self, Index)) {
        self.repeat_carrying(count, 0, body);
    }

    /// A loop whose body may ask for up to `most` [carried](Builder::carry) reals.
    pub fn repeat_carrying(&mut self, count: u32, most: u64, body: impl FnOnce(&mut Self, Index)) {
        let counter = self.fresh(Type::U32, u64::from(count) - 1);
        let round = self.index(counter);
        let outer = std::mem::replace(&mut self.carried, (Vec::new(), most));
        let body = self.block(|builder| body(builder, round));
        for variable in std::mem::replace(&mut self.carried, outer).0 {
            let zero = self.real_value(Real::Zero);
            self.push(Statement::Define(variable, Computation::Variable(zero)));
        }
        self.push(Statement::Repeat { counter, count, body });
    }

    /// Variables that are zero before the innermost loop, if that has room for so many.
    pub fn carry(&mut self, count: u64) -> Option<Vec<Value>> {
        self.carried.1 = self.carried.1.checked_sub(count)?;
        let variables: Vec<_> = (0..count).map(|_| self.fresh(Type::Real, 0)).collect();
        self.carried.0.extend(&variables);
        Some(variables)
    }

    fn block(&mut self, fill: impl FnOnce(&mut Self)) -> Vec<Statement> {
        let outer_body = std::mem::take(&mut self.body);
        let scope = self.shared.open();
        fill(self);
        self.shared.close(scope);
        std::mem::replace(&mut self.body, outer_body)
    }

    fn fresh(&mut self, of: Type, maximum: u64) -> Value {
        self.types.push(of);
        self.maxima.push(maximum);
        Value(self.types.len() as u32 - 1)
    }

    fn define(&mut self, of: Type, computation: Computation, maximum: u64) -> Value {
        let value = self.fresh(of, maximum);
        self.push(Statement::Define(value, computation));
        value
    }

    fn define_once(&mut self, of: Type, computation: Computation, maximum: u64) -> Value {
        if let Some(value) = self.shared.get(&(of, computation)) {
            return value;
        }
        let value = self.define(of, computation, maximum);
        self.shared.insert((of, computation), value);
        value
    }

    fn binary(
        &mut self,
        of: Type,
        operator: Operator,
        left: Value,
        right: Value,
        maximum: u64,
    ) -> Value {
        self.define_once(of, Computation::Binary(operator, left, right), maximum)
    }
}
