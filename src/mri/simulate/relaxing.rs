//! A phantom's series of echo times or inversion times.

use super::object;
use crate::mri::{Axis, AxisNames, Phantom, Relaxation};
use crate::{Complex32, Error, NDArray, Order, Result};

impl Phantom {
    /// Keeps the head still, and lets it relax over a series with an echo for each of the times of `relaxation`, which are milliseconds.
    /// Its T2 ranges from 25 to 300, and its T1 from 300 to 3,000. An inversion is perfect.
    ///
    /// Cartesian [sampling](Self::sampling) is new in each echo. So is a [trajectory](Self::trajectory) that has a frame for each.
    pub fn relaxation(mut self, relaxation: Relaxation) -> Self {
        self.frames = relaxation.times().len();
        self.series_axis = Axis::Echo;
        self.relaxation = Some(relaxation);
        self
    }

    /// Names the axis of the series, which is [`Axis::Echo`] or [`Axis::Time`]. Call it after [`relaxation`](Self::relaxation), which
    /// chooses the echoes.
    pub fn along(mut self, axis: Axis) -> Self {
        self.series_axis = axis;
        self
    }

    pub(super) fn check_series(&self) -> Result<()> {
        let axis = self.series_axis;
        if !matches!(axis, Axis::Echo | Axis::Time) {
            return Err(Error::invalid(format!("a phantom's series lies along 'echo' or 'time', not '{axis}'")));
        }
        let times = self.relaxation.as_ref().map_or(self.frames, |relaxation| relaxation.times().len());
        if times != self.frames {
            return Err(Error::invalid(format!("a phantom cannot have {} frames and {times} times", self.frames)));
        }
        Ok(())
    }

    /// The names of a scan's axes: the `first` four, and then that of the series.
    pub(super) fn axis_names(&self, first: [Axis; 4]) -> Result<AxisNames> {
        AxisNames::new(&[&first[..], &[self.series_axis]].concat())
    }

    /// Lets `series`, which has the head at rest in each echo, relax. Returns the relaxation times.
    pub(super) fn relax(&self, series: &mut NDArray<Complex32>, relaxation: &Relaxation) -> Result<NDArray<f32>> {
        let model = relaxation.model();
        let time_at = object::relaxation_time(model);
        let shape = crate::shape![self.size, 1, 1].with_order(Order::ColumnMajor);
        let true_times = NDArray::from_fn(shape, |index| time_at(self.position(index)).unwrap_or(0.0) as f32)?;

        let times = true_times.host()?;
        let signal = NDArray::from_fn((series.shape(), Order::ColumnMajor), |index| {
            let &[x, y, z, _, echo] = index else { unreachable!("a series has five axes") };
            let relaxation_time = f64::from(times[[x, y, z, 0, 0]]);
            if relaxation_time > 0.0 { model.signal(relaxation.times()[echo], relaxation_time) as f32 } else { 0.0 }
        })?;

        series.update(|series| series * &signal)?;
        Ok(true_times.on(&self.device))
    }
}
