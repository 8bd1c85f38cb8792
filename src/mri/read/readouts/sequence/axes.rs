//! Which of the sequence's axes are encoded, and which of them become the image's x, y and z.

use super::events::{Events, LEAST_SPAN, Track, dot, range_of};
use super::mapping::Mapping;
use crate::mri::read::pulseq::Vector;
use crate::{Error, Result};

/// The share of a step by which a position may be off its line or its place on a grid.
pub(super) const SLACK: f64 = 0.1;
/// Positions that span fewer cycles across what is excited do not resolve it: it is a slice, and no slab.
const MOST_CYCLES_IN_SLICE: f64 = 1.5;
/// A gradient lies along an axis if that has this share of it.
const ALIGNED: f64 = 0.9999;

#[derive(Clone, Copy)]
pub(super) struct Axes {
    /// The sequence's axis for each of the image's. Those that are encoded are first.
    pub order: [usize; 3],
    /// How many are encoded.
    pub encoded: usize,
    /// Whether every image readout is a line along the first.
    pub are_lines: bool,
    pub mapping: Mapping,
}

impl Axes {
    pub fn new(events: &Events, mapping: Mapping) -> Result<Self> {
        let normal = slice_normal(events)?;
        let is_encoded = [0, 1, 2].map(|axis| {
            let [low, high] = range_of(events.image_tracks().flat_map(|track| [track.low[axis], track.high[axis]]));
            Some(axis) != normal && high - low > LEAST_SPAN
        });
        let encoded = is_encoded.iter().filter(|&&is_encoded| is_encoded).count();
        if encoded == 0 {
            return Err(Error::invalid("its sequence encodes nothing within the slice"));
        }

        let mut order = mapping.axes;
        order.sort_by_key(|&axis| (!is_encoded[axis], Some(axis) == normal));
        for readout_axis in 0..encoded {
            let mut lines = Self { order, encoded, are_lines: true, mapping };
            lines.order[..=readout_axis].rotate_right(1);
            if events.image_tracks().all(|track| lines.is_line(&track)) {
                return Ok(lines);
            }
        }
        Ok(Self { order, encoded, are_lines: false, mapping })
    }

    /// Whether `track` runs one way along the image's x, and stays where it is in the others that are encoded.
    pub fn is_line(&self, track: &Track) -> bool {
        let stays = |&axis: &usize| track.span(axis) <= SLACK * track.longest_step;
        let x = self.order[0];
        track.span(x) > LEAST_SPAN && track.is_monotonic[x] && self.order[1..self.encoded].iter().all(stays)
    }

    /// The coordinates of `point` along the image's axes, with 0 for those that are not encoded.
    pub fn in_image(&self, point: Vector) -> Vector {
        [0, 1, 2].map(|axis| if axis < self.encoded { point[self.order[axis]] } else { 0.0 })
    }

    pub fn is_volume(&self) -> bool {
        self.encoded == 3
    }
}

/// How many cycles the positions of the image readouts span across what is excited, if all their excitations are selective.
pub(super) fn cycles_across_excitation(events: &Events) -> Option<f64> {
    let mut cycles = Vec::new();
    for event in events.images() {
        let excitation = events.excitation(event)?;
        let strength_sq = dot(excitation.gradient, excitation.gradient);
        if strength_sq == 0.0 {
            return None;
        }
        let track = events.track(event);
        // The thickness is the bandwidth over the gradient's strength.
        let across = |point| dot(point, excitation.gradient) * excitation.bandwidth / strength_sq;
        cycles.extend(range_of([track.first, track.middle, track.last].into_iter().map(across)));
    }
    let [low, high] = range_of(cycles.into_iter());
    Some(high - low)
}

/// The axis that is normal to the slices, unless what is excited is a slab or everything.
fn slice_normal(events: &Events) -> Result<Option<usize>> {
    if !cycles_across_excitation(events).is_some_and(|cycles| cycles < MOST_CYCLES_IN_SLICE) {
        return Ok(None);
    }
    let gradients = events.images().filter_map(|event| Some(events.excitation(event)?.gradient));
    let is_normal = |&axis: &usize| {
        gradients.clone().all(|gradient| gradient[axis].abs() >= ALIGNED * dot(gradient, gradient).sqrt())
    };
    match (0..3).find(is_normal) {
        Some(axis) => Ok(Some(axis)),
        None => Err(Error::invalid(
            "its sequence's slices are oblique to its own axes, or to one another, which is not reconstructed",
        )),
    }
}
