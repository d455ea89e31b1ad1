//! Runs the program as if nothing stood between it and whoever started `tune`.

use crate::output::note;
use libc::{c_int, sigset_t};
use std::io::{self, ErrorKind};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitStatus};
use std::ptr::null_mut;

/// What users and batch systems send to end a job or to tell it something.
const PASSED_ON: [c_int; 8] = [
    libc::SIGHUP,
    libc::SIGINT,
    libc::SIGQUIT,
    libc::SIGTERM,
    libc::SIGUSR1,
    libc::SIGUSR2,
    libc::SIGALRM,
    libc::SIGXCPU,
];

pub struct Ending(io::Result<ExitStatus>);

fn awaited() -> sigset_t {
    set_of(PASSED_ON.into_iter().chain([libc::SIGCHLD]))
}

/// For work before [`run`] that may start threads, as a GPU's driver does. They inherit the mask.
pub fn without_signals<T>(work: impl FnOnce() -> T) -> T {
    let before = mask(libc::SIG_BLOCK, &awaited());
    let outcome = work();
    mask(libc::SIG_SETMASK, &before);
    outcome
}

/// Waits for the program. This process must have no other thread that could take a signal.
pub fn run(command: &mut Command) -> Ending {
    // Signals are blocked and waited for, not handled. So the program inherits those that are
    // ignored, as under nohup.
    let awaited = awaited();
    // SAFETY: were this one ignored, the program's status would be lost.
    unsafe { libc::signal(libc::SIGCHLD, libc::SIG_DFL) };
    let before = mask(libc::SIG_BLOCK, &awaited);
    // SAFETY: both calls are allowed between fork and exec.
    unsafe {
        command.pre_exec(move || {
            // SIGKILL cannot be passed on.
            libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL);
            mask(libc::SIG_SETMASK, &before);
            Ok(())
        })
    };
    let status = command.spawn().and_then(|mut child| {
        loop {
            if let Some(status) = child.try_wait()? {
                break Ok(status);
            }
            if let Some(signal) = next_for_the_program(&awaited) {
                // SAFETY: the child was not waited for, so its number is still its own.
                unsafe { libc::kill(child.id() as libc::pid_t, signal) };
            }
        }
    });
    // One that came with the program's end would otherwise end us before the summary.
    // SAFETY: the set and the time are valid, and the details are not wanted.
    while unsafe { libc::sigtimedwait(&awaited, null_mut(), &libc::timespec::default()) } > 0 {}
    mask(libc::SIG_SETMASK, &before);
    if let Err(error) = &status {
        note(format_args!("error: cannot run {}: {error}", command.get_program().display()));
    }
    Ending(status)
}

/// Waits for one of the signals, and returns it if the program does not have it already.
fn next_for_the_program(awaited: &sigset_t) -> Option<c_int> {
    // SAFETY: all zeros is a valid `siginfo_t`, which the call fills in.
    let (signal, details) = unsafe {
        let mut details: libc::siginfo_t = std::mem::zeroed();
        (libc::sigwaitinfo(awaited, &mut details), details)
    };
    // A terminal sends its keys to the program too.
    let is_key =
        details.si_code == libc::SI_KERNEL && matches!(signal, libc::SIGINT | libc::SIGQUIT);
    (PASSED_ON.contains(&signal) && !is_key).then_some(signal)
}

fn set_of(signals: impl IntoIterator<Item = c_int>) -> sigset_t {
    // SAFETY: all zeros is the empty set.
    let mut set = unsafe { std::mem::zeroed() };
    for signal in signals {
        // SAFETY: the set is valid.
        unsafe { libc::sigaddset(&mut set, signal) };
    }
    set
}

/// Changes which signals are blocked, and returns those that were.
fn mask(how: c_int, set: &sigset_t) -> sigset_t {
    let mut before = set_of([]);
    // SAFETY: both sets are valid.
    unsafe { libc::sigprocmask(how, set, &mut before) };
    before
}

impl Ending {
    pub fn was_started(&self) -> bool {
        self.0.is_ok()
    }

    pub fn is_success(&self) -> bool {
        self.0.as_ref().is_ok_and(ExitStatus::success)
    }

    /// Ends this process in the same way. A program that could not be run gives a shell's status.
    pub fn pass_on(self) -> ! {
        let status = match self.0 {
            Ok(status) => status,
            Err(error) => {
                std::process::exit(if error.kind() == ErrorKind::NotFound { 127 } else { 126 })
            }
        };
        if let Some(signal) = status.signal() {
            mask(libc::SIG_UNBLOCK, &set_of([signal]));
            // SAFETY: these only end the process, without a core that could replace the program's.
            unsafe {
                libc::prctl(libc::PR_SET_DUMPABLE, 0);
                libc::signal(signal, libc::SIG_DFL);
                libc::raise(signal);
            }
        }
        // The first process of a container cannot be ended by its own signal.
        std::process::exit(status.code().unwrap_or(128 + status.signal().unwrap_or(0)))
    }
}
