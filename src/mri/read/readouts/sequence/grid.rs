//! Finding the grid that positions along one axis of k-space lie on. An *offset* is a whole number of steps from the centre.

use super::axes::SLACK;

/// The most points that a header has room for on one axis.
pub(super) const MOST_POINTS: f64 = 65_534.0;
/// No axis is undersampled or oversampled by more.
const MOST_FACTOR: f64 = 16.0;
/// More oversampling of a phase encoding shows that the field of view is defined wrongly, and then nothing is cropped.
const MOST_PHASE_OVERSAMPLING: f64 = 2.1;
/// A ratio is whole if it is within this share of a whole number. Files have six digits of an amplitude.
const WHOLE: f64 = 1e-4;
/// The samples on the flat top of a ramp-sampled readout may be further apart by this share than its grid's points.
const RAMP_SLACK: f64 = 0.05;

/// The points along one axis.
#[derive(Clone, Copy)]
pub(super) struct AxisGrid {
    /// From one point to the next, in cycles per metre.
    pub spacing: f64,
    /// The share of a step by which the point with the offset 0 lies beyond the centre. It only tilts the image's phase.
    shift: f64,
    pub len: usize,
    /// The image's length, without oversampling.
    pub wanted_len: usize,
}

impl AxisGrid {
    /// An axis that is not encoded, and is `width` metres wide.
    pub fn single_point(width: f64) -> Self {
        Self { spacing: width.recip(), shift: 0.0, len: 1, wanted_len: 1 }
    }

    /// The grid that has the `ends` of readouts with so many `samples`, which are `step` apart, if there is one.
    pub fn of_readouts(ends: &[f64], samples: usize, step: f64, field_of_view: Option<f64>) -> Option<Self> {
        let mut spacing = step;
        if let Some(width) = field_of_view {
            let oversampling = (step * width).recip();
            if (oversampling / oversampling.round() - 1.0).abs() < WHOLE {
                spacing = (oversampling.round() * width).recip();
            }
        }
        let mut grid = Self::with_spacing(ends, spacing, true)?;
        // Readouts that run both ways may end at -N / 2 and at N / 2, which are one point of a matrix of N.
        if samples.is_multiple_of(2) && grid.len == samples + 1 {
            grid.len = samples;
            grid.wanted_len = samples;
        }
        Some(grid.cropped(field_of_view, MOST_FACTOR))
    }

    /// The grid that readouts with uneven steps are moved to. They `reach` so far from the centre.
    pub fn for_ramps(reach: f64, longest_step: f64, field_of_view: Option<f64>) -> Option<Self> {
        let widest = longest_step.recip();
        let width = field_of_view.filter(|width| *width <= widest * (1.0 + RAMP_SLACK)).unwrap_or(widest);
        let oversampling = (widest / width + RAMP_SLACK).floor().clamp(1.0, MOST_FACTOR);
        // Samples end up to half a step short of the edge.
        let wanted_len = 2.0 * (reach * width + 0.25).round().max(1.0);
        let len = wanted_len * oversampling;
        let spacing = (width * oversampling).recip();
        (len <= MOST_POINTS).then_some(Self { spacing, shift: 0.0, len: len as usize, wanted_len: wanted_len as usize })
    }

    /// The grid of a phase encoding with `positions`, if they are on one. Those that differ by `slack` at most are the same.
    pub fn of_lines(mut positions: Vec<f64>, slack: f64, field_of_view: Option<f64>) -> Option<Self> {
        positions.sort_by(f64::total_cmp);
        positions.dedup_by(|next, kept| *next - *kept <= slack);
        let gaps = positions.windows(2).map(|pair| pair[1] - pair[0]);
        let least_gap = gaps.clone().min_by(f64::total_cmp)?;
        let short_gaps: Vec<f64> = gaps.filter(|&gap| gap <= least_gap * (1.0 + SLACK)).collect();
        let mean_gap = short_gaps.iter().sum::<f64>() / short_gaps.len() as f64;

        // Lines that skip some of the field of view's points are undersampled, so its grid is tried first.
        let mut spacings = Vec::new();
        if let Some(width) = field_of_view.filter(|width| (0.9..=MOST_FACTOR).contains(&(mean_gap * width))) {
            spacings.push(width.recip());
        }
        spacings.push(mean_gap);
        let grid = spacings.into_iter().find_map(|spacing| Self::with_spacing(&positions, spacing, false))?;
        let is_believable = grid.len as f64 <= MOST_FACTOR * MOST_FACTOR * positions.len() as f64;
        is_believable.then(|| grid.cropped(field_of_view, MOST_PHASE_OVERSAMPLING))
    }

    /// The least grid with `spacing` that has all `positions`. They are distinct, unless they `are_ends` of what is sampled.
    fn with_spacing(positions: &[f64], spacing: f64, are_ends: bool) -> Option<Self> {
        let steps = positions.iter().copied().min_by(|a, b| a.abs().total_cmp(&b.abs()))? / spacing;
        // A position halfway between two points counts as the lower.
        let mut grid = Self { spacing, shift: steps - (steps + 0.25).floor(), len: 0, wanted_len: 0 };
        let offsets: Vec<isize> = positions.iter().map(|&position| grid.offset(position)).collect::<Option<_>>()?;
        let mut low = *offsets.iter().min()?;
        let mut high = *offsets.iter().max()?;
        if low + high == -2 && grid.shift > 0.25 {
            grid.shift -= 1.0;
            low += 1;
            high += 1;
        }

        let reach = high.max(-low) as usize;
        let span = (high - low + 1) as usize;
        let has_gaps = !are_ends && positions.len() < span;
        let is_whole = span >= 2 * reach && !has_gaps;
        grid.len = match (is_whole, low == -high) {
            (true, _) => span,
            (false, true) => 2 * reach + 2,
            // Partial Fourier does not tell whether the far side ends at N / 2 or one short of it. Most matrices are multiples of 4.
            (false, false) => (2 * reach).next_multiple_of(4),
        };
        grid.wanted_len = grid.len;
        Some(grid)
    }

    /// This grid, with an image of the `field_of_view`, unless that implies more than `most_oversampling`.
    fn cropped(mut self, field_of_view: Option<f64>, most_oversampling: f64) -> Self {
        let oversampling = field_of_view.map_or(1.0, |width| (self.spacing * width).recip());
        if (1.0..=most_oversampling).contains(&oversampling) {
            self.wanted_len = (self.len as f64 / oversampling).round().max(1.0) as usize;
        }
        self
    }

    /// How many steps `position` is from the point with the offset 0.
    pub fn steps(&self, position: f64) -> f64 {
        if self.len == 1 { 0.0 } else { position / self.spacing - self.shift }
    }

    /// The offset of `position`, if that is on the grid or on its continuation.
    pub fn offset(&self, position: f64) -> Option<isize> {
        let steps = self.steps(position);
        ((steps - steps.round()).abs() <= SLACK && steps.abs() < MOST_POINTS / 2.0 - 2.0)
            .then(|| steps.round() as isize)
    }

    /// The counter of the line at `position`, if it is on the grid. That of the centre is half the length.
    pub fn counter(&self, position: f64) -> Option<u16> {
        u16::try_from(self.offset(position)? + self.len as isize / 2).ok()
    }
}
