//! Split-slice GRAPPA (Cauley and others, Magnetic Resonance in Medicine, 2014), which separates slices that were measured as one sum.
//!
//! A slice's kernel makes each of its samples from the neighbouring samples of the sum, in all coils. It is fitted to single-band
//! references, so that it passes its own slice's reference and blocks each of the others. A *tap* is one neighbour's place in the
//! kernel. K-space is coils × y × x here.

use crate::mri::calibrate::dense::{adjoint_times, times_adjoint};
use crate::ops::{Border, concatenate, eye, linalg};
use crate::{ArrayRef, Complex32, Error, NDArray, Order, Result, View};

/// The taps along x, and along y unless the references have too few lines for that.
const TAPS: usize = 5;
const FEWER_TAPS: usize = 3;
/// A kernel is fitted at no fewer lines than this.
const LEAST_LINES: usize = 6;
/// The most samples along x, and measured lines, of a reference that are used.
const MOST_SAMPLES: usize = 48;
const MOST_LINES: usize = 32;
/// The Tikhonov weight, as a share of the mean eigenvalue of the normal equations.
const REGULARISATION: f32 = 1e-3;

/// The weights that give one slice, as its coils × taps along y × taps along x × the sum's coils.
#[derive(Debug)]
pub(crate) struct Kernel(NDArray<Complex32>);

/// The kernels of slices that are measured together.
pub(crate) struct Fit {
    pub kernels: Vec<Kernel>,
    /// The energy of the references.
    pub energy: f32,
    /// The energy of what the kernels get wrong in their own references and let pass of the others.
    pub error: f32,
}

/// Fits a kernel for each of the centred `references`, which are shifted as the slices are in the sum. The lines of that are
/// `spacing` apart.
pub(crate) fn fit(references: &[NDArray<Complex32>], spacing: usize) -> Result<Fit> {
    let region = Region::new(references, spacing)?;
    let coils = references[0].shape()[0];
    let unknowns = region.taps_along_y * TAPS * coils;
    // Squares of a scanner's raw numbers may be too small or too large for single precision.
    let mut scale = f32::MIN_POSITIVE;
    for reference in references {
        scale = scale.max(reference.norm_max().item()?);
    }

    let mut gram = NDArray::<Complex32>::zeros([unknowns, unknowns])?;
    let mut products = Vec::new();
    let mut energy = 0.0;
    for reference in references {
        let sources = region.sources(&(reference / scale).eval()?)?;
        let targets = sources.view().slice(0, (unknowns - coils) / 2..(unknowns + coils) / 2)?;
        let own_gram = times_adjoint(&sources, &sources)?;
        gram.update(|gram| gram + &own_gram)?;
        products.push(times_adjoint(&sources, &targets)?);
        energy += targets.abs2().sum(..).item()?;
    }
    let products = concatenate(&products, 1)?;

    let weight = REGULARISATION * linalg::trace(&gram, 0)?.item()?.re / unknowns as f32;
    let solutions = linalg::solve(&(&gram + eye::<Complex32>(unknowns) * weight).eval()?, &products)?;
    let excess = (gram.matmul(&solutions)? - &products * 2.0).eval()?;
    let error = energy + linalg::trace(&adjoint_times(&solutions, &excess)?, 0)?.item()?.re;

    let mut kernels = Vec::new();
    for slice in 0..references.len() {
        let columns = solutions.view().slice(1, slice * coils..(slice + 1) * coils)?;
        let weights = columns.transpose()?.conj().eval()?.to_order(Order::RowMajor)?;
        kernels.push(Kernel(weights.reshape([coils, region.taps_along_y, TAPS, coils])?));
    }
    Ok(Fit { kernels, energy: energy * scale * scale, error: error.max(0.0) * scale * scale })
}

/// The part of the references that kernels are fitted to.
struct Region {
    /// The indices of evenly spaced lines that all references have.
    lines: Vec<usize>,
    /// How many of those lines there are from one tap to the next.
    lines_per_tap: usize,
    taps_along_y: usize,
    samples: std::ops::Range<usize>,
}

impl Region {
    /// The lines and the samples around the centre that all `references` have, for taps that are `spacing` apart.
    fn new(references: &[NDArray<Complex32>], spacing: usize) -> Result<Self> {
        let mut measured = measured_lines(&references[0])?;
        for reference in &references[1..] {
            let own = measured_lines(reference)?;
            measured.retain(|line| own.contains(line));
        }
        let centre = references[0].shape()[1] / 2;
        measured.retain(|line| line.abs_diff(centre) <= spacing * MOST_LINES / 2);
        let step = measured.windows(2).map(|pair| pair[1] - pair[0]).min().unwrap_or(1);
        let lines = measured.chunk_by(|a, b| b - a == step).max_by_key(|run| run.len()).unwrap_or_default().to_vec();

        let columns = measured_lines(&references[0].view().transpose()?)?;
        let middle = references[0].shape()[2] / 2;
        let start = columns.first().map_or(0, |&first| first.max(middle.saturating_sub(MOST_SAMPLES / 2)));
        let end = columns.last().map_or(0, |&last| (last + 1).min(middle + MOST_SAMPLES / 2));

        let lines_per_tap = spacing / step;
        let fits = |&taps: &usize| lines.len() >= (taps - 1) * lines_per_tap + LEAST_LINES;
        match [TAPS, FEWER_TAPS].into_iter().find(fits) {
            Some(taps_along_y) if spacing.is_multiple_of(step) && end >= start + TAPS => {
                Ok(Self { lines, lines_per_tap, taps_along_y, samples: start..end })
            }
            _ => Err(Error::invalid(format!(
                "its references have {} lines that are {step} apart, which do not serve a kernel for lines that are {spacing} apart",
                lines.len()
            ))),
        }
    }

    /// A matrix with a row for each tap and coil, and a column for each place at which the kernel fits into `reference`.
    fn sources(&self, reference: &ArrayRef<Complex32>) -> Result<NDArray<Complex32>> {
        let step = self.lines[1] - self.lines[0];
        let lines = reference.view().slice(1, self.lines[0]..)?.step(1, step as isize)?;
        let height = self.lines.len() - (self.taps_along_y - 1) * self.lines_per_tap;
        let width = self.samples.len() - (TAPS - 1);

        let mut taps: Vec<View<Complex32>> = Vec::new();
        for y in (0..self.taps_along_y).map(|tap| tap * self.lines_per_tap) {
            for x in self.samples.start..self.samples.start + TAPS {
                taps.push(lines.clone().slice(1, y..y + height)?.slice(2, x..x + width)?);
            }
        }
        let sources = concatenate(&taps, 0)?.to_order(Order::RowMajor)?;
        let rows = sources.shape()[0];
        sources.reshape([rows, height * width])
    }
}

impl Kernel {
    /// The slice in `sum`, which is frames × coils × measured lines × x. It is computed on the device of that.
    pub fn apply(&self, sum: &ArrayRef<Complex32>) -> Result<NDArray<Complex32>> {
        let &[frames, coils, lines, samples] = sum.shape() else { unreachable!("the sum has four axes") };
        let taps_along_y = self.0.shape()[1];
        let mut weights = self.0.copy()?;
        if let Some(device) = sum.device() {
            weights = weights.on(&device);
        }

        // With the padded lines laid end to end, each tap's samples are one run, and the tap is one product of matrices.
        let margins = [[0, 0], [0, 0], [taps_along_y / 2, taps_along_y / 2 + 1], [TAPS / 2; 2]];
        let padded = sum.pad(&margins, Border::Zero)?;
        let width = samples + TAPS - 1;
        let runs = padded.reshaped([frames, coils, (lines + taps_along_y) * width])?;
        let product_of = |tap: usize| {
            let (y, x) = (tap / TAPS, tap % TAPS);
            let start = y * width + x;
            let matrix = weights.view().index_axis(1, y)?.index_axis(1, x)?;
            matrix.matmul(&runs.view().slice(2, start..start + lines * width)?)
        };

        let mut slice = product_of(0)?;
        for tap in 1..taps_along_y * TAPS {
            let product = product_of(tap)?;
            slice.update(|slice| slice + &product)?;
        }
        slice.reshape([frames, coils, lines, width])?.view().slice(3, ..samples)?.copy()
    }

    /// The memory that it takes.
    pub fn bytes(&self) -> usize {
        self.0.len() * size_of::<Complex32>()
    }
}

/// The indices along y at which `kspace` is not all 0.
pub(crate) fn measured_lines(kspace: &ArrayRef<Complex32>) -> Result<Vec<usize>> {
    let is_measured = kspace.not_equal(Complex32::ZERO).max([0, 2]).eval()?.to_vec()?;
    Ok((0..is_measured.len()).filter(|&line| is_measured[line] != 0).collect())
}

/// `kspace` with each line multiplied by its one of `factors`. The lines are along the last axis but one.
pub(crate) fn times_lines(kspace: &ArrayRef<Complex32>, factors: Vec<Complex32>) -> Result<NDArray<Complex32>> {
    (kspace * NDArray::from_vec([factors.len(), 1], factors)?).eval()
}
