//! Checks a kernel against the rules of the IR, flattens it, and gives its values registers.

use super::{Argument, Fault, FaultKind};
use crate::ir::{
    Access, Address, Computation, Element, Exchange, Kernel, Memory, Operator, Parameter,
    Statement, Type, Value,
};
use crate::pass::Precision;

pub(super) enum Step<'a> {
    /// Any statement but `If` and `Repeat`.
    Simple(&'a Statement),
    /// Narrows the active threads, and goes to step `end` if none is left.
    Branch {
        condition: Value,
        end: usize,
    },
    Rejoin,
    /// Zeroes the counter, and goes to step `after` if there are no rounds.
    Enter {
        counter: Value,
        count: u32,
        after: usize,
    },
    /// Goes back to step `start` until the counter reaches `count`.
    Loop {
        counter: Value,
        count: u32,
        start: usize,
    },
}

pub(super) struct Program<'a> {
    pub kernel: &'a Kernel,
    pub arguments: &'a [Argument],
    pub steps: Vec<Step<'a>>,
    /// For each value. Reusing registers keeps a block's state in the host's cache.
    pub registers: Vec<usize>,
    pub register_count: usize,
}

impl<'a> Program<'a> {
    pub fn new(kernel: &'a Kernel, arguments: &'a [Argument]) -> Result<Self, Fault> {
        check_arguments(kernel, arguments)?;
        let lifetimes = vec![None; kernel.types.len()];
        let mut flattener = Flattener {
            kernel,
            steps: Vec::new(),
            lifetimes,
            defined: Vec::new(),
            loops: Vec::new(),
        };
        flattener.block(&kernel.body, None)?;
        let Flattener { steps, lifetimes, defined, .. } = flattener;
        check_early_start(kernel, &steps)?;

        let mut registers = vec![0; kernel.types.len()];
        let mut expiring = vec![Vec::new(); steps.len()];
        let (mut free, mut register_count, mut now) = (Vec::new(), 0, 0);
        for value in defined {
            let lifetime = lifetimes[value.0 as usize].expect("defined");
            for registers in &mut expiring[now..lifetime.first] {
                free.append(registers);
            }
            now = lifetime.first;
            let register = free.pop().unwrap_or(register_count);
            register_count = register_count.max(register + 1);
            registers[value.0 as usize] = register;
            expiring[lifetime.last].push(register);
        }
        Ok(Self { kernel, arguments, steps, registers, register_count })
    }

    pub fn type_of(&self, value: Value) -> Type {
        self.kernel.types[value.0 as usize]
    }
}

fn malformed(message: impl Into<String>) -> Fault {
    Fault::new(FaultKind::Malformed, message)
}

fn require(holds: bool, otherwise: &str) -> Result<(), Fault> {
    if holds { Ok(()) } else { Err(malformed(otherwise)) }
}

/// Refuses the kernels that only a device can run.
pub fn check_supported(kernel: &Kernel) -> Result<(), Fault> {
    if kernel.parameters.iter().any(|parameter| matches!(parameter, Parameter::Callback { .. })) {
        let message = "the interpreter cannot run callbacks, which are device source";
        return Err(Fault::new(FaultKind::Unsupported, message));
    }
    Ok(())
}

fn check_arguments(kernel: &Kernel, arguments: &[Argument]) -> Result<(), Fault> {
    check_supported(kernel)?;
    require(kernel.threads > 0, "a block needs threads")?;
    require(arguments.len() == kernel.parameters.len(), "each parameter needs one argument")?;
    for (parameter, argument) in kernel.parameters.iter().zip(arguments) {
        let given = match argument {
            Argument::Pointer(_) => None,
            Argument::Integer(_) => Some(Type::U64),
            Argument::Real(_) => Some(Type::Real),
        };
        if given != parameter.scalar_type() {
            return Err(malformed(format!("{argument:?} does not fit {parameter:?}")));
        }
    }
    Ok(())
}

/// Kernels run one after another here, so what would race on a device is found by its place.
fn check_early_start(kernel: &Kernel, steps: &[Step]) -> Result<(), Fault> {
    if !kernel.starts_early() {
        return Ok(());
    }
    let mut has_waited = false;
    for step in steps {
        let Step::Simple(statement) = step else { continue };
        has_waited |= **statement == Statement::AwaitEarlierKernel;
        let may_move_up = matches!(statement, Statement::Load { access: Access::ReadOnly, .. });
        if (may_move_up || !has_waited) && statement.touches_unsettled_memory(&kernel.parameters) {
            let message = format!("{statement:?} may come before the earlier kernel has ended");
            return Err(Fault::new(FaultKind::Race, message));
        }
    }
    Ok(())
}

/// The steps during which a value needs its register.
#[derive(Clone, Copy)]
struct Lifetime {
    first: usize,
    last: usize,
    visible: bool,
}

struct Flattener<'a> {
    kernel: &'a Kernel,
    steps: Vec<Step<'a>>,
    lifetimes: Vec<Option<Lifetime>>,
    /// In the order of their definitions.
    defined: Vec<Value>,
    /// For each open loop, the values read in it.
    loops: Vec<Vec<Value>>,
}

impl<'a> Flattener<'a> {
    /// `counter` has just been defined, and goes out of sight with the block's own values.
    fn block(&mut self, body: &'a [Statement], counter: Option<Value>) -> Result<(), Fault> {
        let outer = self.defined.len() - counter.iter().len();
        body.iter().try_for_each(|statement| self.statement(statement))?;
        for value in &self.defined[outer..] {
            self.lifetimes[value.0 as usize].as_mut().expect("defined").visible = false;
        }
        Ok(())
    }

    fn statement(&mut self, statement: &'a Statement) -> Result<(), Fault> {
        let opening = self.steps.len();
        match *statement {
            Statement::If { condition, ref body } => {
                self.read_as(condition, Type::Bool)?;
                self.steps.push(Step::Rejoin);
                self.block(body, None)?;
                self.steps[opening] = Step::Branch { condition, end: self.steps.len() };
                self.steps.push(Step::Rejoin);
            }
            Statement::Repeat { counter, count, ref body } => {
                self.define(counter, Type::U32)?;
                self.steps.push(Step::Rejoin);
                self.loops.push(vec![counter]);
                self.block(body, Some(counter))?;
                let end = self.steps.len();
                // What comes from outside the loop is needed again in the next round.
                for value in self.loops.pop().expect("pushed above") {
                    let lifetime = self.lifetimes[value.0 as usize].as_mut().expect("defined");
                    if lifetime.first <= opening {
                        lifetime.last = end;
                        self.loops.last_mut().into_iter().for_each(|outer| outer.push(value));
                    }
                }
                self.steps[opening] = Step::Enter { counter, count, after: end + 1 };
                self.steps.push(Step::Loop { counter, count, start: opening + 1 });
            }
            _ => {
                self.simple(statement)
                    .map_err(|fault| fault.within(format_args!("{statement:?}")))?;
                self.steps.push(Step::Simple(statement));
            }
        }
        Ok(())
    }

    fn simple(&mut self, statement: &Statement) -> Result<(), Fault> {
        match *statement {
            Statement::Define(value, computation) => {
                let result = self.computation(computation, self.declared(value)?)?;
                self.define(value, result)
            }
            Statement::Replace { target, value } => {
                let of = self.read(target)?;
                self.read_as(value, of)
            }
            Statement::Load { ref values, address, access, guard } => {
                let part = self.transfer(values, address, access, guard)?;
                values.iter().try_for_each(|value| self.define(*value, part))
            }
            Statement::Store { ref values, address, access, guard } => {
                let part = self.transfer(values, address, access, guard)?;
                let to_table = matches!(address.memory, Memory::Global(place)
                    if matches!(self.kernel.parameters[place], Parameter::Table(_) | Parameter::Operand(_)));
                require(
                    !to_table && access != Access::ReadOnly && address.element != Element::Byte,
                    "a store to read-only memory",
                )?;
                values.iter().try_for_each(|value| self.read_as(*value, part))
            }
            Statement::Prefetch { address, guard } => {
                require(address.memory != Memory::Shared, "only global memory is prefetched")?;
                self.address(address, guard)
            }
            Statement::Increment { previous, address } => {
                self.counter(address)?;
                self.define(previous, Type::U32)
            }
            Statement::Wait { address, target } => {
                self.counter(address)?;
                self.read_as(target, Type::U32)
            }
            Statement::Cluster(Exchange::Send { values, address, block }) => {
                self.remote(address, block)?;
                values.iter().try_for_each(|value| self.read_as(*value, Type::Real))
            }
            Statement::Cluster(Exchange::Fetch { values, address, block }) => {
                self.remote(address, block)?;
                values.iter().try_for_each(|value| self.define(*value, Type::Real))
            }
            _ => Ok(()),
        }
    }

    /// The type that the computation has, given the declared one.
    fn computation(&mut self, computation: Computation, declared: Type) -> Result<Type, Fault> {
        let is_integer = |operand| matches!(operand, Type::U32 | Type::U64);
        let result = match computation {
            Computation::Integer(number) => match declared {
                Type::Bool => number <= 1,
                Type::U32 => u32::try_from(number).is_ok(),
                _ => declared == Type::U64,
            }
            .then_some(declared),
            Computation::Real(_) => Some(Type::Real),
            Computation::Parameter(place) => {
                self.kernel.parameters.get(place).and_then(Parameter::scalar_type)
            }
            Computation::ThreadIndex | Computation::BlockIndex => Some(Type::U32),
            Computation::Convert(operand) => {
                (is_integer(self.read(operand)?) && is_integer(declared)).then_some(declared)
            }
            Computation::SingleBits(operand) => {
                self.read_as(operand, Type::Real)?;
                (self.kernel.precision == Precision::F64).then_some(Type::U32)
            }
            Computation::Reinterpret(operand) => {
                let (ends, bits) =
                    ([self.read(operand)?, declared], self.kernel.precision.bits_type());
                (ends == [Type::Real, bits] || ends == [bits, Type::Real]).then_some(declared)
            }
            Computation::Variable(operand) => Some(self.read(operand)?),
            Computation::SquareRoot(operand) => {
                Some(self.read(operand)?).filter(|of| *of == Type::Real)
            }
            Computation::Negate(operand) => Some(self.read(operand)?).filter(|of| !is_integer(*of)),
            Computation::Binary(operator, left, right) => {
                let operands = self.read(left)?;
                self.read_as(right, operands)?;
                match operator {
                    Operator::Less | Operator::Equal => Some(Type::Bool),
                    Operator::And | Operator::Or => Some(operands).filter(|of| *of != Type::Real),
                    Operator::Remainder => Some(operands).filter(|of| is_integer(*of)),
                    _ => Some(operands).filter(|of| *of != Type::Bool),
                }
            }
            Computation::MultiplyAdd { factors: [left, right], addend, .. } => {
                [left, right, addend].iter().try_for_each(|it| self.read_as(*it, Type::Real))?;
                Some(Type::Real)
            }
            Computation::FromHalf { word, .. } => {
                self.read_as(word, Type::U32)?;
                (self.kernel.precision == Precision::F32).then_some(Type::Real)
            }
            Computation::ToHalves { reals, .. } => {
                reals.iter().try_for_each(|real| self.read_as(*real, Type::Real))?;
                (self.kernel.precision == Precision::F32).then_some(Type::U32)
            }
            Computation::Select { condition, then, otherwise } => {
                self.read_as(condition, Type::Bool)?;
                self.read_as(then, declared)?;
                Some(self.read(otherwise)?)
            }
        };
        result.ok_or_else(|| malformed(format!("the operands do not give a {declared:?}")))
    }

    /// The type of each value that moves.
    fn transfer(
        &mut self,
        values: &[Value],
        address: Address,
        access: Access,
        guard: Option<Value>,
    ) -> Result<Type, Fault> {
        self.address(address, guard)?;
        let fits_memory = match address.memory {
            Memory::Shared => access == Access::Plain,
            Memory::Global(_) => !matches!(access, Access::Callback(_)),
        };
        require(fits_memory, "the access does not fit the memory")?;
        let parts =
            1 + usize::from(matches!(address.element, Element::Complex | Element::RealPair));
        require(values.len() == parts, "the values do not fit the element")?;
        Ok(match address.element {
            Element::Word | Element::Byte | Element::Half | Element::HalfPair => Type::U32,
            Element::Real | Element::Complex | Element::RealPair => Type::Real,
        })
    }

    fn remote(&mut self, address: Address, block: u32) -> Result<(), Fault> {
        let is_point = address.memory == Memory::Shared && address.element == Element::Complex;
        require(is_point, "blocks exchange complex numbers in shared memory")?;
        require(block < self.kernel.cluster_blocks, "the cluster has no such block")?;
        self.address(address, None)
    }

    fn counter(&mut self, address: Address) -> Result<(), Fault> {
        let is_global_word = address.memory != Memory::Shared && address.element == Element::Word;
        require(is_global_word, "a counter is a global word")?;
        self.address(address, None)
    }

    fn address(&mut self, address: Address, guard: Option<Value>) -> Result<(), Fault> {
        if let Memory::Global(place) = address.memory {
            let parameter = self.kernel.parameters.get(place);
            require(parameter.is_some_and(|it| it.scalar_type().is_none()), "not a pointer")?;
        }
        let index = self.read(address.index)?;
        require(matches!(index, Type::U32 | Type::U64), "an index is an integer")?;
        guard.map_or(Ok(()), |guard| self.read_as(guard, Type::Bool))
    }

    fn declared(&self, value: Value) -> Result<Type, Fault> {
        let declared = self.kernel.types.get(value.0 as usize);
        declared.copied().ok_or_else(|| malformed(format!("{value} has no type")))
    }

    fn expect_type(&self, value: Value, expected: Type) -> Result<(), Fault> {
        match self.declared(value)? {
            declared if declared == expected => Ok(()),
            declared => Err(malformed(format!("{value} is {declared:?}, not {expected:?}"))),
        }
    }

    fn define(&mut self, value: Value, result: Type) -> Result<(), Fault> {
        self.expect_type(value, result)?;
        let now = self.steps.len();
        self.defined.push(value);
        let lifetime = Lifetime { first: now, last: now, visible: true };
        require(self.lifetimes[value.0 as usize].replace(lifetime).is_none(), "defined twice")
    }

    fn read(&mut self, value: Value) -> Result<Type, Fault> {
        match self.lifetimes.get_mut(value.0 as usize) {
            Some(Some(lifetime)) if lifetime.visible => lifetime.last = self.steps.len(),
            _ => return Err(malformed(format!("{value} is not defined here"))),
        }
        if let Some(innermost) = self.loops.last_mut() {
            innermost.push(value);
        }
        self.declared(value)
    }

    fn read_as(&mut self, value: Value, expected: Type) -> Result<(), Fault> {
        self.read(value)?;
        self.expect_type(value, expected)
    }
}
