//! Measuring how far the iterate has moved, on its device, and bringing that to the host without waiting for it.

use super::Array;
use crate::array::Readback;
use crate::linop::Pieces;
use crate::ops::Assignments;
use crate::{Complex32, Device, NDArray, Result};

/// How one piece of the iterate moved from one measurement to the next.
#[derive(Clone, Copy)]
pub(super) struct Movement {
    /// The norm of the difference between the two iterates.
    pub distance: f32,
    /// The norm of the later iterate.
    pub norm: f32,
}

/// Compares the iterate with a copy of it from the last measurement.
pub(super) struct MovementMeter {
    /// The iterate when it was last measured.
    pub snapshot: Array,
    /// A [`Movement`] for each piece, as a real and an imaginary part, so that one download brings both.
    movements: NDArray<Complex32>,
    pieces: Pieces,
}

impl MovementMeter {
    /// A meter whose first measurement is from `start`.
    pub fn new(start: Array, pieces: Pieces, device: &Device) -> Result<Self> {
        Ok(Self { snapshot: start, movements: pieces.zeros(device)?, pieces })
    }

    /// Adds the measuring of `x` to a `pass` over memory that has other work too.
    pub fn measure_in<'a>(&'a mut self, pass: &mut Assignments<'a>, x: &'a Array) {
        let snapshot = pass.variable(&mut self.snapshot);
        let distance = (x - &snapshot).rss(self.pieces.within());
        let norm = x.rss(self.pieces.within());
        pass.assign(&mut self.movements, distance.with_imag(norm));
        pass.set(&snapshot, x);
    }

    /// Measures `x` in a pass of its own.
    pub fn measure(&mut self, x: &Array) -> Result<()> {
        let mut pass = Assignments::new();
        self.measure_in(&mut pass, x);
        pass.run()
    }

    /// Starts to bring the last measurement to the host.
    pub fn read(&self) -> Result<Reading> {
        Readback::start(&self.movements).map(Reading)
    }
}

/// A measurement on its way to the host.
pub(super) struct Reading(Readback<Complex32>);

impl Reading {
    pub fn has_arrived(&self) -> bool {
        self.0.is_ready()
    }

    /// Waits for the measurement, and returns the movement of each piece.
    pub fn wait(self) -> Result<Vec<Movement>> {
        let pairs = self.0.wait()?;
        Ok(pairs.into_iter().map(|pair| Movement { distance: pair.re, norm: pair.im }).collect())
    }
}
