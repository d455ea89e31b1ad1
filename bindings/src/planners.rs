//! One planner for each context that the application makes plans in.

use crate::boundary::{invalid, lock};
use crate::code_cache;
use fftune::internal::methods::{
    DeviceInternals, PlanInternals, PlannerInternals, StreamInternals,
};
use fftune::internal::process::problem_log;
use fftune::{BackendKind, Database, Device, Error, Plan, Planner, Problem, Result, Start, Stream};
use std::path::Path;
use std::sync::{Arc, Mutex};

/// Where one of these exists, the application's pointers may be a GPU's.
const GPU_DRIVER_FILES: [&str; 3] = ["/dev/nvidiactl", "/dev/kfd", "/dev/dxg"];

/// What an interface tries, unless it is NVIDIA's.
pub const ANY_GPU: &[BackendKind] = &[BackendKind::Hip, BackendKind::Cuda];

pub struct Context {
    pub device: Device,
    pub planner: Planner,
}

static CONTEXTS: Mutex<Vec<Arc<Context>>> = Mutex::new(Vec::new());

impl Context {
    /// The calling thread's, on the first of these back ends that has a device.
    pub fn current(preferred: &[BackendKind]) -> Result<Arc<Self>> {
        problem_log::log_reached();
        match std::env::var("FFTUNE_BACKEND").ok().filter(|name| !name.is_empty()) {
            Some(name) => Self::on(name.parse()?),
            None => {
                let mut causes = Vec::new();
                for backend in preferred {
                    match Self::on(*backend) {
                        Err(Error::Unavailable(cause)) => {
                            causes.push(format!("no {backend} device: {cause}"))
                        }
                        outcome => return outcome,
                    }
                }
                if GPU_DRIVER_FILES.iter().any(|file| Path::new(file).exists()) {
                    let advice = "set FFTUNE_BACKEND=cpu to transform host memory";
                    return Err(Error::Unavailable(format!("{}; {advice}", causes.join("; "))));
                }
                Self::on(BackendKind::Cpu)
            }
        }
    }

    fn on(backend: BackendKind) -> Result<Arc<Self>> {
        let mut contexts = lock(&CONTEXTS);
        let fits = |context: &&Arc<Self>| {
            context.device.backend() == backend && context.device.is_current()
        };
        if let Some(context) = contexts.iter().find(fits) {
            return Ok(context.clone());
        }
        let device = match backend {
            BackendKind::Cpu => Device::cpu()?,
            BackendKind::Interpreter => {
                return Err(invalid(
                    "FFTUNE_BACKEND",
                    "the interpreter cannot reach a program's memory",
                ));
            }
            // SAFETY: as with the vendors' libraries, the application keeps its context while it has plans.
            _ => unsafe { Device::of_caller(backend)? },
        };
        code_cache::offer_to(&device);
        let planner = Planner::new(&device).database(Database::default()).start(start());
        let context = Arc::new(Self { device, planner });
        contexts.push(context.clone());
        Ok(context)
    }

    /// Does not log the problem, which may never be executed.
    pub fn plan(&self, problem: &Problem) -> Result<Plan> {
        self.planner.plan_unlogged(problem).inspect(|plan| code_cache::remember(plan.code()))
    }

    /// The same, with no work memory if there is such a plan.
    pub fn plan_frugally(&self, problem: &Problem) -> Result<Plan> {
        self.planner.plan_within(problem, 0).inspect(|plan| code_cache::remember(plan.code()))
    }
}

/// The caller's stream, as the vendors' libraries use it.
///
/// # Safety
/// It must be a stream of the plan's GPU, and outlive the result.
pub unsafe fn callers_stream(plan: &Plan, stream: usize) -> Stream {
    // SAFETY: the caller vouches for the stream.
    unsafe { Stream::from_raw(plan.device(), stream as _) }.with_plain_edges()
}

/// A misspelt value must not send every transform to the vendor, so it only warns.
fn start() -> Start {
    let named = std::env::var("FFTUNE_START").ok().filter(|name| !name.is_empty());
    let warn = |error| tracing::warn!("FFTUNE_START is ignored: {error}");
    named.and_then(|name| name.parse().map_err(warn).ok()).unwrap_or(Start::Auto)
}

pub fn devices() -> Vec<Device> {
    lock(&CONTEXTS).iter().map(|context| context.device.clone()).collect()
}

/// Frees what no plan holds, in the current context: another may have been destroyed already.
/// Later plans read the tuning files again.
pub fn forget() {
    lock(&CONTEXTS).retain(|context| !context.device.is_current());
}
