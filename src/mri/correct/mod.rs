//! The second step of a reconstruction: correcting k-space. The noise is prewhitened, and then any other corrections follow.
//!
//! A piece is a slice, an echo or the like, with all of its coils and frames.

pub(crate) mod coils;
pub(crate) mod prewhitening;

use std::ops::ControlFlow;

use crate::mri::pieces::Watcher;
use crate::mri::pieces::side_by_side::EachPiece;
use crate::mri::pieces::split::Joiner;
use crate::mri::{Acquisition, Axis, Scope};
use crate::{Error, Result};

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
/// let reconstruction = Reconstruction::default().correction(Gain(2.0));
/// let image = reconstruction.correction(|scan: Acquisition| scan.compress_coils(6)).run(scan.acquisition)?;
/// assert!((image.values.norm().item()? / scan.truth.norm().item()? - 2.0).abs() < 0.01);
/// # Ok::<(), larmor::Error>(())
/// ```
pub trait Correction: Send + Sync {
    /// Gives back `scan` corrected. Its noise has been prewhitened, and by default it is one slice, echo or the like.
    ///
    /// Any of its arrays may change, and so may the number of coils or of samples. The names of the axes, the numbers of pieces and
    /// frames, and the image's geometry and size after cropping must stay. What is added to the remarks reaches the user.
    ///
    /// The result must depend on nothing but `scan`, since a [`Job`](crate::job::Job) may correct the same data twice: to find
    /// the scale of the whole scan, and then for the image.
    ///
    /// # Errors
    /// Whatever it finds wrong, which ends the reconstruction. [`Error::other`] wraps an error of your own.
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

/// Calls `correction` once. The output's layout has been planned from the scan as it was, so a change to that is refused.
fn apply_and_check(correction: &dyn Correction, mut scan: Acquisition) -> Result<Acquisition> {
    let coil_images = scan.check()?;
    if scan.trajectory.is_some() {
        // Correcting the trajectory must not change the image's size.
        scan.settle_size(&coil_images);
    }
    let planned = scan.image_layout()?.cropped(scan.crop);
    let axes = scan.axes.clone();
    let geometry = scan.geometry.clone();
    let alternates = scan.centre_echo()?;
    scan.make_writable()?;
    let internal = scan.internal.clone();

    let mut corrected = correction.apply(scan)?;

    // The correction may have made a new scan of its own.
    corrected.internal = internal;
    let found = corrected.image_layout().map_err(|error| Error::invalid(format!("after a correction, {error}")))?;
    let found = found.cropped(corrected.crop);
    if corrected.axes != axes || corrected.geometry != geometry {
        return Err(Error::invalid("a correction must keep the scan's axes and its geometry"));
    }
    if found != planned {
        let sets = if found.len_of(Axis::Map) == planned.len_of(Axis::Map) { "" } else { ", with its sets of maps," };
        return Err(Error::invalid(format!(
            "a correction must keep the image's shape{sets} and changed it from {:?} to {:?} (axes {})",
            planned.shape, found.shape, planned.axes
        )));
    }
    corrected.restore_echo(alternates)?;
    Ok(corrected)
}
