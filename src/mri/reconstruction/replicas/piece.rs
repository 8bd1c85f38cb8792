//! The noise map and the g-factor of one piece, and what there is to say of them.
//!
//! A piece is a slice, an echo or the like, with all of its coils and frames. A replica is its k-space plus new noise.

use super::held::{Held, has_stopped_at_limit};
use super::level::Level;
use super::source::NoiseSource;
use super::spread::Spread;
use super::{NoiseMaps, Request};
use crate::mri::{Acquisition, Axis, Image, Method, Reconstruction, finish};
use crate::ops::Axes;
use crate::{NDArray, Result};

const TOO_HIGH_WARNING: &str = "warning: the edge of k-space seems to hold signal as well as noise, so the noise map may be \
     3 times too high; give the noise's level, or noise samples";

/// A function that is told how many of how many replicas are done.
type Progress<'a> = &'a mut dyn FnMut(usize, usize) -> Result<()>;

/// The maps that `request` wants of the `measured` piece of a scan with the noise `level`. Nothing in `settings` is left to the data.
pub(super) fn maps(
    settings: &Reconstruction,
    mut measured: Acquisition,
    level: &Level,
    request: &Request,
    progress: Progress,
) -> Result<NoiseMaps> {
    measured.clear_unsampled()?;
    let source = NoiseSource::new(&measured, level)?;
    let mut held = Held::new(settings, measured, source)?;
    let ideal_noise = if request.wants_g_factor { Some(held.ideal_noise()?) } else { None };
    // The solver's usual end comes before the noise has grown to its full size, so the g-factor has replicas of its own.
    let converges = request.wants_g_factor && held.is_regular_sense()?;

    let count = request.replicas.count;
    let total = if converges && request.wants_noise { 2 * count } else { count };
    let mut done = 0;
    let mut step = || {
        done += 1;
        progress(done, total)
    };
    let mut maps = NoiseMaps::default();
    let mut shared = None;
    if request.wants_noise {
        let deviations = held.deviations(request, &mut step)?;
        maps.noise = Some(held.noise_map(deviations.as_written.as_ref().unwrap_or(&deviations.of_values), request)?);
        shared = Some(deviations).filter(|_| !converges);
    }

    let Some(ideal_noise) = ideal_noise else { return Ok(maps) };
    let mut remarks = held.remarks_on_g_factor()?;
    if converges {
        remarks.extend(remark_on_convergence(held.converge_on_noise_alone()?, &held.image));
    }
    let deviations = match shared {
        Some(deviations) => deviations,
        None => held.deviations(request, &mut step)?,
    };
    maps.g_factor = Some(held.g_factor(&deviations.of_values, &ideal_noise, request, remarks)?);
    Ok(maps)
}

/// The standard deviations of the replicas' images, before any cropping.
struct Deviations {
    of_values: NDArray<f32>,
    /// The standard deviation of the magnitudes or of the sets' root sum of squares, if the noise map is of those.
    as_written: Option<NDArray<f32>>,
}

impl Held<'_> {
    /// Reconstructs the replicas of `request`, and calls `step` after each.
    fn deviations(&self, request: &Request, step: &mut dyn FnMut() -> Result<()>) -> Result<Deviations> {
        let takes_magnitude = request.wants_noise && (request.replicas.is_of_magnitude || request.combines_sets);
        let combined = self.combined_axis(request);
        let mut of_values = Spread::default();
        let mut as_written = Spread::default();
        self.each_image(request.replicas.count, &mut |image| {
            of_values.add(image)?;
            if takes_magnitude {
                as_written.add(&image.rss(Axes::keep(combined.as_slice())).cast().eval()?)?;
            }
            step()
        })?;
        let as_written = if takes_magnitude { Some(as_written.deviation()?) } else { None };
        Ok(Deviations { of_values: of_values.deviation()?, as_written })
    }

    /// The axis of the sets of maps, if `request` combines them.
    fn combined_axis(&self, request: &Request) -> Option<usize> {
        self.image.axes.position(Axis::Map).filter(|_| request.combines_sets)
    }

    /// The noise map, from the `deviation` of the replicas' images.
    fn noise_map(&self, deviation: &NDArray<f32>, request: &Request) -> Result<Image> {
        let is_real = request.replicas.is_of_magnitude || request.combines_sets || !self.has_complex_image();
        let what = if is_real { "magnitude" } else { "complex values" };
        let precision = precision(request.replicas.count, is_real);
        let mut remarks = vec![self.source.level.remark.clone()];
        remarks.push(format!("the noise map is the standard deviation of the image's {what}, {precision}"));
        remarks.extend(self.remark_on_nonlinearity());
        if self.source.seems_too_high {
            remarks.push(TOO_HIGH_WARNING.into());
        }

        let scale = self.source.true_deviation / self.source.deviation.max(f32::MIN_POSITIVE);
        self.as_image((deviation * scale).eval()?, remarks)
    }

    /// The g-factor with its own `remarks`, from the `deviation` of the replicas' values and the `ideal` one.
    fn g_factor(
        &self,
        deviation: &NDArray<f32>,
        ideal: &NDArray<f32>,
        request: &Request,
        mut remarks: Vec<String>,
    ) -> Result<Image> {
        let precision = precision(request.replicas.count, !self.has_complex_image());
        remarks.splice(..0, [self.source.level.remark.clone(), format!("the g-factor is measured {precision}")]);

        let combined = self.combined_axis(request);
        let ideal = ideal.view().broadcast(deviation.shape())?.rss(Axes::keep(combined.as_slice())).eval()?;
        let deviation = deviation.rss(Axes::keep(combined.as_slice())).eval()?;
        self.as_image(ideal.greater(0.0).select(&deviation / &ideal, 0.0).eval()?, remarks)
    }

    /// A `map` with the description and the cropping of the piece's image.
    fn as_image(&self, map: NDArray<f32>, remarks: Vec<String>) -> Result<Image> {
        let mut image = Image::new(map.cast().eval()?, self.image.axes.clone())?;
        image.geometry = self.image.geometry.clone();
        image.metadata = self.image.metadata.clone();
        image.frame_log = self.image.frame_log.clone();
        image.remarks = remarks;
        finish::crop(image, self.prepared.crop)
    }

    fn has_complex_image(&self) -> bool {
        self.settings.chosen_algorithm().is_some_and(|algorithm| algorithm.uses_maps())
    }

    /// What a sparse penalty means for the maps, if the method has one.
    fn remark_on_nonlinearity(&self) -> Option<String> {
        let method = self.settings.chosen_method()?;
        let solving = &self.settings.solving;
        let has_sparse_penalty = matches!(method, Method::CompressedSensing | Method::MotionCompensated)
            && !(solving.has_penalties() && solving.are_quadratic());
        has_sparse_penalty.then(|| {
            format!(
                "the method {method} is not linear, so its replicas tell the noise only to about 20%, \
                 and do not show the detail that it smooths away"
            )
        })
    }

    fn remarks_on_g_factor(&self) -> Result<Vec<String>> {
        let mut remarks = Vec::from_iter(self.remark_on_nonlinearity());
        if self.is_zero_filled()? {
            remarks.push(
                "warning: the method takes the skipped lines for zeros, so its g-factor tells only how many there are; \
                 sense and grappa unfold the image"
                    .into(),
            );
        }
        Ok(remarks)
    }
}

/// What to say of the g-factor of regular SENSE, whose replicas `have_converged` or not, for this `image`.
fn remark_on_convergence(have_converged: bool, image: &Image) -> Option<String> {
    let remark = if !have_converged {
        "warning: the coils can hardly undo this acceleration, so the g-factor is that of the solver's early end, and not of its solution"
    } else if has_stopped_at_limit(image) {
        "the g-factor is that of the converged solution, and the image has less noise than that where it is high; \
         with a given number of iterations it is the image's own"
    } else {
        return None;
    };
    Some(remark.into())
}

/// In words, how precise a standard deviation over `count` values is, which `are_real` or complex.
fn precision(count: usize, are_real: bool) -> String {
    let parts = if are_real { 1.0 } else { 2.0 };
    let percent = 100.0 / (2.0 * parts * (count - 1) as f64).sqrt();
    format!("over {count} replicas, with an error of {percent:.1}% in a pixel")
}
