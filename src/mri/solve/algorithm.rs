//! What an algorithm of reconstruction must do, and how one is run on a scan.
//!
//! A piece is a slice, an echo or the like, with all of its coils and frames.

use crate::mri::pieces::Watcher;
use crate::mri::pieces::side_by_side::EachPiece;
use crate::mri::pieces::split::Place;
use crate::mri::scan::echo_position::{alternating_axes, restore_signs};
use crate::mri::{Acquisition, Axis, Context, ImageLayout, Scope};
use crate::{Complex32, Error, NDArray, Result};

/// What a solver with one or two penalties holds, in arrays the size of the image.
const USUAL_WORKING_IMAGES: f64 = 16.0;

/// A way from corrected k-space to an image. [`Reconstruction::algorithm`](crate::mri::Reconstruction::algorithm) takes one of your
/// own, which is then streamed, cropped and written as larmor's [methods](crate::mri::Method) are.
///
/// ```
/// use larmor::mri::{Acquisition, Algorithm, Context, Phantom, Reconstruction, Sampling};
/// use larmor::solve::{LeastSquares, Penalty};
/// use larmor::{Complex32, NDArray, Result};
///
/// struct SmoothImage;
///
/// impl Algorithm for SmoothImage {
///     fn name(&self) -> &str {
///         "smooth"
///     }
///
///     fn reconstruct(&self, scan: Acquisition, context: &mut Context) -> Result<NDArray<Complex32>> {
///         let scan = context.with_maps(scan)?;
///         let image = scan.image_layout()?;
///         let penalty = Penalty::total_variation(0.002, &image.shape, &image.space())?;
///         context.solve(LeastSquares::new(&scan.encoding()?, &scan.kspace)?.scale(scan.scale()?).penalty(penalty))
///     }
/// }
///
/// let scan = Phantom::new(&[96, 96])?.sampling(Sampling::Regular(2)).simulate()?;
/// let image = Reconstruction::default().algorithm(SmoothImage).run(scan.acquisition)?;
/// assert!((image.values.abs() - scan.truth.abs()).norm().item()? < 0.05 * scan.truth.norm().item()?);
/// # Ok::<(), larmor::Error>(())
/// ```
pub trait Algorithm: Send + Sync {
    /// What messages call it.
    fn name(&self) -> &str;

    /// The image of `scan`, which by default is one slice, echo or the like. It has the [image's layout](Acquisition::image_layout),
    /// and is cropped afterwards. The `context` estimates coil maps, and is told of the progress.
    ///
    /// # Errors
    /// Whatever it finds wrong, which ends the reconstruction. [`Error::other`] wraps an error of your own.
    fn reconstruct(&self, scan: Acquisition, context: &mut Context) -> Result<NDArray<Complex32>>;

    /// Refuses a `scan` or settings that it cannot work with, before it is given any piece. By default it takes any.
    ///
    /// # Errors
    /// An error that names the cause.
    fn check(&self, scan: &Acquisition) -> Result<()> {
        let _ = scan;
        Ok(())
    }

    /// How much of a scan it takes in one call. By default that is [`Scope::OnePiece`].
    fn scope(&self) -> Scope {
        Scope::OnePiece
    }

    /// Whether it works with coil maps, as it does by default. Its image is then complex, with an index for each set of maps. Otherwise
    /// it is taken to be a magnitude.
    fn uses_maps(&self) -> bool {
        true
    }

    /// Whether it asks for the [scale](Acquisition::scale), as it does by default. A scan that is streamed is then read twice.
    fn uses_scale(&self) -> bool {
        true
    }

    /// How many arrays the size of one piece's `image` it holds at most, for a scan that `is_cartesian` or not. Blocks are planned with
    /// that, and with the memory of the maps and the [encoding operator](Acquisition::encoding). By default it is 16, which suits a solver
    /// with one or two penalties. 0 stands for a direct method, which needs no more than the coil images.
    fn working_images(&self, image: &ImageLayout, is_cartesian: bool) -> f64 {
        let _ = (image, is_cartesian);
        USUAL_WORKING_IMAGES
    }
}

/// The refusal of an `algorithm`, whose `fault` starts with a verb.
pub(crate) fn refusal(algorithm: &dyn Algorithm, fault: &str) -> Error {
    Error::invalid(format!("the method {} {fault}", algorithm.name()))
}

/// The image of all of a checked `scan`, which `algorithm` gets in the portions that its scope asks for.
pub(crate) fn run(algorithm: &dyn Algorithm, scan: Acquisition, context: &mut Context) -> Result<NDArray<Complex32>> {
    if algorithm.scope() != Scope::OnePiece {
        return run_and_check(algorithm, scan, context);
    }
    if scan.piece_count() == 1 {
        return prepare_and_run(algorithm, scan, context);
    }

    let estimator = context.estimator;
    let reconstruct_piece = |piece, watcher: Watcher| {
        let mut own_context = Context::new(estimator, 1, 1, watcher);
        let image = prepare_and_run(algorithm, piece, &mut own_context)?;
        Ok((image, own_context.findings))
    };
    let pieces = EachPiece { scan: &scan, layout: &scan.check()?, most_at_once: context.pieces_at_once };
    let mut whole = None;
    pieces.run(&reconstruct_piece, context.watcher, &mut |number, (image, findings)| {
        context.findings.add_those_of_piece(number, findings);
        let cuts = scan.cuts_of_piece(number);
        let lengths = cuts.iter().map(|cut| scan.kspace.shape()[cut.axis]).collect();
        let place = Place { cuts: scan.cuts_of_images(&cuts), lengths };
        match &mut whole {
            Some(whole) => place.put("images", whole, &image)?,
            None => whole = Some(place.repeated_for_all_pieces(&image)?),
        }
        Ok(())
    })?;
    Ok(whole.expect("a scan has a piece"))
}

/// Does what [`run`] does for an `algorithm` of the user's. Unlike larmor's own, that has its scan prepared whatever its scope is.
pub(crate) fn run_users(
    algorithm: &dyn Algorithm,
    scan: Acquisition,
    context: &mut Context,
) -> Result<NDArray<Complex32>> {
    if algorithm.scope() == Scope::OnePiece {
        run(algorithm, scan, context)
    } else {
        prepare_and_run(algorithm, scan, context)
    }
}

/// Calls `algorithm` once, on a `scan` that is writable, is 0 outside its mask, and has its echo in the centre.
fn prepare_and_run(
    algorithm: &dyn Algorithm,
    mut scan: Acquisition,
    context: &mut Context,
) -> Result<NDArray<Complex32>> {
    scan.clear_unsampled()?;
    let alternates = scan.centre_echo()?;
    let axes = alternating_axes(&scan.image_axes(), alternates);
    let mut image = run_and_check(algorithm, scan, context)?;
    if image.is_finite().min(..).item()? == 0 {
        return Err(refusal(
            algorithm,
            "made an image with NaN or infinity: it has diverged, or the scan holds such values",
        ));
    }
    // Without maps, an image is a magnitude.
    if algorithm.uses_maps() {
        restore_signs(&mut image, &axes)?;
    }
    Ok(image)
}

/// Calls `algorithm` once, and refuses an image of the wrong shape.
fn run_and_check(algorithm: &dyn Algorithm, scan: Acquisition, context: &mut Context) -> Result<NDArray<Complex32>> {
    let expected = expected_layout(algorithm, &scan, context)?;
    let image = algorithm.reconstruct(scan, context)?;
    if image.shape() != expected.shape {
        let fault = format!(
            "made an image of shape {:?}, and not {:?} with axes {}",
            image.shape(),
            expected.shape,
            expected.axes
        );
        return Err(refusal(algorithm, &fault));
    }
    Ok(image)
}

/// The layout of the image that `algorithm` is to make of `scan`, whose maps may be still to come.
pub(crate) fn expected_layout(algorithm: &dyn Algorithm, scan: &Acquisition, context: &Context) -> Result<ImageLayout> {
    let sets = if algorithm.uses_maps() { scan.sets_of_maps().unwrap_or(context.estimator.sets()) } else { 1 };
    Ok(scan.solved_for(scan.image_layout()?).with_len(Axis::Map, sets))
}
