//! The second step of a reconstruction: correcting k-space. The noise is prewhitened, any other corrections follow, and the coils
//! are compressed last. Gradient delays are corrected before all that, in the trajectory of the whole scan.
//!
//! A piece is a slice, an echo or the like, with all of its coils and frames.

pub(crate) mod coils;
pub(crate) mod compression;
pub(crate) mod delays;
mod geometric;
pub(crate) mod prewhitening;
pub(crate) mod separation;
pub(crate) mod slice_grappa;
mod uncorrected;

use std::ops::ControlFlow;

use self::uncorrected::Uncorrected;
use crate::Result;
use crate::mri::pieces::Watcher;
use crate::mri::pieces::side_by_side::EachPiece;
use crate::mri::pieces::split::Joiner;
use crate::mri::{Acquisition, Scope};

/// A step that changes a scan before coil maps are estimated and its image is solved for, such as removing spikes or compressing the
/// coils. [`Reconstruction::correction`](crate::mri::Reconstruction::correction) adds one.
///
/// A function or a closure from an [`Acquisition`] to another is a correction too.
///
/// ```
/// use larmor::mri::{Acquisition, Correction, Phantom, Reconstruction};
///
/// struct Gain(f32);
///
/// impl Correction for Gain {
///     fn apply(&self, mut scan: Acquisition) -> larmor::Result<Acquisition> {
///         scan.kspace.update(|kspace| kspace * self.0)?;
///         Ok(scan)
///     }
/// }
///
/// let scan = Phantom::new(&[32, 32])?.simulate()?;
/// let image = Reconstruction::default().correction(Gain(2.0)).run(scan.acquisition)?;
/// assert!((image.values.norm().item()? / scan.truth.norm().item()? - 2.0).abs() < 1e-4);
/// # Ok::<(), larmor::Error>(())
/// ```
pub trait Correction: Send + Sync {
    /// Gives back `scan` corrected. Its noise has been prewhitened, and by default it is one slice, echo or the like.
    ///
    /// The k-space, the mask, the maps, the trajectory and the calibration data may change, and so may the number of coils or of
    /// non-Cartesian samples. A Cartesian axis may lose its oversampling. The names of the axes, the numbers of pieces and frames, and the
    /// image's geometry and size must stay. What is added to the remarks reaches the user.
    ///
    /// Without a mask, zeros mark the samples that were not taken. The user is warned if a correction fills those and sets no mask.
    ///
    /// The result must depend on nothing but `scan`, since a [`Job`](crate::job::Job) may correct the same data twice: to find
    /// the scale of the whole scan, and then for the image.
    ///
    /// # Errors
    /// Whatever it finds wrong, which ends the reconstruction. [`Error::other`](crate::Error::other) wraps an error of your own.
    fn apply(&self, scan: Acquisition) -> Result<Acquisition>;

    /// How much of a scan it takes in one call. By default that is [`Scope::OnePiece`].
    fn scope(&self) -> Scope {
        Scope::OnePiece
    }
}

impl<F: Fn(Acquisition) -> Result<Acquisition> + Send + Sync> Correction for F {
    fn apply(&self, scan: Acquisition) -> Result<Acquisition> {
        self(scan)
    }
}

/// Applies `correction` to all of `scan`, in the portions that its scope asks for. There is memory for `pieces_at_once`.
pub(crate) fn apply(correction: &dyn Correction, scan: Acquisition, pieces_at_once: usize) -> Result<Acquisition> {
    if correction.scope() != Scope::OnePiece || scan.piece_count() == 1 {
        return apply_and_check(correction, scan);
    }
    let pieces = EachPiece { scan: &scan, layout: &scan.check()?, most_at_once: pieces_at_once };
    let mut joiner = Joiner::new(&scan);
    pieces.run(
        &|piece, _: Watcher| apply_and_check(correction, piece),
        &mut |_, _| Ok(ControlFlow::Continue(())),
        &mut |number, piece| joiner.add(number, piece),
    )?;
    Ok(joiner.finish())
}

/// Calls `correction` once, on a scan that is as it would expect it, and checks what it has made of that.
fn apply_and_check(correction: &dyn Correction, mut scan: Acquisition) -> Result<Acquisition> {
    if scan.trajectory.is_some() {
        // Correcting the trajectory must not change the image's size.
        scan.settle_size(&scan.check()?);
    }
    scan.clear_unsampled()?;
    let alternates = scan.centre_echo()?;
    let before = Uncorrected::of(&scan)?;

    let mut corrected = before.accept(correction.apply(scan)?)?;
    corrected.restore_echo(alternates)?;
    Ok(corrected)
}
