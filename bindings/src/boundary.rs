//! Where failures become status codes and lines on standard error.

use fftune::internal::Warnings;
use fftune::{Error, Plan, Result};
use std::ffi::c_int;
use std::fmt::Display;
use std::io::Write;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};

#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Verbosity {
    Off,
    Errors,
    Plans,
}

static VERBOSITY: LazyLock<Verbosity> = LazyLock::new(|| {
    // This fails where the host program is Rust and has a subscriber, which then gets the warnings.
    let _ = tracing::subscriber::set_global_default(Warnings(|line| log(Verbosity::Errors, line)));
    match std::env::var("FFTUNE_LOG").as_deref() {
        Ok("off") => Verbosity::Off,
        Ok("plans") => Verbosity::Plans,
        _ => Verbosity::Errors,
    }
});

fn log(from: Verbosity, line: impl Display) {
    if *VERBOSITY >= from {
        let _ = std::io::stderr().write_all(format!("fftune: {line}\n").as_bytes());
    }
}

/// The problem, the device, where the recipe came from, and the recipe.
pub fn summary(plan: &Plan) -> String {
    let source = plan.source().map_or_else(|| "given".into(), |source| source.to_string());
    format!("{} on {} ({source}): {}", plan.problem(), plan.device().arch(), plan.recipe())
}

pub fn announce(plan: &Plan) {
    if *VERBOSITY == Verbosity::Plans {
        log(Verbosity::Plans, summary(plan));
    }
}

/// Runs the body of an exported function. Success is 0 in all three interfaces.
pub fn guard(
    function: &str,
    status: fn(&Error) -> c_int,
    body: impl FnOnce() -> Result<()>,
) -> c_int {
    LazyLock::force(&VERBOSITY);
    let outcome = catch_unwind(AssertUnwindSafe(body));
    match outcome.unwrap_or_else(|_| Err(Error::Device("an internal check failed".into()))) {
        Ok(()) => 0,
        Err(error) => {
            log(Verbosity::Errors, format_args!("{function}: {error}"));
            status(&error)
        }
    }
}

pub fn invalid(field: &'static str, reason: impl Display) -> Error {
    Error::Invalid { field, reason: reason.to_string() }
}

pub fn unsupported(what: &str) -> Error {
    Error::Unsupported(what.into())
}

/// What a pointer argument leads to.
pub fn required<T>(name: &'static str, pointee: Option<T>) -> Result<T> {
    pointee.ok_or_else(|| invalid(name, "the pointer is null"))
}

/// `None` for a null pointer.
///
/// # Safety
/// Otherwise it must lead to `length` elements.
pub unsafe fn array<'a, T>(pointer: *const T, length: usize) -> Option<&'a [T]> {
    // SAFETY: the caller vouches for a pointer that is not null.
    (!pointer.is_null()).then(|| unsafe { std::slice::from_raw_parts(pointer, length) })
}

/// A panic that was caught must not disable what was locked at the time.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_panic_becomes_a_status() {
        assert_eq!(guard("test", |_| 5, || panic!("on purpose")), 5);
        assert_eq!(guard("test", |_| 5, || Ok(())), 0);
    }
}
