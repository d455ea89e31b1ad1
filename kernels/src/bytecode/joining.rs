//! Joins neighbouring instructions, because fetching one and moving its values between slots and
//! registers takes the runner far longer than the arithmetic.

use super::{OPCODES, Opcode, fused};
use crate::assembly::{Assembly, Instruction, Operand, Operation};
use crate::ir::{Operator, Type, Value};

/// How far back a partner is sought: the other part of a complex number, and its products, lie between.
const LOOK_BACK: usize = 4;
const SUM: Operation = Operation::Binary(Operator::Add, Type::Real);

const PRODUCT: Operation = Operation::Binary(Operator::Multiply, Type::Real);

/// An instruction of the assembly, or several.
#[derive(Clone, Copy)]
pub(super) struct Step {
    pub instruction: Instruction,
    pub partner: Option<Operation>,
}

impl Step {
    pub fn opcode(&self) -> Opcode {
        (self.instruction.operation, self.partner)
    }
}

pub(super) fn join(assembly: &Assembly) -> Vec<Step> {
    let readers = assembly.readers();
    let mut steps = Vec::with_capacity(assembly.instructions.len());
    let mut rest = &assembly.instructions[..];
    while let [instruction, later @ ..] = rest {
        if let Some((four, later)) = rest.split_first_chunk()
            && let Some(instruction) = complex_product(four, &readers)
        {
            steps.push(Step { instruction, partner: None });
            rest = later;
            continue;
        }
        if !joins_its_partner(&mut steps, instruction) {
            steps.push(Step { instruction: *instruction, partner: None });
        }
        rest = later;
    }
    steps
}

/// The one instruction for these four, if they multiply complex numbers and do nothing else.
fn complex_product(four: &[Instruction; 4], readers: &[u32]) -> Option<Instruction> {
    let operations = [PRODUCT, fused(true, false), PRODUCT, fused(false, false)];
    if !four.iter().map(|instruction| instruction.operation).eq(operations) {
        return None;
    }
    let [ac, re, bc, im] = four;
    let only_read_by_its_sum = |result: &Value| readers[result.0 as usize] == 1;
    let [Some(ac_result), Some(bc_result)] =
        [ac, bc].map(|it| it.results[0].filter(only_read_by_its_sum).map(Operand::Register))
    else {
        return None;
    };
    let ([a, c, ..], [b, d, ..]) = (ac.operands, re.operands);
    let fits = re.operands[2] == ac_result
        && bc.operands[..2] == [b, c]
        && im.operands[..3] == [a, d, bc_result];
    fits.then_some(Instruction {
        results: [re.results[0], im.results[0]],
        ..Instruction::new(Operation::ComplexProduct, None, &[a, b, c, d])
    })
}

/// Puts the sum and the difference of a butterfly in one step, if the other is among the last few.
fn joins_its_partner(steps: &mut [Step], instruction: &Instruction) -> bool {
    use Operator::{Add, Subtract};
    let (Operation::Fused(_) | Operation::Binary(Add | Subtract, Type::Real)) =
        instruction.operation
    else {
        return false;
    };
    let is_near = |step: &&mut Step| {
        !matches!(step.instruction.operation, Operation::Label | Operation::Jump)
    };
    for earlier in steps.iter_mut().rev().take(LOOK_BACK).take_while(is_near) {
        let single = &earlier.instruction;
        // Partners share this operand, in some place. Few other neighbours do, so it is a quick test.
        if single.operands[..2].contains(&instruction.operands[0])
            && earlier.partner.is_none()
            && let Some(both) =
                partners(single, instruction).or_else(|| partners(instruction, single))
        {
            *earlier = both;
            return true;
        }
    }
    false
}

fn partners(first: &Instruction, partner: &Instruction) -> Option<Step> {
    let [a, b, c, d] = partner.operands;
    let reads_the_same = first.operands == [a, b, c, d]
        || (partner.operation == SUM && first.operands == [b, a, c, d]);
    (reads_the_same && OPCODES.contains(&(first.operation, Some(partner.operation)))).then_some(
        Step {
            instruction: Instruction { results: [first.results[0], partner.results[0]], ..*first },
            partner: Some(partner.operation),
        },
    )
}
