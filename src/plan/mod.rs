//! A schedule that is compiled and loaded on a device.

mod arrays;
mod convolve;
mod launch;
mod loading;
mod needs;
mod operands;
mod runner;
mod slices;
mod source;
mod start;
mod substitute;

pub use arrays::{Element, Input, Output, Pointers};
pub use operands::{Argument, RawArgument};
pub use runner::Runner;
pub use source::Source;
pub use start::Start;

pub(crate) use loading::side_by_side;
pub(crate) use start::Policy;

use crate::code::CompiledCode;
use crate::description::DeviceDescription;
use crate::device::{Buffer, Code, Device, Stream};
use crate::error::{Error, Result};
use crate::problem::{Placement, Problem};
use crate::recipe::Recipe;
use crate::schedule::Schedule;
use crate::search::{Candidate, NoAdvice, SearchSpace};
use arrays::Planes;
use launch::{Execution, LoadedLaunch};
use needs::Arrays;
use start::Usage;
use std::sync::Arc;
use substitute::Substitute;

/// A transform that is ready to run, made by a [`Planner`](crate::Planner).
///
/// Executing only enqueues: it does not allocate, compile, wait or read a file, so it can be
/// captured in a graph. (A plan that [started at once](crate::Planner::start) may wait for its code.)
/// What a plan computes never changes. Threads and streams may share one. Executions that
/// share a work buffer take turns, so give each stream its own: [`Plan::runner`] does that.
///
/// ```
/// use fftune::{Complex, Device, Planner, Problem, Stream};
///
/// let device = Device::open_default()?;
/// let plan = Planner::new(&device).plan(&Problem::r2c([8]).build()?)?;
/// let input = device.upload(&[1.0f32; 8])?;
/// let mut output = device.zeros::<Complex<f32>>(5)?;
/// let (mut work, stream) = (plan.work_buffer()?, Stream::new(&device)?);
///
/// plan.execute(&input, &mut output, &mut work, &stream)?;
/// assert_eq!(output.to_vec()?[0], Complex::new(8.0, 0.0));
/// # Ok::<(), fftune::Error>(())
/// ```
#[derive(Clone)]
pub struct Plan(Arc<Loaded>);

struct Loaded {
    /// Those of each portion in turn. Graphs share them.
    launches: Arc<Vec<LoadedLaunch>>,
    /// For a plan with clusters.
    substitute: Option<Substitute>,
    arrays: Arrays,
    problem: Problem,
    candidate: Candidate,
    source: Option<Source>,
    device: Device,
    usage: Usage,
}

impl Drop for Loaded {
    fn drop(&mut self) {
        self.device.forget_ended_graphs();
    }
}

impl Plan {
    /// The launches are made again from the recipe, since another problem's would stray outside
    /// this one's buffers.
    pub(crate) fn from_candidate(
        device: &Device,
        problem: &Problem,
        candidate: &Candidate,
    ) -> Result<Self> {
        // Whoever made the candidate decided whether to trust pipelines.
        let trusting =
            DeviceDescription { pipelining_verified: true, ..device.description().clone() };
        let space = SearchSpace::new(problem, &trusting, &NoAdvice);
        if space.complete(&candidate.recipe)?.schedule != candidate.schedule {
            return Err(Error::illegal(format!("the candidate is not one of {problem}")));
        }
        Self::load(device, problem, candidate.clone(), None, Policy::default())
    }

    pub(crate) fn load(
        device: &Device,
        problem: &Problem,
        candidate: Candidate,
        source: Option<Source>,
        mut policy: Policy,
    ) -> Result<Self> {
        device.forget_ended_graphs();
        let schedule = &candidate.schedule;
        let launches = Arc::new(launch::load_all(device, problem, &schedule.enqueued(), &policy)?);
        let has_clusters = schedule.launches.iter().any(|launch| launch.spec.cluster_blocks() > 1);
        let substitute = has_clusters.then_some(Substitute::new(policy.without_clusters.take()));
        let of_one_portion = &launches[..schedule.launches.len()];
        let kernels = of_one_portion.iter().filter_map(LoadedLaunch::kernel).cloned().collect();
        Ok(Self(Arc::new(Loaded {
            usage: Usage::new(policy, kernels, candidate.estimated_us),
            arrays: Arrays::of(problem),
            problem: problem.clone(),
            device: device.clone(),
            launches,
            substitute,
            candidate,
            source,
        })))
    }

    /// What it computes.
    pub fn problem(&self) -> &Problem {
        &self.0.problem
    }

    /// How it computes it.
    pub fn recipe(&self) -> &Recipe {
        &self.0.candidate.recipe
    }

    /// Where the recipe came from; `None` if the caller gave it.
    pub fn source(&self) -> Option<Source> {
        self.0.source
    }

    /// Where it runs.
    pub fn device(&self) -> &Device {
        &self.0.device
    }

    /// The size of the work buffer that an execution needs. It is often 0.
    pub fn work_bytes(&self) -> u64 {
        self.schedule().work_bytes
    }

    /// Whether all of it runs compiled code. Only a plan that [started at once](crate::Planner::start)
    /// can have bytecode.
    pub fn is_compiled(&self) -> bool {
        self.0.usage.is_compiled()
    }

    /// Waits until all of it is compiled. After an error it still works, on bytecode.
    pub fn compile(&self) -> Result<()> {
        self.0.usage.compile(self.device())
    }

    /// Allocates a work buffer. Its contents never matter, so plans may take turns with one.
    pub fn work_buffer(&self) -> Result<Buffer<u8>> {
        self.device().uninitialized(self.work_bytes() as usize)
    }

    /// Enqueues an out-of-place transform.
    ///
    /// Planar data is given as `[&real, &imaginary]`. A problem that may overwrite its input
    /// takes that as `&mut`.
    pub fn execute<'a>(
        &self,
        input: impl Into<Input<'a>>,
        output: impl Into<Output<'a>>,
        work: &mut Buffer<u8>,
        stream: &Stream,
    ) -> Result<()> {
        self.expect_placement(Placement::OutOfPlace, "execute_in_place")?;
        self.execute_apart(input.into(), &[], output.into(), work, stream)
    }

    fn execute_apart(
        &self,
        input: Input,
        operands: &[Argument],
        output: Output,
        work: &mut Buffer<u8>,
        stream: &Stream,
    ) -> Result<()> {
        if self.problem().overwrite_input() && !input.writable {
            return Err(Error::invalid(
                "input",
                "the problem may overwrite it, so pass it as &mut",
            ));
        }
        let arrays = &self.0.arrays;
        let pointers = Pointers {
            input: arrays.input.check(self.device(), &input.planes, false)?,
            output: arrays.output.check(self.device(), &output.planes, false)?,
            ..Default::default()
        };
        let uses = [(&input.planes, self.problem().overwrite_input()), (&output.planes, true)];
        self.execute_checked(pointers, operands, &uses, work, stream)
    }

    /// Enqueues an in-place transform. A real transform takes a real or a complex buffer.
    pub fn execute_in_place<'a>(
        &self,
        data: impl Into<Output<'a>>,
        work: &mut Buffer<u8>,
        stream: &Stream,
    ) -> Result<()> {
        self.expect_placement(Placement::InPlace, "execute")?;
        self.execute_on(data.into(), &[], work, stream)
    }

    fn execute_on(
        &self,
        Output { planes }: Output,
        operands: &[Argument],
        work: &mut Buffer<u8>,
        stream: &Stream,
    ) -> Result<()> {
        let arrays = &self.0.arrays;
        let either_type = arrays.input.is_complex() != arrays.output.is_complex();
        let data = arrays.input.check(self.device(), &planes, either_type)?;
        self.execute_checked(Pointers::in_place(data), operands, &[(&planes, true)], work, stream)
    }

    /// Enqueues a transform of the caller's own memory. The plan adds the problem's offsets.
    ///
    /// # Safety
    /// Each pointer must lead to as much memory of the plan's device as [`Problem::input_bytes`],
    /// [`Problem::output_bytes`] and [`Plan::work_bytes`] say. Until the transform has finished,
    /// that memory must stay allocated, and nothing else may write it or read what the plan writes.
    /// Callbacks must stay within their own memory.
    pub unsafe fn execute_raw(&self, pointers: &Pointers, stream: &Stream) -> Result<()> {
        // SAFETY: the caller vouches for the memory.
        unsafe { self.enqueue_part(None, pointers, &[], stream) }
    }

    pub(crate) fn schedule(&self) -> &Schedule {
        &self.0.candidate.schedule
    }

    /// The code of each launch that is compiled. There is none on the host.
    pub(crate) fn code(&self) -> Vec<CompiledCode> {
        let launches = &self.0.launches[..self.schedule().launches.len()];
        let kernels = launches.iter().filter_map(LoadedLaunch::kernel);
        let code = kernels.filter_map(|kernel| match kernel.code() {
            Code::Compiled(compiled) => compiled.code.clone(),
            Code::Bytecode(_) => None,
        });
        code.collect()
    }

    fn expect_placement(&self, placement: Placement, instead: &str) -> Result<()> {
        if self.problem().placement() == placement {
            return Ok(());
        }
        Err(Error::invalid("placement", format!("{} needs {instead}", self.problem())))
    }

    /// `uses` has the planes behind `data`, and whether each is written.
    fn execute_checked(
        &self,
        data: Pointers,
        operands: &[Argument],
        uses: &[(&Planes, bool)],
        work: &mut Buffer<u8>,
        stream: &Stream,
    ) -> Result<()> {
        if self.0.launches.iter().any(LoadedLaunch::has_callback) {
            return Err(Error::invalid("callback", "a plan with callbacks needs execute_raw"));
        }
        self.device().expect_own("work", work.device())?;
        if work.bytes() < self.work_bytes() {
            let reason = format!("it has {} bytes, and needs {}", work.bytes(), self.work_bytes());
            return Err(Error::invalid("work", reason));
        }
        self.device().expect_own("stream", stream.device())?;
        let raw = &self.0.arrays.check_operands(self.device(), operands)?[..operands.len()];
        for operand in operands {
            if let Argument::Array(array) = operand {
                arrays::admit(&array.planes, stream, false)?;
            }
        }
        uses.iter().try_for_each(|(planes, writes)| arrays::admit(planes, stream, *writes))?;
        if self.work_bytes() > 0 {
            work.order.admit(stream, true)?;
        }
        // SAFETY: every buffer was checked, is borrowed, and is used by no other stream meanwhile.
        // Freeing one waits for the device.
        unsafe { self.enqueue_part(None, &Pointers { work: work.pointer(), ..data }, raw, stream) }
    }

    /// Enqueues one launch of the schedule, or all.
    ///
    /// # Safety
    /// As for [`Plan::execute_raw`] and [`Plan::convolve_raw`].
    pub(crate) unsafe fn enqueue_part(
        &self,
        only: Option<usize>,
        pointers: &Pointers,
        operands: &[RawArgument],
        stream: &Stream,
    ) -> Result<()> {
        self.device().expect_own("stream", stream.device())?;
        let starts = self.0.arrays.starts(pointers, self.work_bytes())?;
        let words = self.0.arrays.operand_words(operands, pointers)?;
        let Schedule { launches, portions, .. } = self.schedule();
        if let Some(index) = only.filter(|index| *index >= launches.len()) {
            return Err(Error::invalid("launch", format!("there is none numbered {index}")));
        }
        let wanted = only.map_or(0..launches.len(), |index| index..index + 1);
        stream.enter(|stream| {
            self.0.usage.note_run(stream)?;
            if let Some(substitute) = &self.0.substitute
                && substitute.is_needed(self, stream)?
            {
                // SAFETY: the caller vouches for the memory.
                return unsafe { substitute.enqueue(self, pointers, operands, stream) };
            }
            let graph = if stream.is_borrowed() { stream.graph()? } else { None };
            let queue = stream.queue(graph.is_some());
            graph.inspect(|graph| graph.keep(self.0.launches.clone()));
            for (portion, loaded) in portions.iter().zip(self.0.launches.chunks(launches.len())) {
                let mut moved = words;
                moved.iter_mut().zip(portion.operand_bytes).for_each(|(word, it)| word[0] += it);
                let execution = Execution { starts, operands: moved, stream, queue };
                for launch in &loaded[wanted.clone()] {
                    // SAFETY: the caller vouches for the memory, and the schedule stays within it.
                    unsafe { launch.enqueue(&execution) }?;
                }
            }
            Ok(())
        })
    }
}

impl std::fmt::Debug for Plan {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(formatter, "Plan({} as {} on {:?})", self.problem(), self.recipe(), self.device())
    }
}
