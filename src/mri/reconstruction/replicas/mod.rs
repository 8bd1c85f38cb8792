//! Noise maps and g-factors by pseudo-replicas (Robson and others, Magnetic Resonance in Medicine, 2008).
//!
//! A replica is the measured k-space plus new noise of the scan's own level and covariance. Many are reconstructed with the calibration
//! of the measured scan, and the spread of their images is the image's noise. `source.rs` draws that noise, `held.rs` reconstructs
//! replicas, `piece.rs` makes the maps of one piece, and `g_factor.rs` has the ideal scan that they are compared with.
//!
//! A piece is a slice, an echo or the like, with all of its coils and frames.

mod g_factor;
mod held;
mod level;
mod piece;
mod source;
mod spread;

use std::ops::ControlFlow;

use super::{Callback, Reconstruction, Status};
use crate::mri::pieces::split::Place;
use crate::mri::{Acquisition, Image};
use crate::solve::Progress;
use crate::{Error, Result};

/// With so many replicas, a complex pixel's noise is known to 5%, and a magnitude's to 7%.
const USUAL_COUNT: usize = 100;

/// The settings of the pseudo-replicas that a [noise map](Reconstruction::noise_map) or a [g-factor](Reconstruction::g_factor) is
/// measured by. Their seed is fixed, so a scan always gets the same map.
///
/// ```
/// use larmor::mri::{Method, Phantom, Reconstruction, Replicas};
/// let scan = Phantom::new(&[32, 32])?.simulate()?;
/// let scan = scan.acquisition.with_maps(scan.maps)?;
/// let combine = Reconstruction::default().method(Method::Combine);
/// let noise = combine.noise_map(&scan, &Replicas::default().level(0.01))?;
/// assert!((noise.values.real().mean(..).item()? - 0.01).abs() < 2e-4);
/// # Ok::<(), larmor::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
#[must_use]
pub struct Replicas {
    count: usize,
    level: Option<f32>,
    is_of_magnitude: bool,
}

/// Which maps are wanted, and of what.
#[derive(Clone, Copy)]
pub(crate) struct Request {
    pub replicas: Replicas,
    pub wants_noise: bool,
    pub wants_g_factor: bool,
    /// Whether they are of the root sum of squares over the sets of coil maps.
    pub combines_sets: bool,
}

/// The maps that a [`Request`] wanted. Each has its own remarks.
#[derive(Default)]
pub(crate) struct NoiseMaps {
    pub noise: Option<Image>,
    pub g_factor: Option<Image>,
}

impl Default for Replicas {
    fn default() -> Self {
        Self { count: USUAL_COUNT, level: None, is_of_magnitude: false }
    }
}

impl Replicas {
    /// Sets how many replicas are reconstructed: at least 2, and by default 100. A pixel's relative error is `1 / (2 √(count − 1))`
    /// for complex values, and √2 times that for magnitudes.
    pub fn count(self, count: usize) -> Self {
        Self { count, ..self }
    }

    /// Gives the noise's level: the root mean square of one coil's complex noise in one sample, before any averaging or prewhitening.
    ///
    /// By default it is that of the scan's [noise samples](crate::mri::Scan::noise), or else it is estimated from the edge of k-space.
    /// Noise samples still tell how the coils are correlated.
    pub fn level(self, level: f32) -> Self {
        Self { level: Some(level), ..self }
    }

    /// Whether the noise map is of the image's magnitude. By default it is of the image's values, which for most methods are complex.
    /// A [`Job`](crate::job::Job) goes by what it writes instead.
    pub fn magnitude(self, is_of_magnitude: bool) -> Self {
        Self { is_of_magnitude, ..self }
    }

    /// Refuses settings that are out of range.
    pub(crate) fn check(&self) -> Result<()> {
        if self.count < 2 {
            return Err(Error::invalid(format!("a standard deviation takes at least 2 replicas, not {}", self.count)));
        }
        match self.level {
            Some(level) if !(level.is_normal() && level > 0.0) => {
                Err(Error::invalid(format!("the noise's level must be a number above 0, not {level}")))
            }
            _ => Ok(()),
        }
    }
}

impl Reconstruction {
    /// The standard deviation that noise gives each pixel of the image of `scan`, in the image's units, as `numpy.std` would find it
    /// over many repetitions of the scan. For complex values that is `√E|x − E x|²`, which is √2 times that of one part.
    ///
    /// The map has the image's axes and geometry, and its values are real. Its remarks say where the noise's level is from. It costs
    /// one reconstruction for each of the [`Replicas`], in which the coil maps, the scale, the weights, the virtual coils, the number of
    /// iterations and GRAPPA's kernels are those of the image. Your own [corrections](Self::correction) are run on each replica.
    ///
    /// # Errors
    /// If [`run`](Self::run) would fail, a setting of `replicas` is out of range, or a multi-band scan has neither noise samples nor a
    /// [level](Replicas::level).
    pub fn noise_map(&self, scan: &Acquisition, replicas: &Replicas) -> Result<Image> {
        let request = Request { replicas: *replicas, wants_noise: true, wants_g_factor: false, combines_sets: false };
        let maps = self.noise_maps(scan, &request, &mut |_| Ok(ControlFlow::Continue(())))?;
        Ok(maps.noise.expect("it was wanted"))
    }

    /// The g-factor `σ / (σ_full √R)` in each pixel of the image of `scan`, where `σ` is its [noise map](Self::noise_map).
    ///
    /// `σ_full` is the noise of a fully sampled Cartesian scan with the same coils, and `R` is how many times more samples that has. So
    /// 1 is the least for a linear method that keeps all detail, whatever the sampling. It is 0 where the coil maps are. For `sense` with
    /// regularly skipped lines and no number of [iterations](Self::iterations), it is that of the converged solution.
    ///
    /// ```
    /// use larmor::mri::{Method, Phantom, Reconstruction, Replicas, Sampling};
    /// let scan = Phantom::new(&[48, 48])?.sampling(Sampling::Regular(3)).simulate()?;
    /// let scan = scan.acquisition.with_maps(scan.maps)?;
    /// let g_factor = Reconstruction::default().method(Method::Sense).g_factor(&scan, &Replicas::default().count(20))?;
    /// assert!(g_factor.values.real().mean(..).item()? > 1.0);
    /// # Ok::<(), larmor::Error>(())
    /// ```
    ///
    /// # Errors
    /// Those of [`noise_map`](Self::noise_map). Also if correlated noise is not prewhitened, and the coils are then mixed by a correction
    /// or by geometric compression.
    pub fn g_factor(&self, scan: &Acquisition, replicas: &Replicas) -> Result<Image> {
        let request = Request { replicas: *replicas, wants_noise: false, wants_g_factor: true, combines_sets: false };
        let maps = self.noise_maps(scan, &request, &mut |_| Ok(ControlFlow::Continue(())))?;
        Ok(maps.g_factor.expect("it was wanted"))
    }

    /// The maps of `scan` that `request` wants. `callback` is told how many replicas of each piece are done.
    pub(crate) fn noise_maps(&self, scan: &Acquisition, request: &Request, callback: Callback) -> Result<NoiseMaps> {
        request.replicas.check()?;
        let mut settings = self.clone();
        settings.has_replicas = true;
        settings.solving.measures_residuals = false;
        let accepted = settings.accept(scan.copy()?)?;
        if settings.depends_on_data(false) {
            settings.survey_if_needed(&settings.corrected(accepted.copy()?)?)?;
        }
        let level = level::Level::of(scan.noise.as_ref(), &accepted, request.replicas.level)?;

        let layout = accepted.check()?;
        let pieces = accepted.piece_count();
        let mut maps = NoiseMaps::default();
        for piece in 0..pieces {
            // A request to break is passed over, since fewer replicas would make the map less precise than its remarks say.
            let mut progress = |iteration, limit| {
                let solver = Progress { iteration, limit, change: None };
                callback(&Status { piece, pieces, solver, is_replica: true }).map(drop)
            };
            let measured = accepted.copy_of_piece(piece, &layout)?;
            let of_piece = piece::maps(&settings, measured, &level, request, &mut progress)?;

            let cuts = accepted.cuts_of_piece(piece);
            let lengths = cuts.iter().map(|cut| accepted.kspace.shape()[cut.axis]).collect();
            let place = Place { cuts: accepted.cuts_of_images(&cuts), lengths };
            join(&mut maps.noise, of_piece.noise, &place)?;
            join(&mut maps.g_factor, of_piece.g_factor, &place)?;
        }
        Ok(maps)
    }
}

/// Puts the map of one `piece`, if there is one, at its `place` in that of the `whole` scan.
fn join(whole: &mut Option<Image>, piece: Option<Image>, place: &Place) -> Result<()> {
    let Some(piece) = piece else { return Ok(()) };
    let Some(whole) = whole else {
        *whole = Some(Image { values: place.repeated_for_all_pieces(&piece.values)?, ..piece });
        return Ok(());
    };
    for remark in piece.remarks {
        if !whole.remarks.contains(&remark) {
            whole.remarks.push(remark);
        }
    }
    place.put("images", &mut whole.values, &piece.values)
}
