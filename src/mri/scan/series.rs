//! Making echoes, or the like, the series that is solved jointly.
//!
//! Every step of a reconstruction takes the axis `time` for the series, and all that is not space or coils for independent pieces. So
//! another axis becomes the series by exchanging its name with `time`. No element moves, and the image gets the true names back.

use crate::mri::{Axis, AxisNames, ImageLayout, Scan};

impl Axis {
    /// The axes that can be a series.
    pub(crate) const SERIES: [Self; 4] = [Self::Echo, Self::Time, Self::Rep, Self::Set];

    /// What several indices of a [series](Self::SERIES) along this axis are called.
    pub(crate) fn plural(self) -> &'static str {
        match self {
            Self::Echo => "echoes",
            Self::Rep => "repetitions",
            Self::Set => "sets",
            _ => "frames",
        }
    }
}

impl<Values, Mask> Scan<Values, Mask> {
    /// Makes `axis` the series, of a scan that has none settled yet.
    pub(crate) fn make_series(&mut self, axis: Axis) {
        self.internal.series = Some(axis);
        self.axes = self.true_names(&self.axes);
    }

    /// The true name of the axis that is the series.
    pub(crate) fn series_axis(&self) -> Axis {
        self.internal.series.unwrap_or(Axis::Time)
    }

    /// What a solver finds for the scan's `image`. With a basis, that has the coefficients along `time`.
    pub(crate) fn solved_for(&self, image: ImageLayout) -> ImageLayout {
        match &self.internal.basis {
            Some(basis) => image.with_len(Axis::Time, basis.coefficients()),
            None => image,
        }
    }

    /// The true name of the axis that the scan calls `name`.
    pub(crate) fn true_name(&self, name: Axis) -> Axis {
        match name {
            Axis::Time => self.series_axis(),
            _ if name == self.series_axis() => Axis::Time,
            _ => name,
        }
    }

    /// The true names of the `axes` of the scan's k-space or image.
    pub(crate) fn true_names(&self, axes: &AxisNames) -> AxisNames {
        let names: Vec<Axis> = axes.as_slice().iter().map(|&name| self.true_name(name)).collect();
        AxisNames::new(&names).expect("an exchange of names repeats none")
    }
}
