//! What a plan takes besides its data: a convolution's filters, and then its operands.

use crate::encoding::Encoding;
use fftune::{Buffer, Device, Operand, Precision, Problem, RawArgument, Result};
use num_complex::Complex64;

/// The type and size of each, in the order that an execution takes them.
pub fn slots(problem: &Problem) -> Vec<Operand> {
    let filters = problem.filters().map(|filters| match filters.is_real() {
        true => Operand::real([filters.elements()]),
        false => Operand::complex([filters.elements()]),
    });
    filters.into_iter().chain(problem.operands().iter().map(|it| it.1.clone())).collect()
}

pub fn encoding(operand: &Operand, precision: Precision) -> Encoding {
    Encoding { precision, storage: operand.stored_as() }
}

/// The data for one slot, on the host.
#[derive(Clone, Debug)]
pub enum Given {
    Array(Vec<u8>),
    Number(Complex64),
}

/// The data for every slot, on a device.
pub struct Operands {
    arguments: Vec<RawArgument>,
    _buffers: Vec<Buffer<u8>>,
}

impl Operands {
    pub fn upload(device: &Device, given: impl IntoIterator<Item = Given>) -> Result<Self> {
        let mut buffers = Vec::new();
        let upload = |given| match given {
            Given::Number(number) => Ok(RawArgument::Number(number)),
            Given::Array(bytes) => {
                buffers.push(device.upload(&bytes)?);
                Ok(RawArgument::Array(buffers[buffers.len() - 1].pointer()))
            }
        };
        let arguments = given.into_iter().map(upload).collect::<Result<_>>()?;
        Ok(Self { arguments, _buffers: buffers })
    }

    /// They point into buffers that live as long as this does.
    pub fn arguments(&self) -> &[RawArgument] {
        &self.arguments
    }
}
