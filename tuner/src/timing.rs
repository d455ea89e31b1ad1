//! Times work on a device: on random data, replayed from graphs, in rotation.

use fftune::internal::{Event, Family, Graph, Home};
use fftune::{Buffer, Device, Placement, Pointers, Precision, Problem, Result, Stream};
use rand::prelude::*;

/// Reals in the random pattern that fills the buffers. The prime keeps its period off the lengths.
const PATTERN_REALS: usize = 4 * 65_539;

/// On the host, a run this long needs no warming up.
const LONG_RUN_US: f64 = 20_000.0;

/// The buffers of one problem, shared by everything that is timed on it.
pub struct Workbench {
    stream: Stream,
    input: Vec<Buffer<u8>>,
    /// Empty in place.
    output: Vec<Buffer<u8>>,
    work: Buffer<u8>,
    pattern: Buffer<u8>,
    /// How often a transform can be applied to its own result before that overflows.
    safe_runs: u32,
    runs_left: u32,
}

type Enqueue<'a> = Box<dyn Fn(&Pointers, &Stream) -> Result<()> + 'a>;

/// Something to time. It is tied to the buffers that its workbench had when it was made.
pub struct Subject<'a> {
    enqueue: Enqueue<'a>,
    /// A buffer that it reads, and whose contents it or another subject changes.
    changing: Option<Home>,
    /// Runs in one sample.
    runs: u32,
    graph: Option<Graph>,
    /// The time of one early run, the cost of launching included.
    pub rough_us: f64,
}

impl Subject<'_> {
    pub fn sample_us(&self) -> f64 {
        self.rough_us * f64::from(self.runs)
    }

    fn run(&self, pointers: &Pointers, stream: &Stream) -> Result<()> {
        match &self.graph {
            Some(graph) => graph.launch(stream),
            None => (0..self.runs).try_for_each(|_| (self.enqueue)(pointers, stream)),
        }
    }
}

impl Workbench {
    pub fn new(device: &Device, problem: &Problem, seed: u64) -> Result<Self> {
        let planes = |bytes: fn(&Problem, usize) -> u64| -> Result<Vec<_>> {
            let sizes =
                [0, 1].map(|plane| bytes(problem, plane)).into_iter().filter(|size| *size > 0);
            sizes.map(|size| device.uninitialized(size as usize)).collect()
        };
        // Small numbers leave more decades to grow in, and are still far from subnormal.
        let mut random = StdRng::seed_from_u64(seed);
        let reals = (0..PATTERN_REALS).map(|_| random.random_range(-1.0..1.0f64));
        let (pattern, decades): (Vec<u8>, f64) = match problem.precision() {
            Precision::F32 => {
                (reals.flat_map(|real| (real as f32 * 1e-10).to_ne_bytes()).collect(), 42.0)
            }
            Precision::F64 => {
                (reals.flat_map(|real| (real * 1e-100).to_ne_bytes()).collect(), 380.0)
            }
        };
        let decades_a_run = (2.0 * problem.points() as f64).sqrt().log10();
        let in_place = problem.placement() == Placement::InPlace;
        let workbench = Self {
            stream: Stream::new(device)?,
            input: planes(Problem::input_bytes)?,
            output: if in_place { Vec::new() } else { planes(Problem::output_bytes)? },
            work: device.uninitialized(0)?,
            pattern: device.upload(&pattern)?,
            safe_runs: ((decades / decades_a_run) as u32).max(1),
            runs_left: 0,
        };
        workbench.randomise(Home::Input)?;
        workbench.randomise(Home::Output)?;
        Ok(workbench)
    }

    pub fn stream(&self) -> &Stream {
        &self.stream
    }

    pub fn is_host(&self) -> bool {
        self.stream.device().description().family == Family::Cpu
    }

    /// Call it before making subjects.
    pub fn reserve_work(&mut self, bytes: u64) -> Result<()> {
        if bytes > self.work.bytes() {
            let device = self.stream.device();
            self.work = device.uninitialized(0)?;
            self.work = device.uninitialized(bytes as usize)?;
            self.randomise(Home::Work)?;
        }
        Ok(())
    }

    /// Runs it to warm it up, and takes its rough time.
    pub fn subject<'a>(
        &mut self,
        changing: Option<Home>,
        enqueue: impl Fn(&Pointers, &Stream) -> Result<()> + 'a,
    ) -> Result<Subject<'a>> {
        let mut subject =
            Subject { enqueue: Box::new(enqueue), changing, runs: 1, graph: None, rough_us: 0.0 };
        self.runs_left = 0;
        subject.rough_us = self.sample(&[&subject], 1)?[0][0];
        if self.is_host() && subject.rough_us < LONG_RUN_US {
            subject.rough_us = self.sample(&[&subject], 1)?[0][0];
        }
        Ok(subject)
    }

    /// Puts as many runs in a sample as fill `sample_us` at `run_us` each, and captures them in a
    /// graph, so that neither the launches nor the timer hide the differences between plans.
    pub fn batch(&self, subject: &mut Subject, run_us: f64, sample_us: f64) -> Result<()> {
        let most = if self.is_host() { 4096 } else { 64 };
        let most = if subject.changing.is_some() { self.safe_runs.min(most) } else { most };
        subject.runs = ((sample_us / run_us).round() as u32).clamp(1, most);
        subject.graph = None;
        subject.graph = self.stream.capture(|| subject.run(&self.pointers(), &self.stream))?;
        Ok(())
    }

    /// For each subject, the microseconds of one run in each round. Subjects take turns, and the
    /// first turn moves on with each round, so that drift and neighbours affect all alike.
    pub fn sample(&mut self, subjects: &[&Subject], rounds: usize) -> Result<Vec<Vec<f64>>> {
        // A GPU must be busy before the first timer starts, or that would count the launch.
        if !self.is_host() {
            for subject in subjects {
                self.keep_finite(subject)?;
                subject.run(&self.pointers(), &self.stream)?;
            }
        }
        let mut timers = Vec::new();
        for round in 0..rounds {
            for index in (0..subjects.len()).map(|turn| (round + turn) % subjects.len()) {
                let device = self.stream.device();
                let (start, end) = (Event::new(device)?, Event::new(device)?);
                self.keep_finite(subjects[index])?;
                start.record(&self.stream)?;
                subjects[index].run(&self.pointers(), &self.stream)?;
                end.record(&self.stream)?;
                timers.push((index, start, end));
            }
        }
        let mut samples = vec![Vec::new(); subjects.len()];
        for (index, start, end) in timers {
            let sample_us = end.microseconds_since(&start)?.max(1e-3);
            samples[index].push(sample_us / f64::from(subjects[index].runs));
        }
        Ok(samples)
    }

    fn keep_finite(&mut self, subject: &Subject) -> Result<()> {
        let Some(home) = subject.changing else { return Ok(()) };
        if self.runs_left < subject.runs {
            self.randomise(home)?;
            self.runs_left = self.safe_runs;
        }
        self.runs_left -= subject.runs;
        Ok(())
    }

    fn buffers(&self, home: Home) -> &[Buffer<u8>] {
        match home {
            Home::Work => std::slice::from_ref(&self.work),
            Home::Output if !self.output.is_empty() => &self.output,
            _ => &self.input,
        }
    }

    fn pointers(&self) -> Pointers {
        let planes = |home| {
            let buffers = self.buffers(home);
            [buffers.first(), buffers.last()].map(|buffer| buffer.map_or(0, Buffer::pointer))
        };
        let (input, output) = (planes(Home::Input), planes(Home::Output));
        Pointers { input, output, work: self.work.pointer(), ..Pointers::default() }
    }

    /// Copies the pattern to the start of a buffer, and then doubles what is filled.
    fn randomise(&self, home: Home) -> Result<()> {
        for buffer in self.buffers(home) {
            let (mut from, mut available, mut filled) =
                (self.pattern.pointer(), self.pattern.bytes(), 0);
            while filled < buffer.bytes() {
                let bytes = available.min(buffer.bytes() - filled);
                // SAFETY: both ranges lie in our own buffers, and the source ends before the target.
                unsafe { self.stream.copy(buffer.pointer() + filled, from, bytes)? };
                filled += bytes;
                (from, available) = (buffer.pointer(), filled);
            }
        }
        Ok(())
    }
}
