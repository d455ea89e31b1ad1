//! Methods that the public types keep private. Import a trait to call them. Each is documented
//! where its type defines it.

#![allow(clippy::missing_safety_doc, reason = "the private method states the contract")]

use super::code::CompiledCode;
use super::devices::{CapturedGraph, DeviceDescription, Graph};
use super::recipes::Schedule;
use super::search::Candidate;
use super::stored::{Advisor, Contents};
use crate::{
    BackendKind, Buffer, Database, Device, DevicePointer, Plan, Planner, Pointers, Problem,
    RawArgument, Result, Selection, Stream,
};
use bytemuck::Pod;
use std::borrow::Cow;
use std::path::PathBuf;
use std::sync::Arc;

/// Declares a trait and implements it. In each body the name finds the type's own method first; if
/// that is ever gone, the compiler warns of the recursion.
macro_rules! reveal {
    ($trait:ident for $type:ident: $([$($signature:tt)*] $body:block)*) => {
        pub trait $trait: Sized {
            $($($signature)*;)*
        }

        impl $trait for $type {
            $($($signature)* $body)*
        }
    };
}

reveal! { DeviceInternals for Device:
    [fn description(&self) -> &DeviceDescription] { self.description() }
    [fn selection(&self) -> Selection] { self.selection() }
    [unsafe fn of_caller(backend: BackendKind) -> Result<Self>] {
        // SAFETY: the contract is the same.
        unsafe { Self::of_caller(backend) }
    }
    [fn part(&self, units: u32) -> Result<Self>] { self.part(units) }
    [fn is_current(&self) -> bool] { self.is_current() }
    [fn with_context<R>(&self, work: impl FnOnce() -> R) -> Result<R>] { self.with_context(work) }
    [fn uninitialized<T: Pod>(&self, length: usize) -> Result<Buffer<T>>] { self.uninitialized(length) }
    [fn compilations(&self) -> u64] { self.compilations() }
    [fn add_code(&self, code: CompiledCode)] { self.add_code(code) }
}

reveal! { StreamInternals for Stream:
    [fn is_capturing(&self) -> Result<bool>] { self.is_capturing() }
    [fn graph(&self) -> Result<Option<Arc<CapturedGraph>>>] { self.graph() }
    [fn with_plain_edges(self) -> Self] { self.with_plain_edges() }
    [fn capture(&self, enqueue: impl FnOnce() -> Result<()>) -> Result<Option<Graph>>] {
        self.capture(enqueue)
    }
    [unsafe fn copy(&self, to: DevicePointer, from: DevicePointer, bytes: u64) -> Result<()>] {
        // SAFETY: the contract is the same.
        unsafe { self.copy(to, from, bytes) }
    }
    [unsafe fn fill(&self, to: DevicePointer, byte: u8, bytes: u64) -> Result<()>] {
        // SAFETY: the contract is the same.
        unsafe { self.fill(to, byte, bytes) }
    }
}

reveal! { PlanInternals for Plan:
    [fn schedule(&self) -> &Schedule] { self.schedule() }
    [fn code(&self) -> Vec<CompiledCode>] { self.code() }
    [fn from_candidate(device: &Device, problem: &Problem, candidate: &Candidate) -> Result<Self>] {
        Self::from_candidate(device, problem, candidate)
    }
    [unsafe fn enqueue_part(
        &self, launch: Option<usize>, pointers: &Pointers, operands: &[RawArgument], stream: &Stream,
    ) -> Result<()>] {
        // SAFETY: the contract is the same.
        unsafe { self.enqueue_part(launch, pointers, operands, stream) }
    }
}

reveal! { PlannerInternals for Planner:
    [fn plan_unlogged(&self, problem: &Problem) -> Result<Plan>] { self.plan_unlogged(problem) }
    [fn plan_within(&self, problem: &Problem, work_bytes: u64) -> Result<Plan>] {
        self.plan_within(problem, work_bytes)
    }
    [fn schedule(&self, problem: &Problem) -> Result<Schedule>] { self.schedule(problem) }
}

reveal! { DatabaseInternals for Database:
    [fn environment_files() -> Vec<PathBuf>] { Self::environment_files() }
    [fn default_target() -> Option<PathBuf>] { Self::default_target() }
    [fn contents(&self) -> Vec<(PathBuf, Contents)>] { self.contents() }
    [fn code(&self, key: &str) -> Option<Vec<u8>>] { self.code(key) }
    [fn calibrated<'a>(&self, device: &'a DeviceDescription) -> Cow<'a, DeviceDescription>] {
        self.calibrated(device)
    }
    [fn advice<'a>(&'a self, device: &'a DeviceDescription) -> Advisor<'a>] { self.advice(device) }
}
