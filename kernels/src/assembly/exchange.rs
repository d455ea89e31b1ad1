//! The steps by which the blocks of a cluster exchange points.
//!
//! Bytecode has no mailbox. It stores straight into the other block, and all blocks meet at a
//! barrier wherever one would wait.

use super::Operand::{self, Constant};
use super::lower::Lowering;
use super::{Instruction, Operation, Outlet, Route};
use crate::ir::{Exchange, Operator, Type};

impl Lowering<'_> {
    pub fn exchange(&mut self, step: Exchange) {
        let bare = |operation| Instruction::new(operation, None, &[]);
        let instruction = match (step, self.outlet) {
            (Exchange::Open { .. } | Exchange::Arrive { .. }, Outlet::Bytecode) => return,
            (Exchange::Wait | Exchange::Receive, Outlet::Bytecode) => {
                bare(Operation::ClusterBarrier)
            }
            (Exchange::Open { bytes }, _) => {
                let operands = [self.mailbox(), Constant(bytes.into())];
                Instruction::new(Operation::OpenMailbox, None, &operands)
            }
            (Exchange::Arrive { releases }, _) => bare(Operation::ClusterArrive { releases }),
            (Exchange::Wait, _) => bare(Operation::ClusterWait),
            (Exchange::Receive, _) => Instruction::new(Operation::Receive, None, &[self.mailbox()]),
            (Exchange::Send { values, address, block }, outlet) => {
                let values = values.map(|value| self.operand(value));
                let mut store = self.remote_access(address, block, values);
                if outlet == Outlet::Ptx {
                    let mailbox = self.mailbox();
                    store.operation = Operation::Send;
                    store.operands[3] = self.in_block(mailbox, block);
                }
                store
            }
            (Exchange::Fetch { values, address, block }, _) => Instruction {
                operation: Operation::LoadComplex(Route::Cluster),
                results: values.map(|value| Some(self.define(value))),
                ..self.remote_access(address, block, [Constant(0); 2])
            },
        };
        self.push(instruction);
    }

    /// Where another block of the cluster has what this one has at a shared address.
    pub fn in_block(&mut self, address: Operand, block: u32) -> Operand {
        self.compute(Operation::InBlock, &[address, Constant(block.into())])
    }

    fn mailbox(&mut self) -> Operand {
        let start = self.compute(Operation::SharedStart, &[]);
        self.plain(Operator::Add, Type::U32, start, Constant(self.kernel.mailbox().into()))
    }
}
