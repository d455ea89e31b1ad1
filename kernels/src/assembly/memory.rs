//! Turns accesses to elements into accesses to byte addresses.

use super::Operand::{self, Constant};
use super::lower::Lowering;
use super::{Instruction, Operation, Outlet, Route};
use crate::ir::{Access, Address, Element, Memory, Operator, Type, Value};

/// A byte address, and the threads that access it.
#[derive(Clone, Copy)]
struct Target {
    base: Operand,
    offset: i32,
    guard: Option<Value>,
}

impl Target {
    fn instruction(self, operation: Operation, values: [Operand; 2]) -> Instruction {
        let instruction = Instruction::new(operation, None, &[self.base, values[0], values[1]]);
        Instruction { guard: self.guard, place: self.offset, ..instruction }
    }
}

/// Which of a statement's values one instruction moves.
#[derive(Clone, Copy)]
enum Parts {
    One(usize),
    Both,
}

type Accesses = [Option<(Target, Parts)>; 3];

const NO_VALUES: [Operand; 2] = [Constant(0); 2];
/// Offsets in instructions are 32 bits, with a sign. This leaves room for a pair's second half.
const MAX_OFFSET: u64 = 1 << 30;

impl Lowering<'_> {
    pub fn load(&mut self, values: &[Value], at: Address, access: Access, guard: Option<Value>) {
        let (route, of) = (self.route(at, access), self.type_of(values[0]));
        let accesses = self.accesses(at, guard);
        if matches!(at.element, Element::Half | Element::HalfPair) {
            let word = self.load_halves(accesses, route);
            return self.set(values[0], word);
        }
        let results = [0, 1].map(|part| values.get(part).map(|value| self.define(*value)));
        if let Some((first, _)) = accesses[0] {
            results.into_iter().flatten().for_each(|result| self.clear(result, of, first));
        }
        for (target, parts) in accesses.into_iter().flatten() {
            let (operation, results) = match parts {
                _ if at.element == Element::Byte => (Operation::LoadByte(route), results),
                Parts::One(part) => (Operation::Load(route, of), [results[part], None]),
                Parts::Both => (Operation::LoadComplex(route), results),
            };
            self.push(Instruction { results, ..target.instruction(operation, NO_VALUES) });
        }
    }

    /// Zeroes a result for the threads that skip its load. In bytecode, a load does that itself.
    fn clear(&mut self, result: Value, of: Type, target: Target) {
        if self.outlet == Outlet::Ptx && target.guard.is_some() {
            self.push(Instruction::new(Operation::Copy(of), Some(result), &[]));
        }
    }

    /// A thread gets the whole word or its lower half in one register, and any upper half in another.
    fn load_halves(&mut self, accesses: Accesses, route: Route) -> Operand {
        let mut halves = [None; 2];
        for (target, parts) in accesses.into_iter().flatten() {
            let (operation, half) = match parts {
                Parts::One(half) => (Operation::LoadHalf(route), half),
                Parts::Both => (Operation::Load(route, Type::U32), 0),
            };
            if halves[half].is_none() {
                let register = *halves[half].insert(self.new_register(Type::U32, None));
                self.clear(register, Type::U32, target);
            }
            let results = [halves[half], None];
            self.push(Instruction { results, ..target.instruction(operation, NO_VALUES) });
        }
        match halves.map(|half| half.map_or(Constant(0), Operand::Register)) {
            [lower, Constant(_)] => lower,
            both => self.join_halves(both),
        }
    }

    pub fn store(&mut self, values: &[Value], at: Address, access: Access, guard: Option<Value>) {
        let (route, of) = (self.route(at, access), self.type_of(values[0]));
        let is_halves = matches!(at.element, Element::Half | Element::HalfPair);
        let [first, last] = [values[0], values[values.len() - 1]].map(|value| self.operand(value));
        for (target, parts) in self.accesses(at, guard).into_iter().flatten() {
            let alone = |value| [value, Constant(0)];
            let (operation, values) = match (parts, is_halves) {
                (Parts::One(part), false) => {
                    (Operation::Store(route, of), alone([first, last][part]))
                }
                (Parts::Both, false) => (Operation::StoreComplex(route), [first, last]),
                (Parts::One(0), true) => (Operation::StoreHalf(route), alone(first)),
                (Parts::One(_), true) => {
                    (Operation::StoreHalf(route), alone(self.upper_half(first)))
                }
                (Parts::Both, true) => (Operation::Store(route, of), alone(first)),
            };
            self.push(target.instruction(operation, values));
        }
    }

    pub fn prefetch(&mut self, at: Address, guard: Option<Value>) {
        if self.outlet == Outlet::Ptx {
            let target = self.target(at, guard);
            self.push(target.instruction(Operation::Prefetch, NO_VALUES));
        }
    }

    pub fn increment(&mut self, previous: Value, at: Address) {
        let operation = Operation::Increment { releases: std::mem::take(&mut self.after_fence) };
        let instruction = self.target(at, None).instruction(operation, NO_VALUES);
        let results = [Some(self.define(previous)), None];
        self.push(Instruction { results, ..instruction });
    }

    pub fn wait(&mut self, at: Address, count: Value) {
        let values = [self.operand(count), Constant(0)];
        let target = self.target(at, None);
        self.push(target.instruction(Operation::Wait, values));
    }

    /// A store of a complex number to the shared memory of a block of the cluster.
    pub fn remote_access(&mut self, at: Address, block: u32, values: [Operand; 2]) -> Instruction {
        let own = self.target(at, None);
        let theirs = Target { base: self.in_block(own.base, block), ..own };
        theirs.instruction(Operation::StoreComplex(Route::Cluster), values)
    }

    fn route(&self, at: Address, access: Access) -> Route {
        match (at.memory, access) {
            (Memory::Shared, _) => Route::Shared,
            // This is right for every access, and leaves the first-level cache to the slots.
            _ if self.outlet == Outlet::Bytecode => Route::Coherent,
            (_, Access::ReadOnly) => Route::ReadOnly,
            (_, Access::Streaming) => Route::Streaming,
            (_, Access::Coherent) => Route::Coherent,
            (_, Access::Plain | Access::Callback(_)) => Route::Global,
        }
    }

    /// The instructions that one statement takes. A pair of reals has one for the threads whose
    /// address is aligned, and two for the others.
    fn accesses(&mut self, at: Address, guard: Option<Value>) -> Accesses {
        let whole = self.target(at, guard);
        let unit = at.element.unit_bytes(self.kernel.precision);
        let half = |part: usize, guard| {
            let offset = whole.offset + part as i32 * unit as i32;
            Some((Target { offset, guard, ..whole }, Parts::One(part)))
        };
        match at.element {
            Element::Word | Element::Real | Element::Half | Element::Byte => {
                [Some((whole, Parts::One(0))), None, None]
            }
            Element::Complex => [Some((whole, Parts::Both)), None, None],
            Element::RealPair | Element::HalfPair if self.outlet == Outlet::Bytecode => {
                [half(0, whole.guard), half(1, whole.guard), None]
            }
            Element::RealPair | Element::HalfPair => {
                let aligned = self.is_aligned(whole, self.route(at, Access::Plain), unit);
                let unaligned = self.compute(Operation::Not, &[aligned]);
                let [wide, narrow] =
                    [aligned, unaligned].map(|it| Some(self.both(whole.guard, it)));
                let wide = Target { guard: wide, ..whole };
                [Some((wide, Parts::Both)), half(0, narrow), half(1, narrow)]
            }
        }
    }

    /// Only the offset's parity enters the test, so that the accesses from one index share it.
    fn is_aligned(&mut self, target: Target, route: Route, odd: u64) -> Operand {
        let low = self.convert(target.base, route.address_type(), Type::U32);
        let parity = self.plain(Operator::And, Type::U32, low, Constant(odd));
        self.plain(Operator::Equal, Type::U32, parity, Constant(target.offset as u64 & odd))
    }

    fn target(&mut self, at: Address, guard: Option<Value>) -> Target {
        let (of, start) = match at.memory {
            Memory::Shared => (Type::U32, self.compute(Operation::SharedStart, &[])),
            Memory::Global(place) => (Type::U64, self.argument(place, Type::U64)),
        };
        let unit = at.element.unit_bytes(self.kernel.precision);
        let (mut base, elements) = match self.operand(at.index) {
            Constant(index) => (start, at.offset.wrapping_add_unsigned(index)),
            index => {
                let index = self.convert(index, self.type_of(at.index), of);
                (self.multiply_add(of, [index, Constant(unit), start]), at.offset)
            }
        };
        let mut offset = elements.wrapping_mul(unit as i64);
        if offset.unsigned_abs() > MAX_OFFSET {
            let far = Constant(std::mem::take(&mut offset) as u64 & of.mask());
            base = self.plain(Operator::Add, of, base, far);
        }
        Target { base, offset: offset as i32, guard: self.guard_with(guard) }
    }
}
