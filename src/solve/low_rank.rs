//! The penalties on the rank of a series of images. `ops::LowRank` has their proximal map, and `warm_up.rs` their falling threshold.

use super::penalty::{Function, Penalty};
use super::warm_up::WarmUp;
use crate::ops::LowRank;

impl Penalty<'_> {
    /// Low rank of a series of images: `λ Σ ‖X‖∗`, where each `X` is the matrix of one of the `blocks`, pixels by frames, and the nuclear
    /// norm `‖X‖∗` is the sum of its singular values.
    ///
    /// Noise of deviation `σ` in `m` pixels and `n` frames has singular values up to `σ (√m + √n)`, so a good `weight` grows as that does.
    ///
    /// Unless it is given a start, a solver begins with 100 times the weight, and lowers that over its first 30 iterations, or two thirds
    /// of its limit. NESTA has its own stages instead.
    ///
    /// A GPU leaves the factorisation to the host if a block has both more than 64 pixels and more than 64 frames.
    ///
    /// ```
    /// use larmor::{Complex32, NDArray, ops::LowRank, solve::Penalty};
    /// // Four frames of 2 × 2 ones have the one singular value 4.
    /// let mut series = NDArray::full([4, 2, 2], Complex32::ONE)?;
    /// Penalty::low_rank(1.0, LowRank::new(0, &[1, 2])).shrink(&mut series, 1.0, 0)?;
    /// assert!((series.host()?[[0, 0, 0]].re - 0.75).abs() < 1e-6);
    /// # Ok::<(), larmor::Error>(())
    /// ```
    pub fn low_rank(weight: f32, blocks: LowRank) -> Self {
        Self::new(weight, Function::LowRank { blocks, spinning_seed: None, warm_up: WarmUp::default() })
    }

    /// A [low-rank](Self::low_rank) penalty whose `blocks` are shifted in each iteration, wrapping around, which hides their edges.
    ///
    /// The shifts follow from `seed` alone. The solver then stops when the image slows no further, as it never comes to rest.
    pub fn spinning_low_rank(weight: f32, blocks: LowRank, seed: u64) -> Self {
        Self::new(weight, Function::LowRank { blocks, spinning_seed: Some(seed), warm_up: WarmUp::default() })
    }
}
