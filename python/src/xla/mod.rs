//! What XLA calls for a transform in one of JAX's programs. No Python runs here.
//!
//! A call names its problem by its text, so that a program can be stored and run by another process.
//! Its arguments are the input and the operands, and its results the output and the work buffer.

mod abi;
mod frame;

use fftune::internal::methods::StreamInternals;
use fftune::internal::process::with_host_threads;
use fftune::{BackendKind, Error, Plan, Planner, Pointers, Problem, RawArgument, Recipe};
use fftune::{Result, Start, Stream};
use frame::State;
use pyo3::prelude::*;
use std::collections::HashMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, PoisonError};

type Frame<'a> = frame::Frame<'a, Site>;

static PLANNERS: LazyLock<Mutex<HashMap<(BackendKind, usize), Planner>>> =
    LazyLock::new(Mutex::default);
/// An executable can end on a thread that has Python's lock, where freeing a GPU's memory could wait
/// for ever. So its plans wait here for the next program to be compiled or loaded.
static ENDED: Mutex<Vec<Site>> = Mutex::new(Vec::new());

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Programs then share that planner's kernels and tuning files.
pub fn plan_with(backend: BackendKind, index: usize, planner: &Planner) {
    let _earlier = lock(&PLANNERS).insert((backend, index), planner.clone());
}

fn planner(backend: BackendKind, index: usize) -> Result<Planner> {
    let known = lock(&PLANNERS).get(&(backend, index)).cloned();
    let planner = match known {
        Some(planner) => planner,
        None => crate::plan::open(backend, index, &[])
            .inspect(|planner| plan_with(backend, index, planner))?,
    };
    // A plan that started on bytecode would wait for the device in a later run.
    Ok(planner.start(Start::Compiled))
}

/// One call in one executable, which may run on several devices at once.
struct Site {
    backend: BackendKind,
    problem: Problem,
    recipe: Option<Recipe>,
    /// Where the first element that is read lies in the input, in bytes.
    input_offset: u64,
    plans: Mutex<HashMap<usize, Arc<Mutex<Option<Plan>>>>>,
}

impl State for Site {
    const NAME: &str = "fftune_plans";

    fn end(self) {
        if self.backend != BackendKind::Cpu {
            lock(&ENDED).push(self);
        }
    }
}

impl Site {
    fn new(frame: &Frame) -> Result<Self> {
        let recipe = Some(frame.text("recipe")?).filter(|text| !text.is_empty());
        let no_number = |_| Error::Invalid { field: "offset", reason: "it is no number".into() };
        Ok(Self {
            backend: frame.text("backend")?.parse()?,
            problem: frame.text("problem")?.parse()?,
            recipe: recipe.map(str::parse).transpose()?,
            input_offset: frame.text("offset")?.parse().map_err(no_number)?,
            plans: Mutex::default(),
        })
    }

    /// The work buffer was sized where the program was traced, perhaps for another plan.
    fn plan(&self, index: usize, work_bytes: u64) -> Result<Plan> {
        let slot = lock(&self.plans).entry(index).or_default().clone();
        let mut slot = lock(&slot);
        if let Some(plan) = &*slot {
            return Ok(plan.clone());
        }
        let planner = planner(self.backend, index)?;
        let mut planner = self.recipe.iter().cloned().fold(planner, Planner::recipe);
        if planner.work_bytes(&self.problem)? > work_bytes {
            planner = planner.max_work_bytes(work_bytes);
        }
        Ok(slot.insert(planner.plan(&self.problem)?).clone())
    }
}

fn serve(frame: &Frame) -> Result<()> {
    if frame.stage() == abi::INSTANTIATE {
        let _ended = std::mem::take(&mut *lock(&ENDED));
        return frame.set_state(Site::new(frame)?);
    }
    let (site, arguments, results) = (frame.state()?, frame.arguments(), frame.results());
    let ([(input, _), others @ ..], &[(output, _), (work, work_bytes)]) =
        (&arguments[..], &results[..])
    else {
        let reason = "it needs an input, an output and a work buffer".into();
        return Err(Error::Invalid { field: "call", reason });
    };
    let is_on_host = site.backend == BackendKind::Cpu;
    let plan = site.plan(if is_on_host { 0 } else { frame.device_ordinal()? }, work_bytes)?;
    // A GPU's plans are made before anything is enqueued: loading code beside a collective can hang.
    if frame.stage() == abi::INITIALIZE {
        return Ok(());
    }
    debug_assert_eq!(frame.stage(), abi::EXECUTE);
    // An output with gaps also comes as an argument, which has its zeros.
    let operands = others.iter().filter(|(address, _)| *address != output);
    let operands: Vec<_> = operands.map(|(address, _)| RawArgument::Array(*address)).collect();
    let (stream, threads) = match is_on_host {
        true => (Stream::default_of(plan.device()), frame.threads()),
        // SAFETY: it is XLA's stream for this device, and is used only within this call.
        false => (unsafe { Stream::from_raw(plan.device(), frame.stream()?) }, 1),
    };
    let pointers = Pointers::new(input + site.input_offset, output, work);
    // SAFETY: `jax_call.py` made the problem from these buffers' layouts, and the plan fits the work
    // buffer. XLA orders all other uses of them by this stream.
    with_host_threads(threads, || unsafe {
        plan.execute_raw_with(&pointers, &operands, &stream.with_plain_edges())
    })
}

unsafe extern "C" fn handle(raw: *const abi::CallFrame) -> abi::Status {
    // SAFETY: only XLA calls this, with its frame.
    let Some(frame) = (unsafe { Frame::new(raw) }) else { return std::ptr::null_mut() };
    let outcome = catch_unwind(AssertUnwindSafe(|| serve(&frame)));
    let outcome = outcome.unwrap_or_else(|_| Err(Error::Device("an internal check failed".into())));
    outcome.map_or_else(|error| frame.failure(&error), |()| std::ptr::null_mut())
}

/// The address of the handler, which serves every stage and platform.
#[pyfunction]
pub fn xla_handler() -> usize {
    handle as *const () as usize
}
