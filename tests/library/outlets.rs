//! A kernel's PTX and bytecode give the bits of its IR, and the real compilers take them.

use crate::harness::space;
use crate::ptx_machine::PtxMachine;
use crate::random_problems::any_problem;
use fftune::internal::code::{KernelSource, assemble_with};
use fftune::internal::devices::DeviceDescription;
use fftune::internal::recipes::{Launch, Schedule};
use fftune::{Precision, Problem, Storage};
use fftune_kernels::bytecode::{self, ARGUMENT_WORDS, Program};
use fftune_kernels::interpreter::{self, Argument, GlobalMemory, Interleaving};
use fftune_kernels::ir::{Kernel, Parameter, Statement};
use fftune_kernels::pass::Side;
use fftune_kernels::print::{self, Dialect};
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};
use rayon::prelude::*;
use std::process::Command;

/// So few that most kernels spill.
const FEW_SLOTS: usize = 24;
/// Lags follow the cache, and a real one's would add thousands of idle blocks.
const MOST_CACHE_BYTES: u64 = 1 << 17;

fn random_schedule(arch: &str, seed: u64) -> (Problem, Schedule) {
    let mut device = DeviceDescription::named(arch).unwrap();
    device.cache_bytes = device.cache_bytes.min(MOST_CACHE_BYTES);
    let (problem, mut random) = any_problem(seed);
    let candidate = space(&problem, &device).random(&mut |count| random.random_range(0..count));
    (problem, candidate.unwrap().schedule)
}

#[derive(Clone, Copy, Debug)]
enum Way {
    Interpreter,
    Ptx,
    Bytecode,
    /// Bytecode, in the PTX of the fixed kernel.
    RunnerPtx,
}

/// Buffers full of noise, and the arguments of one launch on them.
struct Bench {
    memory: GlobalMemory,
    buffers: Vec<(u64, u64)>,
    arguments: Vec<Argument>,
}

impl Bench {
    fn new(problem: &Problem, work_bytes: u64, launch: &Launch, kernel: &Kernel) -> Self {
        let (mut memory, mut random) = (GlobalMemory::default(), StdRng::seed_from_u64(1));
        let entries = problem.filters().map_or(0, |filters| filters.elements());
        let filter_bytes = entries * problem.precision().complex_bytes();
        let bytes = [problem.input_bytes(0), problem.output_bytes(0), work_bytes, filter_bytes];
        let operands = problem.operands().iter().map(|it| it.1.bytes(problem.precision()));
        let bytes = bytes.into_iter().chain(operands).max().unwrap().next_multiple_of(8);
        let mut noise = || {
            let reals = (0..bytes / problem.precision().real_bytes())
                .map(|_| random.random_range(-1.0..1.0))
                .collect::<Vec<f64>>();
            let mut noise = crate::harness::encode(&reals, problem.precision());
            let mut storages = problem
                .operands()
                .iter()
                .map(|it| it.1.stored_as())
                .chain([problem.input().storage()]);
            if storages.any(|storage| storage != Storage::Full) {
                // Without the top bit of its exponent, no half is a NaN, whose bits are not promised.
                noise.iter_mut().skip(1).step_by(2).for_each(|byte| *byte &= !0x40);
            }
            (memory.upload(&noise).unwrap(), bytes)
        };
        // Two planes for each of the input, the output and the work buffer; and all the operands.
        let buffers: Vec<_> = (0..7).map(|_| noise()).collect();
        let argument = |parameter: &Parameter| match *parameter {
            Parameter::Data { pass, side, plane } => {
                let route = launch.routes[pass];
                let at = if side == Side::Load { route.load } else { route.store };
                Argument::Pointer(buffers[2 * at.home as usize + plane].0 + at.byte_offset)
            }
            Parameter::Table(ref table) => {
                Argument::Pointer(memory.upload(&table.bytes(kernel.precision)).unwrap())
            }
            Parameter::Operand(_) => Argument::Pointer(buffers[6].0),
            Parameter::Counters => {
                let zeros = vec![0; launch.spec.counter_bytes(launch.outer_count) as usize];
                Argument::Pointer(memory.upload(&zeros).unwrap())
            }
            Parameter::OuterCount => Argument::Integer(launch.outer_count),
            Parameter::Scale | Parameter::Number { .. } => Argument::Real(0.3),
            Parameter::Sign => Argument::Real(-1.0),
            _ => Argument::Integer(0),
        };
        let arguments = kernel.parameters.iter().map(argument).collect();
        Self { memory, buffers, arguments }
    }

    fn words(&self, precision: Precision) -> Vec<u64> {
        let word = |argument: &Argument| match (*argument, precision) {
            (Argument::Pointer(word) | Argument::Integer(word), _) => word,
            (Argument::Real(real), Precision::F32) => (real as f32).to_bits().into(),
            (Argument::Real(real), Precision::F64) => real.to_bits(),
        };
        self.arguments.iter().map(word).collect()
    }

    /// Uploads a program, and gives it a scratch area.
    fn runner_arguments(&mut self, program: &Program, blocks: u32) -> [u64; ARGUMENT_WORDS] {
        let address = self.memory.upload(program.bytes()).unwrap();
        let scratch = self.memory.allocate(program.scratch_bytes_per_block * u64::from(blocks));
        bytecode::arguments(address, scratch.unwrap(), &self.words(program.precision))
    }

    /// Returns what the buffers hold afterwards.
    fn run(mut self, way: Way, kernel: &Kernel, program: &Program, blocks: u32) -> Vec<u8> {
        let grid = (blocks, kernel.cluster_blocks, kernel.threads, kernel.shared_bytes);
        match way {
            Way::Interpreter => {
                let order = Interleaving::default();
                interpreter::run(kernel, &self.arguments, blocks, &mut self.memory, order).unwrap();
            }
            Way::Ptx => {
                let words = self.words(kernel.precision);
                PtxMachine::new(&print::ptx(kernel).unwrap()).run(grid, &words, &mut self.memory);
            }
            Way::Bytecode => {
                let arguments = self.runner_arguments(program, blocks);
                interpreter::run_bytecode(program, &arguments, blocks, &mut self.memory).unwrap();
            }
            Way::RunnerPtx => {
                let arguments = self.runner_arguments(program, blocks);
                let ptx = bytecode::runner_ptx(kernel.precision, kernel.cluster_blocks > 1);
                let runner = PtxMachine::new(&ptx);
                runner.run(grid, &arguments, &mut self.memory);
            }
        }
        self.contents()
    }

    fn contents(&self) -> Vec<u8> {
        let read = |&(address, bytes): &(u64, u64)| self.memory.read(address, bytes).unwrap();
        self.buffers.iter().map(read).collect::<Vec<_>>().concat()
    }
}

/// Compares the launches of random recipes, but for those that would take over `most_steps`
/// instructions in all threads together. Asserts that pipelines, spills and clusters were among them.
fn assert_gives_the_bits_of_the_interpreter(way: Way, count: u64, most_steps: u64) {
    let check_recipe = |seed: u64| {
        let arch = if seed.is_multiple_of(7) { "sm_90" } else { "tiny" };
        let (problem, schedule) = random_schedule(arch, seed);
        let check = |launch: &Launch| {
            let kernel = launch.spec.generate().unwrap();
            let blocks = launch.spec.blocks(launch.outer_count);
            let steps = blocks * u64::from(kernel.threads) * kernel.types.len() as u64;
            if steps > most_steps {
                return None;
            }
            let program = match seed % 4 {
                0 => Program::encode_in(&kernel, FEW_SLOTS).unwrap(),
                _ => Program::encode(&kernel).unwrap(),
            };
            let [expected, given] = [Way::Interpreter, way].map(|way| {
                let bench = Bench::new(&problem, schedule.work_bytes, launch, &kernel);
                bench.run(way, &kernel, &program, blocks as u32)
            });
            assert!(given == expected, "seed {seed}: {problem}, {:?}", launch.spec);
            let spills = program.scratch_bytes_per_block > 0;
            Some([launch.counters.is_some(), spills, kernel.cluster_blocks > 1])
        };
        schedule.launches.iter().filter_map(check).collect::<Vec<_>>()
    };
    let seeds = (0..crate::recipes::cases(count)).into_par_iter();
    let seen: Vec<_> = seeds.flat_map(check_recipe).collect();
    for (is_pipeline, has_clusters) in [(false, false), (true, false), (false, true)] {
        for traits in [false, true].map(|spills| [is_pipeline, spills, has_clusters]) {
            assert!(seen.contains(&traits), "{way:?} never met {traits:?}");
        }
    }
}

#[test]
fn bytecode_gives_the_bits_of_the_interpreter() {
    assert_gives_the_bits_of_the_interpreter(Way::Bytecode, 400, 1 << 26);
}

#[test]
fn ptx_gives_the_bits_of_the_interpreter() {
    assert_gives_the_bits_of_the_interpreter(Way::Ptx, 300, 1 << 21);
}

#[test]
fn the_ptx_of_the_runner_gives_the_bits_of_the_interpreter() {
    assert_gives_the_bits_of_the_interpreter(Way::RunnerPtx, 160, 1 << 18);
}

#[test]
fn work_done_ahead_of_the_wait_changes_no_bit() {
    let check_recipe = |seed: u64| {
        let (problem, schedule) = random_schedule("tiny", seed);
        let reads_ahead = |launch: &Launch| {
            let mut spec = launch.spec.clone();
            spec.limits.overlaps_launches = true;
            spec.passes.iter_mut().for_each(|pass| pass.settings.resident_blocks = 1);
            let [plain, early] = [&launch.spec, &spec].map(|spec| spec.generate().unwrap());
            let blocks = spec.blocks(launch.outer_count) as u32;
            let [expected, given] = [&plain, &early].map(|kernel| {
                let bench = Bench::new(&problem, schedule.work_bytes, launch, kernel);
                bench.run(Way::Interpreter, kernel, &Program::encode(kernel).unwrap(), blocks)
            });
            assert!(given == expected, "seed {seed}: {problem}, {spec:?}");
            let mut ahead =
                early.body.iter().take_while(|it| **it != Statement::AwaitEarlierKernel);
            ahead.any(|statement| matches!(statement, Statement::Load { .. }))
        };
        schedule.launches.iter().filter(|launch| reads_ahead(launch)).count()
    };
    let seeds = (0..crate::recipes::cases(120)).into_par_iter();
    assert!(seeds.map(check_recipe).sum::<usize>() > 30);
}

fn assemble(ptx: &str, arch: &str) -> String {
    report_and_cubin(ptx, arch).0
}

/// By `ptxas`, which `FFTUNE_TOOLCHAINS` leads to.
fn report_and_cubin(ptx: &str, arch: &str) -> (String, Vec<u8>) {
    let toolchains = std::env::var("FFTUNE_TOOLCHAINS").expect("source .ci/toolchains");
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("kernel.ptx"), ptx).unwrap();
    let output = Command::new(format!("{toolchains}/ptxas"))
        .args(["--verbose", "--gpu-name", arch, "--output-file", "kernel.cubin", "kernel.ptx"])
        .current_dir(&folder)
        .output()
        .unwrap();
    let report = String::from_utf8(output.stderr).unwrap();
    assert!(output.status.success(), "{report}");
    (report, std::fs::read(folder.path().join("kernel.cubin")).unwrap())
}

#[test]
#[ignore = "needs ptxas"]
fn ptxas_gets_a_kernel_that_spills_much_again_for_fewer_blocks() {
    let problem = "c2c:f64:1024:batch=4096".parse().unwrap();
    // Nine blocks of one wavefront get no more registers than twelve.
    let (usual, narrow) =
        ("radices=16x16x4 threads=128 width=2", "radices=32x32 threads=32 width=1 half products");
    for (arch, tile) in [("sm_80", usual), ("sm_90", usual), ("sm_120", usual), ("sm_90", narrow)] {
        let device = DeviceDescription::named(arch).unwrap();
        let reports_and_code = |blocks: u32| {
            let recipe = format!("STOCKHAM({tile} blocks={blocks})");
            let plan = space(&problem, &device).complete(&recipe.parse().unwrap()).unwrap();
            let kernel = plan.schedule.launches[0].spec.generate().unwrap();
            let source = KernelSource::of_ptx(print::ptx(&kernel).unwrap(), &device).unwrap();
            let reports = std::cell::RefCell::new(Vec::new());
            let code = assemble_with(&source, "ptxas", |ptx| {
                let (report, cubin) = report_and_cubin(ptx, arch);
                reports.borrow_mut().push(report);
                Ok(cubin.into())
            });
            (reports.into_inner(), code.unwrap())
        };
        assert_eq!(reports_and_code(2).0.len(), 1, "{arch}");
        let (reports, code) = reports_and_code(12);
        assert!(reports.len() > 1 && code.spill_bytes <= 48, "{reports:?}");
        let last = reports.last().unwrap();
        assert!(last.contains(&format!("Used {} registers", code.registers)), "{last}");
        assert!(last.contains(&format!(" {} bytes stack frame", code.spill_bytes)), "{last}");
    }
}

#[test]
#[ignore = "needs ptxas"]
fn ptxas_has_the_registers_for_what_is_done_ahead_of_the_wait() {
    let problem = "c2r:f32:19x8:batch=9999:in".parse().unwrap();
    let recipe = "2D_SINGLE(radices=19/2x2 threads=32 width=16 blocks=12 pad)".parse().unwrap();
    let device = DeviceDescription::named("sm_90").unwrap();
    let plan = space(&problem, &device).complete(&recipe);
    let kernel = plan.unwrap().schedule.launches[0].spec.generate().unwrap();
    let source = KernelSource::of_ptx(print::ptx(&kernel).unwrap(), &device).unwrap();
    let code = assemble_with(&source, "ptxas", |ptx| Ok(report_and_cubin(ptx, "sm_90").1.into()));
    assert!(kernel.starts_early() && code.unwrap().spill_bytes <= 48);
}

#[test]
#[ignore = "needs ptxas"]
fn ptxas_assembles_random_kernels() {
    (0..crate::recipes::cases(30)).into_par_iter().for_each(|seed| {
        let arch = ["sm_75", "sm_90", "sm_120"][seed as usize % 3];
        for launch in random_schedule("tiny", seed).1.launches {
            let ptx = print::ptx(&launch.spec.generate().unwrap()).unwrap();
            let arch = if launch.spec.cluster_blocks() > 1 { "sm_90" } else { arch };
            assert!(assemble(&ptx, arch).contains(print::ENTRY_NAME));
        }
    });
}

#[test]
#[ignore = "needs ptxas"]
fn ptxas_assembles_expressions_sums_and_integers_without_spills() {
    for arch in ["sm_75", "sm_90"] {
        let launches =
            crate::compilers::expression_samples(&DeviceDescription::named(arch).unwrap());
        launches.par_iter().for_each(|launch| {
            let report = assemble(&print::ptx(&launch.spec.generate().unwrap()).unwrap(), arch);
            assert!(report.contains(" 0 bytes spill stores"), "{:?}: {report}", launch.names);
        });
    }
}

#[test]
#[ignore = "needs ptxas"]
fn ptxas_gives_the_runner_no_local_memory_beyond_its_slots() {
    for precision in [Precision::F32, Precision::F64] {
        for arch in ["sm_75", "sm_90", "sm_120"] {
            let report = assemble(&bytecode::runner_ptx(precision, arch == "sm_90"), arch);
            assert!(report.contains(" 896 bytes stack frame, 0 bytes spill stores"), "{report}");
        }
    }
}

fn assert_compiles_the_runner(arch: &str, dialect: Dialect) {
    let device = DeviceDescription::named(arch).unwrap();
    for precision in [Precision::F32, Precision::F64] {
        let source = KernelSource::of_text(bytecode::runner_source(precision, dialect), &device);
        let code = source.unwrap().compile().unwrap();
        assert!((896..1024).contains(&code.spill_bytes), "{} bytes", code.spill_bytes);
    }
}

#[test]
#[ignore = "needs NVRTC"]
fn nvrtc_compiles_the_runner() {
    assert_compiles_the_runner("sm_90", Dialect::Cuda);
}

#[test]
#[ignore = "needs hiprtc"]
fn hiprtc_compiles_the_runner() {
    assert_compiles_the_runner("gfx90a", Dialect::Hip);
}
