//! Loads, stores and synchronisation at symbolic indices.

use super::complex::Real;
use super::{Builder, Complex, Guard, Index};
use crate::ir::{
    Access, Address, Computation, Element, Exchange, Memory, Operator, Parameter, Statement, Type,
    Value,
};
use crate::pass::Storage;
use crate::table::Table;

/// An array, and the way to access it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Place {
    pub memory: Memory,
    pub element: Element,
    pub access: Access,
}

impl Place {
    pub fn shared(element: Element) -> Self {
        Self { memory: Memory::Shared, element, access: Access::Plain }
    }
}

/// What a load brought. Small numbers stay as they came until they are needed, because widening
/// them at once would make a thread wait for each load before it asks for the next.
#[derive(Clone, Copy)]
pub(crate) enum Loaded {
    Full(Complex),
    /// For each part that is not zero: its word, and whether it is the second number in that.
    Packed(Storage, [Option<(Value, bool)>; 2]),
}

impl Loaded {
    /// With the real part of another load as its imaginary part.
    pub fn with_imaginary(self, other: Self) -> Self {
        match (self, other) {
            (Self::Full(value), Self::Full(other)) => Self::Full(Complex { im: other.re, ..value }),
            (Self::Packed(storage, [re, _]), Self::Packed(_, [im, _])) => {
                Self::Packed(storage, [re, im])
            }
            _ => unreachable!("both parts of a number have one storage"),
        }
    }

    /// Each as a real.
    pub fn parts(self) -> [Self; 2] {
        match self {
            Self::Full(Complex { re, im }) => [re, im].map(|part| Self::Full(part.into())),
            Self::Packed(storage, parts) => parts.map(|part| Self::Packed(storage, [part, None])),
        }
    }
}

/// `None` when no thread passes.
fn condition(guard: Guard) -> Option<Option<Value>> {
    match guard {
        Guard::Always => Some(None),
        Guard::Never => None,
        Guard::When(value) => Some(Some(value)),
    }
}

impl Builder {
    pub fn table(&mut self, table: Table) -> Place {
        let element = if matches!(table, Table::RaderSlots { .. } | Table::Turns) {
            Element::Word
        } else {
            Element::Complex
        };
        let place =
            self.extend_roots(&table).unwrap_or_else(|| self.parameter(Parameter::Table(table)));
        Place { memory: Memory::Global(place), element, access: Access::ReadOnly }
    }

    /// Tables of one row of roots that differ only in length become the longest of them. Otherwise
    /// each point of a butterfly could get its own, and a kernel run out of parameters.
    fn extend_roots(&mut self, table: &Table) -> Option<usize> {
        let Table::Roots { order, steps, count } = table else { return None };
        self.parameters.iter_mut().position(|known| match known {
            Parameter::Table(Table::Roots {
                order: its_order,
                steps: its_steps,
                count: its_count,
            }) if steps.len() == 1 && (order, steps) == (its_order, its_steps) => {
                *its_count = *count.max(its_count);
                true
            }
            _ => false,
        })
    }

    fn address(&mut self, place: Place, index: &Index) -> Address {
        let offset = index.minimum();
        let varying = index.clone().plus_multiple(&Index::from(1), -offset);
        Address {
            memory: place.memory,
            element: place.element,
            index: self.integer(&varying),
            offset,
        }
    }

    /// A single real comes as the real part.
    pub fn load(&mut self, place: Place, index: &Index, guard: Guard) -> Complex {
        let Some(guard) = condition(guard) else { return Complex::ZERO };
        let address = self.address(place, index);
        let parts = if place.element == Element::Real { 1 } else { 2 };
        let values: Vec<_> = (0..parts).map(|_| self.fresh(Type::Real, 0)).collect();
        let loaded = Complex {
            re: Real::Plus(values[0]),
            im: values.get(1).map_or(Real::Zero, |im| Real::Plus(*im)),
        };
        self.push(Statement::Load { values, address, access: place.access, guard });
        loaded
    }

    /// A single real takes the real part.
    pub fn store(&mut self, place: Place, index: &Index, value: Complex, guard: Guard) {
        let Some(guard) = condition(guard) else { return };
        let address = self.address(place, index);
        let mut values = vec![self.real_value(value.re)];
        if place.element != Element::Real {
            values.push(self.real_value(value.im));
        }
        self.push(Statement::Store { values, address, access: place.access, guard });
    }

    /// Loads in any storage. For a small one, the place's element says how many numbers there are.
    pub fn load_stored(
        &mut self,
        (place, storage): (Place, Storage),
        index: &Index,
        guard: Guard,
    ) -> Loaded {
        if storage == Storage::Full {
            return Loaded::Full(self.load(place, index, guard));
        }
        let Some(guard) = condition(guard) else { return Loaded::Packed(storage, [None; 2]) };
        let (address, word) = (self.address(place, index), self.fresh(Type::U32, u32::MAX.into()));
        self.push(Statement::Load { values: vec![word], address, access: place.access, guard });
        let has_two = place.element == Element::HalfPair
            || place.element.unit_bytes(self.precision) > storage.real_bytes(self.precision);
        let upper = has_two.then_some((word, true));
        Loaded::Packed(storage, [Some((word, false)), upper])
    }

    pub fn widen(&mut self, loaded: Loaded) -> Complex {
        let (storage, parts) = match loaded {
            Loaded::Full(value) => return value,
            Loaded::Packed(storage, parts) => (storage, parts),
        };
        let mut widen = |(word, is_upper): (Value, bool)| {
            let Some(least) = storage.least_integer() else {
                let widened = Computation::FromHalf { storage, word, is_upper };
                return Real::Plus(self.define(Type::Real, widened, 0));
            };
            // Counted from the least, an integer has no sign.
            let (bits, offset) =
                (8 * storage.real_bytes(self.precision) as u32, least.unsigned_abs());
            let lowest = bits * u32::from(is_upper);
            let counted = self.with_literal(Operator::Add, word, u64::from(offset) << lowest);
            let counted = self.bit_field(counted, lowest, bits);
            self.real_of(counted, offset.into())
        };
        let [re, im] = parts.map(|part| part.map_or(Real::Zero, &mut widen));
        Complex { re, im }
    }

    /// The counterpart of [`Builder::load_stored`].
    pub fn store_rounded(
        &mut self,
        (place, storage): (Place, Storage),
        index: &Index,
        value: Complex,
        guard: Guard,
    ) {
        if storage == Storage::Full {
            return self.store(place, index, value, guard);
        }
        let Some(guard) = condition(guard) else { return };
        let address = self.address(place, index);
        let upper = if place.element == Element::Half { Real::Zero } else { value.im };
        let reals = [value.re, upper].map(|part| self.real_value(part));
        let word =
            self.define(Type::U32, Computation::ToHalves { storage, reals }, u32::MAX.into());
        self.push(Statement::Store { values: vec![word], address, access: place.access, guard });
    }

    pub fn load_word(&mut self, place: Place, index: &Index, maximum: u64) -> Index {
        let address = self.address(place, index);
        let word = self.fresh(Type::U32, maximum);
        self.push(Statement::Load {
            values: vec![word],
            address,
            access: place.access,
            guard: None,
        });
        self.index(word)
    }

    pub fn store_word(&mut self, place: Place, index: &Index, word: &Index) {
        let address = self.address(place, index);
        let values = vec![self.integer(word)];
        self.push(Statement::Store { values, address, access: place.access, guard: None });
    }

    /// To a slot in the shared memory of a block of the cluster.
    pub fn send(&mut self, block: u32, slot: &Index, value: Complex) {
        let address = self.address(Place::shared(Element::Complex), slot);
        let values = [value.re, value.im].map(|part| self.real_value(part));
        self.push(Statement::Cluster(Exchange::Send { values, address, block }));
    }

    /// From such a slot.
    pub fn fetch(&mut self, block: u32, slot: &Index) -> Complex {
        let address = self.address(Place::shared(Element::Complex), slot);
        let values @ [re, im] = [(); 2].map(|()| self.fresh(Type::Real, 0));
        self.push(Statement::Cluster(Exchange::Fetch { values, address, block }));
        Complex { re: Real::Plus(re), im: Real::Plus(im) }
    }

    pub fn prefetch(&mut self, place: Place, index: &Index, guard: Guard) {
        let Some(guard) = condition(guard) else { return };
        let address = self.address(place, index);
        self.push(Statement::Prefetch { address, guard });
    }

    /// Returns what the counter held before.
    pub fn increment(&mut self, place: Place, index: &Index) -> Index {
        let address = self.address(place, index);
        let previous = self.fresh(Type::U32, u32::MAX.into());
        self.push(Statement::Increment { previous, address });
        self.index(previous)
    }

    pub fn wait(&mut self, place: Place, index: &Index, target: u64) {
        let address = self.address(place, index);
        let target = self.integer(&target.into());
        self.push(Statement::Wait { address, target });
    }
}
