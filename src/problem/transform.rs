//! The transforms that a problem can ask for.

use super::Kind;

/// What a problem computes along its axes. Nothing is normalised: see [`ProblemBuilder::scale`].
///
/// The cosine and sine transforms are SciPy's and FFTW's. They take `n` reals `x[j]` to `n` reals.
///
/// [`ProblemBuilder::scale`]: super::ProblemBuilder::scale
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Transform {
    /// [`Kind::C2c`].
    C2c,
    /// [`Kind::R2c`].
    R2c,
    /// [`Kind::C2r`].
    C2r,
    /// `inverse(forward(x) * H)` of complex data, where `H` is one of the [`Filters`](super::Filters).
    Conv,
    /// `c2r(r2c(x) * H)` of real data.
    Rconv,
    /// `2 sum x[j] cos(pi j k / (n - 1))`, with the first and the last term halved.
    Dct1,
    /// `2 sum x[j] cos(pi (j + 1/2) k / n)`: "the" discrete cosine transform.
    Dct2,
    /// `2 sum x[j] cos(pi j (k + 1/2) / n)`, with the first term halved.
    Dct3,
    /// `2 sum x[j] cos(pi (j + 1/2) (k + 1/2) / n)`.
    Dct4,
    /// `2 sum x[j] sin(pi (j + 1) (k + 1) / (n + 1))`.
    Dst1,
    /// `2 sum x[j] sin(pi (j + 1/2) (k + 1) / n)`.
    Dst2,
    /// `2 sum x[j] sin(pi (j + 1) (k + 1/2) / n)`, with the last term halved.
    Dst3,
    /// `2 sum x[j] sin(pi (j + 1/2) (k + 1/2) / n)`.
    Dst4,
}

impl From<Kind> for Transform {
    fn from(kind: Kind) -> Self {
        match kind {
            Kind::C2c => Self::C2c,
            Kind::R2c => Self::R2c,
            Kind::C2r => Self::C2r,
        }
    }
}

impl Transform {
    /// The Fourier transform under it: c2c for `Conv`, and r2c for all that take reals to reals.
    pub fn kind(self) -> Kind {
        match self {
            Self::C2c | Self::Conv => Kind::C2c,
            Self::C2r => Kind::C2r,
            Self::R2c
            | Self::Rconv
            | Self::Dct1
            | Self::Dct2
            | Self::Dct3
            | Self::Dct4
            | Self::Dst1
            | Self::Dst2
            | Self::Dst3
            | Self::Dst4 => Kind::R2c,
        }
    }

    /// Whether it is a plain Fourier transform, which its [`Kind`] describes in full.
    pub fn is_fourier(self) -> bool {
        self == self.kind().into()
    }

    /// Whether it takes filters.
    pub fn is_convolution(self) -> bool {
        matches!(self, Self::Conv | Self::Rconv)
    }

    pub(crate) fn is_cosine_or_sine(self) -> bool {
        !self.is_fourier() && !self.is_convolution()
    }

    /// The cosine or sine transform that undoes this one, but for a factor.
    pub(super) fn inverse(self) -> Option<Self> {
        match self {
            Self::Dct2 => Some(Self::Dct3),
            Self::Dct3 => Some(Self::Dct2),
            Self::Dst2 => Some(Self::Dst3),
            Self::Dst3 => Some(Self::Dst2),
            _ => self.is_cosine_or_sine().then_some(self),
        }
    }
}
