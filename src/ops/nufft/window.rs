//! The Kaiser-Bessel window that joins samples to the grid, and the grid that goes with it.

use std::f64::consts::PI;

use crate::ops::fft::next_fast_len;

/// They fill one AVX-512 register.
pub(super) const MOST_TAPS: usize = 16;
/// The error of single precision through an FFT and the window, before the correction for the window amplifies it.
const ROUNDING: f64 = 1e-7;
const USUAL_OVERSAMPLING: f64 = 2.0;

/// One axis's. Its integral is 1.
#[derive(Clone)]
pub(super) struct Window {
    /// The lengths of the image and of the grid.
    pub len: usize,
    pub grid: usize,
    pub taps: usize,
    beta: f64,
    /// For each power, highest first, each tap's coefficient in a polynomial of the sample's place in its cell, from -1 to 1.
    pub polynomials: Vec<[f32; MOST_TAPS]>,
}

/// Those of an image of `size`, on the coarsest grid from `oversampling` up on which rounding leaves room for `tolerance`.
pub(super) fn windows(size: &[usize], tolerance: f64, oversampling: f64) -> Vec<Window> {
    shapes(size, tolerance, oversampling).into_iter().map(Window::with_polynomials).collect()
}

/// The lengths and widths of those [`windows`], without their polynomials.
pub(super) fn shapes(size: &[usize], tolerance: f64, mut oversampling: f64) -> Vec<Window> {
    let share = tolerance / (size.iter().filter(|&&len| len > 1).count().max(1) as f64).sqrt();
    loop {
        let windows: Vec<Window> = size.iter().map(|&len| Window::narrowest(len, oversampling, share)).collect();
        let gain: f64 = windows.iter().map(|window| window.correction(0)).product();
        if gain * ROUNDING <= tolerance / 2.0 || oversampling >= USUAL_OVERSAMPLING {
            return windows;
        }
        oversampling += 0.125;
    }
}

impl Window {
    /// That of an axis that the image does not have.
    pub fn unit() -> Self {
        Self { len: 1, grid: 1, taps: 1, beta: 0.0, polynomials: vec![[1.0; MOST_TAPS]] }
    }

    fn narrowest(len: usize, oversampling: f64, tolerance: f64) -> Self {
        if len == 1 {
            return Self::unit();
        }
        let with_taps = |taps: usize| {
            let grid = next_fast_len(((len as f64 * oversampling).ceil() as usize).max(2 * taps));
            // Beatty, Nishimura and Pauly's choice (IEEE Transactions on Medical Imaging, 2005).
            let beta = PI * ((taps as f64 * (1.0 - 0.5 * len as f64 / grid as f64)).powi(2) - 0.8).sqrt();
            Self { len, grid, taps, beta, polynomials: Vec::new() }
        };
        (2..MOST_TAPS)
            .map(with_taps)
            .find(|window| window.aliasing() <= tolerance)
            .unwrap_or_else(|| with_taps(MOST_TAPS))
    }

    /// The Fourier transform, not yet divided by its value at 0, at `frequency` in cycles per cell.
    fn spectrum(&self, frequency: f64) -> f64 {
        let square = self.beta.powi(2) - (PI * self.taps as f64 * frequency).powi(2);
        let root = square.abs().sqrt().max(1e-9);
        self.taps as f64 * if square > 0.0 { root.sinh() } else { root.sin() } / root
    }

    /// The relative error of the worst pixel, as a root mean square over the samples' places.
    fn aliasing(&self) -> f64 {
        let at = |frequency: f64| {
            (-40..=40)
                .filter(|&copy| copy != 0)
                .map(|copy| self.spectrum(frequency + f64::from(copy)).powi(2))
                .sum::<f64>()
                .sqrt()
                / self.spectrum(frequency)
        };
        (0..=16).map(|step| at(f64::from(step) / 32.0 * self.len as f64 / self.grid as f64)).fold(0.0, f64::max)
    }

    /// What the image's `pixel` is multiplied by, to undo the window.
    pub fn correction(&self, pixel: usize) -> f64 {
        self.spectrum(0.0) / self.spectrum((pixel as f64 - (self.len / 2) as f64) / self.grid as f64)
    }

    fn value(&self, distance: f64) -> f64 {
        let quarter_square = self.beta.powi(2) * (1.0 - (2.0 * distance / self.taps as f64).powi(2)) / 4.0;
        let terms = (1..100).scan(1.0, |term, k| {
            *term *= quarter_square / f64::from(k * k);
            Some(*term)
        });
        (1.0 + terms.sum::<f64>()) / self.spectrum(0.0)
    }

    /// Interpolates each tap at Chebyshev's nodes.
    fn with_polynomials(mut self) -> Self {
        if self.grid == 1 {
            return self;
        }
        let count = (self.taps + 3).min(12);
        let nodes: Vec<f64> = (0..count).map(|node| (PI * (node as f64 + 0.5) / count as f64).cos()).collect();
        self.polynomials = vec![[0.0; MOST_TAPS]; count];
        for tap in 0..self.taps {
            // Newton's divided differences, and then their expansion into powers.
            let mut coefficients: Vec<f64> =
                nodes.iter().map(|node| self.value(tap as f64 - self.taps as f64 / 2.0 + (node + 1.0) / 2.0)).collect();
            for (order, place) in (1..count).flat_map(|order| (order..count).rev().map(move |place| (order, place))) {
                coefficients[place] =
                    (coefficients[place] - coefficients[place - 1]) / (nodes[place] - nodes[place - order]);
            }
            for (node, place) in (0..count - 1).rev().flat_map(|node| (node..count - 1).map(move |place| (node, place)))
            {
                coefficients[place] -= nodes[node] * coefficients[place + 1];
            }
            self.polynomials
                .iter_mut()
                .zip(coefficients.iter().rev())
                .for_each(|(taps, &coefficient)| taps[tap] = coefficient as f32);
        }
        self
    }

    /// The cell of the first tap of a sample at `cycles` per pixel, and its place for the polynomials. Splitting this in single
    /// precision would cost nearly 1e-5 at 256 pixels.
    pub fn locate(&self, cycles: f64) -> (u32, f32) {
        let start = cycles * self.grid as f64 + (self.grid / 2) as f64 - self.taps as f64 / 2.0;
        ((start.ceil() as i64).rem_euclid(self.grid as i64) as u32, (2.0 * (start.ceil() - start) - 1.0) as f32)
    }
}
