//! Plan trees as plain data.

mod text;

pub(crate) use text::switches;

use fftune_kernels::spec::Settings;

macro_rules! schemes {
    ($($(#[$doc:meta])* $variant:ident = $name:literal,)*) => {
        /// One way to compute a node of a plan tree. Children are listed in the order they run.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub enum Scheme {
            $($(#[$doc])* $variant,)*
        }

        impl Scheme {
            pub const ALL: &[Scheme] = &[$(Self::$variant,)*];

            /// The name in the text form.
            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)*
                }
            }
        }
    };
}

schemes! {
    /// A hole, which rules and the model fill.
    Any = "_",
    /// One kernel along one axis, whatever its strides.
    Line = "STOCKHAM",
    /// `split`; columns of that length with the large twiddle, then rows stored as columns.
    ColumnsThenRows = "L1D_CC",
    /// `split`; columns stored as rows with the large twiddle, then columns in place.
    ColumnsThenColumns = "L1D_CR",
    /// `split`; columns with the large twiddle, rows, transpose.
    ColumnsRowsTranspose = "L1D_CRT",
    /// `split`; transpose, rows of that length, transpose with the large twiddle, rows, transpose.
    ThreeTransposes = "L1D_TRTRT",
    /// `padded`; multiply, a convolution, multiply.
    Bluestein = "BLUESTEIN",
    /// Both transforms of a convolution, and the product between them, in one kernel.
    ConvolutionSingle = "CONV_SINGLE",
    /// `split`; columns, a shorter convolution, columns.
    ConvolutionSplit = "CONV_SPLIT",
    /// Transform, multiply, transform.
    ConvolutionPlain = "CONV_PLAIN",
    /// A plane in one kernel, complex or real.
    PlaneSingle = "2D_SINGLE",
    /// X, then Y; the other way round for c2r.
    PlaneRowsColumns = "2D_RC",
    /// Rows, transpose, rows, transpose.
    PlaneTransposed = "2D_RTRT",
    /// `split`; X with a factor of Y, and the rest of Y.
    PlanePartial = "2D_PARTIAL",
    /// A volume in one kernel, complex or real.
    VolumeSingle = "3D_SINGLE",
    /// XY, then Z; the other way round for c2r.
    VolumeRowsColumns = "3D_RC",
    /// XY, transpose, rows along Z, transpose.
    VolumeTransposed = "3D_RTRT",
    /// Three times: transpose, rows.
    VolumeTransposeFirst = "3D_TRTRTR",
    /// `rotation`; three times: rows, transpose (as a rule fused into them).
    VolumeRotateRows = "3D_BLOCK_RC",
    /// Three times: columns stored as rows, along Z, Y, X.
    VolumeRotateColumns = "3D_BLOCK_CR",
    /// `split`; X with a factor of Y, and the rest of Y with Z.
    VolumePartial = "3D_PARTIAL",
    /// A half-length complex transform, then the real step; the other way round for c2r.
    RealEven = "REAL_EVEN",
    /// `axes=columns`: X, Y. `axes=rows`: X, transpose, Y, transpose. Reversed for c2r.
    RealPlaneEven = "REAL_2D_EVEN",
    /// `axes=columns`: XY (real), Z. `axes=rows`: X, transpose, Y, transpose, Z, transpose. Reversed for c2r.
    RealVolumeEven = "REAL_3D_EVEN",
    /// Copy (widen), a complex transform, copy (narrow).
    RealUsingComplex = "REAL_USING_COMPLEX",
    /// A leaf that reorders data; `fuse`.
    Transpose = "TRANSPOSE",
    /// A leaf that combines the halves of an even real transform; `fuse`.
    RealStep = "REAL_STEP",
    /// A leaf that widens or narrows real or Hermitian data; `fuse`.
    Copy = "COPY",
    /// A leaf that multiplies by Bluestein's chirp or its spectrum; `fuse`.
    Multiply = "MULTIPLY",
}

/// Which neighbour takes over the work of a leaf that transforms nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Fuse {
    /// None: it is a kernel of its own.
    Off,
    /// The stores of the step before it.
    Previous,
    /// The loads of the step after it.
    Next,
}

/// The way in which a transpose turns a volume.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Rotation {
    /// `XY_Z`: X,Y,Z becomes Z,X,Y.
    LastToFront,
    /// `Z_XY`: X,Y,Z becomes Y,Z,X.
    FirstToBack,
}

/// How a real transform does its complex axes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum OtherAxes {
    /// Where they lie.
    Columns,
    /// As rows, between transposes.
    Rows,
}

/// What a node decides, apart from its children and its kernel. `None` is a hole, or does not apply.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Choices {
    /// The length of the first transforms.
    pub split: Option<u64>,
    /// The length of Bluestein's convolution.
    pub padded: Option<u64>,
    pub rotation: Option<Rotation>,
    pub axes: Option<OtherAxes>,
    /// Elements added to each row of this node's temporaries.
    pub pitch: Option<u64>,
    pub fuse: Option<Fuse>,
    /// On a kernel: share a launch with the next one, which trails by this many KiB. 0 keeps them apart.
    pub lag: Option<u32>,
}

/// A node of a plan tree. No children where the scheme has some, and no kernel on a leaf, are holes.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Node {
    pub scheme: Scheme,
    pub choices: Choices,
    pub kernel: Option<Settings>,
    pub children: Vec<Node>,
}

impl Node {
    /// A node with everything but its scheme left open.
    pub fn new(scheme: Scheme) -> Self {
        Self { scheme, choices: Choices::default(), kernel: None, children: Vec::new() }
    }

    /// Whether this node or any below it passes a test.
    pub fn any(&self, test: &dyn Fn(&Node) -> bool) -> bool {
        test(self) || self.children.iter().any(|child| child.any(test))
    }

    /// The descendant reached by taking each of these children in turn.
    pub fn at(&self, path: &[usize]) -> Option<&Node> {
        path.iter().try_fold(self, |node, &child| node.children.get(child))
    }

    /// As [`Node::at`], to change it.
    pub fn at_mut(&mut self, path: &[usize]) -> Option<&mut Node> {
        path.iter().try_fold(self, |node, &child| node.children.get_mut(child))
    }
}

/// How to compute a problem: a tree of schemes, with the settings of each kernel.
///
/// A recipe prints as one line of text and parses back. Whatever the text leaves out, the planner chooses.
///
/// ```
/// let recipe: fftune::Recipe = "L1D_CC(split=256)".parse()?;
/// assert_eq!(recipe.to_string(), "L1D_CC(split=256)");
/// # Ok::<(), fftune::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Recipe(#[doc(hidden)] pub Node);
