//! What one image has of its k-space, whether that is partial Fourier, and the windows that follow from it.
//!
//! An image's profile along an axis has, for each index, the greatest magnitude of the samples there. The band is the part of k-space
//! that is measured on both sides of the echo. An index's opposite lies as far from the echo on its other side.

use std::f32::consts::FRAC_PI_2;
use std::ops::RangeInclusive;

use crate::mri::Axis;
use crate::mri::scan::gaps::Span;
use crate::ops::{Expr, Fft};
use crate::{NDArray, Result};

/// A band that reaches this many indices past the echo always gives a usable phase.
const AMPLE_BAND: usize = 8;
/// A band that reaches fewer indices past the echo never does.
const NARROWEST_BAND: usize = 3;
/// One between the two does if the echo has fallen to this share of its peak by the band's end.
const FADED_ECHO: f32 = 0.2;
/// The echo is off the centre if it is this many times as strong as anything near the centre.
const DISPLACED_ECHO: f32 = 2.0;

/// What an image has of its k-space.
pub(super) struct Extent {
    /// The axes of space.
    pub axes: Vec<AxisExtent>,
    pub coil_axis: Option<usize>,
    /// How many axes the k-space's array has.
    pub rank: usize,
    /// The greatest magnitude of any sample.
    pub peak: f32,
}

/// What an image has of one axis of its k-space.
pub(super) struct AxisExtent {
    name: Axis,
    /// Which of the array's axes it is.
    pub position: usize,
    pub span: Span,
    /// Whether the line after the span's last was measured too, and lies at index 0.
    pub has_wrapped_line: bool,
    /// The index that k-space is taken to be symmetric about.
    pub echo: usize,
    pub coverage: Coverage,
}

/// Whether an axis has a side to fill.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Coverage {
    /// Its samples reach about as far to both sides, as in a full scan and with a lowered resolution.
    Symmetric,
    /// One side is missing, and can be filled.
    Partial,
    /// One side is missing, and the band is too narrow to give the phase.
    TooNarrow,
}

impl AxisExtent {
    /// The extent of an image that has `profile` along the axis `name`, which is at `position` in its array.
    pub fn of(name: Axis, position: usize, profile: &[f32]) -> Self {
        let len = profile.len();
        let sampled: Vec<usize> = (0..len).filter(|&index| profile[index] > 0.0).collect();
        let span = Span::of(&sampled, len).unwrap_or(Span::whole(len));
        let brightest = sampled.iter().copied().max_by(|&a, &b| profile[a].total_cmp(&profile[b])).unwrap_or(len / 2);
        let has_wrapped_line = span.first > 0 && profile[0] > 0.0;
        let mut extent =
            Self { name, position, span, has_wrapped_line, echo: brightest, coverage: Coverage::Symmetric };
        if !span.is_partial_fourier() {
            return extent;
        }

        // The brightest sample of a wide echo may be anywhere in it, so the centre has the benefit of the doubt.
        extent.echo = len / 2;
        let near = extent.half_band() / 2;
        let near_centre = profile[len / 2 - near..=len / 2 + near].iter().copied().fold(0.0, f32::max);
        if profile[brightest] > DISPLACED_ECHO * near_centre {
            extent.echo = brightest;
        }
        if extent.reach() == (span.first..=span.last) {
            return extent;
        }

        let short_end = if extent.lacks_start() { span.first } else { span.last };
        let has_faded = profile[short_end] <= FADED_ECHO * profile[brightest];
        let least_band = if has_faded { NARROWEST_BAND } else { AMPLE_BAND };
        extent.coverage = if extent.half_band() >= least_band { Coverage::Partial } else { Coverage::TooNarrow };
        extent
    }

    /// How many indices the samples reach past the echo on their shorter side.
    pub fn half_band(&self) -> usize {
        (self.echo - self.span.first).min(self.span.last - self.echo)
    }

    /// How many indices the samples reach past the echo on their longer side.
    fn long_side(&self) -> usize {
        (self.echo - self.span.first).max(self.span.last - self.echo)
    }

    /// Whether the shorter side is that of the low indices.
    pub fn lacks_start(&self) -> bool {
        self.echo - self.span.first < self.span.last - self.echo
    }

    /// The indices that are within the samples' span, or opposite to one that is. Zero padding lies beyond them.
    fn reach(&self) -> RangeInclusive<usize> {
        self.echo.saturating_sub(self.long_side())..=(self.echo + self.long_side()).min(self.span.len - 1)
    }

    /// Whether `index` is within the samples' span, or is a line that has wrapped around.
    pub fn has(&self, index: usize) -> bool {
        (self.span.first..=self.span.last).contains(&index) || (index == 0 && self.has_wrapped_line)
    }

    /// A window about the echo at `index`. It is 0 beyond `half_width`, and falls to that over the outer share `taper` of it.
    pub fn window(&self, index: usize, half_width: f32, taper: f32) -> f32 {
        let distance = index.abs_diff(self.echo) as f32 / (half_width + 1.0);
        if distance >= 1.0 {
            return 0.0;
        }
        let into_taper = ((distance - 1.0) / taper + 1.0).max(0.0);
        (FRAC_PI_2 * into_taper).cos().powi(2)
    }
}

impl Extent {
    /// Whether any axis has a side that can be filled.
    pub fn is_partial(&self) -> bool {
        self.partial_axes().next().is_some()
    }

    /// The axes that have a side that can be filled.
    pub fn partial_axes(&self) -> impl Iterator<Item = &AxisExtent> {
        self.axes.iter().filter(|axis| axis.coverage == Coverage::Partial)
    }

    /// The axes that have a side that can be filled, as in "x and y".
    pub fn names_of_partial_axes(&self) -> String {
        self.names_of(Coverage::Partial)
    }

    /// The axes that lack a side that cannot be filled, as in "x and y".
    pub fn names_of_too_narrow_axes(&self) -> String {
        self.names_of(Coverage::TooNarrow)
    }

    fn names_of(&self, coverage: Coverage) -> String {
        let chosen = self.axes.iter().filter(|axis| axis.coverage == coverage);
        let mut names: Vec<String> = chosen.map(|axis| axis.name.to_string()).collect();
        names.sort();
        names.join(" and ")
    }

    /// The positions of the axes of space.
    pub fn space(&self) -> Vec<usize> {
        self.axes.iter().map(|axis| axis.position).collect()
    }

    /// The transform from coil images to k-space.
    pub fn forward_fft(&self) -> Fft {
        Fft::forward(&self.space()).centered()
    }

    /// The transform from k-space to coil images.
    pub fn inverse_fft(&self) -> Fft {
        Fft::inverse(&self.space()).centered()
    }

    /// The product over the axes of space of the `weight` that each gives its indices.
    pub fn weights(&self, weight: impl Fn(&AxisExtent, usize) -> f32) -> Result<Expr<'static, f32>> {
        let mut product = NDArray::full(vec![1; self.rank], 1.0f32)? * 1.0f32;
        for axis in &self.axes {
            let mut shape = vec![1; self.rank];
            shape[axis.position] = axis.span.len;
            product = product * NDArray::from_fn(shape, |index| weight(axis, index[axis.position]))?;
        }
        Ok(product)
    }

    /// A flag for each point of k-space, which is 1 where it is to be filled.
    pub fn missing(&self) -> Result<Expr<'static, u32>> {
        let measured = self.weights(|axis, index| f32::from(axis.has(index)))?;
        let reached = self.weights(|axis, index| match axis.coverage {
            Coverage::Partial => f32::from(axis.reach().contains(&index)),
            Coverage::Symmetric | Coverage::TooNarrow => f32::from(axis.has(index)),
        })?;
        Ok(reached.greater(measured))
    }

    /// A weight for each point of k-space, which is 0 beyond the samples along the partial axes, and otherwise 1.
    pub fn without_missing_side(&self) -> Result<Expr<'static, f32>> {
        self.weights(|axis, index| f32::from(axis.coverage != Coverage::Partial || axis.has(index)))
    }

    /// The window that keeps the band, with the outer share `taper` of it tapered. On the axes that lack nothing, it keeps `sharpness`
    /// times as large a share of the samples as the narrowest band has.
    pub fn band_window(&self, taper: f32, sharpness: f32) -> Result<Expr<'static, f32>> {
        let share_of = |axis: &AxisExtent| axis.half_band() as f32 / axis.long_side() as f32;
        let least_share = self.partial_axes().map(share_of).fold(1.0, f32::min);
        self.weights(|axis, index| {
            let half_width = match axis.coverage {
                Coverage::Partial => axis.half_band() as f32,
                // An axis of a few partitions is kept nearly whole.
                _ => (sharpness * least_share * axis.long_side() as f32).max(AMPLE_BAND as f32),
            };
            axis.window(index, half_width, taper)
        })
    }
}
