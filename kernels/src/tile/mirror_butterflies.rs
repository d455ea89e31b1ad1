//! The real step in registers. The mirror images of one butterfly's points are the points of one
//! other butterfly, its *image*, so a thread that takes both needs no help from other threads.

use super::mirror::combine_ends;
use super::phases::{Group, Phase, mirror_threads};
use super::point::Point;
use super::roots::related_roots;
use super::{Inputs, Item, Work, rounds_in_flight, unless_idle};
use crate::build::{Builder, Complex, Guard, Index, Place};
use crate::butterfly::butterfly;
use crate::ir::Element;
use crate::pass::Side;

/// A thread's two butterflies.
struct Both {
    own: Item,
    image: Item,
    /// Whether the thread's own starts at frequency 0, which is its own mirror image.
    starts_at_zero: Guard,
    /// Whether the image is another butterfly, and no other thread's own.
    has_image: Guard,
}

/// Where one real step finds the values of its two ends: which butterfly, and which of its points.
type Ends = [(usize, usize); 2];

/// For the thread that has the first and the middle butterfly of a row, the ends of each real step.
/// The last step is that of the middle frequency, if the row's length is even.
fn ends_of_own_images(radix: usize, count: u64) -> Vec<Ends> {
    let ends = |at: usize| match at < radix.div_ceil(2) {
        true => [(0, at), (0, (radix - at) % radix)],
        false => [(1, at), (1, radix - 1 - at)],
    };
    let has_middle = radix.is_multiple_of(2) || count.is_multiple_of(2);
    (0..radix).map(ends).chain(has_middle.then_some([(radix % 2, radix / 2); 2])).collect()
}

/// Puts a butterfly's values in the order of their mirror images. Frequency 0 is its own.
pub(super) fn reversed(
    builder: &mut Builder,
    values: &[Complex],
    starts_at_zero: Guard,
) -> Vec<Complex> {
    let count = values.len();
    let image =
        |at| builder.select(starts_at_zero, values[(count - at) % count], values[count - 1 - at]);
    (0..count).map(image).collect()
}

/// The digits of an index for some sizes, where the one with the least stride is the fastest.
pub(super) fn in_order_of(
    builder: &mut Builder,
    strides: &[u64],
    sizes: &[u64],
    index: &Index,
) -> Vec<Index> {
    let mut order: Vec<_> = (0..sizes.len()).collect();
    order.sort_by_key(|at| strides[*at]);
    let (digits, _) = builder.digits(index, order.iter().map(|at| sizes[*at]));
    let mut values = vec![Index::default(); sizes.len()];
    order.iter().zip(digits).for_each(|(at, digit)| values[*at] = digit);
    values
}

impl Work<'_> {
    fn axis_of(&self, phase: Phase) -> usize {
        match phase.digit().map(|digit| self.shape.digits[digit].group) {
            Some(Group::Axis(axis)) => axis,
            _ => unreachable!("only butterflies along an axis have images"),
        }
    }

    /// A butterfly is *named* by its lowest frequency on each axis, and last by its line. These are
    /// how many there are of each.
    pub(super) fn name_counts(&self, phase: Phase) -> Vec<u64> {
        let pass = self.shape.pass;
        let mut counts = [&pass.lengths[..pass.rank], &[self.shape.lines.run()]].concat();
        counts[self.axis_of(phase)] /= self.shape.radix(phase);
        counts
    }

    /// The frequencies are those before the stages (`Side::Load`), or after them.
    pub(super) fn butterfly_named(
        &self,
        builder: &mut Builder,
        (phase, side): (Phase, Side),
        name: &[Index],
    ) -> Item {
        let shape = self.shape;
        let mut digits = vec![Index::default(); shape.digits.len()];
        for (axis, lowest) in name[..shape.pass.rank].iter().enumerate() {
            let mut members: Vec<_> =
                shape.members(Group::Axis(axis)).filter(|at| phase.digit() != Some(*at)).collect();
            members.sort_by_key(|at| shape.digits[*at].weight(side, false));
            let (values, _) =
                builder.digits(lowest, members.iter().map(|at| shape.digits[*at].size));
            members.into_iter().zip(values).for_each(|(at, value)| digits[at] = value);
        }
        shape.members(Group::Line).for_each(|at| digits[at] = name[shape.pass.rank].clone());
        Item { digits, active: Guard::Always }
    }

    /// The name of a butterfly's image.
    pub(super) fn image_name(
        &self,
        builder: &mut Builder,
        own: &Item,
        name: &[Index],
        counts: &[u64],
    ) -> Vec<Index> {
        let (rank, lines) = (self.shape.pass.rank, &self.shape.lines);
        let mut image = name.to_vec();
        for axis in 0..rank {
            image[axis] = builder.negate_modulo(&name[axis], counts[axis]);
        }
        if let Some(axis) = lines.mirror.and(self.shape.pass.mirrored_axis()) {
            // Negating a frequency borrows from this butterfly's digits, unless its line is 0.
            let line = self.line(builder, self.assignment, own);
            let position = line.along(axis);
            let (on_line_zero, borrowed) =
                (builder.equal(&position, 0), Index::from(counts[0] - 1) - &name[0]);
            image[0] = builder.select_index(on_line_zero, &image[0], &borrowed);
            image[rank] = Index::from(lines.run()) + &name[rank];
        }
        image
    }

    /// Whether each line is a whole transform along one axis.
    fn has_whole_rows(&self) -> bool {
        self.shape.pass.rank == 1 && self.shape.lines.mirror.is_none()
    }

    /// The names that get a thread: how many along each part of a name.
    fn thread_counts(&self, phase: Phase) -> Vec<u64> {
        let mut sizes = self.name_counts(phase);
        if self.shape.lines.mirror.is_none() {
            sizes[0] = mirror_threads(sizes[0], self.shape.pass.rank);
        }
        sizes
    }

    /// The digits of an index for some sizes, which are those of the axes and last of the lines.
    /// The fastest is the one with the shortest step in memory.
    pub(super) fn in_memory_order(
        &self,
        builder: &mut Builder,
        side: Side,
        sizes: &[u64],
        index: &Index,
    ) -> Vec<Index> {
        let (pass, view) = (self.shape.pass, &self.shape.pass.edge(side).view);
        let strides = [&view.strides[..pass.rank], &[self.shape.lines.line_stride(view)]].concat();
        in_order_of(builder, &strides, sizes, index)
    }

    fn both(&self, builder: &mut Builder, (phase, side): (Phase, Side), index: &Index) -> Both {
        let (pass, lines) = (self.shape.pass, &self.shape.lines);
        let (counts, axis) = (self.name_counts(phase), self.axis_of(phase));
        let name = self.in_memory_order(builder, side, &self.thread_counts(phase), index);
        let own = self.butterfly_named(builder, (phase, side), &name);
        let mut image_name = self.image_name(builder, &own, &name, &counts);
        let mut starts_at_zero = builder.equal(&name[axis], 0);
        let is_alone = if self.has_whole_rows() {
            image_name[0] =
                builder.select_index(starts_at_zero, &(counts[0] / 2).into(), &image_name[0]);
            if counts[0] % 2 == 1 { starts_at_zero } else { Guard::Never }
        } else if let Some(mirrored) = lines.mirror.and(pass.mirrored_axis()).filter(|_| axis == 0)
        {
            let line = self.line(builder, self.assignment, &own);
            let on_line_zero = builder.equal(&line.along(mirrored), 0);
            starts_at_zero = builder.and(starts_at_zero, on_line_zero);
            Guard::Never
        } else if lines.mirror.is_some() {
            Guard::Never
        } else {
            let [first, middle] = [0, counts[0]].map(|place| builder.equal(&(&name[0] * 2), place));
            builder.or(first, middle)
        };
        let image = self.butterfly_named(builder, (phase, side), &image_name);
        Both { own, image, starts_at_zero, has_image: builder.not(is_alone) }
    }

    /// The near end of each real step that a thread does, from the points of its own butterfly.
    fn near_ends(
        &self,
        builder: &mut Builder,
        phase: Phase,
        both: &Both,
        mut points: Vec<Point>,
    ) -> Vec<Point> {
        if !self.has_whole_rows() {
            return points;
        }
        let (radix, length) = (points.len(), self.shape.pass.lengths[0]);
        let lowest = points[0].coordinates[0].clone();
        let middle_butterfly = Index::from(self.name_counts(phase)[0] / 2);
        let later = builder.select_index(both.starts_at_zero, &middle_butterfly, &lowest);
        for point in &mut points[radix.div_ceil(2)..] {
            point.coordinates[0] = point.coordinates[0].clone() - &lowest + &later;
            point.exists = builder.and(point.exists, both.has_image);
        }
        if length.is_multiple_of(2) {
            let mut middle = points[0].clone();
            middle.coordinates[0] = Index::from(length / 2) + &lowest;
            middle.exists = builder.and(middle.exists, both.starts_at_zero);
            points.push(middle);
        }
        points
    }

    /// The last stage of r2c, the real step and the stores.
    pub(super) fn split_in_registers(&self, builder: &mut Builder, at: usize) {
        let phase = self.shape.phases[at];
        let items = self.thread_counts(phase).iter().product();
        self.in_batches(builder, items, 1, |builder, rounds| {
            let both = self.both(builder, (phase, Side::Store), &rounds[0].0);
            let exists = self.line(builder, self.assignment, &both.own).exists;
            let active = builder.and(rounds[0].1, exists);
            builder.when(active, |builder| {
                let results = self.transform_both(builder, at, &both);
                self.store_split(builder, phase, &both, &results);
            });
        });
    }

    fn transform_both(&self, builder: &mut Builder, at: usize, both: &Both) -> [Vec<Complex>; 2] {
        let (phase, shared) = (self.shape.phases[at], Place::shared(Element::Complex));
        let is_one_butterfly = self.has_whole_rows() && both.has_image == Guard::Never;
        let mut read = |item: &Item| match at {
            0 => self.fetch(builder, item),
            _ => {
                let slots = self.slots(builder, phase, item);
                Inputs::Ready(
                    slots.iter().map(|slot| builder.load(shared, slot, Guard::Always)).collect(),
                )
            }
        };
        let own = read(&both.own);
        let nothing = || Inputs::Ready(vec![Complex::ZERO; self.shape.radix(phase) as usize]);
        let image = if is_one_butterfly { nothing() } else { read(&both.image) };
        [own, image].map(|inputs| {
            let values = self.input_values(builder, at, inputs);
            butterfly(builder, &values)
        })
    }

    fn store_split(
        &self,
        builder: &mut Builder,
        phase: Phase,
        both: &Both,
        results: &[Vec<Complex>; 2],
    ) {
        let (pass, radix) = (self.shape.pass, results[0].len());
        let Some(axis) = pass.store.real_step_axis() else { return };
        let mut points = self.points(builder, self.assignment, Side::Store, phase, &both.own);
        points.iter_mut().for_each(|point| point.exists = Guard::Always);
        let near = self.near_ends(builder, phase, both, points);
        let all_ends: Vec<_> = if self.has_whole_rows() {
            let values = |(at, ends): (usize, Ends)| {
                let special = ends.map(|(which, point)| results[which][point]);
                let usual =
                    if at < radix { [results[0][at], results[1][radix - 1 - at]] } else { special };
                [0, 1].map(|end| builder.select(both.starts_at_zero, special[end], usual[end]))
            };
            ends_of_own_images(radix, self.name_counts(phase)[0])
                .into_iter()
                .enumerate()
                .map(values)
                .collect()
        } else {
            let images = reversed(builder, &results[1], both.starts_at_zero);
            results[0].iter().zip(images).map(|(own, image)| [*own, image]).collect()
        };
        let positions: Vec<_> = near.iter().map(|point| point.along(axis)).collect();
        let roots = related_roots(builder, 2 * axis.length, &positions, Guard::Always);
        let image_line = self.line(builder, self.assignment, &both.image);
        let mut writes = self.store.writes(1);
        let shares_rows = !self.has_whole_rows() && self.shape.lines.mirror.is_none();
        for (at, ((near, ends), root)) in near.into_iter().zip(all_ends).zip(roots).enumerate() {
            // Position 0 has an image past the end of the row, which no butterfly has for its own.
            let exists = match at {
                _ if at == radix => Guard::Never,
                _ if shares_rows => {
                    let starts_row = builder.equal(&near.coordinates[0], 0);
                    builder.or(both.has_image, starts_row)
                }
                _ => near.exists,
            };
            let far = self.image_of(builder, axis, &near, Point { exists, ..image_line.clone() });
            let doubled = combine_ends(builder, ends, root);
            self.store_halved(builder, &mut writes, [near, far].into_iter().zip(doubled));
        }
        writes.finish(builder);
    }

    /// The loads of c2r, the real step and the first stage. Each number is read once, not twice.
    pub(super) fn join_in_registers(&self, builder: &mut Builder) {
        let phase = self.shape.phases[0];
        let items = self.thread_counts(phase).iter().product();
        let batch = rounds_in_flight(self.shape.pass.precision, 2 * self.shape.radix(phase));
        self.in_batches(builder, items, batch, |builder, rounds| {
            unless_idle(builder, rounds, |builder, rounds| self.join_rounds(builder, phase, rounds))
        });
    }

    /// Loads the points of all these rounds, and only then works on them.
    fn join_rounds(&self, builder: &mut Builder, phase: Phase, rounds: &[(Index, Guard)]) {
        let mut start = |(index, active): &(Index, Guard)| {
            let mut both = self.both(builder, (phase, Side::Load), index);
            both.own.active = *active;
            let points = self.points(builder, self.assignment, Side::Load, phase, &both.own);
            let near = self.near_ends(builder, phase, &both, points);
            let fetched: Vec<_> =
                near.iter().map(|point| self.load.fetch(builder, point)).collect();
            (both, near, fetched)
        };
        for (mut both, near, fetched) in rounds.iter().map(&mut start).collect::<Vec<_>>() {
            builder.when(std::mem::replace(&mut both.own.active, Guard::Always), |builder| {
                let joined = self.load.with_images(builder, &near, &fetched);
                let [own, image] = self.dealt_out(builder, phase, &both, &joined);
                self.first_stage(builder, &both.own, own);
                builder
                    .when(both.has_image, |builder| self.first_stage(builder, &both.image, image));
            });
        }
    }

    /// The inputs of both butterflies, from both ends of each real step.
    fn dealt_out(
        &self,
        builder: &mut Builder,
        phase: Phase,
        both: &Both,
        joined: &[[Complex; 2]],
    ) -> [Vec<Complex>; 2] {
        let radix = self.shape.radix(phase) as usize;
        let [own, images]: [Vec<_>; 2] =
            [0, 1].map(|end| joined[..radix].iter().map(|ends| ends[end]).collect());
        if !self.has_whole_rows() {
            // Along a row, a butterfly that starts at 0 has no image.
            let wraps = if self.axis_of(phase) == 0 { Guard::Never } else { both.starts_at_zero };
            return [own, reversed(builder, &images, wraps)];
        }
        let usual = [own, images.into_iter().rev().collect()];
        let mut inputs = usual.clone();
        for (ends, values) in
            ends_of_own_images(radix, self.name_counts(phase)[0]).iter().zip(joined)
        {
            // Where both ends are one point, the near one counts.
            for end in (0..2).filter(|end| *end == 0 || ends[0] != ends[1]) {
                let (which, point) = ends[end];
                inputs[which][point] =
                    builder.select(both.starts_at_zero, values[end], usual[which][point]);
            }
        }
        inputs
    }

    fn first_stage(&self, builder: &mut Builder, item: &Item, inputs: Vec<Complex>) {
        let outputs = self.compute(builder, 0, item, Inputs::Ready(inputs));
        if !outputs.is_empty() {
            for (slot, value) in self.slots(builder, self.shape.phases[0], item).iter().zip(outputs)
            {
                builder.store(Place::shared(Element::Complex), slot, value, Guard::Always);
            }
        }
    }
}
