//! Which axis of a scan is the series that is solved jointly, and the settings for that.

use super::Reconstruction;
use crate::mri::{Axis, Scan};
use crate::{Error, Result};

impl Reconstruction {
    /// Chooses the axis whose images are solved jointly: [`Axis::Echo`], `Time`, `Rep` or `Set`. They share their coil maps, virtual coils
    /// and weights, and a regulariser for series runs along them. The others of those four axes then hold independent pieces.
    ///
    /// By default it is time. Steps of your own find the series under the name `time`, and any frames under the name of `axis`. The
    /// image has the scan's own names.
    ///
    /// ```
    /// use larmor::mri::{Axis, Reconstruction, Regulariser};
    /// let across_echoes = Reconstruction::default().series(Axis::Echo).regulariser(Regulariser::TemporalVariation(0.005));
    /// ```
    pub fn series(self, axis: Axis) -> Self {
        Self { series: Some(axis), ..self }
    }

    /// Settles the series of `scan`, whose k-space has `shape`, unless that has been done.
    pub(crate) fn settle_series<V, M>(&self, scan: &mut Scan<V, M>, shape: &[usize]) -> Result<()> {
        if scan.internal.series.is_some() {
            return Ok(());
        }
        let len_of = |axis: Axis| scan.axes.len_of(axis, shape);
        let series = self.series.unwrap_or(Axis::Time);
        if !Axis::SERIES.contains(&series) {
            return Err(Error::invalid(format!("the series is along echo, time, rep or set, and not along {series}")));
        }
        if series != Axis::Time && len_of(series) == 1 {
            return Err(Error::invalid(format!(
                "the series is to be along {series}, and data of shape {shape:?} with axes {} do not have several {}",
                scan.axes,
                series.plural()
            )));
        }

        if series != Axis::Time && len_of(Axis::Time) > 1 {
            let remark = format!("the {} are the series, so each frame is solved by itself", series.plural());
            scan.remarks.push(remark);
        }
        scan.make_series(series);
        Ok(())
    }
}
