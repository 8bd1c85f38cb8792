//! The line from a scan in memory to its image: correct, calibrate, solve, finish.
//!
//! A piece is a slice, an echo or the like, with all of its coils and frames. A survey is a first pass over the data, which finds their
//! peak and how fully they are sampled. To settle a setting is to fix it for the whole scan, where the user has left it to the data.

use super::{Callback, Choice, Reconstruction, Status, memory};
use crate::mri::correct::compression::Compression;
use crate::mri::correct::prewhitening::Prewhitening;
use crate::mri::solve::algorithm::{self, refusal};
use crate::mri::{Acquisition, Algorithm, Axis, Context, Correction, Image, Method, Survey, correct, finish};
use crate::solve::Progress;
use crate::{Error, Result};

impl Reconstruction {
    /// The image of `scan`, with the remarks of its reader and of the user's steps. What was left to the data is settled on the way.
    pub(crate) fn reconstruct(&mut self, scan: Acquisition, callback: Callback) -> Result<Image> {
        let scan = self.accept(scan)?;
        let mut scan = self.correct(scan)?;
        self.calibrate(&mut scan)?;
        let scan = self.compress_if_asked(scan)?;
        let crop = scan.crop;
        let image = self.solve(scan, callback)?;
        finish::crop(image, crop)
    }

    /// A part of a scan as the survey of the whole must see it: after the corrections, for which the gain of prewhitening is known.
    pub(crate) fn corrected(&self, scan: Acquisition) -> Result<Acquisition> {
        let mut settings = self.clone();
        let scan = settings.accept_without_survey(scan)?;
        settings.correct(scan)
    }

    /// Checks `scan`, and finds what must be known of it before it is changed.
    pub(super) fn accept(&mut self, scan: Acquisition) -> Result<Acquisition> {
        let scan = self.accept_without_survey(scan)?;
        if self.corrections.is_empty() {
            // Prewhitening keeps the scale and the sampling, so one survey serves for it and for the rest.
            self.survey_if_needed(&scan)?;
            return Ok(scan);
        }
        if self.needs_whitening_gain(scan.noise.is_some()) {
            self.whitening_gain = Some(Survey::of_levels(&scan, self.at_once())?.whitening_gain());
        }
        // How given maps are prewhitened depends on the method, and that on the corrected data.
        if scan.noise.is_some() && scan.maps.is_some() && self.chosen_algorithm().is_none() {
            self.survey_if_needed(&self.corrected(scan.copy()?)?)?;
        }
        Ok(scan)
    }

    /// Checks `scan`, and settles its size and how many of its pieces are worked on at once.
    fn accept_without_survey(&mut self, mut scan: Acquisition) -> Result<Acquisition> {
        scan.internal.bands.check()?;
        let shape = scan.kspace.shape().to_vec();
        self.settle_series(&mut scan, &shape)?;
        let layout = scan.check()?;
        if scan.trajectory.is_some() {
            scan.settle_size(&layout);
        }
        self.drop_unused_maps(&mut scan)?;
        if !self.whitens {
            scan.noise = None;
        }
        if self.pieces_at_once.is_none() {
            self.pieces_at_once = Some(memory::affordable_pieces(&scan, &layout, self)?);
        }
        Ok(scan)
    }

    /// Prewhitens the scan, and applies the user's corrections in their sequence.
    pub(super) fn correct(&self, mut scan: Acquisition) -> Result<Acquisition> {
        let prewhitening = Prewhitening {
            gain: self.whitening_gain.unwrap_or(1.0),
            keeps_map_power: self.chosen_method().is_some_and(|method| method.preset().keeps_map_power),
        };
        // A correction may scale or filter the data, so the noise readouts then say nothing of them.
        if self.corrections.is_empty() {
            scan.internal.levels.measured_noise = prewhitening.noise_level(&scan)?;
        }
        scan = prewhitening.apply(scan)?;
        for correction in &self.corrections {
            scan = correct::apply(correction.as_ref(), scan, self.at_once())?;
        }
        Ok(scan)
    }

    /// Settles the method and the scale. The algorithm has coil maps estimated as it comes to each piece, so that they are never all in
    /// memory.
    pub(super) fn calibrate(&mut self, scan: &mut Acquisition) -> Result<()> {
        self.survey_if_needed(scan)?;
        scan.internal.levels.given_scale = self.scale;
        scan.internal.levels.peak = self.survey.as_ref().map(Survey::peak);
        Ok(())
    }

    /// Compresses the coils. That keeps the scale and the sampling, so the survey that came before it holds.
    fn compress_if_asked(&self, mut scan: Acquisition) -> Result<Acquisition> {
        let Some(virtual_coils) = self.virtual_coils else { return Ok(scan) };
        let coils = scan.len_of(Axis::Coil);
        if virtual_coils == 0 {
            return Err(Error::invalid("the coils cannot be compressed to 0"));
        }
        if coils <= virtual_coils {
            scan.remarks.push(format!("the coils are not compressed to {virtual_coils}, as there are only {coils}"));
            return Ok(scan);
        }
        correct::apply(&Compression { virtual_coils }, scan, self.at_once())
    }

    /// Runs the algorithm, with `callback` told of its progress.
    pub(super) fn solve(&self, mut scan: Acquisition, callback: Callback) -> Result<Image> {
        let algorithm = self.chosen_algorithm().expect("the method has been settled");
        self.check(algorithm.as_ref(), &scan)?;
        let axes = scan.true_names(&scan.image_axes());
        let series = scan.series_axis();
        let geometry = scan.geometry.clone();
        let metadata = scan.metadata.clone();
        let frame_log = scan.internal.frame_log.clone();
        let mut remarks = std::mem::take(&mut scan.remarks);
        remarks.extend(self.remark_on_unused_nlinv(algorithm.as_ref(), &scan));
        remarks.extend(self.warn_of_unshared_centre(algorithm.as_ref(), &scan)?);
        if self.fills_missing_side() && !scan.axes.is_cartesian() {
            remarks.push("partial Fourier is for Cartesian scans, so its setting is left unused".into());
        }
        if self.solving.series.is_some() && self.chosen_method() == Some(Method::Rss) && self.virtual_coils.is_none() {
            remarks.push("the method rss makes each image by itself, so the choice of a series is left unused".into());
        }

        let pieces = scan.piece_count();
        let mut watcher = |piece, &solver: &Progress| callback(&Status { piece, pieces, solver, is_replica: false });
        let mut context = Context::new(self.map_estimator(), pieces, self.at_once(), &mut watcher);
        let values = match self.choice {
            Choice::Own(_) => algorithm::run_users(algorithm.as_ref(), scan, &mut context)?,
            _ => algorithm::run(algorithm.as_ref(), scan, &mut context)?,
        };

        let mut reports = context.findings.reports;
        reports.sort_by_key(|report| report.piece);
        remarks.extend(context.findings.remarks);
        self.with_given_basis(Image { values, axes, geometry, remarks, reports, metadata, frame_log }, series)
    }

    /// Refuses settings that `algorithm` would leave unused, or cannot use on `scan`.
    pub(super) fn check(&self, algorithm: &dyn Algorithm, scan: &Acquisition) -> Result<()> {
        self.check_basis(algorithm, scan)?;
        if matches!(self.choice, Choice::Own(_)) && self.solving.need_iterative_method() {
            return Err(refusal(algorithm, "is your own, and takes no regulariser, penalty, solver or iterations"));
        }
        if matches!(self.choice, Choice::Own(_)) && self.fills_missing_side() {
            return Err(refusal(algorithm, "is your own, and takes no setting for partial Fourier"));
        }
        algorithm.check(scan)?;
        if algorithm.uses_maps() && scan.maps.is_none() {
            self.map_estimator().check(scan)?;
        }
        Ok(())
    }

    /// Settles by a survey of `scan` whatever is still left to the data.
    pub(super) fn survey_if_needed(&mut self, scan: &Acquisition) -> Result<()> {
        if self.depends_on_data(scan.noise.is_some()) {
            let survey = match self.chosen_algorithm() {
                Some(_) => Survey::of_levels(scan, self.at_once())?,
                None => Survey::of_all(scan, self.at_once())?,
            };
            *self = self.settled_by(&survey, scan.maps.is_some());
        }
        Ok(())
    }

    /// How many pieces are worked on at once.
    pub(super) fn at_once(&self) -> usize {
        self.pieces_at_once.expect("the scan has been accepted")
    }
}
