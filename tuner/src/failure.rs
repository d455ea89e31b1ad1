//! Why a command stopped, and the exit status that says so.

use fftune::Error;
use std::fmt::Display;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error, serde::Serialize, serde::Deserialize)]
pub enum Failure {
    #[error("{0}")]
    Failed(String),
    #[error("{0}")]
    BadInput(String),
    /// No such device or compiler.
    #[error("{0}")]
    Unavailable(String),
    /// The reader of standard output has had enough, which is no fault.
    #[error("standard output was closed")]
    ClosedOutput,
}

pub type Result<T = ()> = std::result::Result<T, Failure>;

impl Failure {
    pub fn failed(reason: impl Display) -> Self {
        Self::Failed(reason.to_string())
    }

    pub fn bad_input(reason: impl Display) -> Self {
        Self::BadInput(reason.to_string())
    }

    /// Says what the failure is about: a file, a line or a problem.
    pub fn about(mut self, subject: impl Display) -> Self {
        if let Self::Failed(text) | Self::BadInput(text) | Self::Unavailable(text) = &mut self {
            *text = format!("{subject}: {text}");
        }
        self
    }

    pub fn exit_status(&self) -> u8 {
        match self {
            Self::ClosedOutput => 0,
            Self::Failed(_) => 1,
            Self::BadInput(_) => 2,
            Self::Unavailable(_) => 3,
        }
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        let text = error.to_string();
        match error {
            Error::Invalid { .. } | Error::IllegalRecipe(_) => Self::BadInput(text),
            Error::Unavailable(_) => Self::Unavailable(text),
            _ => Self::Failed(text),
        }
    }
}

/// Counts the failures of a command that goes on after each.
#[derive(Default)]
pub struct Tally {
    count: usize,
    exit_status: u8,
}

impl Tally {
    /// Reports the failure at once.
    pub fn add(&mut self, subject: impl Display, failure: &Failure) {
        crate::output::note(format_args!("error: {subject}: {failure}"));
        self.count += 1;
        self.exit_status = self.exit_status.max(failure.exit_status());
    }

    /// The gravest of the failures, if there were any.
    pub fn finish(self, total: usize) -> Result {
        let text = format!("{} of {total} failed", self.count);
        match self.exit_status {
            0 => Ok(()),
            2 => Err(Failure::BadInput(text)),
            3 => Err(Failure::Unavailable(text)),
            _ => Err(Failure::Failed(text)),
        }
    }
}
