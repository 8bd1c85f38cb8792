//! The regularisers that the iterative methods know by name.

use std::fmt;
use std::str::FromStr;

use crate::mri::{Axis, ImageLayout};
use crate::ops::{LowRank, Wavelet};
use crate::solve::{Penalty, components_of_generalised_variation};
use crate::{Error, Result};

/// Daubechies' wavelet with this many has four taps.
const VANISHING_MOMENTS: usize = 2;
/// The usual side of a block of `llr`, in an image with 0, 1, 2 or 3 axes of space. It gives a block about 25 pixels.
const USUAL_BLOCK_SIDES: [usize; 4] = [1, 25, 5, 3];

/// A term of the objective with its weight λ. It parses from `wavelet:0.002` and the like, or from a name alone, which has the
/// usual weight for data scaled to a peak of 1.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Regulariser {
    /// `λ ½‖x‖²`, written `l2`.
    L2(f32),
    /// `λ ‖W x‖₁` for Daubechies' wavelet of four taps, written `wavelet`.
    Wavelet(f32),
    /// Isotropic total variation in space, written `tv`.
    TotalVariation(f32),
    /// `λ ‖x[t] − x[t−1]‖₁`, cyclic, written `tv-time`.
    TemporalVariation(f32),
    /// [Total generalised variation](Penalty::total_generalised_variation) in space, written `tgv`.
    GeneralisedVariation(f32),
    /// Locally low rank: `λ (√m + √n) Σ ‖X‖∗` over blocks `X` of `m` pixels by `n` frames, where `‖X‖∗` is the sum of the singular values.
    /// It is written `llr`, or `llr12` for blocks with a side of 12.
    LocallyLowRank {
        /// `λ`.
        weight: f32,
        /// The most pixels along each side of a block. By default that is 5, or 3 in a volume.
        block: Option<usize>,
    },
    /// Globally low rank, written `glr`. It is [`Self::LocallyLowRank`] with the whole image as one block.
    GloballyLowRank(f32),
}

impl Regulariser {
    pub(crate) const USUAL_WAVELET: Self = Self::Wavelet(0.003);
    pub(crate) const USUAL_LOW_RANK: Self = Self::LocallyLowRank { weight: 0.0005, block: None };
    /// Each kind, with its usual weight.
    const USUAL: &[Self] = &[
        Self::L2(0.01),
        Self::USUAL_WAVELET,
        Self::TotalVariation(0.002),
        Self::GeneralisedVariation(0.0015),
        Self::TemporalVariation(0.005),
        Self::USUAL_LOW_RANK,
        Self::GloballyLowRank(0.0005),
    ];

    /// The regulariser that is written `name`, with its usual weight.
    fn named(name: &str) -> Option<Self> {
        if let Some(side) = name.strip_prefix(Self::USUAL_LOW_RANK.name())
            && let Ok(side @ 2..) = side.parse()
        {
            return Some(Self::LocallyLowRank { weight: Self::USUAL_LOW_RANK.weight(), block: Some(side) });
        }
        Self::USUAL.iter().copied().find(|usual| usual.name() == name)
    }

    /// Its weight λ.
    pub fn weight(self) -> f32 {
        match self {
            Self::L2(weight)
            | Self::Wavelet(weight)
            | Self::TotalVariation(weight)
            | Self::GeneralisedVariation(weight)
            | Self::TemporalVariation(weight)
            | Self::LocallyLowRank { weight, .. }
            | Self::GloballyLowRank(weight) => weight,
        }
    }

    /// A regulariser of the same kind, with `weight`.
    pub(crate) fn with_weight(self, weight: f32) -> Self {
        match self {
            Self::L2(_) => Self::L2(weight),
            Self::Wavelet(_) => Self::Wavelet(weight),
            Self::GeneralisedVariation(_) => Self::GeneralisedVariation(weight),
            Self::TotalVariation(_) => Self::TotalVariation(weight),
            Self::TemporalVariation(_) => Self::TemporalVariation(weight),
            Self::LocallyLowRank { block, .. } => Self::LocallyLowRank { weight, block },
            Self::GloballyLowRank(_) => Self::GloballyLowRank(weight),
        }
    }

    /// How it is written, without a weight or a block's side.
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::L2(_) => "l2",
            Self::Wavelet(_) => "wavelet",
            Self::TotalVariation(_) => "tv",
            Self::GeneralisedVariation(_) => "tgv",
            Self::TemporalVariation(_) => "tv-time",
            Self::LocallyLowRank { .. } => "llr",
            Self::GloballyLowRank(_) => "glr",
        }
    }

    /// Whether it is `l2`, which conjugate gradients can take, and which no scale of the data affects.
    pub(crate) fn is_quadratic(self) -> bool {
        matches!(self, Self::L2(_))
    }

    /// Whether it is `tv-time`, which motion compensation takes along the motion.
    pub(crate) fn is_temporal(self) -> bool {
        matches!(self, Self::TemporalVariation(_))
    }

    /// Whether it is `llr` or `glr`.
    pub(crate) fn is_low_rank(self) -> bool {
        matches!(self, Self::LocallyLowRank { .. } | Self::GloballyLowRank(_))
    }

    /// Whether it compares frames, and so needs more than one.
    pub(crate) fn needs_series(self) -> bool {
        self.is_temporal() || self.is_low_rank()
    }

    /// What it amounts to when the data are divided by `factor` more. That leaves `l2` as it is.
    pub(crate) fn strengthened(self, factor: f32) -> Self {
        if self.is_quadratic() { self } else { self.with_weight(self.weight() * factor) }
    }

    /// How many coefficients a solver keeps for it for each pixel of an `image`.
    pub(crate) fn components(self, image: &ImageLayout) -> usize {
        match self {
            Self::L2(_) => 0,
            Self::TotalVariation(_) => image.space().len(),
            Self::GeneralisedVariation(_) => components_of_generalised_variation(image.space().len()),
            Self::Wavelet(_) | Self::TemporalVariation(_) => 1,
            // The second is for the blocks' matrices and their factors.
            Self::LocallyLowRank { .. } | Self::GloballyLowRank(_) => 2,
        }
    }

    /// Its penalty on an `image` that has a time axis. A wavelet or the blocks are shifted at random if there is `cycle_spinning`.
    pub(crate) fn penalty(self, image: &ImageLayout, cycle_spinning: bool) -> Result<Penalty<'static>> {
        let wavelet = Wavelet::daubechies(VANISHING_MOMENTS, &image.space());
        let time = image.axes.position(Axis::Time);
        match self {
            Self::L2(weight) => Ok(Penalty::l2(weight)),
            Self::Wavelet(weight) if cycle_spinning => Ok(Penalty::spinning_wavelet(weight, wavelet, 0)),
            Self::Wavelet(weight) => Ok(Penalty::wavelet(weight, wavelet)),
            Self::TotalVariation(weight) => Penalty::total_variation(weight, &image.shape, &image.space()),
            Self::GeneralisedVariation(weight) => {
                Penalty::total_generalised_variation(weight, &image.shape, &image.space())
            }
            Self::TemporalVariation(weight) => Penalty::total_variation(weight, &image.shape, time.as_slice()),
            Self::LocallyLowRank { weight, block } => {
                let side = block.unwrap_or(USUAL_BLOCK_SIDES[image.space().len()]);
                low_rank_penalty(weight, side, image, cycle_spinning)
            }
            Self::GloballyLowRank(weight) => low_rank_penalty(weight, usize::MAX, image, false),
        }
    }
}

/// The penalty on the blocks of an `image` that has a time axis, which have at most `side` pixels along each axis of space.
fn low_rank_penalty(weight: f32, side: usize, image: &ImageLayout, cycle_spinning: bool) -> Result<Penalty<'static>> {
    let time = image.axes.position(Axis::Time).expect("a solver's image has a time axis");
    let blocks = LowRank::new(time, &image.space()).block(side);
    blocks.check(&image.shape)?;

    // Noise of deviation 1 has singular values up to this. So one λ suits all sizes of block and numbers of frames.
    let noise_gain = (blocks.pixels(&image.shape) as f32).sqrt() + (image.shape[time] as f32).sqrt();
    let has_several_blocks = image.size().iter().any(|&len| len > side);
    if cycle_spinning && has_several_blocks {
        Ok(Penalty::spinning_low_rank(weight * noise_gain, blocks, 0))
    } else {
        Ok(Penalty::low_rank(weight * noise_gain, blocks))
    }
}

impl FromStr for Regulariser {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let refusal = || {
            Error::invalid(
                "a regulariser is wavelet, tv, tgv, tv-time, llr, glr or l2, and then a weight of 0 or more, as in wavelet:0.002; \
                 llr may have a block's side of 2 or more, as in llr12",
            )
        };
        let usual = |name: &str| Self::named(name.trim()).ok_or_else(refusal);
        let Some((name, weight)) = text.split_once(':') else { return usual(text) };
        match weight.trim().parse() {
            Ok(weight) if (0.0..f32::INFINITY).contains(&weight) => Ok(usual(name)?.with_weight(weight)),
            _ => Err(refusal()),
        }
    }
}

impl fmt::Display for Regulariser {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())?;
        if let Self::LocallyLowRank { block: Some(side), .. } = self {
            write!(f, "{side}")?;
        }
        write!(f, ":{}", self.weight())
    }
}
