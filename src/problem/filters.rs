//! The filters of a convolution: their shape, and which item of the batch takes which.

use super::operand::packed_strides;
use super::text::{FilterType, Named, join};
use super::validate::{MAX_ELEMENTS, past_the_buffer_limit, require};
use super::{Kind, Precision, ProblemBuilder};
use crate::error::Result;

/// The fields that keep the order of an array's dimensions, once a request by axes has been sorted.
pub(super) const STRIDES: &str = "fstride";
pub(super) const ITEM_STEPS: &str = "fdist";

/// The spectra that a convolution multiplies by, in the problem's precision.
///
/// They lie one after another. Each has the shape and the order that the forward transform of one
/// packed item would give it, whatever the strides, extents, shifts and storage of the data.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Filters {
    pub(crate) count: u64,
    pub(crate) is_real: bool,
    pub(crate) correlates: bool,
    pub(crate) lengths: Vec<u64>,
    pub(crate) strides: Vec<u64>,
    /// How far a step along each of the problem's loops moves the number of the item.
    pub(crate) item_steps: Vec<u64>,
}

impl Filters {
    /// How many there are.
    pub fn count(&self) -> u64 {
        self.count
    }

    /// Whether their entries are real, and not complex.
    pub fn is_real(&self) -> bool {
        self.is_real
    }

    /// Whether their conjugates are used.
    pub fn correlates(&self) -> bool {
        self.correlates
    }

    /// Of one filter, for each of the problem's lengths. For real data the first is `n / 2 + 1`.
    pub fn lengths(&self) -> &[u64] {
        &self.lengths
    }

    /// The step along each of those lengths; 0 along a length of 1.
    pub fn strides(&self) -> &[u64] {
        &self.strides
    }

    /// Item `b` takes filter `b % count`, and a step along each of the problem's loops adds this to `b`.
    pub fn item_steps(&self) -> &[u64] {
        &self.item_steps
    }

    /// The entries of all of them together.
    pub fn elements(&self) -> u64 {
        self.lengths.iter().fold(self.count, |product, length| product.saturating_mul(*length))
    }

    /// [`Filters::elements`] in bytes, for the problem's precision.
    pub fn bytes(&self, precision: Precision) -> u64 {
        self.elements()
            * if self.is_real { precision.real_bytes() } else { precision.complex_bytes() }
    }

    pub(super) fn request(&self) -> FilterRequest {
        let Self { count, is_real, correlates, .. } = *self;
        let is_reordered = self.strides != packed_strides(&self.lengths);
        FilterRequest {
            count,
            is_real,
            correlates,
            strides: is_reordered.then(|| self.strides.clone()),
            item_steps: (self.item_steps.len() > 1).then(|| self.item_steps.clone()),
        }
    }

    /// The parts of the text form, for whatever is not a default.
    pub(super) fn words(&self, loops: &[u64]) -> Vec<String> {
        let unless_packed = |field: &str, steps: &[u64], lengths: &[u64]| {
            (steps != packed_strides(lengths)).then(|| format!("{field}={}", join(steps, "x")))
        };
        let words = [
            (self.count > 1).then(|| format!("filters={}", self.count)),
            self.is_real.then(|| format!("{}={}", FilterType::FIELD, FilterType::Real.name())),
            unless_packed(STRIDES, &self.strides, &self.lengths),
            unless_packed(ITEM_STEPS, &self.item_steps, loops),
            self.correlates.then(|| "correlate".into()),
        ];
        words.into_iter().flatten().collect()
    }
}

/// What the caller said about the filters.
#[derive(Clone, Debug)]
pub(super) struct FilterRequest {
    pub count: u64,
    pub is_real: bool,
    pub correlates: bool,
    /// One for each of the request's lengths.
    pub strides: Option<Vec<u64>>,
    /// One for each of its loops.
    pub item_steps: Option<Vec<u64>>,
}

impl Default for FilterRequest {
    fn default() -> Self {
        Self { count: 1, is_real: false, correlates: false, strides: None, item_steps: None }
    }
}

/// Whether these are the packed strides of some order of the lengths.
fn are_packed_in_some_order(strides: &[u64], lengths: &[u64]) -> bool {
    let mut dimensions: Vec<_> = strides.iter().copied().zip(lengths.iter().copied()).collect();
    dimensions.sort_unstable();
    let (sorted_strides, sorted_lengths): (Vec<_>, Vec<_>) = dimensions.into_iter().unzip();
    strides.len() == lengths.len() && sorted_strides == packed_strides(&sorted_lengths)
}

impl ProblemBuilder {
    fn has_filters(&self) -> bool {
        self.transform.is_convolution() && self.expressions.texts[1].is_none()
    }

    /// A filter's length along each of the request's lengths: 1 along those that are not transformed.
    fn filter_lengths(&self) -> Vec<u64> {
        let mut lengths = vec![1; self.lengths.len()];
        for (which, dimension) in self.transformed_dimensions().into_iter().enumerate() {
            let is_halved = which == 0 && self.transform.kind() != Kind::C2c;
            let length = self.lengths[dimension];
            lengths[dimension] = if is_halved { length / 2 + 1 } else { length };
        }
        lengths
    }

    pub(super) fn filter_strides(&self) -> Vec<u64> {
        self.filters.strides.clone().unwrap_or_else(|| packed_strides(&self.filter_lengths()))
    }

    /// For each of the request's lengths, and then each loop: how far a step moves the number of the
    /// item. All are 0 with one filter, so that they keep no two loops from merging.
    pub(super) fn item_steps(&self) -> Vec<u64> {
        let mut lengths = self.lengths.clone();
        self.transformed_dimensions().into_iter().for_each(|dimension| lengths[dimension] = 1);
        let each_array = lengths.iter().fold(1u64, |items, length| items.saturating_mul(*length));
        let over_arrays =
            self.steps_along_loops().into_iter().map(|step| step.saturating_mul(each_array));
        let steps = packed_strides(&lengths).into_iter().chain(over_arrays);
        steps.map(|step| if self.filters.count > 1 { step } else { 0 }).collect()
    }

    fn steps_along_loops(&self) -> Vec<u64> {
        let given = self.filters.item_steps.clone().filter(|_| self.filters.count > 1);
        given.unwrap_or_else(|| packed_strides(&self.loop_lengths()))
    }

    /// For a valid request that transforms all of its lengths.
    pub(super) fn built_filters(&self) -> Option<Filters> {
        let FilterRequest { count, is_real, correlates, .. } = self.filters;
        self.has_filters().then(|| Filters {
            count,
            is_real,
            correlates,
            lengths: self.filter_lengths(),
            strides: self.filter_strides(),
            item_steps: self.steps_along_loops(),
        })
    }
}

/// For a request whose lengths, axes and loops are valid.
pub(super) fn validate(request: &ProblemBuilder) -> Result<()> {
    let FilterRequest { count, is_real, correlates, strides, item_steps } = &request.filters;
    if !request.has_filters() {
        let options = [
            ("filters", *count != 1),
            (FilterType::FIELD, *is_real),
            ("correlate", *correlates),
            (STRIDES, strides.is_some()),
            (ITEM_STEPS, item_steps.is_some()),
        ];
        return options.into_iter().try_for_each(|(field, is_given)| {
            require(!is_given, field, || match request.transform.is_convolution() {
                true => "with a spectrum there are no filters: multiply by an operand there".into(),
                false => format!("it is for conv and rconv, not for {}", request.transform),
            })
        });
    }
    require(*count > 0, "filters", || "there must be at least one".into())?;
    let lengths = request.filter_lengths();
    let entries = lengths.iter().fold(1u64, |product, length| product.saturating_mul(*length));
    require(entries <= MAX_ELEMENTS, "lengths", past_the_buffer_limit)?;
    require(entries.saturating_mul(*count) <= MAX_ELEMENTS, "filters", past_the_buffer_limit)?;
    let orders = [(STRIDES, strides, lengths), (ITEM_STEPS, item_steps, request.loop_lengths())];
    orders.into_iter().try_for_each(|(field, steps, lengths)| {
        let are_packed =
            steps.as_ref().is_none_or(|steps| are_packed_in_some_order(steps, &lengths));
        require(are_packed, field, || {
            format!(
                "these must be the steps of a packed {} array, in any order",
                join(&lengths, "x")
            )
        })
    })
}
