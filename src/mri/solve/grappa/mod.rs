//! GRAPPA: filling the lines that a regular pattern has skipped, from the measured samples around them in all coils.
//!
//! A kernel is a set of weights that turns such samples, its sources, into the skipped ones, its targets. It is fitted to reference
//! lines (ACS lines), in which both are known.
//!
//! For each frame, `pattern.rs` finds how it was sampled, `kernel.rs` chooses the kernel's shape, `fit.rs` fits it, `anchors.rs`
//! finds where it is needed, and `apply.rs` fills k-space there. `series.rs` runs those steps, and chooses the reference lines.

mod anchors;
mod apply;
mod coverage;
pub(crate) mod equations;
mod fit;
pub(crate) mod frame;
mod held;
mod kernel;
mod lattice;
mod pattern;
mod series;

pub(crate) use self::held::{HeldFilling, regular_acceleration};
use self::kernel::{KernelSize, MOST_SOURCES};
use self::series::LatestFit;
use super::algorithm::refusal;
use super::direct;
use super::method::Preset;
use crate::mri::{Acquisition, Algorithm, Axis, Context, Correction, ImageLayout, Method};
use crate::ops::Axes;
use crate::{Complex32, Error, NDArray, Result};

/// What the lists of a frame's anchors and of its points' powers take, in arrays the size of its image.
const IMAGES_OF_LISTS: f64 = 8.0;
/// What a fit takes at most with the default kernels, in bytes: a block of examples, the equations, and the systems that are solved.
const BYTES_OF_FIT: f64 = 27e6;

pub(super) const PRESET: Preset = Preset {
    method: Method::Grappa,
    name: "grappa",
    is_iterative: false,
    keeps_map_power: false,
    algorithm: |settings| {
        Box::new(GrappaMethod {
            root_sum_of_squares: (direct::ROOT_SUM_OF_SQUARES.algorithm)(settings),
            is_asked_for_solver: settings.need_iterative_method(),
            latest: LatestFit::default(),
            held: settings.held_filling.clone(),
        })
    },
};

/// GRAPPA as a [`Correction`], which fills the lines that regular undersampling has skipped and leaves the measured ones as they are.
///
/// [`Method::Grappa`] does that with the default settings, and then takes the root sum of squares. Use the correction for other settings,
/// for another way to combine the coils, or for the filled k-space itself.
///
/// ```
/// use larmor::mri::{Grappa, Phantom, Sampling};
/// let phantom = Phantom::new(&[64, 64])?;
/// let full = phantom.clone().simulate()?.acquisition;
/// let scan = phantom.sampling(Sampling::Regular(2)).simulate()?.acquisition;
/// let filled = Grappa::default().kernel_size(5, 2).fill(scan)?;
/// assert!((&filled.kspace - &full.kspace).norm().item()? < 0.01 * full.kspace.norm().item()?);
/// # Ok::<(), larmor::Error>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[must_use]
pub struct Grappa {
    kernel_size: Option<KernelSize>,
    regularisation: Option<f32>,
}

impl Grappa {
    /// Gives the kernel so many `samples` along the readout, on each of the nearest measured `lines`. In a volume, lines that are as
    /// near as the last are taken too. By default the size suits the number of coils and of reference lines.
    pub fn kernel_size(self, samples: usize, lines: usize) -> Self {
        Self { kernel_size: Some(KernelSize { samples, lines }), ..self }
    }

    /// Uses one Tikhonov `weight` in all of k-space, as a share of the mean eigenvalue of the fit's normal equations. The filling is
    /// then the same linear filter wherever a kernel has all its sources. By default the weight follows the local share of noise.
    pub fn regularisation(self, weight: f32) -> Self {
        Self { regularisation: Some(weight), ..self }
    }

    /// Gives back `scan` with its k-space filled, in each slice, echo and frame. Its mask then marks what was measured or filled, and its
    /// remarks say what was done. The noise is not prewhitened: [`Acquisition::whiten`] does that.
    ///
    /// # Errors
    /// If the scan is not Cartesian, or is undersampled and has no regular pattern, only one coil or too few reference lines. Also if a
    /// setting is out of range, the scan's arrays do not fit each other, or the device fails or is out of memory.
    pub fn fill(&self, scan: Acquisition) -> Result<Acquisition> {
        scan.check()?;
        crate::mri::correct::apply(self, scan, 1)
    }

    fn check(&self, scan: &Acquisition) -> Result<()> {
        if !scan.axes.is_cartesian() {
            return Err(Error::invalid(
                "GRAPPA is for Cartesian data, and these have a trajectory; the methods sense and cs take it",
            ));
        }
        if let Some(KernelSize { samples, lines }) = self.kernel_size
            && !(1..=MOST_SOURCES).contains(&samples.saturating_mul(lines))
        {
            return Err(Error::invalid(format!(
                "GRAPPA's kernel may have 1 to {MOST_SOURCES} sources, not {samples} x {lines}"
            )));
        }
        if let Some(weight) = self.regularisation
            && !(0.0..f32::INFINITY).contains(&weight)
        {
            return Err(Error::invalid(format!("GRAPPA's regularisation must be 0 or more, not {weight}")));
        }
        Ok(())
    }
}

impl Correction for Grappa {
    fn apply(&self, mut scan: Acquisition) -> Result<Acquisition> {
        self.check(&scan)?;
        if scan.piece_count() > 1 {
            return self.fill(scan);
        }
        scan.clear_unsampled()?;
        let remarks = series::fill(&mut scan, self, &LatestFit::default(), None, &mut |_, _| Ok(()))?;
        scan.remarks.extend(remarks);

        let coil_axis = scan.axes.position(Axis::Coil);
        scan.mask = Some(scan.kspace.not_equal(Complex32::ZERO).max(Axes::keep(coil_axis.as_slice())).eval()?);
        Ok(scan)
    }
}

/// The algorithm of the method `grappa`.
struct GrappaMethod {
    root_sum_of_squares: Box<dyn Algorithm>,
    /// Whether the user has set what only an iterative method can use, which is refused.
    is_asked_for_solver: bool,
    latest: LatestFit,
    held: Option<HeldFilling>,
}

impl Algorithm for GrappaMethod {
    fn name(&self) -> &str {
        PRESET.name
    }

    fn reconstruct(&self, mut scan: Acquisition, context: &mut Context) -> Result<NDArray<Complex32>> {
        // A request to break is passed over, since a frame that has not been filled has no image but a folded one.
        let mut progress = |done, frames| context.progress(done, frames).map(|_| ());
        let held = self.held.as_ref();
        if let Some(fillings) = held.and_then(|held| held.0.get()) {
            held::fill(&mut scan, fillings)?;
        } else {
            for remark in series::fill(&mut scan, &Grappa::default(), &self.latest, held, &mut progress)? {
                context.remark(remark);
            }
        }
        scan.mask = None;
        self.root_sum_of_squares.reconstruct(scan, context)
    }

    fn check(&self, scan: &Acquisition) -> Result<()> {
        if self.is_asked_for_solver {
            return Err(refusal(self, "is direct, and takes no regulariser, solver or iterations"));
        }
        Grappa::default().check(scan)
    }

    fn uses_maps(&self) -> bool {
        false
    }

    fn uses_scale(&self) -> bool {
        false
    }

    /// The copies of a frame and the gathered sources fit in what is planned for any algorithm that takes one piece at a time.
    fn working_images(&self, image: &ImageLayout, _: bool) -> f64 {
        let frames = image.len_of(Axis::Time) as f64;
        let bytes_of_image = (image.shape.iter().product::<usize>() * size_of::<Complex32>()) as f64;
        IMAGES_OF_LISTS / frames + BYTES_OF_FIT / bytes_of_image
    }
}
