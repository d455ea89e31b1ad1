//! Small kernels that are right, and the same ones with one thing wrong.

use super::*;
use crate::ir::Operator::{Add, Divide, Equal, Less, Multiply, Remainder, Subtract};
use crate::ir::{Access, Address, Computation, Element, Memory, Operator, Parameter, Statement};
use crate::ir::{Type, Value};
use crate::pass::{Precision, Side};

const THREADS: u32 = 8;
const INPUT: Memory = Memory::Global(0);
const OUTPUT: Memory = Memory::Global(1);
const COUNTERS: Memory = Memory::Global(2);
const RING: Memory = Memory::Global(3);

/// Builds statements exactly as given, so that tests can build wrong ones.
#[derive(Default)]
struct Sketch {
    types: Vec<Type>,
    body: Vec<Statement>,
}

fn at(memory: Memory, element: Element, index: Value, offset: i64) -> Address {
    Address { memory, element, index, offset }
}

impl Sketch {
    fn value(&mut self, of: Type) -> Value {
        self.types.push(of);
        Value(self.types.len() as u32 - 1)
    }

    fn define(&mut self, of: Type, computation: Computation) -> Value {
        let value = self.value(of);
        self.body.push(Statement::Define(value, computation));
        value
    }

    fn word(&mut self, number: u32) -> Value {
        self.define(Type::U32, Computation::Integer(number.into()))
    }

    fn binary(&mut self, operator: Operator, left: Value, right: Value) -> Value {
        let is_test = matches!(operator, Less | Equal);
        let of = if is_test { Type::Bool } else { self.types[left.0 as usize] };
        self.define(of, Computation::Binary(operator, left, right))
    }

    fn with(&mut self, operator: Operator, left: Value, number: u32) -> Value {
        let right = self.word(number);
        self.binary(operator, left, right)
    }

    fn load(&mut self, address: Address, access: Access, guard: Option<Value>) -> Vec<Value> {
        let values = match address.element {
            Element::Word => vec![self.value(Type::U32)],
            Element::Real => vec![self.value(Type::Real)],
            _ => vec![self.value(Type::Real), self.value(Type::Real)],
        };
        self.body.push(Statement::Load { values: values.clone(), address, access, guard });
        values
    }

    fn store(&mut self, address: Address, values: Vec<Value>) {
        self.body.push(Statement::Store { values, address, access: Access::Plain, guard: None });
    }

    fn nested(&mut self, fill: impl FnOnce(&mut Self)) -> Vec<Statement> {
        let outer = std::mem::take(&mut self.body);
        fill(self);
        std::mem::replace(&mut self.body, outer)
    }

    fn when(&mut self, condition: Value, fill: impl FnOnce(&mut Self)) {
        let body = self.nested(fill);
        self.body.push(Statement::If { condition, body });
    }

    fn push_if(&mut self, wanted: bool, statement: Statement) {
        self.body.extend(wanted.then_some(statement));
    }

    fn finish(self) -> Kernel {
        let data = |side| Parameter::Data { pass: 0, side, plane: 0 };
        Kernel {
            precision: Precision::F32,
            parameters: vec![
                data(Side::Load),
                data(Side::Store),
                Parameter::Counters,
                data(Side::Store),
            ],
            threads: THREADS,
            resident_blocks: 0,
            cluster_blocks: 1,
            shared_bytes: 4 * THREADS,
            types: self.types,
            body: self.body,
        }
    }
}

/// A kernel whose body is given the thread index.
fn sketch(fill: impl FnOnce(&mut Sketch, Value)) -> Kernel {
    let mut sketch = Sketch::default();
    let thread = sketch.define(Type::U32, Computation::ThreadIndex);
    fill(&mut sketch, thread);
    sketch.finish()
}

/// The output, for an input of 0, 1, 2 and so on that the kernel sees from byte `shift`.
fn launch(
    kernel: &Kernel,
    blocks: u32,
    shift: u64,
    order: Interleaving,
) -> Result<Vec<f32>, FaultKind> {
    let mut memory = GlobalMemory::default();
    let input: Vec<f32> = (0..64u8).map(f32::from).collect();
    let pointers = [
        memory.upload(bytemuck::cast_slice(&input)).unwrap() + shift,
        memory.allocate(256).unwrap(),
        memory.upload(&[0; 128]).unwrap(),
        memory.allocate(256).unwrap(),
    ];
    run(kernel, &pointers.map(Argument::Pointer), blocks, &mut memory, order)
        .map_err(|it| it.kind)?;
    Ok(bytemuck::cast_slice(memory.read(pointers[1], 256).unwrap()).to_vec())
}

fn outcome(kernel: &Kernel, blocks: u32) -> Result<Vec<f32>, FaultKind> {
    launch(kernel, blocks, 0, Interleaving::default())
}

fn copy(element: Element, from: Memory, offset: i64, limit: u32) -> Kernel {
    sketch(|code, thread| {
        let guard = code.with(Less, thread, limit);
        let values = code.load(at(from, element, thread, offset), Access::Plain, Some(guard));
        code.store(at(OUTPUT, Element::Real, thread, 0), values[values.len() - 1..].to_vec());
    })
}

#[test]
fn addresses_are_checked_only_where_the_guard_holds() {
    let output = outcome(&copy(Element::Real, INPUT, 61, 3), 1).unwrap();
    assert_eq!(output[..5], [61.0, 62.0, 63.0, 0.0, 0.0]);
    assert_eq!(outcome(&copy(Element::Real, INPUT, 61, 4), 1), Err(FaultKind::OutOfBounds));
    assert_eq!(outcome(&copy(Element::RealPair, INPUT, 61, 3), 1), Err(FaultKind::OutOfBounds));
    assert_eq!(outcome(&copy(Element::Real, INPUT, -1, 1), 1), Err(FaultKind::OutOfBounds));
    assert_eq!(outcome(&copy(Element::Real, Memory::Shared, 8, 1), 1), Err(FaultKind::OutOfBounds));
}

#[test]
fn only_real_pairs_may_be_half_aligned() {
    let shifted = |element| launch(&copy(element, INPUT, 0, 8), 1, 4, Interleaving::default());
    assert_eq!(shifted(Element::RealPair).unwrap()[..2], [2.0, 3.0]);
    assert_eq!(shifted(Element::Complex), Err(FaultKind::Misaligned));
}

#[test]
fn unwritten_memory_cannot_be_read() {
    for memory in [Memory::Shared, RING] {
        assert_eq!(outcome(&copy(Element::Real, memory, 0, 1), 1), Err(FaultKind::Unwritten));
    }
}

#[test]
fn arithmetic_rounds_to_the_precision_and_wraps() {
    let kernel = sketch(|code, thread| {
        let large = code.define(Type::Real, Computation::Real(16777216f64.to_bits()));
        let wrapped = code.with(Subtract, thread, 1);
        let index = code.with(Remainder, wrapped, 10);
        let small = code.load(at(INPUT, Element::Real, index, 0), Access::ReadOnly, None)[0];
        let sum = code.binary(Add, large, small);
        let rounded = code.binary(Subtract, sum, large);
        code.store(at(OUTPUT, Element::Real, thread, 0), vec![rounded]);
    });
    assert_eq!(outcome(&kernel, 1).unwrap()[..5], [4.0, 0.0, 0.0, 2.0, 4.0]);
}

/// Reverses rows through `exchange`, in a loop.
fn reversal(exchange: Memory, barriers: [bool; 2]) -> Kernel {
    sketch(|code, thread| {
        let last = code.word(THREADS - 1);
        let mirror = code.binary(Subtract, last, thread);
        let counter = code.value(Type::U32);
        let body = code.nested(|code| {
            let row = code.with(Multiply, counter, THREADS);
            let index = code.binary(Add, row, thread);
            let values = code.load(at(INPUT, Element::Real, index, 0), Access::Plain, None);
            code.store(at(exchange, Element::Real, mirror, 0), values);
            code.push_if(barriers[0], Statement::Barrier);
            let values = code.load(at(exchange, Element::Real, thread, 0), Access::Plain, None);
            code.store(at(OUTPUT, Element::Real, index, 0), values);
            code.push_if(barriers[1], Statement::Barrier);
        });
        code.body.push(Statement::Repeat { counter, count: 3, body });
    })
}

#[test]
fn each_missing_barrier_is_a_race() {
    for exchange in [Memory::Shared, RING] {
        let expected: Vec<f32> = (0..24u8).map(|index| f32::from(index ^ 7)).collect();
        assert_eq!(outcome(&reversal(exchange, [true, true]), 1).unwrap()[..24], expected);
        assert_eq!(outcome(&reversal(exchange, [false, true]), 1), Err(FaultKind::Race));
        assert_eq!(outcome(&reversal(exchange, [true, false]), 1), Err(FaultKind::Race));
    }
}

#[test]
fn two_writers_of_one_place_race() {
    let threads = sketch(|code, thread| {
        let half = code.with(Divide, thread, 2);
        code.store(at(Memory::Shared, Element::Word, half, 0), vec![thread]);
    });
    assert_eq!(outcome(&threads, 1), Err(FaultKind::Race));
    assert_eq!(outcome(&copy(Element::Real, INPUT, 0, 8), 2), Err(FaultKind::Race));
}

#[test]
fn a_barrier_needs_all_threads_or_none() {
    let below = |limit| {
        let kernel = sketch(|code, thread| {
            let condition = code.with(Less, thread, limit);
            code.when(condition, |code| code.body.push(Statement::Barrier));
        });
        outcome(&kernel, 1).err()
    };
    assert_eq!([0, 3, THREADS].map(below), [None, Some(FaultKind::DivergentBarrier), None]);
}

#[test]
fn malformed_kernels_and_callbacks_are_refused() {
    let out_of_sight = sketch(|code, thread| {
        let (always, mut inner) = (code.with(Less, thread, 99), thread);
        code.when(always, |code| inner = code.word(1));
        code.binary(Add, thread, inner);
    });
    let mixed = sketch(|code, thread| {
        let wide = code.define(Type::U64, Computation::Convert(thread));
        code.binary(Add, thread, wide);
    });
    assert_eq!(outcome(&out_of_sight, 1), Err(FaultKind::Malformed));
    assert_eq!(outcome(&mixed, 1), Err(FaultKind::Malformed));

    let mut with_callback = sketch(|_, _| {});
    with_callback.parameters[3] = Parameter::Callback { side: Side::Load, source: "".into() };
    assert_eq!(outcome(&with_callback, 1), Err(FaultKind::Unsupported));
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Omit {
    Nothing,
    Ticket,
    Wait,
    WaitForSlot,
    BarrierAfterWait,
    BarrierBeforeFence,
    Fence,
    CoherentLoad,
}

const ITEMS: u32 = 8;
const SLOTS: u32 = 2;

/// Even tickets copy an item to a ring, and odd ones from there to the output.
fn pipeline(omit: Omit) -> Kernel {
    sketch(|code, thread| {
        let (zero, one) = (code.word(0), code.word(1));
        let is_first = code.binary(Equal, thread, zero);
        let mailbox = at(Memory::Shared, Element::Word, zero, 0);
        let counter = |index, offset| at(COUNTERS, Element::Word, index, offset);
        code.when(is_first, |code| {
            let previous = code.value(Type::U32);
            code.body.push(Statement::Increment { previous, address: counter(zero, 0) });
            code.store(mailbox, vec![previous]);
        });
        code.body.push(Statement::Barrier);
        let ticket = match omit {
            Omit::Ticket => code.define(Type::U32, Computation::BlockIndex),
            _ => code.load(mailbox, Access::Plain, None)[0],
        };
        let (item, pass) = (code.with(Divide, ticket, 2), code.with(Remainder, ticket, 2));
        let slot = code.with(Remainder, item, SLOTS);
        let [in_array, in_ring] = [item, slot].map(|row| {
            let start = code.with(Multiply, row, THREADS);
            code.binary(Add, start, thread)
        });
        let ring = at(RING, Element::Real, in_ring, 0);
        let (writes, last_fresh) = (code.binary(Equal, pass, zero), code.word(SLOTS - 1));
        let reads = code.define(Type::Bool, Computation::Negate(writes));
        let reuses = code.binary(Less, last_fresh, item);
        let wait = |distance: u32| Statement::Wait {
            address: counter(ticket, 1 - i64::from(distance)),
            target: one,
        };
        code.when(is_first, |code| {
            code.when(reads, |code| code.push_if(omit != Omit::Wait, wait(1)));
            code.when(writes, |code| {
                code.when(reuses, |code| {
                    code.push_if(omit != Omit::WaitForSlot, wait(2 * SLOTS - 1))
                });
            });
        });
        code.push_if(omit != Omit::BarrierAfterWait, Statement::Barrier);
        code.when(writes, |code| {
            let values = code.load(at(INPUT, Element::Real, in_array, 0), Access::Streaming, None);
            code.store(ring, values);
        });
        code.when(reads, |code| {
            let access = if omit == Omit::CoherentLoad { Access::Plain } else { Access::Coherent };
            let values = code.load(ring, access, None);
            code.store(at(OUTPUT, Element::Real, in_array, 0), values);
        });
        code.push_if(omit != Omit::BarrierBeforeFence, Statement::Barrier);
        code.when(is_first, |code| {
            code.push_if(omit != Omit::Fence, Statement::Fence);
            let previous = code.value(Type::U32);
            code.body.push(Statement::Increment { previous, address: counter(ticket, 1) });
        });
    })
}

fn interleavings() -> impl Iterator<Item = Interleaving> {
    (0..40).map(|seed| Interleaving { resident_blocks: 1 + seed as usize % 7, seed })
}

#[test]
fn a_pipeline_is_right_in_every_interleaving() {
    let (kernel, expected) =
        (pipeline(Omit::Nothing), (0..64u8).map(f32::from).collect::<Vec<_>>());
    for order in interleavings() {
        assert_eq!(launch(&kernel, 2 * ITEMS, 0, order).unwrap(), expected);
    }
}

#[test]
fn each_part_of_a_pipeline_is_missed_in_every_interleaving() {
    use FaultKind::{Race, StaleLoad, Unwritten};
    for (omit, kinds) in [
        (Omit::Wait, &[Race, Unwritten][..]),
        (Omit::WaitForSlot, &[Race]),
        (Omit::BarrierAfterWait, &[Race]),
        (Omit::BarrierBeforeFence, &[Race]),
        (Omit::Fence, &[Race]),
        (Omit::CoherentLoad, &[StaleLoad]),
    ] {
        for order in interleavings() {
            let kind = launch(&pipeline(omit), 2 * ITEMS, 0, order).unwrap_err();
            assert!(kinds.contains(&kind), "without {omit:?}: {kind:?}");
        }
    }
}

#[test]
fn relying_on_the_dispatch_order_deadlocks() {
    let with = |resident_blocks| {
        launch(&pipeline(Omit::Ticket), 2 * ITEMS, 0, Interleaving { resident_blocks, seed: 1 })
            .err()
    };
    assert_eq!([2, 16].map(with), [Some(FaultKind::Deadlock), None]);
}
