//! Reads tables and the caller's operands.

use crate::backend::PassArguments;
use fftune_kernels::leaf::HostReal;
use fftune_kernels::pass::{Operand, Precision, Source, Weights};
use num_complex::{Complex, Complex64};

pub(super) struct Entries<T> {
    operand: Operand,
    /// With the outer index last.
    item: Weights,
    table: Vec<Complex<T>>,
}

impl<T: HostReal> Entries<T> {
    pub fn new(operand: &Operand) -> Self {
        let table = match &operand.source {
            Source::Table(table) => table.bytes(Precision::F64),
            Source::Caller { .. } | Source::Number { .. } => Vec::new(),
        };
        let entries = table.chunks_exact(size_of::<Complex64>()).map(bytemuck::pod_read_unaligned);
        let item =
            operand.cycle.iter().flat_map(|it| it.item.iter().copied().chain([it.outer_item]));
        let table = entries.map(super::map::rounded).collect();
        Self { operand: operand.clone(), item: item.collect(), table }
    }

    /// Those of a point's index, and of its item.
    pub fn weights(&self) -> [&[u64]; 2] {
        [&self.operand.strides, &self.item]
    }

    /// Zero past the end, where a tile can have slots that stand for no point.
    #[inline]
    pub fn get(&self, arguments: &PassArguments, item: u64, index: u64) -> Complex<T> {
        let Operand { ref source, is_real, is_conjugated, ref cycle, .. } = self.operand;
        let at = index + cycle.as_ref().map_or(0, |cycle| item % cycle.count * cycle.stride);
        let entry = match *source {
            Source::Table(_) => self.table.get(at as usize).copied().unwrap_or_default(),
            Source::Number { .. } => unreachable!("only formulas have numbers"),
            Source::Caller { elements, .. } if at >= elements => Complex::default(),
            // SAFETY: whoever runs the pass vouches for so many elements.
            Source::Caller { slot, .. } => unsafe {
                let start = arguments.operands[slot][0];
                match is_real {
                    true => (start as *const T).add(at as usize).read().into(),
                    false => (start as *const Complex<T>).add(at as usize).read(),
                }
            },
        };
        if is_conjugated { entry.conj() } else { entry }
    }
}
