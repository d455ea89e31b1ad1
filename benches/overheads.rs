//! What planning and executing cost on the host: `cargo bench --bench overheads`.
//! With `-- FILE PROBLEM`: how long a fresh process takes to plan that problem from that tuning file.

use fftune::internal::LoadedKernel;
use fftune::{BackendKind, Complex, Database, Device, Planner, Problem, Result, Stream};
use fftune_kernels::print::ENTRY_NAME;
use std::time::Instant;

const PROBLEMS: [&str; 6] = [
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

fn main() -> std::result::Result<(), Box<dyn std::error::Error>> {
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
    let stream = Stream::new(&device)?;
    println!("{} ({}), {}", device.model(), device.arch(), device.driver());
    let on_gpu = device.backend() != BackendKind::Cpu;
    if on_gpu {
        println!("loading the compiler: {:.1} ms", 1e3 * timed(|| device.compiler())?.1);
        println!("one empty launch: {:.2} us", 1e6 * empty_launch_seconds(&device, &stream)?);
    }
    print!("{:30} {:>9} {:>9} {:>9}", "problem", "choose ms", "first ms", "again ms");
    println!("{}", if on_gpu { " stored ms  launches execute us" } else { "" });

    for text in PROBLEMS {
        let problem: Problem = text.parse()?;
        let folder = tempfile::tempdir()?;
        let new_planner = |device: &Device| {
            Planner::new(device).database(Database::embedded()).kernel_cache(folder.path())
        };
        let planner = new_planner(&device);
        let (_, choose) = timed(|| new_planner(&device).work_bytes(&problem))?;
        let (plan, first) = timed(|| planner.plan(&problem))?;
        let again = median_seconds(|| Ok(timed(|| planner.plan(&problem))?.1))?;
        print!("{text:30} {:9.2} {:9.1} {:9.2}", 1e3 * choose, 1e3 * first, 1e3 * again);
        if on_gpu {
            // Opened again, the device remembers no kernel and no table.
            let fresh = Device::open_default()?;
            let (_, stored) =
                timed(|| new_planner(&fresh).recipe(plan.recipe().clone()).plan(&problem))?;
            assert_eq!(fresh.compilations(), 0);

            let input = device.zeros::<Complex<f32>>(problem.input_elements(0) as usize)?;
            let mut output = device.zeros::<Complex<f32>>(problem.output_elements(0) as usize)?;
            let mut runner = plan.runner_on(&stream)?;
            let execute = host_seconds(&stream, || runner.run(&input, &mut output))?;
            let launches = plan.schedule().launches.iter();
            let calls: usize =
                launches.map(|launch| 1 + usize::from(launch.counters.is_some())).sum();
            print!(" {:9.2} {calls:9} {:10.2}", 1e3 * stored, 1e6 * execute);
        }
        println!();
    }
    Ok(())
}
