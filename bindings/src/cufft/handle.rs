//! What stands behind a `cufftHandle`.

use super::delegate::Delegate;
use super::plans::{self, Plans};
use super::request::{Request, Type};
use super::work::{Provider, Work};
use super::{CALLBACKS, Dialect, SEVERAL_GPUS};
use crate::boundary::{Outcome, invalid, unsupported};
use crate::planners::callers_stream;
use fftune::{Pointers, Result};
use std::collections::{BTreeMap, BTreeSet};
use std::ffi::c_int;
use std::sync::atomic::{AtomicBool, Ordering};

/// Whether the program has asked us for the work size of a plan that it had not made.
static HAS_FORESEEN: AtomicBool = AtomicBool::new(false);

/// `CUFFT_WORKAREA_MINIMAL`: the caller will give no work area.
const MINIMAL_WORK: c_int = 0;

pub struct Handle {
    pub dialect: Dialect,
    pub plans: Option<Plans>,
    pub work: Work,
    /// The last work size that we gave the caller.
    told_work_bytes: Option<u64>,
    pub allocates_work: bool,
    pub stream: usize,
    pub scale: f64,
    /// Hints, kept only for the vendor.
    pub properties: BTreeMap<c_int, i64>,
    /// With its size.
    pub work_policy: Option<(c_int, usize)>,
    /// What the caller has asked for that we lack: callbacks by their kind, and several GPUs.
    /// Unless the vendor took over, the handle fails: going on would compute something else.
    callbacks: BTreeSet<c_int>,
    wants_several_gpus: bool,
    /// Once there, it gets every call. Our plans stay, because a captured graph may use them.
    delegate: Option<Delegate>,
}

impl Handle {
    pub fn new(dialect: Dialect) -> Self {
        Self {
            dialect,
            plans: None,
            work: Work::default(),
            told_work_bytes: None,
            allocates_work: true,
            stream: 0,
            scale: 1.0,
            properties: BTreeMap::new(),
            work_policy: None,
            callbacks: BTreeSet::new(),
            wants_several_gpus: false,
            delegate: None,
        }
    }

    /// Does a call in our way or, from the first one that we cannot do, in the vendor's.
    pub fn serve(
        &mut self,
        ours: impl FnOnce(&mut Self) -> Result<()>,
        vendors: impl FnOnce(&mut Delegate) -> Outcome,
    ) -> Outcome {
        if let Some(delegate) = &mut self.delegate {
            return vendors(delegate);
        }
        // What was refused cannot be replayed, so the vendor too would go on without it.
        let can_replay = self.expect_nothing_refused().is_ok();
        match ours(self) {
            Err(failure) if can_replay => {
                let library = self.dialect.interface().take_over_for_caller(failure)?;
                let delegate = Delegate::replaying(library, self)?;
                vendors(self.delegate.insert(delegate))
            }
            outcome => Ok(outcome?),
        }
    }

    pub fn delegate(&self) -> Option<&Delegate> {
        self.delegate.as_ref()
    }

    pub fn set_callback(&mut self, kind: c_int, is_wanted: bool) -> Result<()> {
        if !is_wanted {
            self.callbacks.remove(&kind);
            return Ok(());
        }
        self.callbacks.insert(kind);
        Err(unsupported(CALLBACKS))
    }

    pub fn refuse_several_gpus(&mut self) -> Result<()> {
        self.wants_several_gpus = true;
        Err(unsupported(SEVERAL_GPUS))
    }

    fn expect_nothing_refused(&self) -> Result<()> {
        match (self.wants_several_gpus, self.callbacks.is_empty()) {
            (true, _) => Err(unsupported(SEVERAL_GPUS)),
            (_, false) => Err(unsupported(CALLBACKS)),
            _ => Ok(()),
        }
    }

    pub fn expect_unmade(&self) -> Result<()> {
        match self.plans {
            Some(_) => Err(invalid("handle", "its plan was made already")),
            None => Ok(()),
        }
    }

    /// Returns the work size.
    pub fn make(&mut self, request: Request) -> Result<u64> {
        self.expect_unmade()?;
        self.expect_nothing_refused()?;
        let plans = Plans::new(self.dialect, request, self.scale, self.is_frugal())?;
        if self.allocates_work {
            self.work.allocate(&plans.context.device, plans.work_bytes)?;
        }
        self.plans = Some(plans);
        Ok(self.work_bytes())
    }

    fn is_frugal(&self) -> bool {
        self.work_policy.is_some_and(|(policy, _)| policy == MINIMAL_WORK)
    }

    /// A plan that was made is made again, if it must now do without a work area.
    pub fn set_work_policy(&mut self, policy: c_int, bytes: usize) -> Result<()> {
        if let Some(plans) = &mut self.plans
            && policy == MINIMAL_WORK
            && plans.work_bytes > 0
        {
            *plans = Plans::new(self.dialect, plans.request.clone(), self.scale, true)?;
            if self.work.provider() == Provider::Library {
                self.work.allocate(&plans.context.device, 0)?;
            }
        }
        self.work_policy = Some((policy, bytes));
        Ok(())
    }

    /// The work size that a plan for this request would have.
    pub fn foresee(&mut self, request: &Request) -> Result<u64> {
        let context = self.dialect.interface().context()?;
        let bytes = plans::work_bytes(&context, self.dialect, request)?;
        let bytes = if self.is_frugal() { 0 } else { bytes };
        self.told_work_bytes = Some(bytes);
        HAS_FORESEEN.store(true, Ordering::Relaxed);
        Ok(bytes)
    }

    /// How large the caller's work area is sure to be, if it may have been sized by our figure.
    /// An estimate names no handle, so after one nothing is sure.
    pub fn callers_work_bytes(&self) -> Option<u64> {
        self.told_work_bytes.or(HAS_FORESEEN.load(Ordering::Relaxed).then_some(0))
    }

    /// 0 before a plan is made.
    pub fn work_bytes(&mut self) -> u64 {
        self.plans.as_ref().map_or(0, |plans| *self.told_work_bytes.insert(plans.work_bytes))
    }

    /// # Safety
    /// The buffers, the caller's work area and the stream must suit the plan.
    pub unsafe fn execute(
        &mut self,
        called_as: Option<Type>,
        [input, output]: [u64; 2],
        direction: c_int,
    ) -> Result<()> {
        self.expect_nothing_refused()?;
        let plans =
            self.plans.as_mut().ok_or_else(|| invalid("handle", "no plan was made for it"))?;
        if input == 0 || output == 0 {
            return Err(invalid("data", "the pointer is null"));
        }
        let reported_bytes = plans.work_bytes;
        let variant = plans.choose(called_as, input == output, direction)?;
        let plan = &variant.plan;
        // SAFETY: the caller vouches for the stream.
        let stream = unsafe { callers_stream(plan, self.stream) };
        // SAFETY: the caller vouches for the memory.
        let enqueue =
            |work| unsafe { plan.execute_raw(&Pointers::new(input, output, work), &stream) };
        self.work.lend((plan, reported_bytes), self.dialect, &stream, enqueue)?;
        variant.add_call();
        Ok(())
    }
}
