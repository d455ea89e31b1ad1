//! The GPU back end's host calls, against `tests/hip-stand-in/checking.c`. That library aborts at
//! a call that is malformed or out of order.

use crate::execution::{plan, planner};
use fftune::internal::code::KernelSource;
use fftune::internal::devices::{Event, LoadedKernel};
use fftune::internal::methods::{DeviceInternals, PlanInternals, StreamInternals};
use fftune::internal::recipes::PlanOptions;
use fftune::internal::search::{Effort, NoAdvice, SearchSpace};
use fftune::internal::stored::{Store, Tuned, Winner};
use fftune::{BackendKind, Complex, Database, Device, Error, Plan, Selection, Source, Stream};
use libloading::{Library, Symbol};
use std::ffi::{CStr, c_char, c_int, c_long};
use std::process::Command;

const ILLEGAL_ADDRESS: u32 = 700;
/// A code that no release of HIP has.
const UNHEARD_OF: u32 = 54321;

struct StandIn(Library);

impl StandIn {
    /// A process loads one HIP library, so the calling test is run again in a process of its own.
    /// This returns `None` once that has passed, and the stand-in within it.
    fn in_own_process(with_compiler: bool) -> Option<Self> {
        if let Some(path) = std::env::var_os("FFTUNE_TEST_STAND_IN") {
            // SAFETY: the stand-in has no initialisers.
            return Some(Self(unsafe { Library::new(path) }.unwrap()));
        }
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("stand-in.so");
        let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/hip-stand-in/build");
        assert!(Command::new(script).arg("checking").arg(&path).status().unwrap().success());
        let output = Command::new(std::env::current_exe().unwrap())
            .args(["--ignored", "--exact", "--nocapture", std::thread::current().name().unwrap()])
            .envs([("FFTUNE_TEST_STAND_IN", &path), ("FFTUNE_HIP", &path)])
            .env("FFTUNE_HIPRTC", if with_compiler { "" } else { "/no/such/compiler" })
            .env("FFTUNE_KERNEL_CACHE", "")
            .output()
            .unwrap();
        let report =
            String::from_utf8_lossy(&output.stdout) + String::from_utf8_lossy(&output.stderr);
        assert!(output.status.success() && report.contains("1 passed"), "{report}");
        None
    }

    fn function<F>(&self, name: &str) -> Symbol<'_, F> {
        // SAFETY: each caller states the signature that checking.c has.
        unsafe { self.0.get(name) }.unwrap()
    }

    fn fail(&self, after: c_long, error: u32) -> c_long {
        self.function::<extern "C" fn(c_long, u32) -> c_long>("stand_in_fail")(after, error)
    }

    fn imitate(&self, (major, minor): (c_int, c_int)) {
        self.function::<extern "C" fn(c_int, c_int)>("stand_in_imitate")(major, minor);
    }

    fn live_objects(&self) -> c_long {
        self.function::<extern "C" fn() -> c_long>("stand_in_live_objects")()
    }

    fn last_error(&self) -> u32 {
        self.function::<extern "C" fn() -> u32>("hipGetLastError")()
    }

    fn current_device(&self) -> c_int {
        let mut device = -1;
        self.function::<extern "C" fn(&mut c_int) -> u32>("hipGetDevice")(&mut device);
        device
    }

    fn calls_of(&self, work: impl FnOnce()) -> Vec<String> {
        let take = || {
            let text = self.function::<extern "C" fn() -> *mut c_char>("stand_in_take_log")();
            // SAFETY: the text ends in a NUL, and is ours to free.
            unsafe {
                let calls = CStr::from_ptr(text).to_str().unwrap().to_owned();
                libc::free(text.cast());
                calls
            }
        };
        take();
        work();
        take().split_whitespace().map(String::from).collect()
    }
}

fn open(index: usize) -> fftune::Result<Device> {
    Device::open(&Selection { backend: Some(BackendKind::Hip), arch: None, index: Some(index) })
}

/// Makes every kind of call, on the device that is not the thread's current one.
fn whole_life() -> fftune::Result<()> {
    let device = open(1)?;
    device.free_bytes()?;
    let plan = planner(&device).recipe("STOCKHAM".parse()?).plan(&"c2c:f32:240".parse()?)?;
    let data = [Complex::new(1.0f32, 2.0); 240];
    let (input, mut output) = (device.upload(&data)?, device.zeros::<Complex<f32>>(240)?);
    let (stream, start, end) = (Stream::new(&device)?, Event::new(&device)?, Event::new(&device)?);
    let mut runner = plan.runner_on(&stream)?;
    runner.run(&input, &mut output)?;
    let graph = stream.capture(|| runner.run(&input, &mut output))?.unwrap();
    start.record(&stream)?;
    // SAFETY: what was captured is still here, and idle.
    unsafe { graph.launch(&stream) }?;
    end.record(&stream)?;
    assert!(!end.is_done()?);
    assert_eq!(end.microseconds_since(&start)?, 250.0);
    output.copy_from(&input, &stream)?;
    stream.synchronize()?;
    assert_eq!(output.to_vec()?, data);
    // The graph and the kernel are dropped while they run.
    // SAFETY: what was captured is still here, and idle.
    unsafe { graph.launch(&stream) }?;
    runner.run(&input, &mut output)
}

#[test]
#[ignore = "needs HIP's headers"]
fn hip_stand_in_is_queried_as_an_unlisted_device() {
    let Some(stand_in) = StandIn::in_own_process(true) else { return };
    let device = open(1).unwrap();
    assert_eq!((device.arch(), device.model()), ("standin", "HIP stand-in 1"));
    let limits = device.description();
    assert_eq!(
        (limits.compute_units, limits.wavefront, limits.block_shared_bytes),
        (104, 64, 65536)
    );
    assert!(!limits.pipelining_verified);
    assert!(
        device.driver().starts_with("HIP ") && device.compiler().unwrap().starts_with("hiprtc")
    );
    assert!(matches!(open(2), Err(Error::Unavailable(list)) if list.contains("hip 1: standin")));
    let gfx90a = Selection { arch: Some("gfx90a".into()), ..Default::default() };
    assert!(matches!(Device::open(&gfx90a), Err(Error::Unavailable(_))));

    // SAFETY: HIP's devices are never destroyed.
    let current = unsafe { Device::current(BackendKind::Hip) }.unwrap();
    assert!(current.is_current() && !device.is_current());
    let (mut buffer, stream) = (device.zeros::<u8>(4).unwrap(), Stream::default_of(&current));
    assert!(matches!(buffer.fill_bytes(0, &stream), Err(Error::Invalid { field: "stream", .. })));
    assert_eq!(device.zeros::<u8>(1 << 31).unwrap_err(), Error::OutOfMemory { bytes: 1 << 31 });
    let rejected = LoadedKernel::of_text(&device, "#error", 1, 0).err();
    assert!(matches!(rejected, Some(Error::Compile(log)) if log.contains("the source says so")));
    assert_eq!(stand_in.last_error(), 0);
}

#[test]
#[ignore = "needs HIP's headers"]
fn hip_stand_in_fails_each_call_in_turn_and_nothing_is_left_behind() {
    let Some(stand_in) = StandIn::in_own_process(true) else { return };
    for call in 0.. {
        let error = if call % 2 == 0 { ILLEGAL_ADDRESS } else { UNHEARD_OF };
        stand_in.fail(call, error);
        let result = whole_life();
        let reached = stand_in.fail(-1, 0) < 0;
        assert_eq!(stand_in.live_objects(), 0, "after failing call {call}");
        assert_eq!((stand_in.current_device(), stand_in.last_error()), (0, 0));
        match result {
            Err(Error::Device(cause)) if reached => assert!(cause.contains(&error.to_string())),
            Ok(()) if !reached && call > 30 => return,
            other => panic!("failing call {call} gave {other:?}"),
        }
    }
}

#[test]
#[ignore = "needs HIP's headers"]
fn hip_stand_in_sees_nothing_but_launches_from_execute() {
    let Some(stand_in) = StandIn::in_own_process(true) else { return };
    let device = open(0).unwrap();
    let trusted = fftune::internal::devices::DeviceDescription {
        pipelining_verified: true,
        ..device.description().clone()
    };
    let (problem, options) = ("c2c:f32:4096:batch=64".parse().unwrap(), PlanOptions::default());
    let space =
        SearchSpace { problem: &problem, device: &trusted, options: &options, advice: &NoAdvice };
    let input = device.zeros::<Complex<f32>>(4096 * 64).unwrap();
    let mut output = device.zeros::<Complex<f32>>(4096 * 64).unwrap();
    for (recipe, wanted) in [
        ("L1D_CC[STOCKHAM(lag=0), _]", ["hipModuleLaunchKernel", "hipModuleLaunchKernel"]),
        ("L1D_CR[STOCKHAM(lag=256), _]", ["hipMemsetAsync", "hipModuleLaunchKernel"]),
    ] {
        let candidate = space.complete(&recipe.parse().unwrap()).unwrap();
        let plan = Plan::from_candidate(&device, &problem, &candidate).unwrap();
        let mut runner = plan.runner().unwrap();
        assert_eq!(stand_in.calls_of(|| runner.run(&input, &mut output).unwrap()), wanted);
        let again = || drop(Plan::from_candidate(&device, &problem, &candidate).unwrap());
        assert_eq!(stand_in.calls_of(again), [""; 0]);
    }
}

#[test]
#[ignore = "needs HIP's headers"]
fn hip_stand_in_of_each_release_lets_a_plan_be_made_and_dropped_during_a_capture() {
    let Some(stand_in) = StandIn::in_own_process(true) else { return };
    let stream = Stream::new(&open(0).unwrap()).unwrap();
    for release in [(5, 3), (5, 6), (6, 0), (6, 2), (7, 0)] {
        stand_in.imitate(release);
        // A device keeps its kernels, so it must go too.
        let make_and_drop = || plan(&open(0)?, "c2c:f32:999", "_").runner().map(drop);
        let calls = stand_in.calls_of(|| drop(stream.capture(make_and_drop).unwrap()));
        for call in ["hipMemcpyHtoDAsync", "hipModuleUnload"] {
            assert!(calls.contains(&call.into()), "{release:?}: {calls:?}");
        }
        assert_eq!(stand_in.last_error(), 0);
        // The stand-in insists on the flags for timing that suit the release.
        whole_life().unwrap();
    }
}

#[test]
#[ignore = "needs HIP's headers"]
fn hip_stand_in_loads_stored_code_where_there_is_no_compiler() {
    let Some(_stand_in) = StandIn::in_own_process(false) else { return };
    let device = open(0).unwrap();
    let (problem, options) = ("c2c:f32:65536".parse().unwrap(), PlanOptions::default());
    let description = device.description();
    let space = SearchSpace {
        problem: &problem,
        device: description,
        options: &options,
        advice: &NoAdvice,
    };
    let best = space.best().unwrap();
    let code = best.schedule.launches.iter().map(|launch| {
        let source =
            KernelSource::of_kernel(&launch.spec.generate().unwrap(), description).unwrap();
        (
            source.key(),
            "by the test".into(),
            format!("\x7fELF{}\0", source.text()).as_bytes().into(),
        )
    });
    let winner = Winner::new(&problem, description, &best.recipe, 1.0, None, 0.0, Effort::Rapid);
    let tuned = Tuned { winner: Some(winner), code: code.collect(), ..Default::default() };
    let folder = tempfile::tempdir().unwrap();
    let store = Store::create(folder.path().join("stored.db")).unwrap();
    store.commit(&store.origin(description, device.driver(), "none").unwrap(), &tuned).unwrap();

    let planner = planner(&device).database(Database::open(store.path()));
    assert_eq!(planner.plan(&problem).unwrap().source(), Some(Source::Measured));
    let result = planner.plan(&"c2c:f32:100".parse().unwrap());
    assert!(matches!(result, Err(Error::Unavailable(cause)) if cause.contains("FFTUNE_HIPRTC")));
}

#[test]
#[ignore = "needs HIP's headers"]
fn hip_stand_in_refuses_cached_code_and_it_is_compiled_again() {
    let Some(stand_in) = StandIn::in_own_process(true) else { return };
    let (folder, problem) = (tempfile::tempdir().unwrap(), "c2c:f32:240".parse().unwrap());
    let compilations = |failure| {
        let device = open(0).unwrap();
        stand_in.fail(failure, UNHEARD_OF);
        planner(&device).kernel_cache(folder.path()).plan(&problem).unwrap();
        device.compilations()
    };
    assert_eq!([compilations(-1), compilations(-1), compilations(0)], [1, 0, 1]);
}

#[test]
#[ignore = "needs HIP's headers"]
fn hip_stand_in_holds_no_more_after_ten_thousand_plans() {
    let Some(stand_in) = StandIn::in_own_process(true) else { return };
    let device = open(0).unwrap();
    let planner = planner(&device).recipe(plan(&device, "c2c:f32:240", "_").recipe().clone());
    let make_and_drop = |batches: std::ops::Range<u64>| {
        for batch in batches {
            let problem = fftune::Problem::c2c([240]).batch(batch).build().unwrap();
            planner.plan(&problem).unwrap().runner().unwrap();
        }
        // SAFETY: it only reads the allocator's counters.
        (stand_in.live_objects(), unsafe { libc::mallinfo2() }.uordblks)
    };
    let (before, after) = (make_and_drop(1..1000), make_and_drop(1000..11_000));
    assert_eq!(after.0, before.0);
    assert!(after.1 < before.1 + 100_000, "the heap grew from {} to {}", before.1, after.1);
}

#[test]
#[ignore = "needs HIP's headers"]
fn hip_stand_in_sees_streams_wait_for_each_other_only_over_a_written_buffer() {
    let Some(stand_in) = StandIn::in_own_process(true) else { return };
    let device = open(0).unwrap();
    let plan = plan(&device, "c2c:f32:4096", "L1D_CC");
    assert!(plan.work_bytes() > 0);
    let streams = [0, 1].map(|_| Stream::new(&device).unwrap());
    let input = device.zeros::<Complex<f32>>(4096).unwrap();
    let mut outputs = [0, 1].map(|_| device.zeros::<Complex<f32>>(4096).unwrap());
    let mut works = [0, 1].map(|_| plan.work_buffer().unwrap());
    let mut waits = |stream: usize, output: usize, work: usize| {
        let execute = || {
            plan.execute(&input, &mut outputs[output], &mut works[work], &streams[stream]).unwrap()
        };
        stand_in.calls_of(execute).iter().filter(|call| *call == "hipStreamWaitEvent").count()
    };
    assert_eq!(
        [waits(0, 0, 0), waits(1, 1, 1), waits(0, 0, 0)],
        [0; 3],
        "they share only the input"
    );
    assert_eq!([waits(1, 1, 0), waits(1, 1, 0)], [1, 0], "the work buffer changes streams once");
    assert_eq!(waits(1, 0, 0), 1, "so does an output");
}

#[test]
#[ignore = "needs HIP's headers"]
fn hip_stand_in_is_refused_by_name_after_a_fork() {
    let Some(_stand_in) = StandIn::in_own_process(true) else { return };
    let device = open(0).unwrap();
    let names_it = |error: Error| error.to_string().contains("is a fork of");
    let mut status = -1;
    // SAFETY: no other thread holds a lock, and the child leaves without running destructors.
    unsafe {
        match libc::fork() {
            0 => {
                let reopened = Device::current(BackendKind::Hip).is_err_and(names_it);
                libc::_exit(i32::from(!(reopened && device.zeros::<u8>(4).is_err_and(names_it))))
            }
            child => libc::waitpid(child, &mut status, 0),
        };
    }
    assert_eq!(status, 0);
    device.zeros::<u8>(4).unwrap();
}
