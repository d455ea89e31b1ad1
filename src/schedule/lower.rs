//! Walks a plan tree, and lists its passes in the order they run.

use super::loops::is_columns;
use super::{fusion, repack};
use crate::error::{Error, Result};
use crate::problem::{PlanOptions, Problem, Storage, Transform};
use crate::recipe::Node;
use crate::schemes::{Fuse, LayoutOwner, Rotation, Scheme, Subproblem, pass_of};
use fftune_kernels::numbers::prime_factors;
use fftune_kernels::pass::{Format, Pass};
use fftune_kernels::spec::Settings;

/// A pass, with what buffer assignment needs to know of the data that it stores.
#[derive(Clone, Debug)]
pub(crate) struct Leaf {
    pub pass: Pass,
    pub path: Vec<usize>,
    pub name: &'static str,
    pub owner: LayoutOwner,
    pub span: u64,
}

/// A tree's passes, before they have settings or buffers.
#[derive(Clone, Debug)]
pub(crate) struct Draft {
    pub leaves: Vec<Leaf>,
    pub fusions: Vec<&'static str>,
    pub outer_count: u64,
}

impl Leaf {
    /// What a tree says of this leaf's kernel, which may be nothing.
    pub fn settings_in(&self, root: &Node) -> Settings {
        root.at(&self.path).and_then(|node| node.kernel.clone()).unwrap_or_default()
    }
}

impl Draft {
    /// For a tree whose schemes, choices and fusions are all decided and legal.
    pub fn new(problem: &Problem, options: &PlanOptions, root: &Node) -> Result<Self> {
        for (callback, layout) in
            [(&options.load_callback, &problem.input), (&options.store_callback, &problem.output)]
        {
            if callback.is_some() && layout.array_type.planes() > 1 {
                return Err(Error::Unsupported("a callback on planar data".into()));
            }
            if callback.is_some() && layout.storage != Storage::Full {
                return Err(Error::Unsupported("a callback on data of 8 or 16 bits".into()));
            }
            if callback.is_some() && (problem.has_expressions() || problem.changes_types()) {
                return Err(Error::Unsupported(
                    "a callback beside expressions or real data for c2c".into(),
                ));
            }
        }
        let (mut subproblem, outer_count) = Subproblem::of(problem, options);
        if problem.transform == Transform::R2c && may_round_real_bins(&subproblem, root) {
            let real_bins = subproblem.real_points(usize::from(subproblem.axes.len() == 1));
            subproblem.store.edge.at_tile.maps.insert(0, real_bins);
        }
        let mut draft = Self { leaves: Vec::new(), fusions: Vec::new(), outer_count };
        draft.walk(root, &subproblem, &[])?;
        repack::close_gaps(problem, options, &mut draft);
        Ok(draft)
    }

    fn walk(&mut self, node: &Node, subproblem: &Subproblem, path: &[usize]) -> Result<()> {
        let steps = node.scheme.steps(subproblem, &node.choices);
        if steps.is_empty() {
            let pass = pass_of(subproblem);
            let name = kernel_name(node.scheme, &pass, subproblem.store.rotation);
            self.leaves.push(Leaf {
                pass,
                path: path.to_vec(),
                name,
                owner: subproblem.store.owner,
                span: subproblem.store.span,
            });
            return Ok(());
        }
        let fuses: Vec<_> =
            node.children.iter().map(|child| child.choices.fuse.unwrap_or(Fuse::Off)).collect();
        for (at, (child, step)) in
            node.children.iter().zip(fusion::fuse(&steps, &fuses)?).enumerate()
        {
            match step {
                Some(step) => self.walk(child, &step, &[path, &[at]].concat())?,
                None => self.fusions.extend(fusion::name(&steps, &node.children, at)),
            }
        }
        Ok(())
    }
}

/// The host has vector butterflies for the primes to 11. It convolves for what is left of a length,
/// unless that is one prime up to 31.
const HOST_BUTTERFLIES: (u64, u64) = (11, 31);

/// Whether an r2c tree can leave a rounding error in the imaginary part of bin 0, or in 1D of the
/// middle bin. Plain stages and a fused real step reach those by sums alone, and so cannot.
fn may_round_real_bins(subproblem: &Subproblem, root: &Node) -> bool {
    let convolves = |axis: &usize| {
        let factors = prime_factors(subproblem.lengths[*axis]).into_iter();
        factors.filter(|prime| *prime > HOST_BUTTERFLIES.0).product::<u64>() > HOST_BUTTERFLIES.1
    };
    let is_line = subproblem.axes.len() == 1;
    subproblem.axes[1..].iter().any(convolves)
        || root.any(&|node| match node.scheme {
            Scheme::RealUsingComplex | Scheme::RealOdd => true,
            Scheme::Bluestein => !is_line,
            Scheme::RealStep => is_line && node.choices.fuse == Some(Fuse::Off),
            _ => false,
        })
}

fn kernel_name(scheme: Scheme, pass: &Pass, rotation: Option<Rotation>) -> &'static str {
    match (scheme, is_columns(pass, &pass.load), is_columns(pass, &pass.store), rotation) {
        (Scheme::Line, true, true, _) => "SBCC",
        (Scheme::Line, true, false, _) => "SBCR",
        (Scheme::Line, false, true, None) => "SBRC",
        (Scheme::Line, false, true, Some(Rotation::LastToFront)) => "SBRC_XY_Z",
        (Scheme::Line, false, true, Some(Rotation::FirstToBack)) => "SBRC_Z_XY",
        (Scheme::Transpose, .., Some(Rotation::LastToFront)) => "TRANSPOSE_XY_Z",
        (Scheme::Transpose, .., Some(Rotation::FirstToBack)) => "TRANSPOSE_Z_XY",
        (Scheme::RealStep, ..) if pass.traits().joins_pairs => "C2R_STEP",
        (Scheme::RealStep, ..) => "R2C_STEP",
        (Scheme::Copy, ..) if pass.load.view.format == Format::Real => "COPY_REAL_TO_COMPLEX",
        (Scheme::Copy, ..) if pass.store.view.format == Format::Real => "COPY_COMPLEX_TO_REAL",
        (Scheme::Copy, ..) if pass.load.unfolds() => "COPY_HERMITIAN_TO_COMPLEX",
        (Scheme::Copy, ..) => "COPY_COMPLEX_TO_HERMITIAN",
        _ => scheme.name(),
    }
}
