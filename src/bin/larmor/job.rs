//! One input's way to its image, for `recon` and `batch`.

use std::path::Path;

use larmor::io::{Format, SaveOptions, Writer};
use larmor::layout::Block;
use larmor::mri::{Axis, Method, Reconstruction, Survey};
use larmor::{Complex32, Device, Error, Inexact, NDArray, Result};

use crate::arrangement::Arrangement;
use crate::blank::Blankness;
use crate::data::{Compute, Data};
use crate::findings::Findings;
use crate::needs::Needs;
use crate::output::Output;
use crate::progress::Bar;
use crate::recon::Settings;
use crate::run::Run;
use crate::scan::Scan;

type Kspace = NDArray<Complex32>;

pub struct Job {
    reconstruction: Reconstruction,
    data: Data<Complex32>,
    route: Route,
}

/// What stays the same in each pass over the data.
struct Route {
    scan: Scan,
    arrangement: Arrangement,
    output: Output,
    takes_magnitude: bool,
    combines_sets: bool,
    has_map_options: bool,
}

impl Job {
    /// Reads the input now, if it fits in `limit`.
    pub fn load(settings: &Settings, path: &Path, name: Option<&str>, mut output: Output, limit: u64) -> Result<Self> {
        crate::trajectory::check_given_fits(&settings.description, limit)?;
        let scan = settings.scan(path, name, output.format)?;
        let reconstruction = settings.reconstruction();
        let arrangement = arrangement(&scan, &output, settings.combine_sets)?;
        (output.default_name, output.picture) = ("image".into(), Some(arrangement.picture.clone()));
        output.options = scan.stored.geometry.iter().cloned().fold(output.options, SaveOptions::geometry);
        let pipeline = Needs::of(&scan, &reconstruction)?.pipeline(&arrangement, limit);
        let data = Data::load(&scan.stored.kspace, pipeline)?;
        // Few viewers open a complex NIfTI file.
        let takes_magnitude =
            settings.magnitude || scan.dialect.is_some() && output.format == Format::Nifti && !settings.complex;
        let route = Route {
            scan,
            arrangement,
            output,
            takes_magnitude,
            combines_sets: settings.combine_sets,
            has_map_options: settings.has_map_options(),
        };
        Ok(Self { reconstruction, data, route })
    }

    pub fn run(self, run: &mut Run, note: &mut dyn FnMut(String)) -> Result<Writer> {
        let Self { mut reconstruction, mut data, route } = self;
        let stored = &route.scan.stored;
        stored.remarks.iter().cloned().for_each(&mut *note);
        data = route.replan(data, run, &reconstruction)?;
        let is_left_to_data = reconstruction.chosen_method().is_none();
        // In one piece and with a method, the library finds the rest by itself.
        if is_left_to_data || !data.is_whole() && reconstruction.needs_survey(stored) {
            // A series is surveyed as a whole where it fits, as it must for any method that has a use for its peak.
            let sense = reconstruction.clone().method(Method::Sense);
            if !data.is_whole() && Needs::of(&route.scan, &sense)?.fit_in(run.greatest_limit(), &run.device) {
                data = route.replan(data, run, &sense)?;
            }
            if let Some(streamed) = data.another_stream().filter(|_| is_left_to_data)
                && let Some(writer) = route.write_if_fully_sampled(run, &reconstruction, streamed, note)?
            {
                return Ok(writer);
            }
            let mut found = Survey::default();
            data.survey(run, &mut |block, kspace| route.add_to_survey(&mut found, block, kspace))?;
            reconstruction = reconstruction.settled(stored, &found);
            if is_left_to_data && let Some(method) = reconstruction.chosen_method() {
                report(&found, method, note);
            }
            data = route.replan(data, run, &reconstruction)?;
        }
        route.write(run, &reconstruction, data, &mut |_, kspace| Ok(kspace), note)
    }
}

impl Route {
    fn replan(&self, data: Data<Complex32>, run: &mut Run, settings: &Reconstruction) -> Result<Data<Complex32>> {
        let needs = Needs::of(&self.scan, settings)?;
        data.replan(run, &|limit| Ok(needs.pipeline(&self.arrangement, limit)))
    }

    fn add_to_survey(&self, survey: &mut Survey, block: Option<&Block>, kspace: Kspace) -> Result<Kspace> {
        let part = self.scan.stored.complete_for_survey(block, kspace)?;
        *survey = survey.merge(Survey::of(&part)?);
        Ok(part.kspace)
    }

    /// Surveys the blocks as it reconstructs them, so that a fully sampled scan is read only once.
    fn write_if_fully_sampled(
        &self,
        run: &mut Run,
        undecided: &Reconstruction,
        data: Data<Complex32>,
        note: &mut dyn FnMut(String),
    ) -> Result<Option<Writer>> {
        let stored = &self.scan.stored;
        let method = if stored.maps.is_some() { Method::Combine } else { Method::Rss };
        let (direct, mut found, mut is_undersampled) = (undecided.clone().method(method), Survey::default(), false);
        if direct.needs_survey(stored) {
            return Ok(None);
        }
        let mut inspect = |block: Option<&Block>, kspace| {
            let kspace = self.add_to_survey(&mut found, block, kspace)?;
            is_undersampled = undecided.settled(stored, &found).chosen_method() != Some(method);
            if is_undersampled { Err(Error::invalid("a block is undersampled")) } else { Ok(kspace) }
        };
        let written = self.write(run, &direct, data, &mut inspect, note);
        if is_undersampled {
            return Ok(None);
        }
        written.inspect(|_| report(&found, method, note)).map(Some)
    }

    /// `inspect` sees each block first, and gives it back as it was.
    fn write(
        &self,
        run: &mut Run,
        reconstruction: &Reconstruction,
        data: Data<Complex32>,
        inspect: Compute<Complex32, Kspace>,
        note: &mut dyn FnMut(String),
    ) -> Result<Writer> {
        let Self { scan: Scan { stored, .. }, arrangement, output, .. } = self;
        let reconstruction = reconstruction.clone().measure_residuals(run.writes_stats());
        let at_once = Needs::of(&self.scan, &reconstruction)?.pieces_at_once(run.memory_limit(), &run.device);
        let reconstruction = reconstruction.pieces_at_once(at_once);
        let bar = Bar::new(stored.axes.independent().into_iter().map(|axis| stored.kspace.shape()[axis]).product());
        let mut findings = Findings::default();
        let mut image = |block: Option<&Block>, kspace| {
            let part = stored.complete(block, inspect(block, kspace)?)?;
            let mut image = reconstruction.run_with(part, |status| bar.show(status))?;
            bar.end_block();
            if self.combines_sets {
                image = image.combine_sets()?;
            }
            findings.add(image.reports, stored, block);
            Result::Ok(image.values)
        };

        let is_rss = reconstruction.chosen_method() == Some(Method::Rss);
        let mut blankness = Blankness::default();
        let writer = if self.takes_magnitude || self.combines_sets || is_rss {
            data.write(run, output, &mut |block, kspace| {
                arrangement.apply(blankness.watch(checked(image(block, kspace)?.abs().eval()?)?)?)
            })?
        } else {
            data.write(run, output, &mut |block, kspace| {
                arrangement.apply(blankness.watch(checked(image(block, kspace)?)?)?)
            })?
        };

        let mut messages = findings.messages(self.scan.image_axes.len_of(Axis::Map, &self.scan.image_shape));
        messages.extend(blankness.warning(stored, reconstruction.chosen_method())?);
        if is_rss && self.has_map_options {
            messages.push("the method rss has no use for coil maps, so their options are left unused".into());
        }
        messages.into_iter().for_each(note);
        if run.writes_stats() {
            run.pieces.extend(findings.stats());
        }
        Ok(writer)
    }
}

/// Sets that are combined leave no last axis behind, as coils leave none.
fn arrangement(scan: &Scan, output: &Output, combines_sets: bool) -> Result<Arrangement> {
    let sets_axis = scan.image_axes.position(Axis::Map).filter(|_| combines_sets);
    let mut shape = scan.image_shape.clone();
    if let Some(axis) = sets_axis {
        shape[axis] = 1;
    }
    if output.is_opencliper {
        return crate::opencliper::arrangement(&scan.image_axes, &shape);
    }

    let mut arrangement = Arrangement::new(&scan.image_axes, &shape, scan.dialect, output.format, false);
    if sets_axis.is_some() && output.format != Format::Cfl && arrangement.picks.last() == Some(&sets_axis) {
        arrangement.picks.pop();
    }
    Ok(arrangement)
}

fn report(survey: &Survey, method: Method, note: &mut dyn FnMut(String)) {
    survey.remarks().into_iter().for_each(&mut *note);
    let sampling = if method.is_iterative() {
        format!("{:.0}% of k-space is sampled", 100.0 * survey.sampled_fraction())
    } else if survey.is_incomplete() {
        "the data are incomplete but not accelerated".to_owned()
    } else {
        "the data are fully sampled".to_owned()
    };
    note(format!("{sampling}, so the method is {method}"));
}

/// On the host.
pub fn checked<T: Inexact>(image: NDArray<T>) -> Result<NDArray<T>> {
    let image = image.on(&Device::cpu());
    // The FFT spreads any such value over its whole image.
    if image.is_finite().min(..).item()? == 0 {
        return Err(Error::invalid("the k-space or the maps hold NaN, infinity, or values beyond single precision"));
    }
    Ok(image)
}
