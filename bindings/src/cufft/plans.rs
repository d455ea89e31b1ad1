//! Every plan that an execution could ask for, since a graph capture allows no planning.
//!
//! The exception is in place with sides that lie differently. Nearly all programs mean such a
//! layout for two buffers, and would pay for a work area of their data's size. It is made on demand.

use super::Dialect;
use super::request::{Request, Type};
use crate::boundary::{announce, invalid, unsupported};
use crate::calls::Counter;
use crate::planners::Context;
use fftune::internal::methods::{PlanInternals, PlannerInternals};
use fftune::internal::process::plan_side_by_side;
use fftune::internal::recipes::{Schedule, sides_clash};
use fftune::{Direction, Kind, Placement, Plan, Problem, Result};
use std::ffi::c_int;
use std::sync::Arc;

const PLACEMENTS: [Placement; 2] = [Placement::OutOfPlace, Placement::InPlace];

/// By placement, then by direction. Some layouts allow only one placement.
type ByVariant<T> = [Result<Vec<T>>; 2];

pub struct Variant {
    pub plan: Plan,
    /// From the first execution on.
    counter: Option<Counter>,
}

impl Variant {
    fn new(plan: Plan) -> Self {
        Self { plan, counter: None }
    }

    /// Only what is executed is logged, since most variants never are.
    pub fn add_call(&mut self) {
        let start = || {
            announce(&self.plan);
            Counter::start(&self.plan)
        };
        self.counter.get_or_insert_with(start).add_call();
    }
}

pub struct Plans {
    pub request: Request,
    /// What the handle reports. A plan that needs more gets it from the library.
    pub work_bytes: u64,
    pub context: Arc<Context>,
    is_frugal: bool,
    transform: Type,
    variants: ByVariant<Variant>,
    /// The problems in place, if they are left until an execution asks for one.
    deferred: Vec<Problem>,
}

fn directions(Type { kind, .. }: Type) -> &'static [Direction] {
    // A real transform implies its direction.
    if kind == Kind::C2c {
        &[Direction::Forward, Direction::Inverse]
    } else {
        &[Direction::Forward]
    }
}

/// A pipeline's counters are not reported, since cuFFT needs no work area where they are all we need.
fn reported_bytes(schedule: &Schedule) -> u64 {
    if schedule.keeps_data_in_work() { schedule.work_bytes } else { 0 }
}

/// The larger of the two placements' sizes, or the first one's failure if neither is possible.
/// A placement that is deferred has none.
fn larger([first, second]: [Result<Option<u64>>; 2]) -> Result<u64> {
    match (first, second) {
        (first, Ok(Some(second))) => Ok(first.ok().flatten().unwrap_or(0).max(second)),
        (first, _) => Ok(first?.unwrap_or(0)),
    }
}

/// The problems to plan at once, and those that are deferred.
fn problems(
    dialect: Dialect,
    request: &Request,
    scale: f64,
) -> Result<(ByVariant<Problem>, Vec<Problem>)> {
    let directions = directions(request.transform()?);
    let mut problems: ByVariant<_> = PLACEMENTS.map(|placement| {
        let problem =
            |direction: &Direction| request.problem(dialect, placement, *direction, scale);
        directions.iter().map(problem).collect()
    });
    let deferred = match &mut problems {
        [Ok(_), Ok(in_place)] if in_place.iter().any(sides_clash) => std::mem::take(in_place),
        _ => Vec::new(),
    };
    Ok((problems, deferred))
}

/// What [`Plans::work_bytes`] would be. This compiles nothing.
pub fn work_bytes(context: &Context, dialect: Dialect, request: &Request) -> Result<u64> {
    let bytes = |problem| context.planner.schedule(&problem).map(|it| reported_bytes(&it));
    let forward = |problems: Vec<_>| problems.into_iter().next().map(bytes);
    larger(problems(dialect, request, 1.0)?.0.map(|problems| forward(problems?).transpose()))
}

fn plan(context: &Context, problem: &Problem, is_frugal: bool) -> Result<Plan> {
    if is_frugal { context.plan_frugally(problem) } else { context.plan(problem) }
}

impl Plans {
    /// A frugal handle reports no work size, and takes plans that need none wherever there are any.
    pub fn new(dialect: Dialect, request: Request, scale: f64, is_frugal: bool) -> Result<Self> {
        let context = dialect.interface().context()?;
        let (transform, (problems, deferred)) =
            (request.transform()?, problems(dialect, &request, scale)?);
        let variants = plan_side_by_side(&problems, |problem| plan(&context, problem, is_frugal))
            .map(|plans| Ok(plans?.into_iter().map(Variant::new).collect()));
        let work_bytes = larger(variants.each_ref().map(|variants: &Result<Vec<Variant>>| {
            let variants = variants.as_ref().map_err(Clone::clone)?;
            Ok(variants.iter().map(|it| reported_bytes(it.plan.schedule())).max())
        }))?;
        let work_bytes = if is_frugal { 0 } else { work_bytes };
        Ok(Self { request, work_bytes, context, is_frugal, transform, variants, deferred })
    }

    /// `called_as` is the type that the function's name implies, if any.
    pub fn choose(
        &mut self,
        called_as: Option<Type>,
        is_in_place: bool,
        direction: c_int,
    ) -> Result<&mut Variant> {
        if called_as.is_some_and(|transform| transform != self.transform) {
            return Err(invalid("type", "the plan was made for another"));
        }
        let is_inverse = match (self.transform.kind, direction) {
            (Kind::R2c | Kind::C2r, _) | (_, -1) => false,
            (_, 1) => true,
            _ => return Err(invalid("direction", format!("{direction} is neither -1 nor 1"))),
        };
        if is_in_place && !self.deferred.is_empty() {
            let variant = |problem| plan(&self.context, problem, self.is_frugal).map(Variant::new);
            self.variants[1] = Ok(self.deferred.iter().map(variant).collect::<Result<_>>()?);
            self.deferred.clear();
        }
        match &mut self.variants[usize::from(is_in_place)] {
            Ok(variants) => Ok(&mut variants[usize::from(is_inverse)]),
            Err(cause) => Err(unsupported(&format!("this placement: {cause}"))),
        }
    }
}
