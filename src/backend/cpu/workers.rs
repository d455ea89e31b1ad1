//! Spreads a pass over rayon's threads.

use super::ALIGNMENT;
use super::step::Register;
use crate::backend::host_threads;
use crate::fork;
use bytemuck::Pod;
use rayon::{ThreadPool, ThreadPoolBuilder};
use std::any::Any;
use std::cell::Cell;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock, PoisonError, RwLock};
use std::time::{Duration, Instant};

/// Fewer tiles than fill this are done sooner than another thread wakes up.
const LEAST_BYTES_A_THREAD: u64 = 512 << 10;
/// About what it costs to sleep and be woken.
const LONGEST_SPIN: Duration = Duration::from_micros(50);
/// A thread gives back larger scratch after each job.
const MOST_KEPT_BYTES: usize = 64 << 20;
/// More jobs than threads even out their speeds.
const JOBS_PER_THREAD: u64 = 16;

/// The generation of the process that first opened a device, which rayon's global threads belong to.
static FIRST_PROCESS: OnceLock<u32> = OnceLock::new();
/// The threads of a forked child, with its generation: its own children inherit this too.
static CHILD_THREADS: Mutex<Option<(u32, &ThreadPool)>> = Mutex::new(None);

pub fn note_first_process() {
    FIRST_PROCESS.get_or_init(fork::generation);
}

/// Runs `work` where rayon has threads, if any can be had. A forked child inherits its parent's
/// pool but not the threads, and would wait for them forever. So it starts its own.
pub(super) fn with_live_threads<R: Send>(work: impl FnOnce() -> R + Send) -> Option<R> {
    let process = fork::generation();
    if *FIRST_PROCESS.get_or_init(|| process) == process {
        return Some(work());
    }
    let pool = {
        let mut known = CHILD_THREADS.lock().unwrap_or_else(PoisonError::into_inner);
        if known.is_none_or(|(owner, _)| owner != process) {
            *known = Some((process, Box::leak(Box::new(ThreadPoolBuilder::new().build().ok()?))));
        }
        (*known)?.1
    };
    Some(pool.install(work))
}

/// A thread's room for tiles. All passes share it, so it is as a rule in the cache already.
#[derive(Default)]
pub(super) struct Scratch {
    words: Vec<u64>,
    registers: Vec<Register>,
}

thread_local! {
    static SCRATCH: Cell<Scratch> = Cell::default();
}

impl Scratch {
    /// So many stale reals from the start of a cache line, and the registers for expressions.
    pub fn parts<T: Pod>(&mut self, reals: usize) -> (&mut [T], &mut Vec<Register>) {
        let words = (reals * size_of::<T>() + ALIGNMENT).div_ceil(size_of::<u64>());
        if self.words.len() < words {
            self.words = vec![0; words];
        }
        let start = self.words.as_ptr().addr().wrapping_neg() % ALIGNMENT / size_of::<u64>();
        (&mut bytemuck::cast_slice_mut(&mut self.words[start..])[..reals], &mut self.registers)
    }
}

/// Calls `work` on ranges that cover `0..tiles`, which take so many bytes in all.
pub(super) fn run(tiles: u64, bytes: u64, work: &(dyn Fn(Range<u64>, &mut Scratch) + Sync)) {
    let most_threads = tiles.min(bytes / LEAST_BYTES_A_THREAD).min(host_threads::limit() as u64);
    let in_parallel = || {
        let threads = most_threads.min(rayon::current_num_threads() as u64);
        let jobs = tiles.min(JOBS_PER_THREAD * threads);
        let are_taken: Vec<_> = (0..jobs).map(|_| AtomicBool::new(false)).collect();
        // Each thread starts far from the others, in pages and cache lines of its own.
        with_helpers(threads, &|thread| {
            with_scratch(|scratch| {
                for job in (0..jobs).map(|at| (at + jobs * thread / threads) % jobs) {
                    if !are_taken[job as usize].swap(true, Relaxed) {
                        work(tiles * job / jobs..tiles * (job + 1) / jobs, scratch);
                    }
                }
            })
        })
    };
    if most_threads <= 1 || with_live_threads(in_parallel).is_none() {
        with_scratch(|scratch| work(0..tiles, scratch));
    }
}

fn with_scratch(work: impl FnOnce(&mut Scratch)) {
    // A thread that is ending has none left.
    let mut scratch = SCRATCH.try_with(Cell::take).unwrap_or_default();
    work(&mut scratch);
    if size_of_val(&scratch.words[..]) <= MOST_KEPT_BYTES {
        _ = SCRATCH.try_with(|kept| kept.set(scratch));
    }
}

type Work<'a> = &'a (dyn Fn(u64) + Sync);

/// What a thread lends to its helpers.
struct Offer {
    /// A helper holds the lock while it works.
    work: RwLock<Option<Work<'static>>>,
    panic: Mutex<Option<Box<dyn Any + Send>>>,
}

/// Calls `work(0)` here, and `work` of each other number on any of rayon's threads that wakes up
/// before that returns. A scope would wait for them all, which can take longer than a whole pass.
fn with_helpers(threads: u64, work: Work) {
    // SAFETY: helpers use it only under the lock, and it is taken back below, even after a panic.
    let lent = unsafe { std::mem::transmute::<Work, Work<'static>>(work) };
    let offer = Arc::new(Offer { work: RwLock::new(Some(lent)), panic: Mutex::new(None) });
    let own = catch_unwind(AssertUnwindSafe(|| {
        for (thread, offer) in (1..threads).zip(std::iter::repeat(&offer).cloned()) {
            rayon::spawn(move || offer.help(thread));
        }
        work(0)
    }));
    offer.withdraw();
    let theirs = offer.panic.lock().unwrap_or_else(PoisonError::into_inner).take();
    if let Some(panic) = own.err().or(theirs) {
        resume_unwind(panic);
    }
}

impl Offer {
    fn help(&self, thread: u64) {
        let held = self.work.read().unwrap_or_else(PoisonError::into_inner);
        if let Some(Err(panic)) = held.map(|work| catch_unwind(AssertUnwindSafe(|| work(thread)))) {
            *self.panic.lock().unwrap_or_else(PoisonError::into_inner) = Some(panic);
        }
    }

    fn withdraw(&self) {
        let start = Instant::now();
        while self.work.try_write().is_err() && start.elapsed() < LONGEST_SPIN {
            std::hint::spin_loop();
        }
        *self.work.write().unwrap_or_else(PoisonError::into_inner) = None;
    }
}
