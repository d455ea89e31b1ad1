//! Lets a kernel start while the one before it in the stream still runs, which hides most of the
//! cost of a launch. NVIDIA calls this programmatic dependent launch.
//!
//! Every thread waits for the earlier kernel before it touches anything but a table, so a kernel
//! that has ended vouches for all before it. The next one starts when the last block here exits, or
//! has admitted it. That hides more of its launch, but can crowd its blocks onto the units that are idle.

use crate::ir::{Access, Exchange, Kernel, Memory, Parameter, Statement};
use crate::spec::Settings;

impl Kernel {
    /// Whether it may be launched before the kernel ahead of it has ended.
    pub fn starts_early(&self) -> bool {
        self.body.contains(&Statement::AwaitEarlierKernel)
    }

    pub(crate) fn overlap_with_neighbours(&mut self, settings: &Settings) {
        // Their source may read memory in ways that a compiler moves above the wait.
        if self.parameters.iter().any(|parameter| matches!(parameter, Parameter::Callback { .. })) {
            return;
        }
        read_operands_plainly(&mut self.body, &self.parameters);
        let first = self.body.iter().position(|it| it.touches_unsettled_memory(&self.parameters));
        let at = first.unwrap_or(self.body.len());
        let ahead = self.hoist_before(at);
        self.body.splice(at..at, ahead.into_iter().chain([Statement::AwaitEarlierKernel]));
        let begins_a_phase = |statement: &Statement| {
            use Statement::{AwaitEarlierKernel, Barrier, Cluster};
            matches!(statement, AwaitEarlierKernel | Barrier | Cluster(Exchange::Receive))
        };
        let phase = match settings.ushers_next {
            true => self.body.iter().position(|it| *it == Statement::AwaitEarlierKernel),
            false => self.body.iter().rposition(begins_a_phase),
        };
        if let Some(start) = phase.filter(|_| settings.overlaps_next()) {
            self.body.insert(start + 1, Statement::AdmitNextKernel);
        }
    }
}

impl Statement {
    /// Whether it accesses memory that an earlier kernel may be using. Only tables are finished
    /// before a plan exists.
    pub(crate) fn touches_unsettled_memory(&self, parameters: &[Parameter]) -> bool {
        match self {
            Self::If { body, .. } | Self::Repeat { body, .. } => {
                body.iter().any(|inner| inner.touches_unsettled_memory(parameters))
            }
            Self::Load { address, .. }
            | Self::Store { address, .. }
            | Self::Prefetch { address, .. }
            | Self::Increment { address, .. }
            | Self::Wait { address, .. } => is_unsettled(address.memory, parameters),
            Self::Define(..)
            | Self::Replace { .. }
            | Self::Barrier
            | Self::AwaitEarlierKernel
            | Self::AdmitNextKernel
            | Self::Cluster(_)
            | Self::Fence => false,
        }
    }
}

pub(crate) fn is_unsettled(memory: Memory, parameters: &[Parameter]) -> bool {
    matches!(memory, Memory::Global(place) if !matches!(parameters[place], Parameter::Table(_)))
}

/// The earlier kernel may be writing the operands, and compilers move read-only loads above a wait.
fn read_operands_plainly(body: &mut [Statement], parameters: &[Parameter]) {
    for statement in body {
        match statement {
            Statement::If { body, .. } | Statement::Repeat { body, .. } => {
                read_operands_plainly(body, parameters)
            }
            Statement::Load { address, access: access @ Access::ReadOnly, .. }
                if is_unsettled(address.memory, parameters) =>
            {
                *access = Access::Plain
            }
            _ => {}
        }
    }
}
