//! Reading readouts as profiles. One matrix for each sweep regrids the samples, transforms them and removes the oversampling.

use std::collections::HashMap;
use std::f64::consts::{PI, TAU};
use std::ops::Range;
use std::sync::Arc;

use super::is_line;
use super::sweeps::{Sweep, Sweeps};
use crate::mri::read::readouts::measurement::Measurement;
use crate::mri::read::readouts::scan_header::Encoding;
use crate::ops::linalg;
use crate::{Complex32, Complex64, Error, NDArray, Order, Result};

/// The noise's power over the signal's that the interpolation assumes. With less, the crowded samples on the ramps would amplify noise.
const REGULARISATION: f64 = 1e-3;
/// The grid's points may lie so many steps beyond the outermost samples.
const OVERHANG: f64 = 0.6;
/// The most points along x that a readout or its profile may have. No EPI comes near.
const MOST_POINTS: usize = 2048;
/// The most elements that the matrices of all sweeps may have together.
const MOST_ELEMENTS: usize = 1 << 23;

/// A measurement whose readouts can be read as profiles.
pub(super) struct Profiles {
    pub measured: Arc<Measurement>,
    pub sweeps: Sweeps,
    /// The number of pixels in a profile.
    pub width: usize,
    /// The millimetres that a profile covers, if regridded lines are to have that in place of their encoded field of view.
    pub field_of_view: Option<f64>,
    /// For each sweep, samples × pixels.
    matrices: Vec<NDArray<Complex32>>,
    /// For each sweep, the offsets from the centre that it covers on the grid of a profile's transform.
    spans: Vec<Range<isize>>,
}

impl Profiles {
    /// Prepares the matrix of each of the `sweeps` of `measured`.
    pub fn new(measured: &Arc<Measurement>, sweeps: Sweeps) -> Result<Self> {
        let encoding = measured.image_encoding()?;
        let longest = longest(&sweeps);
        // Lines that are on the grid already keep all their samples, wherever the header puts their centre.
        let matrix_len = if sweeps.are_on_grid { longest } else { encoding.encoded.matrix[0] };
        let width = if sweeps.are_on_grid { longest } else { width_without_oversampling(encoding) };
        if longest.max(matrix_len) > MOST_POINTS || sweeps.all.len() * longest * width > MOST_ELEMENTS {
            return Err(Error::invalid(format!(
                "its EPI readouts are too long to be corrected, with {longest} samples for a matrix of {matrix_len}"
            )));
        }

        let mut matrices = Vec::new();
        let mut spans = Vec::new();
        for sweep in &sweeps.all {
            let [low, high] = sweep.ends();
            if sweeps.are_on_grid {
                matrices.push(fourier_matrix(&sweep.positions, f64::INFINITY, width, width)?.cast().eval()?);
                spans.push(low as isize..high as isize + 1);
            } else {
                matrices.push(regridding_matrix(sweep, matrix_len, width)?.cast().eval()?);
                spans.push(covered_span(low, high, matrix_len, width));
            }
        }

        let stated_widths = if width < matrix_len { encoding.recon } else { encoding.encoded };
        let field_of_view = (!sweeps.are_on_grid).then_some(stated_widths.field_of_view[0]);
        Ok(Self { measured: measured.clone(), sweeps, width, field_of_view, matrices, spans })
    }

    /// The most samples that any sweep has.
    pub fn longest_sweep(&self) -> usize {
        longest(&self.sweeps)
    }

    /// How many values the profiles of one readout have, in all its coils.
    pub fn len_per_row(&self) -> usize {
        self.measured.coils * self.width
    }

    /// The offsets from the centre of k-space that `row` covers on the grid, if it is a line with a sweep.
    pub fn span_of_line(&self, row: usize) -> Option<Range<isize>> {
        if !is_line(&self.measured.readouts[row]) {
            return None;
        }
        let sweep = self.sweeps.of_row[row]?;
        Some(self.spans[usize::from(sweep)].clone())
    }

    /// The root mean square of white noise on the grid, relative to that in the samples of `row`, if it is a line with a sweep.
    pub fn noise_gain(&self, row: usize) -> Result<Option<f32>> {
        let Some((span, sweep)) = self.span_of_line(row).zip(self.sweeps.of_row[row]) else { return Ok(None) };
        Ok(Some(self.matrices[usize::from(sweep)].norm().item()? / (span.len() as f32).sqrt()))
    }

    /// The profiles of `rows`, which ascend and have sweeps, as rows × coils × pixels.
    pub fn read(&self, rows: &[usize]) -> Result<Vec<Complex32>> {
        let sweep_of = |row: usize| usize::from(self.sweeps.of_row[row].expect("only rows with sweeps are asked for"));
        let mut samples_by_sweep = vec![Vec::new(); self.matrices.len()];
        let mut known_turns = HashMap::new();
        self.measured.each_coil(rows, &mut |place, _, samples| {
            let sweep = sweep_of(rows[place]);
            let plane = self.measured.readouts[rows[place]].plane;
            let off_centre = plane.offset_along_readout(self.measured.header.isocentre);
            let lags = &self.sweeps.all[sweep].lags;
            if lags.is_empty() || off_centre == 0.0 {
                samples_by_sweep[sweep].extend_from_slice(samples);
            } else {
                let turns = known_turns.entry((sweep, off_centre.to_bits())).or_insert_with(|| turns(lags, off_centre));
                samples_by_sweep[sweep].extend(samples.iter().zip(turns).map(|(sample, turn)| sample * *turn));
            }
        })?;

        let len = self.len_per_row();
        let mut profiles = vec![Complex32::ZERO; rows.len() * len];
        for (sweep, samples) in samples_by_sweep.into_iter().enumerate() {
            if samples.is_empty() {
                continue;
            }
            let matrix = &self.matrices[sweep];
            let shape = [samples.len() / matrix.shape()[0], matrix.shape()[0]];
            let product = NDArray::from_vec(shape, samples)?.matmul(matrix)?.into_vec(Order::RowMajor)?;
            let places = (0..rows.len()).filter(|&place| sweep_of(rows[place]) == sweep);
            for (place, of_row) in places.zip(product.chunks_exact(len)) {
                profiles[place * len..][..len].copy_from_slice(of_row);
            }
        }
        Ok(profiles)
    }
}

/// Where `pixel` is in a profile of `width`, from -1/2 to 1/2.
pub(super) fn position_of(pixel: usize, width: usize) -> f64 {
    (pixel as f64 - (width / 2) as f64) / width as f64
}

fn longest(sweeps: &Sweeps) -> usize {
    sweeps.all.iter().map(|sweep| sweep.positions.len()).max().unwrap_or(1)
}

/// The factors that bring samples with `lags` to a field of view whose centre is `off_centre` millimetres along the readout.
fn turns(lags: &[f64], off_centre: f64) -> Vec<Complex32> {
    lags.iter().map(|lag| Complex32::cis((TAU * lag * off_centre) as f32)).collect()
}

/// The encoded pixels along x that lie in the reconstructed field of view, or all of them if it does not end between two.
fn width_without_oversampling(encoding: &Encoding) -> usize {
    let len = encoding.encoded.matrix[0];
    let pixels = len as f64 / encoding.oversampling(0);
    let width = pixels.round() as usize;
    let is_whole = (pixels - pixels.round()).abs() < 0.01 && (1..=len.min(encoding.recon.matrix[0])).contains(&width);
    if is_whole && (len - width).is_multiple_of(2) { width } else { len }
}

/// The offsets on a grid of `width` that lie from `low` to `high`, which are in the steps of a grid of `matrix_len`.
fn covered_span(low: f64, high: f64, matrix_len: usize, width: usize) -> Range<isize> {
    let scale = width as f64 / matrix_len as f64;
    let first = -(width as isize / 2);
    let last = (width as isize - 1) / 2;
    let start = ((low * scale - OVERHANG).ceil() as isize).clamp(first, 0);
    let end = ((high * scale + OVERHANG).floor() as isize).clamp(0, last);
    start..end + 1
}

/// The matrix from the samples of `sweep` to the central `width` pixels of an image of `matrix_len`.
fn regridding_matrix(sweep: &Sweep, matrix_len: usize, width: usize) -> Result<NDArray<Complex64>> {
    let edge = matrix_len as f64 / 2.0;
    let widest_step = sweep.widest_step();
    if sweep.is_even() {
        return (&fourier_matrix(&sweep.positions, edge, matrix_len, width)? * widest_step).eval();
    }

    // Samples that are closer than the grid's see more than its field of view. On a finer grid, that does not fold in.
    let step = if widest_step < 0.9 { 0.5 } else { 1.0 };
    let [low, high] = sweep.ends();
    let first = ((low / step - OVERHANG).ceil()).max((-edge / step).ceil()) as isize;
    let last = ((high / step + OVERHANG).floor()).min((edge / step).ceil() - 1.0) as isize;
    let grid: Vec<f64> = (first..=last).map(|point| point as f64 * step).collect();

    let interpolation = interpolation_matrix(&sweep.positions, &grid, widest_step)?;
    (interpolation.cast::<Complex64>() * step).eval()?.matmul(&fourier_matrix(&grid, edge, matrix_len, width)?)
}

/// The matrix from samples at `positions` to points on `grid`, by regularised least squares.
///
/// Samples that are up to `widest_step` apart determine an object of the inverse width. The k-space of such an object is a sum of sinc
/// functions, whose weights are fitted to the samples.
fn interpolation_matrix(positions: &[f64], grid: &[f64], widest_step: f64) -> Result<NDArray<f64>> {
    let sinc = |distance: f64| {
        let angle = PI * distance / widest_step;
        if angle == 0.0 { 1.0 } else { angle.sin() / angle }
    };
    let len = positions.len();
    let among_samples = NDArray::from_fn([len, len], |index| {
        let noise = if index[0] == index[1] { REGULARISATION } else { 0.0 };
        (sinc(positions[index[0]] - positions[index[1]]) + noise) / (1.0 + REGULARISATION)
    })?;
    let to_grid = NDArray::from_fn([len, grid.len()], |index| sinc(positions[index[0]] - grid[index[1]]))?;
    linalg::solve(&among_samples, &to_grid)
}

/// The unitary inverse Fourier transform of `matrix_len`, from `positions` to its central `width` pixels. Positions that are further
/// out than `edge` are left out.
fn fourier_matrix(positions: &[f64], edge: f64, matrix_len: usize, width: usize) -> Result<NDArray<Complex64>> {
    let gain = (matrix_len as f64).sqrt().recip();
    NDArray::from_fn([positions.len(), width], |index| {
        let position = positions[index[0]];
        let x = (index[1] as f64 - (width / 2) as f64) / matrix_len as f64;
        if position.abs() <= edge + 0.01 { Complex64::from_polar(gain, TAU * position * x) } else { Complex64::ZERO }
    })
}
