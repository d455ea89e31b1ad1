//! Checks every output of a plan against a reference, and that the plan wrote nothing else.

mod array;
mod axiswise;
mod crop;
mod expressions;
mod on_device;
mod on_host;
mod reference;
mod signal;
#[cfg(test)]
mod tests;

pub use expressions::is_checked_on_the_host;

use crate::operands::Operands;
use array::StridedArray;
use fftune::internal::methods::{DeviceInternals, PlanInternals};
use fftune::{
    BackendKind, Buffer, Device, Error, Placement, Plan, Pointers, Problem, Result, Stream,
};
use on_device::{DeviceInspector, Launcher};
use on_host::HostInspector;
use reference::{Reference, Uncropped};

/// All ones: a NaN in every floating-point storage, which spoils any result that it gets into.
const CANARY: u8 = 0xff;
/// Canaries before and after each buffer.
const GUARD_BYTES: u64 = 1 << 14;
/// Up to here, moving the buffers to the host costs less than compiling a kernel to inspect them.
const HOST_INSPECTED_BYTES: u64 = 1 << 18;
/// One output may be off by this many bounds, relative to the root mean square of all. Rounding
/// stays far below it, while in a huge array one wrong output might not move the L2 error.
const WORST_OUTPUT_BOUNDS: f64 = 100.0;

/// The outcome of one check.
#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Verdict {
    /// The relative L2 error; the largest finite number if some output is not finite. Where
    /// expressions magnify an output's error, it is first divided by that.
    pub error: f64,
    pub bound: f64,
    /// What is wrong, if anything.
    pub wrong: Option<String>,
    /// Of the outputs' bits, to compare with other checks of the same problem.
    pub checksum: u64,
}

/// A problem's two sides, in the buffers that hold them.
struct Testbed {
    problem: Problem,
    input: StridedArray,
    output: StridedArray,
    /// Each plane of the input, and out of place of the output, with its guard bands.
    buffers: Vec<Buffer<u8>>,
    guard_bytes: u64,
    stream: Stream,
}

/// Errors are in units of the problem's scale, so that their squares neither overflow nor vanish.
#[derive(Clone, Copy, Default)]
struct Findings {
    /// Outputs that were looked at.
    compared: f64,
    squared_error: f64,
    squared_norm: f64,
    worst_squared_error: f64,
    changed_inputs: f64,
    /// 32-bit words that belong to no element, and are no longer canaries.
    stray_words: f64,
    /// A sum, so that the order in which outputs are visited does not matter.
    checksum: u64,
}

impl Findings {
    fn merged(self, other: Self) -> Self {
        Self {
            compared: self.compared + other.compared,
            squared_error: self.squared_error + other.squared_error,
            squared_norm: self.squared_norm + other.squared_norm,
            worst_squared_error: self.worst_squared_error.max(other.worst_squared_error),
            changed_inputs: self.changed_inputs + other.changed_inputs,
            stray_words: self.stray_words + other.stray_words,
            checksum: self.checksum.wrapping_add(other.checksum),
        }
    }
}

trait Inspector: Send {
    /// Fills the buffers with canaries, and then with the input.
    fn prepare(&mut self, testbed: &mut Testbed) -> Result<()>;

    /// May leave anything in the buffers.
    fn inspect(&mut self, testbed: &mut Testbed) -> Result<Findings>;
}

impl Testbed {
    fn new(device: &Device, problem: &Problem) -> Result<Self> {
        // The interpreter reports any access outside a buffer, which guard bands would hide.
        let guard_bytes =
            if device.backend() == BackendKind::Interpreter { 0 } else { GUARD_BYTES };
        let mut sizes = vec![problem.input_bytes(0), problem.input_bytes(1)];
        let mut first_output = 0;
        if problem.placement() == Placement::OutOfPlace {
            first_output = problem.input().array_type().planes();
            sizes.extend([problem.output_bytes(0), problem.output_bytes(1)]);
        }
        sizes.retain(|bytes| *bytes > 0);
        let bytes = sizes.iter().sum();
        if device.free_bytes()?.is_none() {
            on_host::require_memory_for(problem, bytes)?;
        }
        let buffers = sizes.iter().map(|bytes| {
            device.uninitialized((bytes.next_multiple_of(4) + 2 * guard_bytes) as usize)
        });
        let side = |layout, lengths: Vec<u64>, first_buffer| {
            let array = StridedArray::new(problem, layout, &lengths, first_buffer, guard_bytes);
            if problem.has_expressions() { array.without_repeats() } else { array }
        };
        Ok(Self {
            problem: problem.clone(),
            input: side(problem.input(), problem.input_lengths(), 0),
            output: side(problem.output(), problem.output_lengths(), first_output),
            buffers: buffers.collect::<Result<_>>()?,
            guard_bytes,
            stream: Stream::new(device)?,
        })
    }

    fn keeps_input(&self) -> bool {
        self.problem.placement() == Placement::OutOfPlace && !self.problem.overwrite_input()
    }

    fn planes(&self, array: &StridedArray) -> [u64; 2] {
        let ends = [array.parts[0], array.parts[array.parts.len() - 1]];
        ends.map(|part| self.buffers[part.buffer].pointer() + self.guard_bytes)
    }
}

/// Holds the buffers and the reference for one problem, and checks any number of its plans.
pub struct Checker {
    testbed: Testbed,
    inspector: Box<dyn Inspector>,
    uncropped: Option<Uncropped>,
    operands: Operands,
}

impl Checker {
    pub fn new(device: &Device, problem: &Problem) -> Result<Self> {
        let testbed = Testbed::new(device, problem)?;
        let mut reference = Reference::new(problem, &testbed.input, &testbed.output)?;
        let uncropped = reference.uncropped;
        let operands = Operands::upload(device, std::mem::take(&mut reference.operands))?;
        let is_gpu = matches!(device.backend(), BackendKind::Cuda | BackendKind::Hip);
        let is_large =
            testbed.buffers.iter().map(Buffer::bytes).sum::<u64>() > HOST_INSPECTED_BYTES;
        let inspector: Box<dyn Inspector> =
            match (is_gpu && is_large).then(|| Launcher::on_gpu(device)) {
                // Its kernel is C, and NVIDIA's driver alone cannot compile that.
                None | Some(Err(Error::Unavailable(_))) => {
                    Box::new(HostInspector::new(&testbed, reference)?)
                }
                Some(launcher) => Box::new(DeviceInspector::new(&testbed, &reference, launcher?)?),
            };
        Ok(Self { testbed, inspector, uncropped, operands })
    }

    /// An `Err` means that the plan could not run; a wrong result is a verdict.
    pub fn check(&mut self, plan: &Plan) -> Result<Verdict> {
        if *plan.problem() != self.testbed.problem {
            let reason = format!("it is for {}, not {}", plan.problem(), self.testbed.problem);
            return Err(Error::Invalid { field: "plan", reason });
        }
        let operands = self.operands.arguments().to_vec();
        // SAFETY: the buffers have the sizes that the plan's problem asks for.
        self.check_run(plan.work_bytes(), |pointers, stream| unsafe {
            plan.enqueue_part(None, pointers, &operands, stream)
        })
    }

    /// Checks what `enqueue` computes from the problem's buffers and a work buffer.
    pub fn check_run(
        &mut self,
        work_bytes: u64,
        enqueue: impl FnOnce(&Pointers, &Stream) -> Result<()>,
    ) -> Result<Verdict> {
        let testbed = &mut self.testbed;
        let guard = testbed.guard_bytes;
        let mut work =
            testbed.stream.device().uninitialized::<u8>((work_bytes + 2 * guard) as usize)?;
        // Left unwritten for the interpreter, which then reports any read of junk.
        if guard > 0 {
            work.fill_bytes(CANARY, &testbed.stream)?;
        }
        self.inspector.prepare(testbed)?;
        let (input, output) = (testbed.planes(&testbed.input), testbed.planes(&testbed.output));
        let pointers =
            Pointers { input, output, work: work.pointer() + guard, ..Pointers::default() };
        enqueue(&pointers, &testbed.stream)?;
        testbed.stream.synchronize()?;

        let mut findings = self.inspector.inspect(testbed)?;
        let mut band = vec![0; guard as usize];
        for start in [0, guard + work_bytes] {
            work.read(start as usize, &mut band)?;
            findings.stray_words +=
                band.chunks(4).filter(|word| *word != [CANARY; 4]).count() as f64;
        }
        if let Some(whole) = self.uncropped {
            findings.squared_norm = whole.squared_norm;
            findings.worst_squared_error *= whole.growth;
        }
        Ok(judge(findings, testbed.problem.error_bound(), testbed.output.elements()))
    }
}

fn judge(findings: Findings, bound: f64, outputs: u64) -> Verdict {
    let Findings {
        compared,
        squared_error,
        squared_norm,
        worst_squared_error,
        changed_inputs,
        stray_words,
        checksum,
    } = findings;
    let relative = |squared: f64| (squared / squared_norm.max(f64::MIN_POSITIVE)).sqrt();
    let (error, worst) = (relative(squared_error), relative(worst_squared_error * outputs as f64));
    let error = if compared == outputs as f64 { error } else { f64::INFINITY };
    let wrong = if compared != outputs as f64 {
        Some(format!("the device compared {compared} outputs of {outputs}"))
    } else if !error.is_finite() {
        Some("some outputs were not written, or are not finite".into())
    } else if error > bound {
        Some(format!("the error {error:.2e} is over the bound {bound:.2e}"))
    } else if worst > WORST_OUTPUT_BOUNDS * bound {
        Some(format!("one output is off by {worst:.2e} of a typical one"))
    } else if changed_inputs > 0.0 {
        Some(format!("{changed_inputs} elements of the input were changed"))
    } else if stray_words > 0.0 {
        Some(format!(
            "{} bytes were written outside the elements and the work buffer",
            4.0 * stray_words
        ))
    } else {
        None
    };
    Verdict { error: error.min(f64::MAX), bound, wrong, checksum }
}
