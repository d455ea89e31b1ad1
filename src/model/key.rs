//! The key under which the timing of a launch is stored, and shared between problems.

use super::profile::Profile;
use super::regime::Regime;
use crate::problem::{Named, Precision, Storage};
use crate::recipe::Node;
use fftune_kernels::pass::{Form, Side, Symmetry, Traits};
use fftune_kernels::traffic::{FilterTraffic, Traffic};

/// Up to here, the size of a pipeline's items makes no difference.
const SMALL_ITEM_BYTES: f64 = (1 << 19) as f64;

/// Filters up to this size stay in any device's last-level cache, beside the data.
const SMALL_FILTER_BYTES: u64 = 1 << 22;
/// The word for a pass that reads the caller's filters.
const FILTER_FORMS: [(&str, Form); 4] = [
    ("filter", Form::Whole),
    ("unfolded-filter", Form::Unfolded),
    ("one-sided-filter", Form::OneSided),
    ("paired-filter", Form::Pairs),
];

/// A word of a key, whether a pass has it, and how to give it to one.
type Word = (&'static str, fn(&Traits) -> bool, fn(&mut Traits));

/// In the order that keys have them.
const TRAIT_WORDS: [Word; 10] = [
    ("convolution", |it| it.is_convolution, |it| it.is_convolution = true),
    ("twiddle", |it| it.twiddles > 0, |it| it.twiddles = 1),
    ("chirp", |it| it.chirps > 0, |it| it.chirps = 1),
    ("c2r", |it| it.joins_pairs, |it| it.joins_pairs = true),
    ("r2c", |it| it.splits_pairs, |it| it.splits_pairs = true),
    ("row-pairs", |it| it.pairs_rows, |it| it.pairs_rows = true),
    ("even", |it| it.symmetry == Some(Symmetry::Even), |it| it.symmetry = Some(Symmetry::Even)),
    ("odd", |it| it.symmetry == Some(Symmetry::Odd), |it| it.symmetry = Some(Symmetry::Odd)),
    ("mix-in", |it| it.mixing_side == Some(Side::Load), |it| it.mixing_side = Some(Side::Load)),
    ("mix-out", |it| it.mixing_side == Some(Side::Store), |it| it.mixing_side = Some(Side::Store)),
];

/// The kinds of pass that transform, by whether they load and store columns.
pub(crate) const KINDS: [(&str, [bool; 2]); 4] = [
    ("STOCKHAM", [false, false]),
    ("SBCC", [true, true]),
    ("SBRC", [false, true]),
    ("SBCR", [true, false]),
];

/// Launches with equal keys run about equally fast for each byte, given equal settings.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct KernelKey {
    /// Readable text, such as `SBCC f32 256 twiddle`.
    pub shape: String,
    pub regime: Regime,
}

/// The fastest settings that were measured under a [`KernelKey`].
#[derive(Clone, Debug, PartialEq)]
pub struct MeasuredKernel {
    /// The recipe's leaf for each pass of the launch.
    pub leaves: Vec<Node>,
    pub time_us: f64,
    /// What the timed launch moved.
    pub bytes: u64,
}

impl KernelKey {
    /// With the bytes that the launch moves.
    pub(crate) fn of(profiles: &[Profile], regime: Regime) -> (KernelKey, u64) {
        let mut shape = profiles.iter().map(Profile::shape).collect::<Vec<_>>().join(" + ");
        if let [first @ Profile { piping: Some(piping), .. }, ..] = profiles {
            let bits = first.item_bytes().max(SMALL_ITEM_BYTES).log2().ceil();
            shape += &format!(" items<=2^{bits}{}", if piping.has_ring { " ring" } else { "" });
        }
        // Within a strided problem, a launch that meets no gaps runs as it would in a packed one.
        let unit_stride = regime.unit_stride || profiles.iter().all(Profile::is_dense);
        let bytes = profiles.iter().map(Profile::bytes).sum::<f64>() as u64;
        (KernelKey { shape, regime: Regime { unit_stride, ..regime } }, bytes)
    }
}

impl Profile {
    /// A typical pass with this key, if it is that of one pass that only transforms. Undoes [`Profile::shape`].
    pub fn from_key(key: &KernelKey, bytes: u64) -> Option<Self> {
        let [kind, precision, lengths, words @ ..] = &key.shape.split(' ').collect::<Vec<_>>()[..]
        else {
            return None;
        };
        let (_, columns) = KINDS.iter().find(|(name, _)| name == kind && !words.contains(&"+"))?;
        let has = |word: &str| words.contains(&word);
        if words.iter().any(|word| word.contains("<=")) {
            return None;
        }
        let [load, store] =
            [(columns[0], "in"), (columns[1], "out")].map(|(columns, side)| Traffic {
                planar: has(&format!("planar-{side}")),
                spaced: has(&format!("spaced-{side}")),
                storage: (Storage::NAMES.iter().map(|(storage, _)| *storage))
                    .find(|storage| has(&format!("{}-{side}", storage.name())))
                    .unwrap_or_default(),
                shifted: has(&format!("shift-{side}")),
                reflected: has(&format!("cosine-{side}")),
                alternates: false,
                unfolds: false,
                is_real: false,
                reuse: 1,
                held_sixteenths: (1..=32)
                    .find(|held| has(&format!("{held}/16-{side}")))
                    .unwrap_or(16),
                columns,
                run: 1 << 20,
                aligned: !has("unaligned"),
                sixteenths: if has(&format!("half-{side}")) { 8 } else { 16 },
            });
        let axes: Vec<u32> =
            lengths.split('x').map(|length| length.parse().ok()).collect::<Option<_>>()?;
        let form = FILTER_FORMS.iter().find(|(word, _)| has(word)).map(|(_, form)| *form);
        let filter = form.map(|_| FilterTraffic {
            is_real: has("real-filter"),
            columns: has("filter-columns"),
            bytes: if has("large-filter") { bytes / 2 } else { SMALL_FILTER_BYTES },
        });
        let mut traits = Traits { is_between_chirps: has("between-chirps"), ..Traits::default() };
        TRAIT_WORDS.iter().filter(|(word, ..)| has(word)).for_each(|(.., give)| give(&mut traits));
        traits.filter_form = form.filter(|_| traits.is_convolution);
        traits.can_split_in_order = traits.splits_pairs && !traits.pairs_rows;
        traits.has_mirror_butterflies =
            (traits.splits_pairs || traits.joins_pairs) && !traits.pairs_rows;
        let mut profile = Self {
            precision: Precision::from_name(precision).ok()?,
            axes: axes.into_iter().map(u64::from).collect(),
            lines: 1,
            repeats: 1,
            rounds: 1,
            formulas: None,
            load,
            store,
            cross: None,
            filter,
            traits,
            split_sixteenths: 16,
            cached: key.regime.fits_cache,
            piping: None,
        };
        profile.axes.iter().try_fold(1u64, |points, length| points.checked_mul(*length))?;
        profile.lines = ((bytes as f64 / profile.bytes()) as u64).max(1);
        Some(profile)
    }

    /// The part of a kernel key that tells this pass from others.
    fn shape(&self) -> String {
        let kind = match KINDS
            .iter()
            .find(|(_, columns)| *columns == [self.load.columns, self.store.columns])
        {
            Some((name, _)) if !self.axes.is_empty() => name,
            _ if self.cross.is_some() => "TRANSPOSE",
            _ => "COPY",
        };
        let lengths: Vec<_> = self.axes.iter().map(u64::to_string).collect();
        let traits = TRAIT_WORDS.map(|(word, has, _)| (word, has(&self.traits)));
        let edges = [
            ("half-in", self.load.sixteenths < 16),
            ("half-out", self.store.sixteenths < 16),
            ("planar-in", self.load.planar),
            ("planar-out", self.store.planar),
            ("unaligned", [self.load, self.store].iter().any(|side| side.columns && !side.aligned)),
        ];
        let (precision, lengths) = (self.precision.name(), lengths.join("x"));
        let words = [kind, precision, &lengths]
            .into_iter()
            .chain(traits.iter().chain(&edges).filter(|(_, has)| *has).map(|(word, _)| *word));
        let options = [edge_options(&self.load, "in"), edge_options(&self.store, "out")].concat();
        words
            .filter(|word| !word.is_empty())
            .map(String::from)
            .chain(
                self.filter.iter().flat_map(|it| filter_words(it, self.traits)).map(String::from),
            )
            .chain(options)
            .chain(self.formula_words())
            .collect::<Vec<_>>()
            .join(" ")
    }

    /// Each figure is rounded up to a power of two, so that expressions of about the same cost share timings.
    fn formula_words(&self) -> impl Iterator<Item = String> {
        let read = |is_large: bool| {
            let operands = self.operands().filter(|it| (it.bytes > SMALL_FILTER_BYTES) == is_large);
            operands.map(|operand| operand.point_bytes).sum()
        };
        let figures = [
            ("formula", self.formula_instructions().into(), 0),
            ("operands", read(false), 0),
            ("large-operands", read(true), 0),
            ("broadcast", self.load.reuse, 1),
            ("rounds", self.rounds, 1),
        ];
        let worth_a_word = figures.into_iter().filter(|(_, figure, none)| figure > none);
        worth_a_word
            .map(|(word, figure, _): (_, u64, _)| format!("{word}<={}", figure.next_power_of_two()))
    }
}

fn filter_words(filter: &FilterTraffic, traits: Traits) -> impl Iterator<Item = &'static str> {
    let forms =
        FILTER_FORMS.map(|(word, form)| (word, form == traits.filter_form.unwrap_or(Form::Whole)));
    let traits = [
        ("real-filter", filter.is_real),
        ("filter-columns", filter.columns),
        ("between-chirps", traits.is_between_chirps),
        ("large-filter", filter.bytes > SMALL_FILTER_BYTES),
    ];
    forms.into_iter().chain(traits).filter(|(_, has)| *has).map(|(word, _)| word)
}

/// The words for what sets an edge apart from one that moves whole arrays at full precision.
fn edge_options(traffic: &Traffic, side: &str) -> Vec<String> {
    let options = [
        traffic.spaced.then(|| "spaced".into()),
        (traffic.storage != Storage::Full).then(|| traffic.storage.name().into()),
        traffic.shifted.then(|| "shift".into()),
        traffic.reflected.then(|| "cosine".into()),
        (traffic.held_sixteenths != 16).then(|| format!("{}/16", traffic.held_sixteenths)),
    ];
    options.into_iter().flatten().map(|option: String| format!("{option}-{side}")).collect()
}
