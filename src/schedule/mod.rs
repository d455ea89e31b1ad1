//! A recipe lowered to a flat list of launches, after fusion and buffer assignment.

mod buffers;
pub(crate) mod fusion;
pub(crate) mod loops;
mod lower;
mod pipeline;
mod portions;
mod repack;

pub(crate) use lower::{Draft, Leaf};
pub(crate) use pipeline::Group;
pub use portions::Portion;
pub(crate) use portions::SPARE_WORK_BYTES;

use crate::description::{DeviceDescription, Family};
use crate::error::{Error, Result};
use crate::problem::{PlanOptions, Problem};
use crate::recipe::Node;
use fftune_kernels::MAX_PIPELINE_BLOCKS;
use fftune_kernels::spec::{KernelSpec, Settings, TunedPass};
use std::ops::Range;

/// One of the caller's buffers. In place, both `Input` and `Output` occur, each with its own offset.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Home {
    Input,
    Output,
    Work,
}

/// Where an edge's first element is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Location {
    pub home: Home,
    /// The caller's buffers start at the problem's offsets. Only a [`Portion`] lies further in.
    pub byte_offset: u64,
}

/// Where one pass reads and writes. They may be the same place.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Route {
    pub load: Location,
    pub store: Location,
}

/// One kernel, with all of its arguments but the caller's pointers, the scale and the direction.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Launch {
    pub spec: KernelSpec,
    /// Over all portions. Only [`Schedule::enqueued`] has launches that can be run as they are.
    pub outer_count: u64,
    /// One for each pass of the kernel.
    pub routes: Vec<Route>,
    /// A pipeline's counters: bytes of the work buffer that must be zeroed before the launch.
    pub counters: Option<Range<u64>>,
    /// For each pass, its kind of kernel: `STOCKHAM`, `SBCC`, `TRANSPOSE` and so on.
    pub names: Vec<&'static str>,
}

/// The launches of a plan, in order.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Schedule {
    /// Two recipes with equal launches are the same plan.
    pub launches: Vec<Launch>,
    /// For each pass of each launch, the path to the recipe's leaf that holds its settings.
    pub leaves: Vec<Vec<Vec<usize>>>,
    /// All launches run for each in turn. As a rule there is one, with the whole batch.
    pub portions: Vec<Portion>,
    pub work_bytes: u64,
    /// The names of the fusions that are on, once for each site.
    pub fusions: Vec<&'static str>,
}

impl Schedule {
    /// For a tree whose every leaf has its settings.
    pub(crate) fn new(
        (problem, device, options): (&Problem, &DeviceDescription, &PlanOptions),
        root: &Node,
        draft: &Draft,
        groups: Vec<Group>,
    ) -> Result<Self> {
        let spare_groups = problem.filters().map_or(Vec::new(), |_| groups.clone());
        let whole = Self::at_once((problem, device, options), root, draft, groups)?;
        let in_portions = |fewer: &Problem, portion: &Draft| {
            let setting = (fewer, device, options);
            let mut schedule = Self::at_once(setting, root, portion, spare_groups.clone()).ok()?;
            schedule.launches.iter_mut().for_each(|it| it.outer_count = draft.outer_count);
            Some(schedule)
        };
        let schedule = portions::fewest(whole, (problem, options, draft), in_portions);
        match options.max_work_bytes {
            Some(limit) if schedule.work_bytes > limit => Err(Error::illegal(format!(
                "it needs {} bytes of work memory, over the limit of {limit}",
                schedule.work_bytes
            ))),
            _ => Ok(schedule),
        }
    }

    /// Whether any data goes through the work buffer. If not, it is only for a pipeline's counters.
    pub fn keeps_data_in_work(&self) -> bool {
        let mut routes = self.launches.iter().flat_map(|launch| &launch.routes);
        routes.any(|route| route.store.home == Home::Work)
    }

    /// What an execution enqueues, in order: each launch for each portion.
    pub fn enqueued(&self) -> Vec<Launch> {
        let launches = |portion: &Portion| self.launches.iter().map(|it| portion.of(it)).collect();
        self.portions.iter().flat_map::<Vec<_>, _>(launches).collect()
    }

    fn at_once(
        (problem, device, options): (&Problem, &DeviceDescription, &PlanOptions),
        root: &Node,
        draft: &Draft,
        mut groups: Vec<Group>,
    ) -> Result<Self> {
        let (routes, data_bytes) = buffers::assign(problem, options, draft, &mut groups)?;
        let counters_start = data_bytes.next_multiple_of(buffers::WORK_ALIGNMENT);
        let mut schedule = Self {
            launches: Vec::new(),
            leaves: Vec::new(),
            portions: vec![Portion { outer_count: draft.outer_count, ..Portion::default() }],
            work_bytes: data_bytes,
            fusions: draft.fusions.clone(),
        };
        for Group { first, passes, pipeline } in groups {
            let leaves = &draft.leaves[first..first + passes.len()];
            let tuned =
                |(pass, leaf): (_, &Leaf)| TunedPass { pass, settings: leaf.settings_in(root) };
            let passes = passes.into_iter().zip(leaves).map(tuned).collect();
            let mut spec = KernelSpec { passes, pipeline, limits: device.limits() };
            // AMD's GPUs take dozens of instructions to divide a 64-bit index by a constant.
            if device.family == Family::Hip {
                spec = spec.narrowed_for(draft.outer_count);
            }
            if device.family != Family::Cpu {
                spec.check()?;
            }
            let counters = spec
                .pipeline
                .as_ref()
                .map(|_| counters_start..counters_start + spec.counter_bytes(draft.outer_count));
            if let Some(counters) = &counters {
                if spec.blocks(draft.outer_count) > MAX_PIPELINE_BLOCKS {
                    return Err(Error::illegal(
                        "the pipeline has more blocks than its tickets can count",
                    ));
                }
                schedule.work_bytes = schedule.work_bytes.max(counters.end);
                schedule.fusions.push("PIPELINE");
            }
            schedule.leaves.push(leaves.iter().map(|leaf| leaf.path.clone()).collect());
            let (routes, names) = (
                routes[first..first + leaves.len()].to_vec(),
                leaves.iter().map(|leaf| leaf.name).collect(),
            );
            schedule.launches.push(Launch {
                spec,
                outer_count: draft.outer_count,
                routes,
                counters,
                names,
            });
        }
        Ok(schedule)
    }
}

impl Launch {
    /// Of each pass.
    pub(crate) fn settings(&self) -> Vec<Settings> {
        self.spec.passes.iter().map(|tuned| tuned.settings.clone()).collect()
    }

    pub(crate) fn group(&self) -> Group {
        let passes = self.spec.passes.iter().map(|tuned| tuned.pass.clone()).collect();
        Group { first: 0, passes, pipeline: self.spec.pipeline.clone() }
    }
}
