//! The positions of samples that are taken under a trapezoidal gradient. Times are in microseconds from the gradient's start, and an
//! area is in microseconds of its flat top.

use std::f64::consts::FRAC_PI_2;

use super::Sweep;
use crate::mri::ReadoutGradient;
use crate::mri::read::readouts::measurement::Measurement;
use crate::mri::read::readouts::readout_header::ReadoutHeader;
use crate::mri::read::readouts::scan_header::Encoding;
use crate::{Error, Result};

/// Headers round their times, so sampling may seem to last this share longer than its gradient.
const ROUNDING: f64 = 0.01;
/// A centre sample that is further from the middle than this is that of a partial echo.
const NEAR_MIDDLE: u16 = 2;

/// A readout gradient, with when it is sampled and how that fills the encoded matrix.
pub(super) struct Trapezoid {
    ramp_up: f64,
    flat_top: f64,
    ramp_down: f64,
    has_sine_ramps: bool,
    /// When sampling starts.
    start: f64,
    /// How long sampling lasts.
    sampling_time: f64,
    /// The area at which a forward readout passes the centre of k-space.
    centre_area: f64,
    /// The length in x of the encoded matrix.
    matrix_len: f64,
    /// The encoded field of view in millimetres, if the scanner shifts it as if the gradient were constant.
    shifted_field_of_view: Option<f64>,
}

impl Trapezoid {
    /// The gradient of the image lines in `rows`, or `None` if they are not sampled on its ramps.
    ///
    /// # Errors
    /// If they are or may be, and the timing is incomplete or impossible.
    pub fn if_ramp_sampled(measurement: &Measurement, encoding: &Encoding, rows: &[usize]) -> Result<Option<Self>> {
        let Some(gradient) = encoding.readout_gradient else {
            if encoding.is_epi() {
                return Err(unknown("it is EPI that may be ramp-sampled", "the timing of its ramps"));
            }
            return Ok(None);
        };
        let forward = measurement.headers_of(rows).find(|readout| !readout.is_reversed);
        let readout = forward.unwrap_or(&measurement.readouts[rows[0]]);
        let stated_time = stated_sampling_time(&gradient, readout);
        if gradient.ramp_up_us <= gradient.sampling_delay_us && !ends_on_ramp(&gradient, stated_time) {
            return Ok(None);
        }

        let Some(flat_top) = gradient.flat_top_us else {
            return Err(unknown("it is ramp-sampled EPI", "the length of its gradient's flat top"));
        };
        let ramp_up = gradient.ramp_up_us;
        let ramp_down = gradient.ramp_down_us.unwrap_or(ramp_up);
        let duration = ramp_up + flat_top + ramp_down;
        // What is not stated follows from sampling in the middle of the gradient.
        let sampling_time = stated_time.unwrap_or(duration - 2.0 * gradient.sampling_delay_us);
        let is_delay_stated = gradient.sampling_delay_us != 0.0;
        let start =
            if is_delay_stated { gradient.sampling_delay_us } else { (duration - sampling_time).max(0.0) / 2.0 };

        let are_times = [ramp_up, flat_top, ramp_down, start].iter().all(|time| (0.0..1e9).contains(time));
        if !(are_times && sampling_time >= 1.0 && start + sampling_time <= (1.0 + ROUNDING) * duration) {
            return Err(Error::invalid(format!(
                "it is ramp-sampled EPI with an impossible timing: its gradient lasts {ramp_up} + {flat_top} + {ramp_down} µs, \
                 and is sampled for {sampling_time:.1} µs after {start:.1} µs"
            )));
        }

        let field_of_view = encoding.recon.field_of_view[0] * encoding.oversampling(0);
        let is_siemens = measurement.header.has_opposite_fourier_sign;
        let mut trapezoid = Self {
            ramp_up,
            flat_top,
            ramp_down,
            has_sine_ramps: gradient.has_sine_ramps,
            start,
            sampling_time,
            centre_area: 0.0,
            matrix_len: encoding.encoded.matrix[0] as f64,
            shifted_field_of_view: (is_siemens && field_of_view > 0.0).then_some(field_of_view),
        };
        trapezoid.centre_area = trapezoid.area_at_echo(readout);
        Ok(Some(trapezoid))
    }

    /// The sweep of `readout`, unless its samples do not move through k-space.
    pub fn sweep(&self, readout: &ReadoutHeader) -> Option<Sweep> {
        let position_at = |time: f64| {
            let area = if readout.is_reversed { self.whole_area() - self.area_at(time) } else { self.area_at(time) };
            (area - self.centre_area) * self.steps_per_area()
        };
        let times: Vec<f64> = readout.kept().map(|sample| self.time_of(sample as f64, readout)).collect();
        let mut sweep = Sweep::at(times.iter().map(|&time| position_at(time)).collect());

        // Siemens moves the field of view by a constant frequency, which is right only while the gradient is constant.
        if let Some(field_of_view) = self.shifted_field_of_view {
            let middle = self.ramp_up + self.flat_top / 2.0;
            let speed = if readout.is_reversed { -self.steps_per_area() } else { self.steps_per_area() };
            let lag_at = |time: f64| position_at(middle) + speed * (time - middle) - position_at(time);
            sweep.lags = times.iter().map(|&time| lag_at(time) / field_of_view).collect();
        }
        (sweep.widest_step() > 0.0).then_some(sweep)
    }

    /// What the user is told.
    pub fn remark(&self) -> String {
        let shape = if self.has_sine_ramps { "sinusoidal ramps" } else { "ramps" };
        format!(
            "the readouts are regridded, as they are sampled on {shape} of {} and {} µs around a flat top of {} µs",
            self.ramp_up, self.ramp_down, self.flat_top
        )
    }

    /// When `sample` of `readout` is taken, which is in the middle of its dwell time.
    fn time_of(&self, sample: f64, readout: &ReadoutHeader) -> f64 {
        self.start + self.sampling_time * (sample + 0.5) / f64::from(readout.samples)
    }

    /// The area at which a forward readout has its echo. That is half of the whole, unless `readout` states a partial echo.
    fn area_at_echo(&self, readout: &ReadoutHeader) -> f64 {
        let centre = readout.centre_sample;
        let is_partial = (1..readout.samples).contains(&centre) && centre.abs_diff(readout.samples / 2) > NEAR_MIDDLE;
        if is_partial { self.area_at(self.time_of(centre.into(), readout)) } else { self.whole_area() / 2.0 }
    }

    /// The grid's steps in one unit of area. The end of sampling that is further from the centre is at the matrix's edge.
    fn steps_per_area(&self) -> f64 {
        let before = self.centre_area - self.area_at(self.start);
        let after = self.area_at(self.start + self.sampling_time) - self.centre_area;
        self.matrix_len / (2.0 * before.max(after))
    }

    fn whole_area(&self) -> f64 {
        self.area_of_ramp(self.ramp_up, self.ramp_up)
            + self.flat_top
            + self.area_of_ramp(self.ramp_down, self.ramp_down)
    }

    /// The area under the gradient up to `time`.
    fn area_at(&self, time: f64) -> f64 {
        let time_left = self.ramp_up + self.flat_top + self.ramp_down - time;
        if time_left < self.ramp_down {
            return self.whole_area() - self.area_of_ramp(self.ramp_down, time_left.max(0.0));
        }
        self.area_of_ramp(self.ramp_up, time.min(self.ramp_up)) + (time - self.ramp_up).max(0.0)
    }

    /// The area under the first `time` of a ramp that rises for `length`.
    fn area_of_ramp(&self, length: f64, time: f64) -> f64 {
        if length == 0.0 {
            0.0
        } else if self.has_sine_ramps {
            length / FRAC_PI_2 * (1.0 - (FRAC_PI_2 * time / length).cos())
        } else {
            time * time / (2.0 * length)
        }
    }
}

/// How long the samples of `readout` take, if the header or the readout itself says so.
fn stated_sampling_time(gradient: &ReadoutGradient, readout: &ReadoutHeader) -> Option<f64> {
    let by_dwell_time = f64::from(readout.dwell_time_us) * f64::from(readout.samples);
    [gradient.sampling_time_us.unwrap_or(0.0), by_dwell_time].into_iter().find(|&time| time > 0.0 && time.is_finite())
}

/// Whether sampling that lasts `sampling_time` is known to end while the gradient falls.
fn ends_on_ramp(gradient: &ReadoutGradient, sampling_time: Option<f64>) -> bool {
    let Some((flat_top, sampling_time)) = gradient.flat_top_us.zip(sampling_time) else { return false };
    let has_ramp = gradient.ramp_down_us.unwrap_or(gradient.ramp_up_us) > 0.0;
    has_ramp && gradient.sampling_delay_us + sampling_time > (1.0 + ROUNDING) * (gradient.ramp_up_us + flat_top)
}

/// The refusal of a scan that is `what`, and whose header lacks what is `missing`.
fn unknown(what: &str, missing: &str) -> Error {
    Error::invalid(format!("{what}, and has neither {missing} nor its samples' positions, so it cannot be regridded"))
}
