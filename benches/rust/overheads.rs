//! What planning and executing cost on the host: `cargo bench --bench overheads`.
//! With `-- FILE PROBLEM`: how long a fresh process takes to plan that problem from that tuning file.

use fftune::internal::devices::LoadedKernel;
use fftune::internal::methods::{DeviceInternals, PlanInternals};
use fftune::{BackendKind, Complex, Database, Device, Planner, Problem, Result, Stream};
use fftune_kernels::print::ENTRY_NAME;
use std::time::Instant;

type Outcome<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

const EXECUTED: [&str; 6] = [
    "c2c:f32:1000",
    "c2c:f32:50000",
    "c2c:f32:4099",
    "c2c:f32:240x320",
    "c2c:f32:120x128x144",
    "c2c:f32:36x40x48",
];
const REPEATS: usize = 101;
/// Few enough that a GPU's queue never fills, which would make the host wait.
const BURST: usize = 32;

fn median_seconds(mut work: impl FnMut() -> Result<f64>) -> Result<f64> {
    let mut times = (0..REPEATS).map(|_| work()).collect::<Result<Vec<_>>>()?;
    times.sort_by(f64::total_cmp);
    Ok(times[REPEATS / 2])
}

fn timed<T>(work: impl FnOnce() -> Result<T>) -> Result<(T, f64)> {
    let start = Instant::now();
    work().map(|value| (value, start.elapsed().as_secs_f64()))
}

/// The time that the host spends in `enqueue`.
fn host_seconds(stream: &Stream, mut enqueue: impl FnMut() -> Result<()>) -> Result<f64> {
    median_seconds(|| {
        stream.synchronize()?;
        Ok(timed(|| (0..BURST).try_for_each(|_| enqueue()))?.1 / BURST as f64)
    })
}

fn empty_launch_seconds(device: &Device, stream: &Stream) -> Result<f64> {
    let text = format!("extern \"C\" __global__ void {ENTRY_NAME}(void *, void *, void *) {{}}");
    let kernel = LoadedKernel::of_text(device, &text, 32, 0)?;
    // SAFETY: the kernel touches no memory.
    host_seconds(stream, || unsafe { kernel.launch(1, &[0; 3], stream) })
}

fn unseen_problems() -> Outcome<Vec<Problem>> {
    let parse = |row: &str| -> Outcome<Problem> {
        let [_, kind, precision, lengths, batch, placement] =
            row.split(',').collect::<Vec<_>>()[..]
        else {
            return Err(format!("unseen.csv has the row {row:?}").into());
        };
        Ok(format!("{kind}:{precision}:{lengths}:batch={batch}:{placement}").parse()?)
    };
    include_str!("../lists/unseen.csv").lines().skip(1).map(parse).collect()
}

/// Each step has a new planner and a new database, so only the device remembers anything.
fn report_planning(device: &Device) -> Outcome {
    let planner = || Planner::new(device).database(Database::embedded());
    println!("{:40} choose ms  first ms second ms  compiled  compiled again", "problem");
    let mut rows = Vec::new();
    for problem in unseen_problems()? {
        let (_, choose) = timed(|| planner().work_bytes(&problem))?;
        let plan = || -> Result<(f64, u64)> {
            let before = device.compilations();
            Ok((timed(|| planner().plan(&problem))?.1, device.compilations() - before))
        };
        let [(first, compiled), (second, again)] = [plan()?, plan()?];
        let times = [choose, first, second].map(|seconds| 1e3 * seconds);
        let cells = times.map(|time| format!("{time:9.2}")).join(" ");
        println!("{:40} {cells} {compiled:9} {again:15}", problem.to_string());
        rows.push(times);
    }
    for (name, place) in [("median", rows.len() / 2), ("longest", rows.len() - 1)] {
        let cell = |step: usize| {
            let mut times: Vec<_> = rows.iter().map(|row| row[step]).collect();
            times.sort_by(f64::total_cmp);
            format!("{:9.2}", times[place])
        };
        println!("{name:40} {}", [0, 1, 2].map(cell).join(" "));
    }
    Ok(())
}

fn report_executing(device: &Device) -> Outcome {
    let stream = Stream::new(device)?;
    println!("one empty launch: {:.2} us", 1e6 * empty_launch_seconds(device, &stream)?);
    println!("{:40}  launches execute us", "problem");
    for text in EXECUTED {
        let problem: Problem = text.parse()?;
        let plan = Planner::new(device).database(Database::embedded()).plan(&problem)?;
        let input = device.zeros::<Complex<f32>>(problem.input_elements(0) as usize)?;
        let mut output = device.zeros::<Complex<f32>>(problem.output_elements(0) as usize)?;
        let mut runner = plan.runner_on(&stream)?;
        let execute = host_seconds(&stream, || runner.run(&input, &mut output))?;
        let launches = plan.schedule().launches.iter();
        let calls: usize = launches.map(|launch| 1 + usize::from(launch.counters.is_some())).sum();
        println!("{text:40} {calls:9} {:10.2}", 1e6 * execute);
    }
    Ok(())
}

fn main() -> Outcome {
    let device = Device::open_default()?;
    if let [_, file, problem, ..] = &std::env::args().collect::<Vec<_>>()[..] {
        let problem = problem.parse()?;
        let (plan, seconds) =
            timed(|| Planner::new(&device).database(Database::open(file)).plan(&problem))?;
        let (source, compiled) = (plan.source(), device.compilations());
        println!(
            "{problem}: {:.2} ms, source {source:?}, {compiled} kernels compiled",
            1e3 * seconds
        );
        return Ok(());
    }
    println!("{} ({}), {}", device.model(), device.arch(), device.driver());
    if device.backend() == BackendKind::Cpu {
        return report_planning(&device);
    }
    println!("loading the compiler: {:.1} ms", 1e3 * timed(|| device.compiler())?.1);
    report_planning(&device)?;
    report_executing(&device)
}
