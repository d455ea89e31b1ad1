//! The tuner's own small kernels. They are in the generator's intermediate form, so that they compile
//! wherever a transform does.

use fftune::Precision;
use fftune_kernels::ir::{
    Access, Address, Computation, Element, Kernel, Memory, Operator, Parameter, Signs, Statement,
    Type, Value,
};
use fftune_kernels::pass::Side;

pub const THREADS: u32 = 256;
/// What one thread of a copy moves, as one complex number in double precision.
pub const UNIT_BYTES: u64 = 16;
/// For one thread. The chains are independent, so that none waits for the result before it.
pub const MULTIPLY_ADDS: u64 = CHAINS as u64 * 128;
const CHAINS: u32 = 8;

/// Each side takes four arguments: its two planes, the units in the first, and the units in both.
/// The planes count as one array. Units past the end of the input are stored as zeros.
pub fn copy() -> Kernel {
    let side = |side| [data(side, 0), data(side, 1), Parameter::OuterCount, Parameter::OuterCount];
    let mut copy = Writer::default();
    let unit = copy.place_in_grid();

    let [(first, condition), (second, _)] = copy.planes(0, unit).map(|(address, guard)| {
        let values = [copy.fresh(Type::Real), copy.fresh(Type::Real)];
        copy.body.push(Statement::Load {
            values: values.into(),
            address,
            access: Access::Plain,
            guard: Some(guard),
        });
        (values, guard)
    });
    let select =
        |part: usize| Computation::Select { condition, then: first[part], otherwise: second[part] };
    let values = [0, 1].map(|part| copy.define(Type::Real, select(part)));
    for (address, guard) in copy.planes(4, unit) {
        copy.body.push(Statement::Store {
            values: values.into(),
            address,
            access: Access::Plain,
            guard: Some(guard),
        });
    }
    copy.finish(Precision::F64, [side(Side::Load), side(Side::Store)].concat())
}

/// Takes one real to read, and a real for each thread to write.
pub fn arithmetic(precision: Precision) -> Kernel {
    let mut kernel = Writer::default();
    let (place, zero) = (kernel.place_in_grid(), kernel.define(Type::U64, Computation::Integer(0)));
    // A number that the compiler does not know, or it would do the work itself.
    let unknown = kernel.load(Type::Real, address(0, Element::Real, zero), None);
    let start = |chain| kernel.define(Type::Real, Computation::Real(f64::from(chain).to_bits()));
    let mut chains = Vec::from_iter((1..=CHAINS).map(start));
    let signs = Signs { minus_product: false, minus_addend: false };
    for turn in 0..MULTIPLY_ADDS as usize {
        let chain = &mut chains[turn % CHAINS as usize];
        let step = Computation::MultiplyAdd { factors: [*chain, unknown], addend: unknown, signs };
        *chain = kernel.define(Type::Real, step);
    }
    let add =
        |sum, chain| kernel.define(Type::Real, Computation::Binary(Operator::Add, sum, chain));
    let values = Vec::from_iter(chains.into_iter().reduce(add));
    let (address, access) = (address(1, Element::Real, place), Access::Plain);
    kernel.body.push(Statement::Store { values, address, access, guard: None });
    kernel.finish(precision, vec![data(Side::Load, 0), data(Side::Store, 0)])
}

/// Takes two arrays of 32-bit words, their length, and a counter, to which it adds those that differ.
pub fn differences() -> Kernel {
    let mut kernel = Writer::default();
    let (place, length) =
        (kernel.place_in_grid(), kernel.define(Type::U64, Computation::Parameter(2)));
    let guard = Some(kernel.define(Type::Bool, Computation::Binary(Operator::Less, place, length)));
    let [first, second] =
        [0, 1].map(|at| kernel.load(Type::U32, address(at, Element::Word, place), guard));
    let is_same = kernel.define(Type::Bool, Computation::Binary(Operator::Equal, first, second));
    let condition = kernel.define(Type::Bool, Computation::Negate(is_same));
    let (zero, previous) =
        (kernel.define(Type::U32, Computation::Integer(0)), kernel.fresh(Type::U32));
    let body = vec![Statement::Increment { previous, address: address(3, Element::Word, zero) }];
    kernel.body.push(Statement::If { condition, body });
    let parameters =
        [data(Side::Load, 0), data(Side::Load, 1), Parameter::OuterCount, Parameter::Counters];
    kernel.finish(Precision::F32, parameters.into())
}

fn data(side: Side, plane: usize) -> Parameter {
    Parameter::Data { pass: 0, side, plane }
}

fn address(parameter: usize, element: Element, index: Value) -> Address {
    Address { memory: Memory::Global(parameter), element, index, offset: 0 }
}

#[derive(Default)]
struct Writer {
    types: Vec<Type>,
    body: Vec<Statement>,
}

impl Writer {
    fn finish(self, precision: Precision, parameters: Vec<Parameter>) -> Kernel {
        let Self { types, body } = self;
        let (resident_blocks, cluster_blocks, shared_bytes) = (0, 1, 0);
        Kernel {
            precision,
            parameters,
            threads: THREADS,
            resident_blocks,
            cluster_blocks,
            shared_bytes,
            types,
            body,
        }
    }

    fn place_in_grid(&mut self) -> Value {
        let [block, thread] = [Computation::BlockIndex, Computation::ThreadIndex].map(|index| {
            let narrow = self.define(Type::U32, index);
            self.define(Type::U64, Computation::Convert(narrow))
        });
        let threads = self.define(Type::U64, Computation::Integer(THREADS.into()));
        let start = self.define(Type::U64, Computation::Binary(Operator::Multiply, block, threads));
        self.define(Type::U64, Computation::Binary(Operator::Add, start, thread))
    }

    fn load(&mut self, of: Type, address: Address, guard: Option<Value>) -> Value {
        let value = self.fresh(of);
        self.body.push(Statement::Load {
            values: vec![value],
            address,
            access: Access::Plain,
            guard,
        });
        value
    }

    fn fresh(&mut self, of: Type) -> Value {
        self.types.push(of);
        Value(self.types.len() as u32 - 1)
    }

    fn define(&mut self, of: Type, expression: Computation) -> Value {
        let value = self.fresh(of);
        self.body.push(Statement::Define(value, expression));
        value
    }

    /// For each plane of the side whose arguments start at `place`: where the unit would be in it,
    /// and whether it is.
    fn planes(&mut self, place: usize, unit: Value) -> [(Address, Value); 2] {
        let ends = [2, 3].map(|at| self.define(Type::U64, Computation::Parameter(place + at)));
        let [in_first, in_either] =
            ends.map(|end| self.define(Type::Bool, Computation::Binary(Operator::Less, unit, end)));
        let past_first = self.define(Type::Bool, Computation::Negate(in_first));
        let in_second =
            self.define(Type::Bool, Computation::Binary(Operator::And, past_first, in_either));
        let rest = self.define(Type::U64, Computation::Binary(Operator::Subtract, unit, ends[0]));
        let address = |plane, index| address(place + plane, Element::Complex, index);
        [(address(0, unit), in_first), (address(1, rest), in_second)]
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use fftune::internal::devices::LoadedKernel;
    use fftune::{BackendKind, Device, Selection, Stream};

    fn interpreter() -> Device {
        let backend = Some(BackendKind::Interpreter);
        Device::open(&Selection { backend, ..Selection::default() }).unwrap()
    }

    fn run(device: &Device, kernel: Kernel, arguments: &[u64]) {
        assert!(fftune_kernels::print::ptx(&kernel).is_ok());
        let kernel = LoadedKernel::of_kernel(device, &kernel).unwrap();
        // SAFETY: the interpreter checks every access.
        unsafe { kernel.launch(2, arguments, &Stream::default_of(device)) }.unwrap();
    }

    #[test]
    fn the_words_that_differ_are_counted_up_to_the_end() {
        let (device, mut words) = (interpreter(), vec![7u32; 400]);
        let first = device.upload(&words).unwrap();
        (words[0], words[299], words[300]) = (8, u32::MAX, 0);
        let (second, count) = (device.upload(&words).unwrap(), device.upload(&[5u32]).unwrap());
        run(&device, differences(), &[first.pointer(), second.pointer(), 300, count.pointer()]);
        assert_eq!(count.to_vec().unwrap(), [7]);
    }

    #[test]
    fn every_multiply_add_reaches_the_result() {
        let device = interpreter();
        let (ones, sums) = (device.upload(&[1.0f64]).unwrap(), device.zeros::<f64>(512).unwrap());
        run(&device, arithmetic(Precision::F64), &[ones.pointer(), sums.pointer()]);
        let sum = MULTIPLY_ADDS as f64 + f64::from((1..=CHAINS).sum::<u32>());
        assert_eq!(sums.to_vec().unwrap(), [sum; 512]);
    }

    #[test]
    fn a_copy_goes_across_planes_and_touches_nothing_else() {
        let device = interpreter();
        let numbers: Vec<f64> = (1..=600).map(f64::from).collect();
        let from = [&numbers[..200], &numbers[200..]].map(|plane| device.upload(plane).unwrap());
        let to = [540, 62].map(|reals| device.upload(&vec![-1.0; reals]).unwrap());
        let [[in_0, in_1], [out_0, out_1]] =
            [&from, &to].map(|side| side.each_ref().map(|plane| plane.pointer()));
        run(&device, copy(), &[in_0, in_1, 100, 300, out_0, out_1, 270, 301]);
        let copied = to.map(|plane| plane.to_vec().unwrap()).concat();
        assert_eq!(copied, [numbers, vec![0.0; 2]].concat());
    }
}
