//! The options that say which problems a command is about.

use super::{Shard, path};
use crate::failure::{Failure, Result};
use crate::list::numbers::{self, Origin};
use crate::list::{self, Entry, List, Options, Request};
use fftune::{Kind, Problem};
use std::path::PathBuf;

#[derive(Clone, Debug, Default, clap::Args)]
#[command(next_help_heading = "Problems", allow_negative_numbers = true)]
pub struct ProblemArguments {
    /// Lengths, or a problem as fftune prints it: 1024 256x256 r2c:f64:96x96x96:batch=4
    #[arg(value_name = "PROBLEM")]
    pub bare: Vec<String>,
    /// Lengths, fastest dimension first: 8192 256x128 96x96x80
    #[arg(long, num_args = 1.., value_name = "LENGTHS")]
    pub lengths: Vec<String>,
    /// The same, slowest first, as NumPy, FFTW and cuFFT write it
    #[arg(long, num_args = 1.., value_name = "SHAPE")]
    pub shapes: Vec<String>,
    /// A problem as fftune prints it, or a rocfft-bench token
    #[arg(long, num_args = 1.., value_name = "TEXT")]
    pub problem: Vec<String>,
    /// A table with these options as columns, or one problem a line; - is standard input
    #[arg(long, num_args = 1.., value_name = "FILE", value_parser = path())]
    pub problems: Vec<PathBuf>,
    /// c2c, r2c, c2r, conv, rconv, dct1 to dct4 or dst1 to dst4, or a comma list; lengths are those of the real side [default: c2c]
    #[arg(long)]
    pub kind: Vec<String>,
    /// f32, f64, or f16 or bf16 for f32 with both sides stored so; or a comma list [default: f32]
    #[arg(long)]
    pub precision: Vec<String>,
    /// The number of transforms, or a comma list [default: 1]
    #[arg(long, num_args = 1.., value_name = "N")]
    pub batch: Vec<String>,
    /// out or in, or a comma list [default: out]
    #[arg(long)]
    pub placement: Vec<String>,
    /// The inverse c2c transform, which is not normalised
    #[arg(long)]
    pub inverse: bool,
    /// A factor on every output, such as 0.5 or 1/1024
    #[arg(long, value_name = "X", allow_hyphen_values = true)]
    pub scale: Option<String>,
    /// Lets plans use an out-of-place input as scratch space
    #[arg(long)]
    pub overwrite_input: bool,
    /// The axes of the shape to transform, numbered as in NumPy; the others are loops [default: all]
    #[arg(long, value_name = "N[,N...]", allow_hyphen_values = true)]
    pub axes: Option<String>,
    /// How the input is stored: i8, u8, i16 or u16, or for an f32 problem f16 or bf16
    #[arg(long, value_name = "TYPE")]
    pub istorage: Option<String>,
    /// f16 or bf16: how the output of an f32 problem is stored, rounded once
    #[arg(long, value_name = "TYPE")]
    pub ostorage: Option<String>,
    /// Pads with zeros: the input has only so many elements on each axis, fastest first: 100x50
    #[arg(long, value_name = "EXTENTS")]
    pub iextent: Option<String>,
    /// Crops: only so many outputs on each axis are stored
    #[arg(long, value_name = "EXTENTS")]
    pub oextent: Option<String>,
    /// The input is centred, as by fftshift
    #[arg(long)]
    pub ishift: bool,
    /// Centres the output
    #[arg(long)]
    pub oshift: bool,
    /// For conv and rconv: item b of the batch uses filter b mod N [default: 1]
    #[arg(long, value_name = "N")]
    pub filters: Option<String>,
    /// complex or real: what the filters' spectra are [default: complex]
    #[arg(long, value_name = "TYPE")]
    pub filter_type: Option<String>,
    /// Uses the conjugate of each filter
    #[arg(long)]
    pub correlate: bool,
    /// Weighs the ends of a cosine or sine transform, as SciPy's option of this name does
    #[arg(long)]
    pub orthogonalize: bool,
    /// An expression for each stored input element x, before any padding: 'x * w'
    #[arg(long, value_name = "EXPRESSION", allow_hyphen_values = true)]
    pub load: Option<String>,
    /// For conv and rconv, in place of the filter's product: 'x / (abs(x) + 1)'
    #[arg(long, value_name = "EXPRESSION", allow_hyphen_values = true)]
    pub spectrum: Option<String>,
    /// An expression for each result x, after the scale: 'abs2(x)'
    #[arg(long, value_name = "EXPRESSION", allow_hyphen_values = true)]
    pub store: Option<String>,
    /// A name for the expressions, with its type and shape: 'w=real[400]', s=complex; for run, w=FILE.npy or s=2.5
    #[arg(long, value_name = "NAME=WHAT")]
    pub operand: Vec<String>,
    /// Adds the results up along these axes, which are numbered as --axes are; without those, the batch is 0
    #[arg(long, value_name = "N[,N...]", allow_hyphen_values = true)]
    pub sum: Option<String>,
    /// Lets output rows overlap along one loop, by their strides, and adds them
    #[arg(long)]
    pub overlap_add: bool,
    /// Input strides in elements, fastest first: 1x64
    #[arg(long, value_name = "STRIDES")]
    pub istride: Option<String>,
    /// Output strides
    #[arg(long, value_name = "STRIDES")]
    pub ostride: Option<String>,
    /// Input elements from one transform to the next [default: the largest stride times its length]
    #[arg(long, value_name = "N")]
    pub idist: Option<String>,
    /// Output elements from one transform to the next
    #[arg(long, value_name = "N")]
    pub odist: Option<String>,
    /// The index of the first input, in each plane
    #[arg(long, value_name = "N[,N]")]
    pub ioffset: Option<String>,
    /// The index of the first output, in each plane
    #[arg(long, value_name = "N[,N]")]
    pub ooffset: Option<String>,
    /// The input's array type: CI, CP, R, HI or HP (complex, real or Hermitian; interleaved or planar)
    #[arg(long, value_name = "TYPE")]
    pub itype: Option<String>,
    /// The output's array type
    #[arg(long, value_name = "TYPE")]
    pub otype: Option<String>,
    /// Takes every Nth problem, from the Ith [default when tuning: from Slurm's array variables]
    #[arg(long, value_name = "I/N")]
    pub shard: Option<Shard>,
}

impl ProblemArguments {
    /// Whether nothing names a problem.
    pub fn is_empty(&self) -> bool {
        self.bare.is_empty()
            && self.lengths.is_empty()
            && self.shapes.is_empty()
            && self.problem.is_empty()
            && self.problems.is_empty()
    }

    /// Whether a problem is given as its text, which other options do not change.
    pub fn is_complete(&self) -> bool {
        self.bare.iter().chain(&self.problem).any(|text| list::is_complete(text))
    }

    /// Every problem of the shard. The whole list is checked, and must not be empty.
    pub fn entries(&self) -> Result<Vec<Entry>> {
        let options = self.options()?;
        let lengths = numbers::items("lengths", &self.lengths.join(" "), Origin::CommandLine)?;
        let shapes = numbers::items("shapes", &self.shapes.join(" "), Origin::CommandLine)?;
        let counts = options.iter().map(|(_, values)| values.len());
        list::check_count(counts.fold(lengths.len() + shapes.len(), usize::saturating_mul))?;

        let (mut list, nothing) = (List::new(&options), Request::new());
        // Neighbouring lengths are read together, because the shell splits `256 x 256`.
        let is_lengths = |word: &str| !word.contains(':') && !list::is_complete(word);
        for words in self.bare.chunk_by(|a, b| is_lengths(a) && is_lengths(b)) {
            list.add_line(words.join(" ").trim(), Origin::CommandLine)?;
        }
        for text in lengths {
            list.add_lengths(&numbers::lengths(&text)?, &nothing, None)?;
        }
        if self.shapes.len() == 1 {
            list.note_if_like_a_shape(&shapes);
        }
        for text in shapes {
            list.add_shape(numbers::shape(&text)?, &nothing, None)?;
        }
        for text in &self.problem {
            list.add_complete(text.trim(), &nothing, None)?;
        }
        for path in &self.problems {
            list.add_file(path)?;
        }
        let entries = list.finish();
        match (entries.is_empty(), self.problems.first()) {
            (false, _) => {
                Ok(self.shard.into_iter().fold(entries, |entries, shard| shard.take(entries)))
            }
            (true, Some(path)) => {
                Err(Failure::bad_input("there are no problems in it").about(path.display()))
            }
            (true, None) if self.batch.len() > 1 => Err(Failure::bad_input(
                "no problems: --batch takes every number after it, so name the problems first",
            )),
            (true, None) => Err(Failure::bad_input(
                "no problems: name some, such as 1024 or 256x256, or give --shapes or --problems",
            )),
        }
    }

    /// For commands that measure: each problem once, and those of a log with the costliest first.
    pub fn distinct_entries(&self) -> Result<Vec<Entry>> {
        let entries = list::distinct(Self { shard: None, ..self.clone() }.entries()?);
        Ok(self.shard.into_iter().fold(entries, |entries, shard| shard.take_searches(entries)))
    }

    /// For a command whose result depends on every option, so that none may be passed over.
    pub fn only_problem(&self) -> Result<Problem> {
        let [Entry { problem, .. }] = self.entries()?.try_into().map_err(|entries: Vec<_>| {
            Failure::BadInput(format!("run takes one problem, not {}", entries.len()))
        })?;
        if self.inverse && problem.kind() == Kind::R2c {
            return Err(Failure::bad_input(
                "invalid inverse: r2c is always forward; c2r undoes it",
            ));
        }
        for (field, values) in self.options()?.iter().filter(|_| self.is_complete()) {
            if !values.iter().all(|value| list::states(&problem, field, value)) {
                return Err(Failure::BadInput(format!(
                    "invalid {field}: {problem} is complete as it is written, so state it there"
                )));
            }
        }
        Ok(problem)
    }

    fn options(&self) -> Result<Options> {
        let words = |lists: &[String]| {
            lists
                .iter()
                .flat_map(|list| list.split(','))
                .map(|word| word.trim().to_owned())
                .collect()
        };
        let batches = numbers::items("batch", &self.batch.join(" "), Origin::CommandLine)?;
        if batches.is_empty() && !self.batch.is_empty() {
            return Err(Failure::bad_input("invalid batch: it is empty"));
        }
        let single = |value: &Option<String>| value.iter().cloned().collect();
        let mut options: Options = vec![
            ("kind", words(&self.kind)),
            ("precision", words(&self.precision)),
            ("batch", batches),
            ("placement", words(&self.placement)),
            ("direction", single(&self.inverse.then(|| "inverse".into()))),
            ("scale", single(&self.scale)),
            ("overwrite-input", single(&self.overwrite_input.then(|| "yes".into()))),
            ("axes", single(&self.axes)),
            ("istorage", single(&self.istorage)),
            ("ostorage", single(&self.ostorage)),
            ("iextent", single(&self.iextent)),
            ("oextent", single(&self.oextent)),
            ("ishift", single(&self.ishift.then(|| "yes".into()))),
            ("oshift", single(&self.oshift.then(|| "yes".into()))),
            ("filters", single(&self.filters)),
            ("filter-type", single(&self.filter_type)),
            ("correlate", single(&self.correlate.then(|| "yes".into()))),
            ("orthogonalize", single(&self.orthogonalize.then(|| "yes".into()))),
            ("load", single(&self.load)),
            ("spectrum", single(&self.spectrum)),
            ("store", single(&self.store)),
            ("operand", single(&(!self.operand.is_empty()).then(|| self.operand.join(" ")))),
            ("sum", single(&self.sum)),
            ("overlap-add", single(&self.overlap_add.then(|| "yes".into()))),
            ("istride", single(&self.istride)),
            ("ostride", single(&self.ostride)),
            ("idist", single(&self.idist)),
            ("odist", single(&self.odist)),
            ("ioffset", single(&self.ioffset)),
            ("ooffset", single(&self.ooffset)),
            ("itype", single(&self.itype)),
            ("otype", single(&self.otype)),
        ];
        options.retain(|(_, values)| !values.is_empty());
        Ok(options)
    }
}
