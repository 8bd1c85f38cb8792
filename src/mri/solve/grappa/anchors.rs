//! The places in a frame at which a kernel is applied, and what their samples tell of the noise and of the kernel.
//!
//! An anchor is a point of the measured lattice that has skipped points to fill. Powers are relative to the frame's peak.
//!
//! The coils are redundant, so that signal leaves some combinations of a kernel's sources empty. What weak anchors have in those is their
//! noise, whatever the contrast, the scale and the noise of the reference lines are. Strong anchors have more there only if the reference
//! lines are of other coils or of another place.

use rayon::prelude::*;

use super::fit::Fit;
use super::frame::{Frame, Point, PowerMap, moved};
use super::kernel::Kernel;
use super::pattern::Pattern;
use crate::Result;

/// About this many anchors are looked at. Their weakest quarter tells the noise.
const INSPECTED: usize = 1024;
/// The strongest of those anchors, which tell whether the kernel suits the frame.
const STRONGEST: usize = 32;
/// A kernel does not suit a frame if this share of the strongest anchors' power is where the reference lines have next to none.
const MOST_UNEXPLAINED: f32 = 0.2;
/// Reference lines that are noisy or have few coils leave no combination empty. The frame may have this many times as much there.
const LEEWAY: f32 = 4.0;

/// A place of the kernel.
pub(super) struct Anchor {
    pub point: Point,
    /// The mean power of those of its sources that were measured.
    pub power: f32,
    /// A bit for each source that was not measured, as at the edge of what the scan covers.
    pub missing: u128,
}

/// What a look at some of a frame's anchors has found.
pub(super) struct Inspection {
    /// The power of the noise in one sample.
    pub noise: f32,
    /// Whether the frame's coils relate to each other as those of the reference lines do.
    pub agrees_with_reference: bool,
}

/// The anchors of the frame with this `map` that have any skipped target and any measured source. Some lie just outside the matrix.
pub(super) fn find(map: &PowerMap, pattern: &Pattern, kernel: &Kernel) -> Vec<Anchor> {
    let directions = pattern.lattice.directions;
    let margin = pattern.lattice.acceleration() as i32;
    let [len_u, len_v] = directions.line(map.size);
    let mut lines = Vec::new();
    for v in -margin..len_v + margin {
        let on_row = (-margin..len_u + margin).map(|u| [u, v]);
        lines.extend(on_row.filter(|&line| pattern.lattice.copy_with(line) == pattern.copy));
    }

    let points_on = |line| (0..map.size[directions.readout]).map(move |sample| directions.point(sample, line));
    let has_work = |&point: &Point| kernel.targets.iter().any(|&offset| pattern.has_skipped(map, moved(point, offset)));
    let points = lines.into_par_iter().flat_map_iter(points_on).filter(has_work);
    points.filter_map(|point| Anchor::at(point, map, &kernel.sources)).collect()
}

impl Anchor {
    /// The anchor at `point`, unless none of its `sources` was measured.
    fn at(point: Point, map: &PowerMap, sources: &[Point]) -> Option<Self> {
        let mut sum = 0.0;
        let mut missing = 0u128;
        for (source, &offset) in sources.iter().enumerate() {
            let power = map.at(moved(point, offset));
            sum += power;
            if power == 0.0 {
                missing |= 1 << source;
            }
        }
        let measured = sources.len() - missing.count_ones() as usize;
        (measured > 0).then(|| Self { point, power: sum / measured as f32, missing })
    }
}

/// Looks at some of those `anchors` of `frame` that have the most of their sources.
pub(super) fn inspect(frame: &Frame, anchors: &[Anchor], fit: &Fit) -> Result<Inspection> {
    let fewest_missing = anchors.iter().map(|anchor| anchor.missing.count_ones()).min();
    let whole: Vec<&Anchor> =
        anchors.iter().filter(|anchor| Some(anchor.missing.count_ones()) == fewest_missing).collect();
    // An odd step does not keep to a few columns of the usual matrices.
    let step = (whole.len() / INSPECTED) | 1;
    let mut some: Vec<&Anchor> = whole.into_iter().step_by(step).collect();
    some.sort_by(|a, b| a.power.total_cmp(&b.power));

    let weakest = &some[..some.len().div_ceil(4)];
    let strongest = &some[some.len().saturating_sub(STRONGEST)..];
    let points: Vec<Point> = weakest.iter().chain(strongest).map(|anchor| anchor.point).collect();
    let unexplained = fit.unexplained_powers(frame, &points)?;
    let (of_weakest, of_strongest) = unexplained.split_at(weakest.len());

    let noise = mean(of_weakest.iter().copied());
    let strong_power = mean(strongest.iter().map(|anchor| anchor.power));
    let unexplained_share = (mean(of_strongest.iter().copied()) - noise) / strong_power;
    let disagrees = unexplained_share > MOST_UNEXPLAINED.max(LEEWAY * fit.own_unexplained_share());
    Ok(Inspection { noise, agrees_with_reference: !disagrees })
}

fn mean(values: impl ExactSizeIterator<Item = f32>) -> f32 {
    let count = values.len().max(1);
    values.sum::<f32>() / count as f32
}
