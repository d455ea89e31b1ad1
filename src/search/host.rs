//! The few schemes that an untuned plan for the host chooses among.
//!
//! The host transforms any length in one pass, and has no use for transposes. So as a rule there is
//! one tree worth pricing, which keeps planning about as cheap as a small call.

use super::picker::Picker;
use super::pruning::Outline;
use crate::problem::Kind;
use crate::schemes::{Scheme, Subproblem};
use fftune_kernels::numbers::largest_prime_factor;

/// A longer line may be faster as two passes, whose tiles stay in the cache and go to several threads.
const LONGEST_UNSPLIT_LINE: u64 = 1 << 12;
/// Past this, a leaf's own convolution for a large prime leaves the cache, and several passes may win.
const LONGEST_CACHED_CHIRP: u64 = 1 << 17;
/// The most points of a plane or a volume that gain from one pass, and the fewest of those that do.
const SMALL_BOX: (u64, u64) = (1 << 10, 8);

pub(super) fn may_suit_the_host(
    picker: &Picker,
    subproblem: &Subproblem,
    scheme: Scheme,
    best: Option<&Outline>,
) -> bool {
    use Scheme::*;
    let (rank, is_first) = (subproblem.axes.len(), best.is_none());
    let points: u64 = (0..rank).map(|which| subproblem.length(which)).product();
    let is_one_small_tile = || {
        let boxes = subproblem.lengths.iter().product::<u64>() / points * picker.outer_count;
        subproblem.only.is_some() || (points <= SMALL_BOX.0 && boxes >= SMALL_BOX.1)
    };
    let is_long = rank == 1 && points > LONGEST_UNSPLIT_LINE;
    let has_large_prime = || largest_prime_factor(points) > LONGEST_UNSPLIT_LINE;
    match scheme {
        Line | RealEven | RealRowPairs | RealPlaneEven | RealVolumeEven | PlaneRowsColumns
        | VolumeRowsColumns | AxisGroups | ConvolutionAxes | Cosine | Expressions => true,
        PlaneSingle | VolumeSingle => is_one_small_tile(),
        ConvolutionSingle | ConvolutionEven => rank == 1 || is_one_small_tile(),
        RealUsingComplex | ConvolutionUsingComplex => {
            (rank == 1 || is_one_small_tile()) && (is_first || !subproblem.has_real_pairs())
        }
        ColumnsThenColumns | ColumnsThenRows | ConvolutionSplit => is_long,
        RealOdd | ConvolutionOdd => is_long && subproblem.kind != Kind::C2c,
        Bluestein => is_first || (points > LONGEST_CACHED_CHIRP && has_large_prime()),
        Buffered | ConvolutionBluestein | ConvolutionPacked | ConvolutionPlain => is_first,
        PlanePartial | VolumePartial | ConvolutionPartial | VolumeRotateRows
        | VolumeRotateColumns | ColumnsRowsTranspose | ThreeTransposes | PlaneTransposed
        | VolumeTransposed | VolumeTransposeFirst | Any | Transpose | RealStep | Copy
        | BufferCopy | Multiply | Map | Sum => false,
    }
}
