//! The matrix and the field of view that a sequence encodes, and whether its readouts lie on a grid.

use std::collections::HashMap;

use super::axes::{Axes, SLACK};
use super::counters::Counters;
use super::events::{Events, Track, range_of};
use super::grid::{AxisGrid, MOST_POINTS};
use crate::mri::ReadoutPurpose;
use crate::mri::read::pulseq::Vector;
use crate::mri::read::readouts::readout_header::ReadoutHeader;
use crate::mri::read::readouts::scan_header::{Encoding, Space, TrajectoryKind};
use crate::{Error, Result};

/// A trajectory may be beyond the edge of its matrix by this share, which the rounding in a file can cause.
const EDGE_SLACK: f64 = 5e-5;
/// Axes along which a trajectory reaches this share of its farthest have one resolution. A few spokes need not hit each axis.
const ISOTROPIC: f64 = 0.9;
/// No acceleration leaves more pixels for each sample.
const MOST_PIXELS_PER_SAMPLE: f64 = 4096.0;
/// The number of an encoding that no header has, for reference lines that do not fit the image's.
const FOREIGN_ENCODING: u16 = 1;

/// How readouts lie on the grid.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Sampling {
    /// Every sample is on it.
    Cartesian,
    /// Every sample is on it, and an image has lines that run both ways, as in EPI.
    BothWays,
    /// The readouts are on its lines, and their samples are not on its points.
    Uneven,
    OffGrid,
}

pub(super) struct Layout {
    pub axes: Axes,
    pub sampling: Sampling,
    grids: [AxisGrid; 3],
    /// Whether the field of view is only inferred, since the sequence defines none.
    lacks_field_of_view: bool,
}

impl Layout {
    /// Lays out the image `events`. If they are `segmented` into several rows each, those are no whole lines.
    pub fn new(events: &Events, axes: Axes, is_segmented: bool) -> Result<Self> {
        let defined = events.playout.field_of_view();
        let widths = axes.order.map(|axis| defined[axis]);
        let lacks_field_of_view = widths[..axes.encoded].contains(&None);
        if axes.are_lines
            && !is_segmented
            && let Some(y) = phase_grid(events, &axes, 1, widths[1])
            && let Some(z) = phase_grid(events, &axes, 2, widths[2])
            && let Some((x, sampling)) = readout_grid(events, axes.order[0], widths[0])
        {
            return Ok(Self { axes, sampling, grids: [x, y, z], lacks_field_of_view });
        }
        Ok(Self { axes, sampling: Sampling::OffGrid, grids: image_grids(events, &axes, widths)?, lacks_field_of_view })
    }

    /// Finds out whether any image has lines that run both ways.
    pub fn note_polarities(&mut self, events: &Events, counters: &Counters) {
        let mut first_polarities = HashMap::new();
        for event in events.images() {
            let falls = events.track(event).falls(self.axes.order[0]);
            let first = *first_polarities.entry(counters.frame_of(event)).or_insert(falls);
            if first != falls && self.sampling == Sampling::Cartesian {
                self.sampling = Sampling::BothWays;
            }
        }
    }

    /// The line and the partition of `track`, if it is along a line of the grid.
    pub fn line_of(&self, track: &Track) -> Option<[u16; 2]> {
        if self.sampling == Sampling::OffGrid || !self.axes.is_line(track) {
            return None;
        }
        let [_, y, z] = self.axes.in_image(track.middle);
        Some([self.grids[1].counter(y)?, self.grids[2].counter(z)?])
    }

    /// Gives `readout`, which has its purpose, the place in k-space of `track`.
    pub fn place(&self, readout: &mut ReadoutHeader, track: &Track) {
        readout.encoding = 0;
        readout.trajectory_columns = self.columns() as u16;
        readout.is_reversed = false;
        if self.sampling == Sampling::OffGrid {
            return;
        }

        let x = self.axes.order[0];
        readout.is_reversed = track.falls(x);
        let centre_sample = match self.sampling {
            Sampling::Uneven => self.axes.is_line(track).then(|| sample_nearest_centre(track, x)),
            _ => centre_sample_on(&self.grids[0], track, x),
        };
        readout.centre_sample = centre_sample.unwrap_or(readout.samples / 2);

        let line = self.line_of(track).filter(|_| centre_sample.is_some());
        if let Some([line, partition]) = line {
            readout.counters.line = line;
            readout.counters.partition = partition;
        }
        let is_epi_navigator = self.columns() == 1 && self.axes.is_line(track);
        match readout.purpose {
            ReadoutPurpose::Calibration if line.is_none() => readout.encoding = FOREIGN_ENCODING,
            ReadoutPurpose::Navigator if is_epi_navigator => readout.purpose = ReadoutPurpose::PhaseCorrection,
            _ => {}
        }
    }

    /// How many coordinates the assembly needs of each sample.
    fn columns(&self) -> usize {
        match self.sampling {
            Sampling::Cartesian => 0,
            Sampling::BothWays | Sampling::Uneven => 1,
            Sampling::OffGrid => self.axes.encoded.max(2),
        }
    }

    /// Adds the `coordinates` of the sample at `position` that the assembly needs, in steps of the grid.
    pub fn push_point(&self, position: Vector, coordinates: &mut Vec<f32>) {
        let position = self.axes.in_image(position);
        coordinates.extend((0..self.columns()).map(|axis| self.grids[axis].steps(position[axis]) as f32));
    }

    /// The encoding, whose slices have `thickness` in metres unless it is of a volume.
    pub fn encoding(&self, thickness: f64) -> Encoding {
        let mut pixels_mm = self.grids.map(|grid| 1000.0 / (grid.spacing * grid.len as f64));
        if !self.axes.is_volume() {
            pixels_mm[2] = 1000.0 * thickness;
        }
        let space = |matrix: [usize; 3]| Space {
            matrix,
            field_of_view: [0, 1, 2].map(|axis| matrix[axis] as f64 * pixels_mm[axis]),
        };
        Encoding {
            encoded: space(self.grids.map(|grid| grid.len)),
            recon: space(self.grids.map(|grid| grid.wanted_len)),
            centres: [Some(self.grids[1].len / 2), Some(self.grids[2].len / 2)],
            trajectory: match self.sampling {
                Sampling::Cartesian => TrajectoryKind::Cartesian,
                Sampling::BothWays | Sampling::Uneven => TrajectoryKind::Epi,
                Sampling::OffGrid => TrajectoryKind::Other("non-cartesian".into()),
            },
            is_from_sequence: true,
            ..Encoding::default()
        }
    }

    /// What has been made of the sequence, in a sentence for the user.
    pub fn describe(&self) -> String {
        let recon = self.encoding(0.0).recon;
        let listed = |item: &dyn Fn(usize) -> String| (0..self.axes.encoded).map(item).collect::<Vec<_>>();
        let matrix = listed(&|axis| recon.matrix[axis].to_string()).join(" x ");
        let widths = listed(&|axis| format!("{:.0}", recon.field_of_view[axis])).join(" x ");
        let names = listed(&|axis| ["x", "y", "z"][self.axes.order[axis]].to_owned()).join(", ");
        let sampling = match self.sampling {
            Sampling::Cartesian | Sampling::BothWays => "lie on a grid",
            Sampling::Uneven => "lie on the lines of a grid",
            Sampling::OffGrid => "lie on no grid",
        };
        let source = if self.lacks_field_of_view { ", as their steps imply" } else { "" };
        format!("the sequence's samples {sampling}, and give {matrix} pixels in {widths} mm along its {names}{source}")
    }
}

/// The grid of the image's `axis`, which is y or z, if the lines are on one.
fn phase_grid(events: &Events, axes: &Axes, axis: usize, width: Option<f64>) -> Option<AxisGrid> {
    if axis >= axes.encoded {
        return Some(AxisGrid::single_point(width.unwrap_or(f64::INFINITY)));
    }
    let slack = SLACK * events.image_tracks().next()?.longest_step / 2.0;
    let position = |event: usize| events.track(event).middle[axes.order[axis]];
    let is_line = |&event: &usize| events.is_image(event) || events.purposes[event] == ReadoutPurpose::Calibration;

    // Reference lines may be all that shows the spacing of an undersampled grid, or may have a grid of their own.
    let has_all = |grid: &AxisGrid| events.images().all(|event| grid.counter(position(event)).is_some());
    let with_reference = AxisGrid::of_lines((0..events.len()).filter(is_line).map(position).collect(), slack, width);
    let without = || AxisGrid::of_lines(events.images().map(position).collect(), slack, width);
    with_reference.filter(has_all).or_else(without).filter(has_all)
}

/// The grid along the readouts, which are lines along the sequence's axis `x`, and how their samples lie on it.
fn readout_grid(events: &Events, x: usize, width: Option<f64>) -> Option<(AxisGrid, Sampling)> {
    let tracks = events.image_tracks();
    let ends: Vec<f64> = tracks.clone().flat_map(|track| [track.low[x], track.high[x]]).collect();
    let first = tracks.clone().next()?;
    let step = first.span(x) / (first.samples - 1) as f64;
    if let Some(grid) = AxisGrid::of_readouts(&ends, first.samples, step, width)
        && tracks.clone().all(|track| centre_sample_on(&grid, &track, x).is_some())
    {
        return Some((grid, Sampling::Cartesian));
    }

    // Readouts that each have only a piece of their line cannot be moved to the grid one by one.
    let passes_centre = |track: Track| track.low[x] < 0.0 && track.high[x] > 0.0;
    if !tracks.clone().all(passes_centre) {
        return None;
    }
    let [low, high] = range_of(ends.into_iter());
    let [_, longest_step] = range_of(tracks.map(|track| track.longest_step));
    Some((AxisGrid::for_ramps(high.max(-low), longest_step, width)?, Sampling::Uneven))
}

/// The sample of `track` that is at the centre, counted as if it ran forward along `x`, if all its samples are on `grid`.
fn centre_sample_on(grid: &AxisGrid, track: &Track, x: usize) -> Option<u16> {
    let low = grid.offset(track.low[x])?;
    let high = grid.offset(track.high[x])?;
    let is_on_grid = high - low + 1 == track.samples as isize && track.unevenness <= SLACK * grid.spacing;
    u16::try_from(-low).ok().filter(|_| is_on_grid)
}

/// About where the line `track` passes the centre, counted as if it ran forward along `x`.
fn sample_nearest_centre(track: &Track, x: usize) -> u16 {
    let middle = (track.samples - 1) as f64 / 2.0;
    (middle - track.middle[x] / track.longest_step).round().clamp(0.0, 2.0 * middle) as u16
}

/// The grids of the image that samples off any grid are made into. `widths` are its field of view, as far as that is defined.
fn image_grids(events: &Events, axes: &Axes, widths: [Option<f64>; 3]) -> Result<[AxisGrid; 3]> {
    let tracks = events.image_tracks();
    let reaches = axes.order.map(|axis| {
        let [low, high] = range_of(tracks.clone().flat_map(|track| [track.low[axis], track.high[axis]]));
        high.max(-low)
    });
    let [_, farthest] = range_of(reaches[..axes.encoded].iter().copied());
    let [_, longest_step] = range_of(tracks.clone().map(|track| track.longest_step));

    let mut grids = widths.map(|width| AxisGrid::single_point(width.unwrap_or(longest_step.recip())));
    let mut pixels = 1.0;
    for (axis, grid) in grids.iter_mut().enumerate().take(axes.encoded) {
        // The partitions of a stack of planes end where they end.
        let is_stacked = tracks.clone().all(|track| track.span(axes.order[axis]) <= SLACK * grid.spacing);
        let reach = if !is_stacked && reaches[axis] >= ISOTROPIC * farthest { farthest } else { reaches[axis] };
        let len = 2.0 * (reach / grid.spacing * (1.0 - EDGE_SLACK)).ceil().max(1.0);
        pixels *= if len <= MOST_POINTS { len } else { f64::INFINITY };
        grid.len = len as usize;
        grid.wanted_len = grid.len;
    }

    let samples: usize = tracks.map(|track| track.samples).sum();
    if pixels > MOST_PIXELS_PER_SAMPLE * samples as f64 {
        return Err(Error::invalid(format!(
            "its sequence reaches {farthest:.0} cycles per metre, which in its field of view is too many pixels for {samples} samples"
        )));
    }
    Ok(grids)
}
