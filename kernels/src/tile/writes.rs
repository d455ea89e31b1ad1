//! Writes points to global memory, through a view's images, formula and sum.

use super::elements::{Grouping, Site};
use super::operand::Arguments;
use super::point::Point;
use super::view::Array;
use crate::build::{Builder, Complex, Guard, Index, Loaded};
use crate::ir::Value;
use crate::pass::Axis;

/// So many writes ask for their operands together. Each holds registers until it is done.
const MOST_GATHERED: usize = 16;

/// Some writes of one thread. No compiler may move a load above a store that could change what it
/// reads. So writes that load something wait here until several can do that together.
pub(super) struct Writes<'a> {
    array: &'a Array<'a>,
    /// So many in a row are terms of one sum, which are added up before they meet memory.
    terms: usize,
    waiting: Vec<(Point, Complex)>,
}

/// One term, with its loads under way.
struct Term<'a> {
    sites: Vec<Site<'a>>,
    parts: Vec<Complex>,
    arguments: Arguments,
}

/// The partial sums of a point's elements, before this round.
struct Earlier {
    sums: Vec<Loaded>,
    /// For each real and imaginary part in turn, the variable that carries it, if any does.
    variables: Vec<Option<Value>>,
    /// Whether this round stores them.
    is_due: Guard,
}

impl Array<'_> {
    pub fn writes(&self, terms: usize) -> Writes<'_> {
        Writes { array: self, terms, waiting: Vec::new() }
    }

    /// The value of each of a point's elements.
    fn parts(&self, builder: &mut Builder, point: &Point, value: Complex) -> Vec<Complex> {
        let value = self.with_twiddles(builder, point, value);
        let value = self.with_gains(builder, point, value);
        if self.grouping == Grouping::One {
            vec![value]
        } else {
            vec![value.re.into(), value.im.into()]
        }
    }
}

/// What [`View::images`](crate::pass::View::images) makes of a point: itself, and its image.
fn with_image(
    builder: &mut Builder,
    axes: &[Axis],
    (point, value): (&Point, Complex),
) -> [(Point, Complex); 2] {
    let (image, is_own_image) =
        (point.negated(builder, axes, Guard::Always), point.is_own_image(builder, axes));
    let [own_place, its_place] = [point, &image].map(|point| {
        let slower = |sum: Index, axis: &Axis| &sum * axis.length + &point.along(axis);
        axes[1..].iter().fold(Index::default(), slower)
    });
    let (shares_column, is_later) =
        (point.is_own_image(builder, &axes[..1]), builder.less(&its_place, &own_place));
    let gives_way = builder.and(shares_column, is_later);
    let [counts, has_image] = [gives_way, is_own_image].map(|guard| builder.not(guard));
    let exists = builder.and(point.exists, counts);
    let own = builder.select(is_own_image, value.without_imaginary(), value);
    [(point.within(exists), own), (image.within(builder.and(exists, has_image)), value.conjugate())]
}

impl<'a> Writes<'a> {
    pub fn are_gathered(&self) -> bool {
        let view = self.array.view;
        view.formula.is_some() || !view.is_one_to_one()
    }

    pub fn push(&mut self, builder: &mut Builder, point: Point, value: Complex) {
        let array = self.array;
        if !self.are_gathered() {
            let parts = array.parts(builder, &point, value);
            let locate = |builder: &mut Builder, part| array.locate(builder, &point, part);
            return array.elements.store_parts(
                builder,
                (array.grouping, &array.base),
                locate,
                &parts,
            );
        }
        self.waiting.push((point, value));
        if self.waiting.len() >= MOST_GATHERED && self.waiting.len().is_multiple_of(self.terms) {
            self.finish(builder);
        }
    }

    /// Writes all that wait.
    pub fn finish(&mut self, builder: &mut Builder) {
        let (array, mut waiting) = (self.array, std::mem::take(&mut self.waiting));
        if !array.view.images.is_empty() {
            let both: Vec<_> = waiting
                .iter()
                .map(|(at, it)| with_image(builder, &array.view.images, (at, *it)))
                .collect();
            waiting =
                (0..2).flat_map(|which| both.iter().map(move |it| it[which].clone())).collect();
        }
        let mut start = |terms: &[(Point, Complex)]| {
            let terms: Vec<_> =
                terms.iter().map(|(at, value)| self.term(builder, at, *value)).collect();
            let (base, earlier) = self.partial_sum(builder, &terms[0].sites);
            (terms, base, earlier)
        };
        let started = Vec::from_iter(waiting.chunks(self.terms).map(&mut start));
        let mut carried = Vec::new();
        for (terms, base, earlier) in started {
            let total = |(part, so_far)| self.total(builder, &terms, part, so_far);
            let mut totals: Vec<_> = earlier.sums.into_iter().enumerate().map(total).collect();
            let parts = totals.iter_mut().flat_map(|total| [&mut total.re, &mut total.im]);
            for (target, part) in earlier.variables.iter().zip(parts) {
                if let Some(target) = target {
                    *part = builder.replace(*target, *part);
                }
            }
            let is_a_term = self.is_a_term(builder, &terms[0]);
            let is_due = builder.and(earlier.is_due, is_a_term);
            if earlier.variables.is_empty() {
                self.store(builder, (&terms[0], &base, &totals), is_due);
            } else {
                carried.push((is_due, terms, base, totals));
            }
        }
        // All rounds but the last jump over these at once.
        for alike in carried.chunk_by(|first, next| first.0 == next.0) {
            builder.when(alike[0].0, |builder| {
                for (_, terms, base, totals) in alike {
                    self.store(builder, (&terms[0], base, totals), Guard::Always);
                }
            });
        }
    }

    fn store(
        &self,
        builder: &mut Builder,
        (term, base, totals): (&Term<'a>, &Index, &[Complex]),
        guard: Guard,
    ) {
        let site = |builder: &mut Builder, part: u64| {
            let mut site = term.sites[part as usize].clone();
            site.point.exists = builder.and(site.point.exists, guard);
            site
        };
        self.array.elements.store_parts(builder, (self.array.grouping, base), site, totals);
    }

    /// The last round of a sum may have more places than there are terms.
    fn is_a_term(&self, builder: &mut Builder, term: &Term) -> Guard {
        let Some(sum) = &self.array.view.sum else { return Guard::Always };
        builder.less(&term.sites[0].point.term, &sum.terms.length.into())
    }

    /// Of one element, with each term through any formula.
    fn total(&self, builder: &mut Builder, terms: &[Term], part: usize, so_far: Loaded) -> Complex {
        let so_far = builder.widen(so_far);
        terms.iter().enumerate().fold(so_far, |sum, (at, term)| {
            let exists = term.sites[part].point.exists;
            let value = match &self.array.view.formula {
                Some(formula) if exists != Guard::Never => {
                    term.arguments.apply(builder, formula, part, term.parts[part])
                }
                _ => term.parts[part],
            };
            // Without the first term, nothing is stored, now or in a later round.
            if at == 0 {
                return builder.add(sum, value);
            }
            let is_a_term = self.is_a_term(builder, term);
            let counts = builder.and(exists, is_a_term);
            let value = builder.select(counts, value, Complex::ZERO);
            builder.add(sum, value)
        })
    }

    fn term(&self, builder: &mut Builder, point: &Point, value: Complex) -> Term<'a> {
        let (array, sites) = (self.array, self.array.sites(builder, point));
        let load = |formula| Arguments::load(builder, formula, array.grouping, &sites);
        let arguments = array.view.formula.as_ref().map(load).unwrap_or_default();
        Term { parts: array.parts(builder, point, value), sites, arguments }
    }

    /// What to add to each address of a term, and what earlier rounds have left for it.
    fn partial_sum(&self, builder: &mut Builder, sites: &[Site<'a>]) -> (Index, Earlier) {
        let Array { view, elements, grouping, base } = self.array;
        let in_memory = |sums| Earlier { sums, variables: Vec::new(), is_due: Guard::Always };
        let Some(sum) = &view.sum else {
            return (base.clone(), in_memory(vec![Loaded::Full(Complex::ZERO); sites.len()]));
        };
        let term = &sites[0].point.term;
        let base = &builder.remainder(term, sum.partials) * sum.stride + base;
        let reals = 1 + usize::from(view.memory_format().is_complex());
        if let Some(carried) = builder.carry((reals * sites.len()) as u64) {
            let each = || carried.chunks(reals).map(|it| (it[0], it.get(1).copied()));
            let later_terms = sum.terms.length.saturating_sub(sum.partials * self.terms as u64);
            let has_later = builder.less(term, &later_terms.into());
            let earlier = Earlier {
                sums: each().map(|(re, im)| Loaded::Full(Complex::of(re, im))).collect(),
                variables: each().flat_map(|(re, im)| [Some(re), im]).collect(),
                is_due: builder.not(has_later),
            };
            return (base, earlier);
        }
        let has_earlier = builder.less(&(sum.partials - 1).into(), term);
        let site = |builder: &mut Builder, part: u64| {
            let mut site = sites[part as usize].clone();
            site.point.exists = builder.and(site.point.exists, has_earlier);
            site
        };
        let sums = elements.load_parts(builder, (*grouping, &base), site);
        (base, in_memory(sums))
    }
}
