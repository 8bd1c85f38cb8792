//! The pass over a scan that reconstructs each block, and writes its image and any further outputs.
//!
//! A block is the part of the scan that is in memory at one time, and `None` for a block stands for all of the scan.

use super::{Plan, Written};
use crate::io::Format;
use crate::job::data::{Compute, Data};
use crate::job::destination::{Destination, Unfinished, series_of, write_series};
use crate::job::further::Gathering;
use crate::job::{Outcome, Product, Runner, maps, noise_maps};
use crate::layout::Block;
use crate::mri::finish::blank::BlankImageCheck;
use crate::mri::finish::finite_on_host;
use crate::mri::reconstruction::Callback;
use crate::mri::{Acquisition, Algorithm, Axis, Espirit, Method, Reconstruction, Status};
use crate::solve::Progress;
use crate::{Complex32, Element, NDArray, Result};

type Kspace = NDArray<Complex32>;

impl Plan {
    /// Reconstructs each block of `data` and writes its image. `inspect` sees each block first.
    pub(super) fn write(
        &self,
        runner: &mut Runner,
        settings: &Reconstruction,
        data: Data<Complex32>,
        inspect: &mut dyn FnMut(&Acquisition) -> Result<()>,
        callback: Callback,
    ) -> Result<Written> {
        let stored = &self.scan.stored;
        let settings = self.within_limit(settings, runner)?;
        let algorithm = settings.chosen_algorithm().expect("the method has been settled");
        let mut outcome = Outcome::new(stored, settings.chosen_method());
        let mut further = Gathering::new(&self.job, &self.scan, &self.further)?;
        let mut image_of = |block: Option<&Block>, kspace: Kspace| {
            let part = stored.complete(block, kspace)?;
            inspect(&part)?;
            self.reconstruct(&settings, block, part, &mut further, &mut outcome, callback)
        };

        let mut blank_check = BlankImageCheck::default();
        let writer = if self.writes_magnitude(&settings) {
            self.save(runner, data, &mut |block, kspace| {
                let image = finite_on_host(image_of(block, kspace)?.abs().eval()?)?;
                blank_check.watch(&image)?;
                self.arrangement.apply(image)
            })?
        } else {
            self.save(runner, data, &mut |block, kspace| {
                let image = finite_on_host(image_of(block, kspace)?)?;
                blank_check.watch(&image)?;
                self.arrangement.apply(image)
            })?
        };

        let mut files = vec![writer];
        runner.stage("write", || further.write(&mut files))?;

        outcome.warn_of_reports(&self.job, self.scan.coil_images.len_of(Axis::Map));
        if let Some(warning) = blank_check.warning(stored, &settings, algorithm.as_ref())? {
            outcome.remarks.push(warning);
        }
        self.remark_on_settings(&settings, algorithm.as_ref(), &mut outcome);
        Ok((files, outcome))
    }

    /// Adds to `outcome` what the `algorithm` of `settings` has left unused or could not give.
    fn remark_on_settings(&self, settings: &Reconstruction, algorithm: &dyn Algorithm, outcome: &mut Outcome) {
        if self.job.is_dicom && self.job.product == Product::Complex && self.writes_magnitude(settings) {
            let advice = format!("{} combine keeps it", self.job.spell("method"));
            outcome
                .remarks
                .push(format!("a root sum of squares has no phase, so only its magnitude is written; {advice}"));
        }
        if self.scan.is_in_planes && algorithm.uses_maps() && !self.writes_magnitude(settings) {
            outcome
                .remarks
                .push("warning: each plane has its own coil maps, so the phase may jump between planes".into());
        }
        if !algorithm.uses_maps() && settings.espirit != Espirit::default() {
            let name = algorithm.name();
            outcome
                .remarks
                .push(format!("the method {name} has no use for coil maps, so their options are left unused"));
        }
        if self.treats_echoes_unlike(algorithm, outcome.method) {
            outcome.remarks.push(format!(
                "each echo is reconstructed by itself, and maps or weights that differ can bias a later fit; {} echo joins them",
                self.job.spell("series")
            ));
        }
        if self.job.weights.is_some() && outcome.method.is_some_and(Method::is_iterative) {
            let weights = self.job.spell("weights");
            outcome.remarks.push(format!(
                "the method {} fits the data as they are, so {weights} is left unused",
                algorithm.name()
            ));
        }
    }

    /// Whether the scan's only series is its echoes, and the `algorithm` of `method` finds coil maps or weights for each of them alone.
    fn treats_echoes_unlike(&self, algorithm: &dyn Algorithm, method: Option<Method>) -> bool {
        let stored = &self.scan.stored;
        let layout = &self.scan.coil_images;
        let has_only_echoes = layout.len_of(Axis::Echo) > 1 && layout.len_of(Axis::Time) == 1;
        let estimates_maps = algorithm.uses_maps() && stored.maps.is_none() && layout.len_of(Axis::Coil) > 1;
        let has_weights = method == Some(Method::CompressedSensing);
        has_only_echoes && stored.series_axis() == Axis::Time && (estimates_maps || has_weights)
    }

    /// Writes the image that `compute` makes of `data` to its destination.
    fn save<T: Element>(
        &self,
        runner: &mut Runner,
        data: Data<Complex32>,
        compute: Compute<Complex32, T>,
    ) -> Result<Unfinished> {
        let (format, path) = match &self.destination {
            Destination::Array(output) => return Ok(Unfinished::Array(Box::new(data.write(runner, output, compute)?))),
            Destination::Series(format, path) => (*format, path),
        };
        let series = series_of(&self.job, &self.scan, T::DTYPE.is_complex());
        // A series is written in whole frames, and each plane has only a line of one.
        let data = data.joining_results(self.scan.is_in_planes);
        write_series(data, runner, format, path, series, &mut |block, kspace| compute(block, kspace)?.cast().eval())
    }

    /// The image of `part`, which is `block` of the scan or all of it. Its arrays for other outputs are added to `further`, and what
    /// there is to say of it to `outcome`.
    fn reconstruct(
        &self,
        settings: &Reconstruction,
        block: Option<&Block>,
        part: Acquisition,
        further: &mut Gathering,
        outcome: &mut Outcome,
        callback: Callback,
    ) -> Result<NDArray<Complex32>> {
        let numbers = self.scan.pieces_in(block);
        let pieces = self.scan.piece_count();
        maps::add_if_asked(&self.job, settings, block, &part, further)?;
        let mut noise = None;
        if let Some(request) = self.job.request_of_replicas(self.writes_magnitude(settings)) {
            let mut in_scan = |status: &Status| callback(&Status { piece: numbers[status.piece], pieces, ..*status });
            noise = Some(settings.noise_maps(&part, &request, &mut in_scan)?);
        }

        let mut has_reported = false;
        let mut image = settings.clone().reconstruct(part, &mut |status| {
            has_reported = true;
            callback(&Status { piece: numbers[status.piece], pieces, ..*status })
        })?;
        // Without iterations to tell of, the caller could neither follow a long stream nor end it.
        if let Some(block) = block
            && !has_reported
        {
            let solver = self.frames_done(block);
            for &piece in &numbers {
                let _ = callback(&Status { piece, pieces, solver, is_replica: false })?;
            }
        }

        if self.job.combines_sets {
            image = image.combine_sets()?;
        }
        outcome.add(image.reports, image.remarks, &numbers);
        if let Some(maps) = noise {
            noise_maps::gather(maps, block, further, outcome)?;
        }
        Ok(image.values)
    }

    /// The progress of a piece whose frames are done up to the end of `block`.
    fn frames_done(&self, block: &Block) -> Progress {
        let stored = &self.scan.stored;
        let done = stored.axes.position(Axis::Time).map_or(1, |axis| block.range(axis).end);
        Progress { iteration: done, limit: stored.axes.len_of(Axis::Time, stored.kspace.shape()), change: None }
    }

    /// Whether the image is written as real numbers.
    fn writes_magnitude(&self, settings: &Reconstruction) -> bool {
        let is_root_sum_of_squares =
            self.job.combines_sets || matches!(settings.chosen_method(), Some(Method::Rss | Method::Grappa));
        let is_for_viewer =
            self.job.is_dicom || (self.scan.dialect.is_some() && self.destination.format() == Format::Nifti);
        match self.job.product {
            Product::Magnitude => true,
            // Coefficients are of no use without their signs.
            Product::Image => is_root_sum_of_squares || (is_for_viewer && !self.job.makes_coefficients(&self.scan)),
            Product::Complex | Product::Maps => is_root_sum_of_squares,
        }
    }
}
