//! What a scheme can leave to be chosen.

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
    /// The length of the first transforms; for `ND_RC`, `CONV_RC` and `COSINE`, the number of their axes;
    /// for `EXPRESSIONS`, that of the partial sums.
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
