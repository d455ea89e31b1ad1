//! Another plan for the places where a plan's clusters do not fit.
//!
//! The blocks of a cluster need compute units that lie together. A green context, an MPS client or a
//! MIG instance may have too few of those, and which of them runs a plan is known only from the
//! stream of each execution.

use super::launch::LoadedLaunch;
use super::{Plan, Pointers, RawArgument};
use crate::cache::lock;
use crate::device::{Stream, WorkAreas};
use crate::error::{Error, Result};
use crate::problem::Problem;
use std::collections::HashMap;
use std::sync::{Arc, Mutex};

/// Plans a problem with no clusters, and if it can, in at most so much work memory.
pub(crate) type PlanWithoutClusters = Arc<dyn Fn(&Problem, u64) -> Result<Plan> + Send + Sync>;

/// A program that makes contexts without end is not followed further.
const MOST_CONTEXTS: usize = 256;

pub(super) struct Substitute {
    make: Option<PlanWithoutClusters>,
    /// By the context, and by whether the plan was compiled: bytecode needs other resources.
    fits: Mutex<HashMap<(u64, bool), bool>>,
    /// With memory of its own, if the caller's work buffer is too small for it.
    made: Mutex<Option<(Plan, Option<WorkAreas>)>>,
}

impl Substitute {
    pub fn new(make: Option<PlanWithoutClusters>) -> Self {
        Self { make, fits: Mutex::default(), made: Mutex::default() }
    }

    /// The stream's context must be current.
    pub fn is_needed(&self, plan: &Plan, stream: &Stream) -> Result<bool> {
        let key = (plan.device().current_context_id()?, plan.is_compiled());
        let mut known = lock(&self.fits);
        if known.len() == MOST_CONTEXTS {
            known.clear();
        }
        let fits = |launch: &LoadedLaunch| launch.kernel().is_none_or(|it| it.fits(stream));
        Ok(!*known.entry(key).or_insert_with(|| plan.0.launches.iter().all(fits)))
    }

    /// # Safety
    /// As for executing `plan`.
    pub unsafe fn enqueue(
        &self,
        plan: &Plan,
        pointers: &Pointers,
        operands: &[RawArgument],
        stream: &Stream,
    ) -> Result<()> {
        let mut made = lock(&self.made);
        let (substitute, own_work) = match &mut *made {
            Some(made) => made,
            none => none.insert(self.make_for(plan)?),
        };
        // SAFETY: it is a plan of the same problem, and either work buffer is large enough.
        let run = |work| unsafe {
            substitute.enqueue_part(None, &Pointers { work, ..*pointers }, operands, stream)
        };
        match own_work {
            Some(areas) => areas.lend(stream, run)?,
            None => run(pointers.work),
        }
    }

    fn make_for(&self, plan: &Plan) -> Result<(Plan, Option<WorkAreas>)> {
        let make = self.make.as_ref().ok_or_else(|| {
            Error::illegal("its clusters do not fit in the part of the GPU that this stream has")
        })?;
        let substitute = make(plan.problem(), plan.work_bytes())?;
        let bytes = substitute.work_bytes();
        let own_work = (bytes > plan.work_bytes()).then(|| WorkAreas::new(plan.device(), bytes, 1));
        Ok((substitute, own_work))
    }
}
