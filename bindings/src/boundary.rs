//! Where failures become status codes and lines on standard error.

use fftune::internal::process::Warnings;
use fftune::{Error, Plan, Result, Source};
use std::collections::BTreeSet;
use std::ffi::c_int;
use std::fmt::Display;
use std::io::Write;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};

/// A message can quote a problem or an address, so a program could have any number of them.
const MOST_NOTES: usize = 200;

#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Verbosity {
    Off,
    Errors,
    Plans,
}

static VERBOSITY: LazyLock<Verbosity> = LazyLock::new(|| {
    // This fails where the host program is Rust and has a subscriber, which then gets the warnings.
    let _ = tracing::subscriber::set_global_default(Warnings(|line| _ = note(line)));
    match std::env::var("FFTUNE_LOG").as_deref() {
        Ok("off") => Verbosity::Off,
        Ok("plans") => Verbosity::Plans,
        _ => Verbosity::Errors,
    }
});

/// Why a call did not succeed.
pub enum Failure {
    Ours(Error),
    /// The status that the vendor's library returned.
    Vendors(c_int),
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Ours(error)
    }
}

pub type Outcome<T = ()> = std::result::Result<T, Failure>;

/// Where the caller wants a result. Only C code can make one, so it is null or can be written.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Out<T>(*mut T);

impl<T> Out<T> {
    pub fn set(self, name: &'static str, value: T) -> Result<()> {
        // SAFETY: the caller of the exported function vouches for a pointer that is not null.
        required(name, unsafe { self.0.as_mut() }).map(|place| *place = value)
    }

    /// For results that the vendors let a caller do without.
    pub fn offer(self, value: T) {
        let _ = self.set("", value);
    }
}

/// Exports a function. If `$bypass` gives a library, the call goes there as it is.
macro_rules! export {
    ($name:expr, $status:expr, $bypass:expr, ($($argument:ident: $type:ty),* $(,)?) $body:block) => {
        const _: () = {
            #[unsafe(export_name = $name)]
            unsafe extern "C" fn function($($argument: $type),*) -> std::ffi::c_int {
                $crate::boundary::guard($name, $status, || match $bypass {
                    // SAFETY: the arguments are the caller's, for the function of this name.
                    Some(library) => unsafe { library.call($name, ($($argument,)*)) },
                    None => $body,
                })
            }
        };
    };
}
pub(crate) use export;

/// Says something that a user should know, unless `FFTUNE_LOG` is `off`, and returns whether it is
/// news. Programs ignore a failure and repeat the call in a loop, so each line is said once.
pub fn note(line: impl Display) -> bool {
    static SAID: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());
    let (line, mut said) = (line.to_string(), lock(&SAID));
    let is_news = said.len() < MOST_NOTES && said.insert(line.clone());
    if is_news {
        log(Verbosity::Errors, line);
        if said.len() == MOST_NOTES {
            log(Verbosity::Errors, "further messages are left out");
        }
    }
    is_news
}

fn log(from: Verbosity, line: impl Display) {
    if *VERBOSITY >= from {
        let _ = std::io::stderr().write_all(format!("fftune: {line}\n").as_bytes());
    }
}

/// Where the plan's recipe came from.
pub fn source(plan: &Plan) -> Source {
    plan.source().unwrap_or(Source::Given)
}

/// The problem, the device, where the recipe came from, and the recipe.
pub fn summary(plan: &Plan) -> String {
    let source = source(plan);
    format!("{} on {} ({source}): {}", plan.problem(), plan.device().arch(), plan.recipe())
}

pub fn announce(plan: &Plan) {
    if *VERBOSITY == Verbosity::Plans {
        log(Verbosity::Plans, summary(plan));
    }
}

/// Runs the body of an exported function. Success is 0 in every interface.
pub fn guard(function: &str, status: fn(&Error) -> c_int, body: impl FnOnce() -> Outcome) -> c_int {
    LazyLock::force(&VERBOSITY);
    let outcome = catch_unwind(AssertUnwindSafe(body));
    match outcome.unwrap_or_else(|_| Err(Error::Device("an internal check failed".into()).into())) {
        Ok(()) => 0,
        Err(Failure::Vendors(status)) => status,
        Err(Failure::Ours(error)) => {
            note(format_args!("{function}: {error}"));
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
