//! The gradient delays of radial scans, which move each spoke a little from where the sequence meant it to be.
//!
//! `spokes.rs` finds the spokes in a trajectory, and `moving.rs` moves them. `estimate.rs` finds the delays from the data.

mod crossings;
pub(crate) mod estimate;
mod fit;
mod gauss_newton;
mod groups;
mod moving;
mod prior;
mod readouts;
pub(crate) mod spokes;

use std::fmt;
use std::str::FromStr;

use self::estimate::Estimator;
use self::spokes::{Spokes, Vector};
use crate::mri::Acquisition;
use crate::mri::scan::copy_of_part;
use crate::mri::scan::description::Cut;
use crate::{Error, Result};

/// No gradient is late by more samples than this. A greater number is likely in other units.
const GREATEST_DELAY: f64 = 32.0;

/// The gradient delays of a radial scan, in samples. They parse from `X,Y,XY`, as in `0.3,-0.1,0`.
///
/// If a spoke goes by the step `(u, v)` from one sample to the next, all of its samples truly lie `(x u + xy v, xy u + y v)` from their
/// nominal positions. So a gradient that comes late has a negative number. This is the model of Moussavi and others (Magnetic Resonance
/// in Medicine, 2014). BART writes the same numbers in the order `y:x:xy`.
///
/// ```no_run
/// use larmor::mri::{Acquisition, Delays, Reconstruction};
/// let scan = Acquisition::load("radial.h5")?;
/// let delays = Delays::estimate(&scan)?;
/// let image = Reconstruction::default().run(scan.correct_delays(delays)?)?;
/// # Ok::<(), larmor::Error>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Delays {
    /// How far a spoke along the trajectory's first coordinate is moved forwards.
    pub x: f64,
    /// How far a spoke along the trajectory's second coordinate is moved forwards.
    pub y: f64,
    /// How far a spoke along either coordinate is moved along the other.
    pub xy: f64,
}

impl Delays {
    /// Estimates the delays that make the spokes of `scan` agree best near the centre of k-space, up to 4 samples.
    ///
    /// One estimate serves all slices, frames and echoes. It is made on the host, and is rounded to a thousandth of a sample.
    ///
    /// # Errors
    /// If the scan is not radial in x and y, its arrays do not fit each other, or its data do not determine the delays to within 0.05
    /// of a sample.
    pub fn estimate(scan: &Acquisition) -> Result<Self> {
        let spokes = Spokes::of(scan, scan.check()?.size())?;
        let read = |cuts: &[Cut]| {
            let kspace = copy_of_part(Some(&scan.kspace), cuts)?.expect("there is k-space");
            match copy_of_part(scan.mask.as_ref(), cuts)? {
                Some(mask) => kspace.masked(&mask).eval(),
                None => Ok(kspace),
            }
        };
        let estimator = Estimator { spokes: &spokes, axes: &scan.axes, shape: scan.kspace.shape(), read: &read };
        estimator.estimate()
    }

    /// How far a spoke with that `step` from one sample to the next is moved.
    fn shift(self, step: Vector) -> Vector {
        [self.x * step[0] + self.xy * step[1], self.xy * step[0] + self.y * step[1]]
    }

    /// The greatest magnitude among the three numbers.
    fn greatest(self) -> f64 {
        self.x.abs().max(self.y.abs()).max(self.xy.abs())
    }

    /// Refuses numbers that cannot be delays in samples.
    fn check(self) -> Result<()> {
        if [self.x, self.y, self.xy].iter().all(|delay| delay.abs() <= GREATEST_DELAY) {
            return Ok(());
        }
        Err(Error::invalid(format!("delays are at most {GREATEST_DELAY} samples, and these are {self}")))
    }
}

impl Acquisition {
    /// Moves the spokes of a radial scan to where its gradient `delays` have put them. The image keeps its size and its place, so any
    /// coil maps still hold.
    ///
    /// Density weights are taken to be those of the nominal positions, and are moved along the spokes to suit the new ones. Samples that
    /// come to lie beyond the image's band are left out. The scan's remarks tell of both.
    ///
    /// # Errors
    /// If the scan is not radial in x and y, its arrays do not fit each other, or a delay is above 32 samples or is not a number.
    pub fn correct_delays(mut self, delays: Delays) -> Result<Self> {
        let layout = self.check()?;
        let spokes = Spokes::of(&self, layout.size())?;
        self.settle_size(&layout);
        self.move_spokes(&spokes, delays)?;
        self.leave_out_parked_samples()?;
        Ok(self)
    }
}

impl FromStr for Delays {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        if text.contains(':') {
            return Err(Error::invalid("delays are written X,Y,XY with commas; BART's A:B:C is B,A,C"));
        }
        let numbers: Result<Vec<f64>, _> = text.split(',').map(|number| number.trim().parse()).collect();
        let Ok(&[x, y, xy]) = numbers.as_deref() else {
            return Err(Error::invalid("delays are three numbers of samples, X,Y,XY, as in 0.3,-0.1,0"));
        };
        let delays = Self { x, y, xy };
        delays.check()?;
        Ok(delays)
    }
}

impl fmt::Display for Delays {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{},{},{}", self.x, self.y, self.xy)
    }
}
