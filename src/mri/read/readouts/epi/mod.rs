//! Echo-planar imaging (EPI): turning its readouts into ordinary Cartesian lines, before they are assembled.
//!
//! EPI samples while its gradient still ramps, so the samples are unevenly spaced, and are *regridded*. Every other line runs
//! backwards, and any mismatch between the two directions gives a *ghost*, which is a copy of the object half a field of view away.
//! These words are used throughout:
//!
//! - A *line* is a readout with phase encoding, whether for an image or for a reference. A *navigator* is one without.
//! - A *sweep* is where along x the samples of a readout lie. Most scans have two: one forward and one back.
//! - A *profile* is a readout's Fourier transform, which is a function of the position x in the image.

mod averages;
mod directions;
mod echoes;
mod ghosts;
mod profiles;
mod source;
mod sweeps;

use std::sync::Arc;

use self::ghosts::Ghosts;
pub(super) use self::ghosts::UNCORRECTED_GHOSTS;
use self::profiles::Profiles;
use self::source::CorrectedSource;
use self::sweeps::Sweeps;
use super::log::{Arrangement, Footprint};
use super::measurement::Measurement;
use super::readout_header::ReadoutHeader;
use super::scan_header::ScanHeader;
use crate::mri::ReadoutPurpose;
use crate::mri::read::contents::ReadOptions;
use crate::{Complex32, NDArray, Result};

/// A measurement that is ready to be assembled. It has the rows of the one that it was made from.
pub(super) struct Corrected {
    pub measurement: Arc<Measurement>,
    /// Whether the phase-correction readouts have served.
    pub uses_navigators: bool,
    /// For each row, whether it ran backwards and has been flipped. It is empty if nothing was changed.
    flipped: Vec<bool>,
    /// The ghosts that are taken out of the lines, with the profiles that they are estimated from.
    ghosts: Option<(Arc<Ghosts>, Arc<Profiles>)>,
}

/// Regrids the lines of `measured` and corrects their ghosts. A scan that needs neither is left as it is.
///
/// # Errors
/// If it may be ramp-sampled, and its samples' positions are unknown or impossible.
pub(super) fn correct(measured: &Arc<Measurement>, options: ReadOptions) -> Result<Corrected> {
    let unchanged =
        Corrected { measurement: measured.clone(), uses_navigators: false, flipped: Vec::new(), ghosts: None };
    let Some(sweeps) = Sweeps::find(measured, options)? else { return Ok(unchanged) };
    let flipped: Vec<bool> = (0..measured.readouts.len()).map(|row| sweeps.is_reversed(row)).collect();

    let profiles = Arc::new(Profiles::new(measured, sweeps)?);
    let mut readouts = corrected_readouts(measured, &profiles);
    let mut header = corrected_header(measured, &profiles);
    header.remarks.extend(echoes::number_echoes(&mut readouts, measured.image_encoding()?));
    let ghosts = Arc::new(Ghosts::new(&profiles, &readouts, options.keeps_ghosts, &mut header.remarks)?);
    let uses_navigators = ghosts.uses_navigators();

    let source = CorrectedSource { header, readouts, profiles: profiles.clone(), ghosts: ghosts.clone() };
    let mut measurement = Measurement::new(&measured.path, Box::new(source))?;
    averages::separate_if_they_cancel(&mut measurement)?;
    Ok(Corrected { measurement: Arc::new(measurement), uses_navigators, flipped, ghosts: Some((ghosts, profiles)) })
}

/// Whether `readout` is a line of an image or of any kind of reference.
fn is_line(readout: &ReadoutHeader) -> bool {
    use ReadoutPurpose::{
        Dummy, Feedback, Navigator, Noise, PhaseCorrection, PhaseStabilisation, SurfaceCoilCorrection,
    };
    let others = [Noise, Navigator, PhaseCorrection, Feedback, Dummy, SurfaceCoilCorrection, PhaseStabilisation];
    readout.has_samples() && !others.contains(&readout.purpose)
}

/// Whether `readout` is one that ghosts can be estimated from.
fn is_navigator(readout: &ReadoutHeader) -> bool {
    readout.has_samples() && readout.purpose == ReadoutPurpose::PhaseCorrection
}

/// The headers that the readouts have once the lines are on the grid and run forward.
fn corrected_readouts(measured: &Measurement, profiles: &Profiles) -> Vec<ReadoutHeader> {
    let mut readouts = measured.readouts.to_vec();
    for (row, readout) in readouts.iter_mut().enumerate() {
        readout.trajectory_columns = 0;
        if let Some(span) = profiles.span_of_line(row) {
            readout.is_reversed = false;
            readout.samples = span.len() as u16;
            readout.centre_sample = (-span.start).max(0) as u16;
            readout.discarded_at_start = 0;
            readout.discarded_at_end = 0;
        } else if is_line(readout) && !readout.is_image() && !profiles.sweeps.are_on_grid {
            // A reference line that cannot be brought to the images' grid is of no use.
            readout.discarded_at_start = readout.samples;
        }
    }

    let [along_y, along_z] = &profiles.sweeps.true_steps;
    for &(row, step) in along_y {
        readouts[row].counters.line = step;
    }
    for &(row, step) in along_z {
        readouts[row].counters.partition = step;
    }
    readouts
}

/// The scan's header once the lines are on the grid.
fn corrected_header(measured: &Measurement, profiles: &Profiles) -> ScanHeader {
    let mut header = measured.header.clone();
    header.remarks.extend(profiles.sweeps.remarks.iter().cloned());
    for (row, readout) in measured.readouts.iter().enumerate() {
        let Some(encoding) = header.encodings.get_mut(usize::from(readout.encoding)) else { continue };
        if let Some(field_of_view) = profiles.field_of_view
            && profiles.span_of_line(row).is_some()
        {
            encoding.encoded.matrix[0] = profiles.width;
            encoding.encoded.field_of_view[0] = field_of_view;
        }
    }

    for (axis, steps) in profiles.sweeps.true_steps.iter().enumerate() {
        let Some(&(row, _)) = steps.first() else { continue };
        let encoding = &mut header.encodings[usize::from(measured.readouts[row].encoding)];
        encoding.centres[axis] = Some(encoding.encoded.matrix[axis + 1] / 2);
        encoding.step_limits[axis] = None;
        header.centre_counters = None;
    }
    header
}

impl Corrected {
    /// Whether the line in `row` ran backwards, and has been flipped.
    pub fn is_flipped(&self, row: usize) -> bool {
        self.flipped.get(row) == Some(&true)
    }

    /// The factors that take the ghost out of the reversed lines of the shot of `row`, if it is corrected. They are coils × `width`
    /// pixels across the encoded field of view.
    pub fn remedy_of(&self, row: usize, width: usize) -> Result<Option<NDArray<Complex32>>> {
        let Some((ghosts, profiles)) = &self.ghosts else { return Ok(None) };
        let Some(origin) = ghosts.origin_of(row) else { return Ok(None) };
        let coils = self.measurement.coils;
        NDArray::from_vec([coils, width], ghosts.ghost(origin, profiles)?.remedy(true, coils, width)).map(Some)
    }

    /// What correcting the line in `row` multiplies its noise's root mean square by, if it is corrected.
    pub fn noise_gain(&self, row: usize) -> Result<Option<f32>> {
        self.ghosts.as_ref().map_or(Ok(None), |(_, profiles)| profiles.noise_gain(row))
    }

    /// The `arrangement` of the corrected lines, with the directions that they were measured in.
    pub fn as_measured(&self, arrangement: Arc<dyn Arrangement>) -> Arc<dyn Arrangement> {
        if self.flipped.is_empty() {
            return arrangement;
        }
        Arc::new(MeasuredDirections { arrangement, flipped: self.flipped.clone() })
    }
}

/// An arrangement of lines that all run forward, which remembers the rows that did not.
struct MeasuredDirections {
    arrangement: Arc<dyn Arrangement>,
    flipped: Vec<bool>,
}

impl Arrangement for MeasuredDirections {
    fn each_footprint(&self, visit: &mut dyn FnMut(Footprint)) {
        self.arrangement.each_footprint(&mut |footprint| {
            let is_reversed = footprint.is_reversed || self.flipped[footprint.row];
            visit(Footprint { is_reversed, ..footprint });
        });
    }
}
