//! The gradient delays of a job's scan. Its trajectory is moved once, before any block is read, so every later step and every way of
//! streaming sees the same positions.

use super::Job;
use super::input::OpenScan;
use crate::mri::Delays;
use crate::mri::correct::delays::estimate::Estimator;
use crate::mri::correct::delays::spokes::Spokes;
use crate::mri::scan::description::Cut;
use crate::{Complex32, NDArray, Result};

/// What the user has said of the gradient delays.
#[derive(Clone, Copy, Debug)]
pub(super) enum DelaysSetting {
    Unmentioned,
    Estimated,
    Given(Delays),
}

impl Job {
    /// Corrects the trajectory of a radial scan for known gradient `delays`, as
    /// [`correct_delays`](crate::mri::Acquisition::correct_delays) does. The job fails for any other scan.
    ///
    /// By default the trajectory is used as it is, with a remark if the data show clear delays.
    pub fn delays(mut self, delays: Delays) -> Self {
        self.delays = DelaysSetting::Given(delays);
        self
    }

    /// Corrects the trajectory of a radial scan for the gradient delays that are [estimated](Delays::estimate) from its data. The
    /// [outcome](super::Outcome::delays) has them. The job fails for any other scan, and if the data do not determine them.
    pub fn estimate_delays(mut self) -> Self {
        self.delays = DelaysSetting::Estimated;
        self
    }
}

impl OpenScan {
    /// Moves the trajectory by the delays that `job` asks for, or else remarks on clear ones. `whole` is all of the k-space, if that has
    /// been read.
    pub(super) fn correct_delays(&mut self, job: &Job, whole: Option<&NDArray<Complex32>>) -> Result<()> {
        let stored = &self.stored;
        let spokes = match Spokes::of(stored, self.coil_images.size()) {
            Ok(spokes) => spokes,
            Err(_) if matches!(job.delays, DelaysSetting::Unmentioned) => return Ok(()),
            Err(error) => return Err(job.naming("delays")(error)),
        };
        let read = |cuts: &[Cut]| stored.read_taken(cuts, whole);
        let estimator = Estimator { spokes: &spokes, axes: &stored.axes, shape: stored.kspace.shape(), read: &read };

        let delays = match job.delays {
            DelaysSetting::Given(delays) => delays,
            DelaysSetting::Estimated => {
                let delays = estimator.estimate().map_err(job.naming("delays"))?;
                self.stored
                    .remarks
                    .push(format!("the gradient delays are estimated at {delays} samples, and are corrected"));
                delays
            }
            DelaysSetting::Unmentioned => {
                if let Some(delays) = estimator.clear_delays() {
                    let advice = format!("{} corrects them", job.spell("estimate_delays"));
                    self.stored.remarks.push(format!("the spokes show gradient delays of {delays} samples; {advice}"));
                }
                return Ok(());
            }
        };
        self.stored.move_spokes(&spokes, delays).map_err(job.naming("delays"))?;
        self.stored.internal.delays = Some(delays);
        Ok(())
    }
}
