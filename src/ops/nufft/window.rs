//! The Kaiser-Bessel window that joins samples to the grid, and the oversampled grid that goes with it.
//!
//! Along each axis a sample touches a few cells of the grid, its *taps*. Their weights depend on the sample's *place*
//! within its cell, and the kernels compute them from polynomials that are fitted here.

use std::f64::consts::PI;

use crate::ops::fft::next_fast_len;

/// The widest window. Its weights fill one AVX-512 register.
pub(super) const MOST_TAPS: usize = 16;
/// The most coefficients of a tap's polynomial.
const MOST_COEFFICIENTS: usize = 12;
/// The error of single precision through an FFT and the window, before deapodisation amplifies it.
const ROUNDING: f64 = 1e-7;
/// A grid that amplifies rounding too much is made finer in these steps, up to the usual oversampling.
const OVERSAMPLING_STEP: f64 = 0.125;
const USUAL_OVERSAMPLING: f64 = 2.0;
/// The copies of the spectrum on either side that count towards aliasing.
const ALIASED_COPIES: i32 = 40;
/// Aliasing is judged at this many steps from the image's centre to its edge.
const STEPS_TO_EDGE: i32 = 16;
/// The terms of the series for the Bessel function I₀.
const BESSEL_TERMS: i32 = 100;

/// The window along one axis. Its integral is 1.
#[derive(Clone)]
pub(super) struct Window {
    pub image_len: usize,
    pub grid_len: usize,
    /// The width of the window, in cells.
    pub taps: usize,
    /// Kaiser's parameter of its shape.
    beta: f64,
    /// The coefficients of each tap's polynomial in the sample's place: a row for each power, highest first.
    pub polynomials: Vec<[f32; MOST_TAPS]>,
}

/// Where a sample lies along one axis of the grid.
#[derive(Clone, Copy)]
pub(super) struct Location {
    /// The cell of its first tap.
    pub cell: u32,
    /// The argument of the taps' polynomials, from -1 to 1.
    pub place: f32,
}

/// The window for each axis of an image of `size`, on the coarsest grid from `oversampling` up on which rounding leaves
/// room for `tolerance`.
pub(super) fn windows(size: &[usize], tolerance: f64, oversampling: f64) -> Vec<Window> {
    windows_without_polynomials(size, tolerance, oversampling).into_iter().map(Window::with_polynomials).collect()
}

/// Chooses the lengths and widths of the [`windows`], which is all that an estimate of memory needs.
pub(super) fn windows_without_polynomials(size: &[usize], tolerance: f64, mut oversampling: f64) -> Vec<Window> {
    // The errors of the axes add in quadrature.
    let axes = size.iter().filter(|&&len| len > 1).count().max(1);
    let axis_tolerance = tolerance / (axes as f64).sqrt();
    loop {
        let windows: Vec<Window> =
            size.iter().map(|&len| Window::narrowest(len, oversampling, axis_tolerance)).collect();
        let gain_in_corner: f64 = windows.iter().map(|window| window.deapodisation(0)).product();
        if gain_in_corner * ROUNDING <= tolerance / 2.0 || oversampling >= USUAL_OVERSAMPLING {
            return windows;
        }
        oversampling += OVERSAMPLING_STEP;
    }
}

/// Puts unit windows in front of those of an image's axes, since the kernels always take three.
pub(super) fn in_three_axes(windows: &[Window]) -> [Window; 3] {
    let missing = 3 - windows.len();
    std::array::from_fn(|axis| if axis < missing { Window::unit() } else { windows[axis - missing].clone() })
}

impl Window {
    /// The window of an axis that the image does not have: one tap of weight 1.
    fn unit() -> Self {
        Self { image_len: 1, grid_len: 1, taps: 1, beta: 0.0, polynomials: vec![[1.0; MOST_TAPS]] }
    }

    /// The window with the fewest taps whose aliasing is within `tolerance`, or else the widest.
    fn narrowest(image_len: usize, oversampling: f64, tolerance: f64) -> Self {
        if image_len == 1 {
            return Self::unit();
        }
        for taps in 2..MOST_TAPS {
            let window = Self::with_taps(image_len, oversampling, taps);
            if window.aliasing() <= tolerance {
                return window;
            }
        }
        Self::with_taps(image_len, oversampling, MOST_TAPS)
    }

    /// The best window of `taps`, on a grid whose length is fast to transform. It has no polynomials yet.
    fn with_taps(image_len: usize, oversampling: f64, taps: usize) -> Self {
        let grid_len = next_fast_len(((image_len as f64 * oversampling).ceil() as usize).max(2 * taps));
        // Beatty, Nishimura and Pauly's choice (IEEE Transactions on Medical Imaging, 2005).
        let beta = PI * ((taps as f64 * (1.0 - 0.5 * image_len as f64 / grid_len as f64)).powi(2) - 0.8).sqrt();
        Self { image_len, grid_len, taps, beta, polynomials: Vec::new() }
    }

    /// The window's Fourier transform, not yet divided by its value at 0, at `frequency` in cycles per cell.
    fn spectrum(&self, frequency: f64) -> f64 {
        let square = self.beta.powi(2) - (PI * self.taps as f64 * frequency).powi(2);
        let root = square.abs().sqrt().max(1e-9);
        let numerator = if square > 0.0 { root.sinh() } else { root.sin() };
        self.taps as f64 * numerator / root
    }

    /// The relative error of the worst pixel, as a root mean square over the samples' places.
    fn aliasing(&self) -> f64 {
        let frequency =
            |step: i32| f64::from(step) / f64::from(2 * STEPS_TO_EDGE) * self.image_len as f64 / self.grid_len as f64;
        (0..=STEPS_TO_EDGE).map(|step| self.aliasing_at(frequency(step))).fold(0.0, f64::max)
    }

    /// The size of the spectrum's other copies at `frequency`, relative to the spectrum itself.
    fn aliasing_at(&self, frequency: f64) -> f64 {
        let copies = (-ALIASED_COPIES..=ALIASED_COPIES).filter(|&copy| copy != 0);
        let power: f64 = copies.map(|copy| self.spectrum(frequency + f64::from(copy)).powi(2)).sum();
        power.sqrt() / self.spectrum(frequency)
    }

    /// What the image's `pixel` is multiplied by, to undo the window.
    pub fn deapodisation(&self, pixel: usize) -> f64 {
        let from_centre = pixel as f64 - (self.image_len / 2) as f64;
        self.spectrum(0.0) / self.spectrum(from_centre / self.grid_len as f64)
    }

    /// The window at `distance` cells from its centre, from the power series of the Bessel function I₀.
    fn value(&self, distance: f64) -> f64 {
        let quarter_square = self.beta.powi(2) * (1.0 - (2.0 * distance / self.taps as f64).powi(2)) / 4.0;
        let mut term = 1.0;
        let mut later_terms = 0.0;
        for k in 1..BESSEL_TERMS {
            term *= quarter_square / f64::from(k * k);
            later_terms += term;
        }
        (1.0 + later_terms) / self.spectrum(0.0)
    }

    /// Fits each tap's polynomial, by interpolating the window at Chebyshev's nodes.
    fn with_polynomials(mut self) -> Self {
        if self.grid_len == 1 {
            return self;
        }
        let count = (self.taps + 3).min(MOST_COEFFICIENTS);
        let nodes: Vec<f64> = (0..count).map(|node| (PI * (node as f64 + 0.5) / count as f64).cos()).collect();

        self.polynomials = vec![[0.0; MOST_TAPS]; count];
        for tap in 0..self.taps {
            let distance = |place: f64| tap as f64 - self.taps as f64 / 2.0 + (place + 1.0) / 2.0;
            let values = nodes.iter().map(|&place| self.value(distance(place))).collect();
            let coefficients = interpolating_polynomial(&nodes, values);
            for (row, &coefficient) in self.polynomials.iter_mut().zip(coefficients.iter().rev()) {
                row[tap] = coefficient as f32;
            }
        }
        self
    }

    /// Locates a sample at `cycles` per pixel. Doing this in single precision would cost nearly 1e-5 at 256 pixels.
    pub fn locate(&self, cycles: f64) -> Location {
        let window_start = cycles * self.grid_len as f64 + (self.grid_len / 2) as f64 - self.taps as f64 / 2.0;
        let first_tap = window_start.ceil();
        Location {
            cell: (first_tap as i64).rem_euclid(self.grid_len as i64) as u32,
            place: (2.0 * (first_tap - window_start) - 1.0) as f32,
        }
    }
}

/// The coefficients, lowest power first, of the polynomial that has `values` at `nodes`.
fn interpolating_polynomial(nodes: &[f64], values: Vec<f64>) -> Vec<f64> {
    let count = nodes.len();
    let mut coefficients = values;
    // Newton's divided differences.
    for order in 1..count {
        for i in (order..count).rev() {
            coefficients[i] = (coefficients[i] - coefficients[i - 1]) / (nodes[i] - nodes[i - order]);
        }
    }
    // Newton's form is multiplied out into powers.
    for node in (0..count - 1).rev() {
        for i in node..count - 1 {
            coefficients[i] -= nodes[node] * coefficients[i + 1];
        }
    }
    coefficients
}
