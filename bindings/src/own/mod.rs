//! The interface of `fftune.h`, whose plans are made from a problem's text.

mod plan;

use crate::boundary::{Out, array, export, invalid, required};
use crate::handles::Handles;
use crate::vendor::Library;
use fftune::{BackendKind, Error, Problem};
use plan::Planned;
use std::cell::RefCell;
use std::ffi::{CStr, CString, c_char, c_int};

static PLANS: Handles<Planned> = Handles::new();

thread_local! {
    static LAST_ERROR: RefCell<CString> = RefCell::default();
}

/// Keeps the message for `fftune_last_error`, and gives the `fftune_status`.
fn failed(error: &Error) -> c_int {
    let message = CString::new(error.to_string().replace('\0', " ")).unwrap_or_default();
    // A thread that is ending has nowhere to keep it.
    _ = LAST_ERROR.try_with(|last| last.replace(message));
    match error {
        Error::Invalid { .. } => 1,
        Error::Unsupported(_) | Error::IllegalRecipe(_) => 2,
        Error::Unavailable(_) => 3,
        Error::OutOfMemory { .. } => 4,
        _ => 5,
    }
}

#[unsafe(no_mangle)]
extern "C" fn fftune_last_error() -> *const c_char {
    LAST_ERROR.try_with(|last| last.borrow().as_ptr()).unwrap_or(c"".as_ptr())
}

/// Of the larger plane.
fn buffer_bytes(plan: usize, bytes: fn(&Problem, usize) -> u64) -> fftune::Result<usize> {
    let planned = PLANS.get(plan)?;
    let problem = planned.plan.problem();
    Ok(bytes(problem, 0).max(bytes(problem, 1)) as usize)
}

/// No vendor has these functions, so no call goes to one.
macro_rules! exports {
    ($(fn $name:ident $arguments:tt $body:block)*) => {
        $(export!(stringify!($name), failed, None::<&Library>, $arguments $body);)*
    };
}

exports! {
    fn fftune_plan_create(plan: Out<usize>, problem: *const c_char) {
        plan.set("plan", 0)?;
        // SAFETY: the caller vouches for a text that is not null.
        let text = (!problem.is_null()).then(|| unsafe { CStr::from_ptr(problem) });
        let problem = required("problem", text)?.to_string_lossy().parse()?;
        Ok(plan.set("plan", PLANS.add(Planned::new(&problem)?)?)?)
    }

    fn fftune_plan_destroy(plan: usize) {
        if plan == 0 { Ok(()) } else { Ok(PLANS.remove(plan)?) }
    }

    fn fftune_execute(
        plan: usize,
        input: usize,
        output: usize,
        operands: *const usize,
        operand_count: usize,
        work: usize,
        stream: usize,
    ) {
        let planned = PLANS.get(plan)?;
        planned.expect_operands(operand_count)?;
        // SAFETY: the caller vouches for so many operands.
        let operands = unsafe { array(operands, operand_count) };
        let operands = if operand_count == 0 { &[] } else { required("operands", operands)? };
        // SAFETY: the caller vouches for the memory and the stream.
        Ok(unsafe { planned.execute([input, output], operands, work as u64, stream) }?)
    }

    fn fftune_plan_input_bytes(plan: usize, bytes: Out<usize>) {
        Ok(bytes.set("bytes", buffer_bytes(plan, Problem::input_bytes)?)?)
    }

    fn fftune_plan_output_bytes(plan: usize, bytes: Out<usize>) {
        Ok(bytes.set("bytes", buffer_bytes(plan, Problem::output_bytes)?)?)
    }

    fn fftune_plan_work_bytes(plan: usize, bytes: Out<usize>) {
        Ok(bytes.set("bytes", PLANS.get(plan)?.plan.work_bytes() as usize)?)
    }

    fn fftune_plan_operand_count(plan: usize, count: Out<usize>) {
        Ok(count.set("count", PLANS.get(plan)?.slots.len())?)
    }

    fn fftune_plan_operand_bytes(plan: usize, operand: usize, bytes: Out<usize>) {
        let slots = &PLANS.get(plan)?.slots;
        let missing = || invalid("operand", format!("there is none numbered {operand}"));
        Ok(bytes.set("bytes", slots.get(operand).ok_or_else(missing)?.bytes as usize)?)
    }

    fn fftune_plan_is_on_host(plan: usize, is_on_host: Out<c_int>) {
        let backend = PLANS.get(plan)?.plan.device().backend();
        Ok(is_on_host.set("is_on_host", (backend == BackendKind::Cpu).into())?)
    }
}
