//! Generates and compares on the device, with the one kernel in `inspect.cu`.

use super::array::StridedArray;
use super::reference::{Axis, Reference, Values};
use super::signal::Noise;
use super::{CANARY, Findings, Inspector, Testbed};
use fftune::internal::devices::LoadedKernel;
use fftune::internal::methods::DeviceInternals;
use fftune::{Buffer, Device, Precision, Result, Storage, Stream};
use num_complex::Complex64;

pub const SOURCE: &str = include_str!("inspect.cu");
pub const THREADS: u32 = 256;
const BLOCKS_PER_COMPUTE_UNIT: u32 = 4;
/// Of a problem, and likewise of its loops. The kernel has the same figure.
const MOST_AXES: usize = 8;

/// `enum action` of the kernel.
#[derive(Clone, Copy)]
enum Action {
    Write,
    Compare,
    CountChanged,
    Erase,
    CountStrays,
}

/// `enum source` of the kernel.
enum AxisSource {
    Table,
    Points,
    Frequencies,
}

/// `enum encoding` of the kernel.
enum Encoding {
    Single,
    Double,
    F16,
    Bf16,
    I8,
    U8,
    I16,
    U16,
}

pub type Enqueue = dyn Fn(u64, [u64; 4], &Stream) -> Result<()> + Send;

/// Runs the kernel, given its blocks and its arguments.
pub struct Launcher {
    pub most_blocks: u64,
    pub launch: Box<Enqueue>,
}

impl Launcher {
    /// The device keeps the code, so a process compiles it once.
    pub fn on_gpu(device: &Device) -> Result<Self> {
        let kernel = LoadedKernel::of_text(device, SOURCE, THREADS, 0)?;
        Ok(Self {
            most_blocks: (device.compute_units() * BLOCKS_PER_COMPUTE_UNIT).into(),
            // SAFETY: only `DeviceInspector::run` calls this, with subjects that it keeps alive.
            launch: Box::new(move |blocks, words, stream| unsafe {
                kernel.launch(blocks, &words, stream)
            }),
        })
    }
}

/// A `device_array` of the kernel, and the tables that it points to.
struct DeviceArray {
    words: Buffer<u64>,
    elements: u64,
    _tables: Vec<Buffer<Complex64>>,
    _weights: Option<Buffer<f64>>,
}

impl DeviceArray {
    /// `judged_by` is for the output.
    fn new(
        testbed: &Testbed,
        array: &StridedArray,
        values: &Values,
        judged_by: Option<&Reference>,
    ) -> Result<Self> {
        let (problem, device) = (&testbed.problem, testbed.stream.device());
        let mut tables = Vec::new();
        let mut upload = |entries: &[Complex64]| -> Result<u64> {
            tables.push(device.upload(entries)?);
            Ok(tables[tables.len() - 1].pointer())
        };
        let mut words = vec![array.rank as u64, array.lengths.len() as u64];
        for figures in [&array.lengths, &array.strides] {
            words.extend((0..2 * MOST_AXES).map(|at| figures.get(at).copied().unwrap_or(0)));
        }
        words.extend([0, 1].map(|part| {
            array.parts.get(part).map_or(0, |part| {
                testbed.buffers[part.buffer].pointer() + part.start * array.encoding.bytes() as u64
            })
        }));
        words.push(match (array.encoding.storage, array.encoding.precision) {
            (Storage::F16, _) => Encoding::F16,
            (Storage::Bf16, _) => Encoding::Bf16,
            (Storage::I8, _) => Encoding::I8,
            (Storage::U8, _) => Encoding::U8,
            (Storage::I16, _) => Encoding::I16,
            (Storage::U16, _) => Encoding::U16,
            (_, Precision::F32) => Encoding::Single,
            (_, Precision::F64) => Encoding::Double,
        } as u64);
        let (dense, items, axes, gains) = match values {
            Values::Dense(points) => (upload(points)?, Noise::new(false), &[][..], None),
            Values::Separable { axes, items, gains } => (0, *items, &axes[..], gains.as_ref()),
        };
        words.extend([dense, items.is_real.into(), items.fraction_mask]);
        words.extend(match gains {
            Some(gains) => [upload(&gains.of_filters)?, gains.of_filters.len() as u64],
            None => [0; 2],
        });
        let item_step = |at: usize| gains?.item_steps.get(at).copied();
        words.extend((0..MOST_AXES).map(|at| item_step(at).unwrap_or(0)));
        for at in 0..MOST_AXES {
            let (source, entries, junk) = match axes.get(at) {
                None => (AxisSource::Table, &[][..], 0.0),
                Some(Axis::Table(table)) => (AxisSource::Table, &table[..], 0.0),
                Some(Axis::Points(cascade)) => (AxisSource::Points, cascade.entries(), 0.0),
                Some(Axis::Frequencies { cascade, junk }) => {
                    (AxisSource::Frequencies, cascade.entries(), *junk)
                }
            };
            let length = problem.lengths().get(at).copied().unwrap_or(0);
            words.extend([
                source as u64,
                length,
                entries.len() as u64 / 4,
                if entries.is_empty() { 0 } else { upload(entries)? },
                junk.to_bits(),
            ]);
        }
        let [scale, unit] = judged_by.map_or([1.0; 2], |it| it.scale_and_error_unit(problem));
        words.extend([judged_by.map_or(1.0, |it| it.gain), scale, unit].map(f64::to_bits));
        let weights = judged_by.and_then(|it| it.weights.as_ref());
        let weights = weights.map(|weights| device.upload(weights)).transpose()?;
        words.push(weights.as_ref().map_or(0, Buffer::pointer));
        let (words, elements) = (device.upload(&words)?, array.elements());
        Ok(Self { words, elements, _tables: tables, _weights: weights })
    }
}

pub struct DeviceInspector {
    launcher: Launcher,
    blocks: u64,
    input: DeviceArray,
    output: DeviceArray,
    /// A `findings` for each thread.
    findings: Buffer<[f64; 7]>,
}

impl DeviceInspector {
    pub fn new(testbed: &Testbed, reference: &Reference, launcher: Launcher) -> Result<Self> {
        let words = testbed.buffers.iter().map(|buffer| buffer.bytes() / 4).max().unwrap_or(1);
        let blocks = launcher.most_blocks.min(words.div_ceil(8 * u64::from(THREADS)));
        Ok(Self {
            launcher,
            blocks,
            input: DeviceArray::new(testbed, &testbed.input, &reference.input, None)?,
            output: DeviceArray::new(testbed, &testbed.output, &reference.output, Some(reference))?,
            findings: testbed.stream.device().uninitialized(blocks as usize * THREADS as usize)?,
        })
    }

    fn run(&self, action: Action, subject: u64, count: u64, stream: &Stream) -> Result<()> {
        (self.launcher.launch)(
            self.blocks,
            [action as u64, subject, count, self.findings.pointer()],
            stream,
        )
    }

    fn visit(&self, action: Action, side: &DeviceArray, stream: &Stream) -> Result<()> {
        self.run(action, side.words.pointer(), side.elements, stream)
    }
}

impl Inspector for DeviceInspector {
    fn prepare(&mut self, Testbed { buffers, stream, .. }: &mut Testbed) -> Result<()> {
        self.findings.fill_bytes(0, stream)?;
        buffers.iter_mut().try_for_each(|buffer| buffer.fill_bytes(CANARY, stream))?;
        self.visit(Action::Write, &self.input, stream)
    }

    fn inspect(&mut self, testbed: &mut Testbed) -> Result<Findings> {
        let stream = &testbed.stream;
        self.visit(Action::Compare, &self.output, stream)?;
        if testbed.keeps_input() {
            self.visit(Action::CountChanged, &self.input, stream)?;
        }
        self.visit(Action::Erase, &self.input, stream)?;
        self.visit(Action::Erase, &self.output, stream)?;
        for buffer in &testbed.buffers {
            self.run(Action::CountStrays, buffer.pointer(), buffer.bytes() / 4, stream)?;
        }
        let threads = self.findings.to_vec()?.into_iter().map(|figures| Findings {
            compared: figures[0],
            squared_error: figures[1],
            squared_norm: figures[2],
            worst_squared_error: figures[3],
            changed_inputs: figures[4],
            stray_words: figures[5],
            checksum: figures[6].to_bits(),
        });
        Ok(threads.fold(Findings::default(), Findings::merged))
    }
}
