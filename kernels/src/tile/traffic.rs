//! How the loads or the stores of a tile meet global memory.

use crate::pass::{
    Axis, Bound, Crop, Edge, Format, Map, Operand, Pass, Precision, Source, Spectra, Storage, View,
};

/// The least that memory moves at a time.
pub const SECTOR_BYTES: u64 = 32;

/// How one edge of a pass meets memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Traffic {
    /// Neighbours in memory are on neighbouring lines, not along a line.
    pub columns: bool,
    /// How many points in a row are neighbours in memory, at most.
    pub run: u64,
    /// Whether runs start on sector boundaries.
    pub aligned: bool,
    /// Whether real and imaginary parts lie in two arrays, and so take an access each.
    pub planar: bool,
    /// Likewise for the two reals of a pair, when they lie apart.
    pub spaced: bool,
    pub storage: Storage,
    pub shifted: bool,
    /// Whether the array is that of a cosine or sine transform.
    pub reflected: bool,
    /// Whether that gives neighbouring points every other element of a row.
    pub alternates: bool,
    /// Whether half of a spectrum is read as the whole, so that two points have each number.
    pub unfolds: bool,
    /// Whether each point is one real.
    pub is_real: bool,
    /// The share of the pass's points, as complex numbers, that crosses this edge: in sixteenths.
    pub sixteenths: u64,
    /// Of those bytes, the share that the storage, padding, cropping or a formula leaves, rounded up.
    pub held_sixteenths: u64,
    /// How many points meet each element: of a broadcast input, or of a sum.
    pub reuse: u64,
}

impl Traffic {
    /// The bytes that move, over those of a complex number for every point.
    pub fn share(&self) -> f64 {
        (self.sixteenths * self.held_sixteenths) as f64 / 256.0
    }

    /// Whether these are rows that do not follow each other in memory.
    pub fn has_gaps(&self) -> bool {
        !self.columns && self.run < u64::MAX
    }

    /// What each point adds to a run of neighbours in memory.
    pub fn point_bytes(&self, precision: Precision) -> u64 {
        self.storage.real_bytes(precision) * if self.spaced { 1 } else { 2 }
    }
}

/// How many of a dimension's points memory holds, counting a pair of reals as one.
fn held_length(pass: &Pass, edge: &Edge, dimension: usize) -> u64 {
    let crops = edge.view.crops.iter().filter(|crop| crop.axis.spans(dimension));
    let held = crops.map(|crop| crop.extent.div_ceil(crop.axis.position[dimension]));
    held.fold(hermitian_length(pass, edge, dimension).unwrap_or(pass.lengths[dimension]), u64::min)
}

/// The length in memory of a dimension that is a whole axis, if an edge's real step changes that.
fn hermitian_length(pass: &Pass, edge: &Edge, dimension: usize) -> Option<u64> {
    let has_rows = edge.row_pairs().is_some();
    let row = edge.real_step_axis().map(|axis| (axis, (axis.length >> u8::from(has_rows)) + 1));
    let rows = edge.row_pairs().filter(|rows| rows.are_transformed);
    let is_whole =
        |axis: &Axis| axis.position[dimension] == 1 && axis.position.iter().sum::<u64>() == 1;
    let mut axes = row.into_iter().chain(rows.map(|rows| (&rows.axis, rows.axis.length)));
    axes.find(|(axis, _)| dimension < pass.rank && is_whole(axis)).map(|(_, length)| length)
}

/// Whether an edge is closer together across lines than along them.
pub fn is_columns(pass: &Pass, edge: &Edge) -> bool {
    let spacings = edge.view.spacings();
    let (axes, loops) = spacings.split_at(pass.rank);
    let along = axes
        .iter()
        .zip(&pass.lengths)
        .filter(|(_, length)| **length > 1)
        .map(|(stride, _)| stride)
        .min();
    along.is_none_or(|along| loops.iter().any(|stride| stride < along))
}

/// The share of a pass's points, as complex numbers, that an edge's bounds, mirror and format leave.
fn crossing_share(pass: &Pass, edge: &Edge) -> f64 {
    let share = |Bound { limit, position }: &Bound| {
        let reaches = position.iter().zip(&pass.lengths).map(|(weight, it)| weight * (it - 1));
        *limit as f64 / (reaches.sum::<u64>() + 1) as f64
    };
    let halvings = i32::from(edge.unfolds()) + i32::from(edge.view.format == Format::Real);
    edge.bounds().map(share).fold(1.0, f64::min) * 0.5f64.powi(halvings)
}

/// For a pass whose loops are in their final order.
pub fn traffic(pass: &Pass, edge: &Edge) -> Traffic {
    let unit = if edge.view.format == Format::RealPairs { 2 } else { 1 };
    let batch_is_inner = pass.lines() == 1 && edge.view.outer_stride == unit;
    let columns = is_columns(pass, edge) || batch_is_inner;
    let held = |dimension| held_length(pass, edge, dimension);
    let mut run = 1;
    while let Some(next) =
        (0..pass.lengths.len()).find(|at| edge.view.strides[*at] == run * unit && held(*at) > 1)
    {
        if (next < pass.rank) == columns {
            break;
        }
        run *= held(next);
        // The second reals of pairs fill the gaps between the rows of the first.
        run <<= u8::from(pass.rank > 1 && edge.view.format == Format::SpacedPairs { gap: run });
    }
    // A tile's lines run along the first loop, so columns along any other are scattered.
    if columns && pass.rank > 0 && pass.lines() > 1 && edge.view.strides[pass.rank] != unit {
        run = 1;
    }
    let stride_bytes = edge.view.stride_bytes(pass.precision);
    let aligned =
        edge.view.strides.iter().all(|stride| {
            *stride < run * unit || (stride * stride_bytes).is_multiple_of(SECTOR_BYTES)
        });
    let has_odd_rows = !columns && hermitian_length(pass, edge, 0).is_some();
    Traffic {
        columns,
        run: if edge.view.outer_stride == run * unit { u64::MAX } else { run },
        aligned: aligned && !has_odd_rows,
        planar: edge.view.format == Format::Planar,
        spaced: matches!(edge.view.format, Format::SpacedPairs { .. }),
        storage: edge.view.storage,
        shifted: edge.view.crops.iter().any(|crop| crop.origin > 0),
        reflected: edge.view.is_reflected(),
        alternates: edge.view.crops.iter().any(|crop| alternates(&edge.view, crop)),
        unfolds: edge.unfolds(),
        is_real: edge.view.format == Format::Real,
        sixteenths: (16.0 * crossing_share(pass, edge)).round().max(1.0) as u64,
        held_sixteenths: (16.0 * edge.view.held_share(pass.precision)).ceil() as u64,
        reuse: reuse(pass, &edge.view),
    }
}

fn alternates(view: &View, crop: &Crop) -> bool {
    let mut weights = crop.axis.position.iter().zip(&view.strides);
    let is_a_row = weights.any(|(weight, stride)| *weight > 0 && weight == stride);
    is_a_row && crop.runs(0).is_some_and(|runs| runs.iter().any(|run| run.step.abs() > 1))
}

fn reuse(pass: &Pass, view: &View) -> u64 {
    let loops = pass.lengths.iter().zip(&view.strides).skip(pass.rank);
    match (&view.sum, &view.formula) {
        (Some(sum), _) => sum.rounds(),
        (None, Some(_)) => loops.filter(|it| *it.1 == 0).map(|it| it.0).product(),
        (None, None) => 1,
    }
}

/// How a pass meets the caller's filters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct FilterTraffic {
    pub is_real: bool,
    /// Neighbours in a filter belong to neighbouring lines.
    pub columns: bool,
    /// Of all the filters together.
    pub bytes: u64,
}

/// For a pass whose loops are in their final order. `None` if it reads no such filter.
pub fn filter_traffic(pass: &Pass) -> Option<FilterTraffic> {
    let given = pass.spectra().filter(|it| it.formula().is_none()).and_then(Spectra::entries);
    given.into_iter().chain(pass.maps().filter_map(Map::operand)).find_map(|operand| {
        matches!(operand.source, Source::Caller { .. }).then(|| FilterTraffic {
            is_real: operand.is_real,
            columns: pass.rank > 0 && operand.strides[pass.rank..].contains(&1),
            bytes: operand.bytes(pass.precision),
        })
    })
}

/// What the formula at one place of a pass costs for each point.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct FormulaTraffic {
    pub instructions: u32,
    pub operands: Vec<OperandTraffic>,
}

/// How a pass meets an array that a formula names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct OperandTraffic {
    /// What each point reads of it, and the registers that hold that.
    pub point_bytes: u64,
    pub registers: u64,
    /// Of all of it.
    pub bytes: u64,
}

/// For the load, the spectrum and the store. `None` if the pass has no formula.
pub fn formula_traffic(pass: &Pass) -> Option<Box<[FormulaTraffic; 3]>> {
    let formulas = pass.formulas();
    let parts = |view: &View| 1 + u64::from(view.format.gap().is_some() || !view.images.is_empty());
    let parts = [parts(&pass.load.view), 1, parts(&pass.store.view)];
    let of_place = |place: usize| {
        let Some(formula) = formulas[place] else { return FormulaTraffic::default() };
        let arrays = formula.operands.iter().filter(|it| it.bytes(pass.precision) > 0);
        let traffic = |operand: &Operand| {
            let reals = parts[place] << u8::from(!operand.is_real);
            let bytes = operand.storage.real_bytes(pass.precision);
            let (point_bytes, registers) = (reals * bytes, reals * bytes.div_ceil(4));
            OperandTraffic { point_bytes, registers, bytes: operand.bytes(pass.precision) }
        };
        let instructions = formula.instructions * parts[place] as u32;
        FormulaTraffic { instructions, operands: arrays.map(traffic).collect() }
    };
    formulas.iter().any(Option::is_some).then(|| Box::new([0, 1, 2].map(of_place)))
}
