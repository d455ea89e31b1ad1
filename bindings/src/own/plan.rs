//! What stands behind a `fftune_plan`.

use crate::boundary::{announce, array, invalid, lock, required};
use crate::calls::Counter;
use crate::planners::{ANY_GPU, Context, callers_stream};
use fftune::internal::devices::WorkAreas;
use fftune::{Complex, Layout, Operand, Plan, Pointers, Problem, RawArgument, Result};
use std::sync::Mutex;

const NUMBER_PART_BYTES: u64 = size_of::<f64>() as u64;

pub struct Planned {
    pub plan: Plan,
    pub slots: Vec<Slot>,
    counter: Counter,
    /// For executions that bring none.
    work: Mutex<WorkAreas>,
}

/// The filters, or an operand.
pub struct Slot {
    name: String,
    is_number: bool,
    pub bytes: u64,
}

impl Slot {
    fn all(problem: &Problem) -> Vec<Self> {
        let precision = problem.precision();
        let filters = problem.filters().map(|filters| Self {
            name: "the filters".into(),
            is_number: false,
            bytes: filters.bytes(precision),
        });
        let named = |(name, operand): &(String, Operand)| Self {
            name: name.clone(),
            is_number: operand.is_number(),
            bytes: match operand.is_number() {
                true => NUMBER_PART_BYTES << u8::from(!operand.is_real()),
                false => operand.bytes(precision),
            },
        };
        filters.into_iter().chain(problem.operands().iter().map(named)).collect()
    }

    /// # Safety
    /// For a number, `pointer` is null or leads to its bytes on the host.
    unsafe fn argument(&self, pointer: usize) -> Result<RawArgument> {
        if !self.is_number {
            return Ok(RawArgument::Array(pointer as u64));
        }
        if pointer == 0 {
            return Err(invalid("operand", format!("{}: the pointer is null", self.name)));
        }
        // SAFETY: the caller vouches for so many bytes.
        let part = |at| unsafe { (pointer as *const f64).add(at).read_unaligned() };
        let imaginary = if self.bytes > NUMBER_PART_BYTES { part(1) } else { 0.0 };
        Ok(RawArgument::Number(Complex::new(part(0), imaginary)))
    }
}

/// # Safety
/// For a planar side, `pointer` is null or leads to two pointers.
unsafe fn planes(name: &'static str, pointer: usize, layout: &Layout) -> Result<[u64; 2]> {
    if layout.array_type().planes() == 1 {
        return Ok([pointer as u64, 0]);
    }
    // SAFETY: the caller vouches for them.
    let both = required(name, unsafe { array(pointer as *const usize, 2) })?;
    Ok([both[0] as u64, both[1] as u64])
}

impl Planned {
    pub fn new(problem: &Problem) -> Result<Self> {
        let plan = Context::current(ANY_GPU)?.plan(problem)?;
        announce(&plan);
        let work = Mutex::new(WorkAreas::new(plan.device(), plan.work_bytes(), 1));
        Ok(Self { slots: Slot::all(problem), counter: Counter::start(&plan), work, plan })
    }

    pub fn expect_operands(&self, count: usize) -> Result<()> {
        if count == self.slots.len() {
            return Ok(());
        }
        let names = Vec::from_iter(self.slots.iter().map(|slot| slot.name.as_str())).join(", ");
        let names = if names.is_empty() { "none" } else { &names };
        Err(invalid("operands", format!("{count} were given, and the problem takes {names}")))
    }

    /// # Safety
    /// The memory and the stream must be as `fftune.h` says.
    pub unsafe fn execute(
        &self,
        [input, output]: [usize; 2],
        operands: &[usize],
        work: u64,
        stream: usize,
    ) -> Result<()> {
        let (plan, problem) = (&self.plan, self.plan.problem());
        // SAFETY: the caller vouches for all that these read, and for the stream.
        let (input, output, operands, stream) = unsafe {
            let operands = self.slots.iter().zip(operands).map(|(slot, it)| slot.argument(*it));
            (
                planes("input", input, problem.input())?,
                planes("output", output, problem.output())?,
                operands.collect::<Result<Vec<_>>>()?,
                callers_stream(plan, stream),
            )
        };
        let run = |work| {
            let pointers = Pointers { input, output, work, ..Pointers::default() };
            // SAFETY: the caller vouches for the buffers, and our own work memory is large enough.
            unsafe { plan.execute_raw_with(&pointers, &operands, &stream) }
        };
        match work == 0 && plan.work_bytes() > 0 {
            true => lock(&self.work).lend(&stream, run)??,
            false => run(work)?,
        }
        self.counter.add_call();
        Ok(())
    }
}
