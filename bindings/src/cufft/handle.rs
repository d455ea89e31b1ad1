//! What stands behind a `cufftHandle`.

use super::request::{Request, Type};
use crate::boundary::{announce, invalid, unsupported};
use crate::planners::Context;
use fftune::internal::log_problem;
use fftune::{Buffer, Direction, Kind, Placement, Plan, Pointers, Result, Stream};
use std::ffi::{c_int, c_void};

const PLACEMENTS: [Placement; 2] = [Placement::OutOfPlace, Placement::InPlace];

struct Variant {
    plan: Plan,
    has_run: bool,
}

/// Every plan that an execution could ask for, since a graph capture allows no planning.
struct Made {
    transform: Type,
    /// By placement, then by direction. Many layouts allow only one placement.
    variants: [Result<Vec<Variant>>; 2],
    work_bytes: u64,
}

enum WorkArea {
    None,
    Own(Buffer<u8>),
    Callers(u64),
}

pub struct Handle {
    made: Option<Made>,
    work: WorkArea,
    pub allocates_work: bool,
    pub stream: usize,
    pub scale: f64,
    /// What the caller asked for in vain. Going on without it would compute something else.
    pub refused: Option<&'static str>,
}

fn directions((kind, _): Type) -> &'static [Direction] {
    // A real transform implies its direction.
    if kind == Kind::C2c {
        &[Direction::Forward, Direction::Inverse]
    } else {
        &[Direction::Forward]
    }
}

/// The larger of the two placements' sizes, or the first one's failure if neither is possible.
fn larger([first, second]: [Result<u64>; 2]) -> Result<u64> {
    match (first, second) {
        (first, Ok(second)) => Ok(first.unwrap_or(0).max(second)),
        (first, Err(_)) => first,
    }
}

/// What [`Handle::make`] would report. This compiles nothing.
pub fn work_bytes(context: &Context, request: &Request) -> Result<u64> {
    larger(PLACEMENTS.map(|placement| {
        context.planner.work_bytes(&request.problem(placement, Direction::Forward, 1.0)?)
    }))
}

impl Handle {
    pub fn new() -> Self {
        Self {
            made: None,
            work: WorkArea::None,
            allocates_work: true,
            stream: 0,
            scale: 1.0,
            refused: None,
        }
    }

    pub fn make(&mut self, context: &Context, request: &Request) -> Result<u64> {
        self.expect_unmade()?;
        self.refused.map_or(Ok(()), |what| Err(unsupported(what)))?;
        let variants = PLACEMENTS.map(|placement| {
            let variant = |direction: &Direction| {
                let plan = context.plan(&request.problem(placement, *direction, self.scale)?)?;
                Ok(Variant { plan, has_run: false })
            };
            directions(request.transform).iter().map(variant).collect::<Result<Vec<_>>>()
        });
        let work_bytes = larger(variants.each_ref().map(|variants| match variants {
            Ok(variants) => Ok(variants.iter().map(|it| it.plan.work_bytes()).max().unwrap_or(0)),
            Err(error) => Err(error.clone()),
        }))?;
        if self.allocates_work {
            self.work = WorkArea::Own(context.device.uninitialized(work_bytes as usize)?);
        }
        self.made = Some(Made { transform: request.transform, variants, work_bytes });
        Ok(work_bytes)
    }

    pub fn expect_unmade(&self) -> Result<()> {
        if self.made.is_some() {
            Err(invalid("handle", "its plan was made already"))
        } else {
            Ok(())
        }
    }

    pub fn work_bytes(&self) -> Result<u64> {
        self.made.as_ref().map(|made| made.work_bytes).ok_or_else(unmade)
    }

    /// Frees the handle's own.
    pub fn set_work_area(&mut self, pointer: u64) {
        self.work = if pointer == 0 { WorkArea::None } else { WorkArea::Callers(pointer) };
    }

    /// `called_as` is the type that the function's name implies, if any.
    ///
    /// # Safety
    /// The buffers, the caller's work area and the stream must suit the plan.
    pub unsafe fn execute(
        &mut self,
        called_as: Option<Type>,
        [input, output]: [u64; 2],
        direction: c_int,
    ) -> Result<()> {
        self.refused.map_or(Ok(()), |what| Err(unsupported(what)))?;
        let made = self.made.as_mut().ok_or_else(unmade)?;
        if called_as.is_some_and(|transform| transform != made.transform) {
            return Err(invalid("type", "the plan was made for another"));
        }
        if input == 0 || output == 0 {
            return Err(invalid("data", "the pointer is null"));
        }
        let is_inverse = match (made.transform.0, direction) {
            (Kind::R2c | Kind::C2r, _) | (_, -1) => false,
            (_, 1) => true,
            _ => return Err(invalid("direction", format!("{direction} is neither -1 nor 1"))),
        };
        let variants = made.variants[usize::from(input == output)].as_mut();
        let variants =
            variants.map_err(|cause| unsupported(&format!("this placement: {cause}")))?;
        let Variant { plan, has_run } = &mut variants[usize::from(is_inverse)];
        let work = match &self.work {
            WorkArea::Own(buffer) => buffer.pointer(),
            WorkArea::Callers(pointer) => *pointer,
            WorkArea::None if plan.work_bytes() == 0 => 0,
            WorkArea::None => {
                return Err(invalid("work area", "none was set, and none is allocated"));
            }
        };
        if !std::mem::replace(has_run, true) {
            log_problem(plan.problem());
            announce(plan);
        }
        // SAFETY: the caller vouches for the memory and the stream.
        unsafe {
            let stream = Stream::from_raw(plan.device(), self.stream as *mut c_void);
            plan.execute_raw(&Pointers::new(input, output, work), &stream)
        }
    }
}

fn unmade() -> fftune::Error {
    invalid("handle", "no plan was made for it")
}
