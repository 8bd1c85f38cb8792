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

/// One slice alone, as centred k-space that is shifted as the slice is in the sum.
pub(crate) struct Reference {
    /// What its kernel is to give.
    pub wanted: NDArray<Complex32>,
    /// What it adds to the sum, for each *kind* of line. The measured lines take turns at those, from the first on. Most scans have
    /// one kind, which is the same as what is wanted. EPI has two if its even and odd lines differ.
    pub in_sum: Vec<NDArray<Complex32>>,
}

/// The weights that give one slice: for each kind of line, its coils × taps along y × taps along x × the sum's coils.
#[derive(Debug, Default)]
pub(crate) struct Kernel(Vec<NDArray<Complex32>>);

/// The kernels of slices that are measured together.
pub(crate) struct Fit {
    pub kernels: Vec<Kernel>,
    /// The energy of the references.
    pub energy: f64,
    /// The energy of what the kernels get wrong in their own references and let pass of the others.
    pub error: f64,
}

/// Fits a kernel for each of the `references`, for a sum whose lines are `spacing` apart.
pub(crate) fn fit(references: &[Reference], spacing: usize) -> Result<Fit> {
    let region = Region::new(references, spacing)?;
    let kernels = references.iter().map(|_| Kernel::default()).collect();
    let mut fit = Fit { kernels, energy: 0.0, error: 0.0 };
    for kind in 0..references[0].in_sum.len() {
        fit.add_kind(references, &region, kind)?;
    }
    Ok(fit)
}

impl Fit {
    /// Adds to each kernel the weights for the lines of `kind`, by solving the normal equations.
    fn add_kind(&mut self, references: &[Reference], region: &Region, kind: usize) -> Result<()> {
        let coils = references[0].wanted.shape()[0];
        let unknowns = region.taps_along_y * TAPS * coils;
        // Squares of a scanner's raw numbers may be too small or too large for single precision.
        let mut scale = f32::MIN_POSITIVE;
        for reference in references {
            scale = scale.max(reference.wanted.norm_max().item()?);
        }

        let mut gram = NDArray::<Complex32>::zeros([unknowns, unknowns])?;
        let mut products = Vec::new();
        let mut energy = 0.0;
        for reference in references {
            let sources = (&region.sources(reference, kind)? / scale).eval()?;
            let targets = (&region.targets(reference)? / scale).eval()?;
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
        self.energy += f64::from(energy) * f64::from(scale).powi(2);
        self.error += f64::from(error.max(0.0)) * f64::from(scale).powi(2);

        for (slice, kernel) in self.kernels.iter_mut().enumerate() {
            let columns = solutions.view().slice(1, slice * coils..(slice + 1) * coils)?;
            let weights = columns.transpose()?.conj().eval()?.to_order(Order::RowMajor)?;
            kernel.0.push(weights.reshape([coils, region.taps_along_y, TAPS, coils])?);
        }
        Ok(())
    }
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
    fn new(references: &[Reference], spacing: usize) -> Result<Self> {
        let first = &references[0].wanted;
        let mut measured = measured_lines(first)?;
        for reference in &references[1..] {
            let own = measured_lines(&reference.wanted)?;
            measured.retain(|line| own.contains(line));
        }
        let centre = first.shape()[1] / 2;
        measured.retain(|line| line.abs_diff(centre) <= spacing * MOST_LINES / 2);
        let step = measured.windows(2).map(|pair| pair[1] - pair[0]).min().unwrap_or(1);
        let lines = measured.chunk_by(|a, b| b - a == step).max_by_key(|run| run.len()).unwrap_or_default().to_vec();

        let columns = measured_lines(&first.view().transpose()?)?;
        let middle = first.shape()[2] / 2;
        let start = columns.first().map_or(0, |&column| column.max(middle.saturating_sub(MOST_SAMPLES / 2)));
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

    /// A matrix with a row for each tap and coil, and a column for each sample of the region, for a kernel for lines of `kind`.
    ///
    /// Taps beyond the region meet zeros, as they do at the edges of the sum. The kernel then errs less there.
    fn sources(&self, reference: &Reference, kind: usize) -> Result<NDArray<Complex32>> {
        let margins = [[0, 0], [self.taps_along_y / 2 * self.lines_per_tap; 2], [TAPS / 2; 2]];
        let mut padded = Vec::new();
        for kspace in &reference.in_sum {
            padded.push(self.part_of(kspace)?.pad(&margins, Border::Zero)?);
        }

        let mut taps = Vec::new();
        for y in 0..self.taps_along_y {
            let kind_of_tap = (kind + y.abs_diff(self.taps_along_y / 2)) % padded.len();
            let first_line = y * self.lines_per_tap;
            let lines = padded[kind_of_tap].view().slice(1, first_line..first_line + self.lines.len())?;
            for x in 0..TAPS {
                taps.push(lines.clone().slice(2, x..x + self.samples.len())?);
            }
        }
        as_matrix(&concatenate(&taps, 0)?)
    }

    /// A matrix with a row for each coil, which has what is wanted at each sample of the region.
    fn targets(&self, reference: &Reference) -> Result<NDArray<Complex32>> {
        as_matrix(&self.part_of(&reference.wanted)?)
    }

    /// The region's lines and samples of `kspace`.
    fn part_of<'a>(&self, kspace: &'a NDArray<Complex32>) -> Result<View<'a, Complex32>> {
        let step = self.lines[1] - self.lines[0];
        let lines = kspace.view().slice(1, self.lines[0]..)?.step(1, step as isize)?;
        lines.slice(1, ..self.lines.len())?.slice(2, self.samples.clone())
    }
}

/// `array` with its second and third axes as one.
fn as_matrix(array: &ArrayRef<Complex32>) -> Result<NDArray<Complex32>> {
    let rows = array.shape()[0];
    array.reshaped([rows, array.len() / rows])?.copy()
}

impl Kernel {
    /// The slice in `sum`, which is frames × coils × measured lines × x. It is computed on the device of that.
    pub fn apply(&self, sum: &ArrayRef<Complex32>) -> Result<NDArray<Complex32>> {
        let &[frames, coils, lines, samples] = sum.shape() else { unreachable!("the sum has four axes") };
        let kinds = self.0.len();
        let taps_along_y = self.0[0].shape()[1];
        let width = samples + TAPS - 1;

        // With the padded lines of one kind laid end to end, each tap's samples are one run, and the tap is one product of matrices.
        let margins = [[0, 0], [0, 0], [taps_along_y / 2, taps_along_y / 2 + kinds], [TAPS / 2; 2]];
        let padded = sum.pad(&margins, Border::Zero)?;
        let mut runs = Vec::new();
        for first in 0..kinds {
            let own = padded.view().slice(2, first..)?.step(2, kinds as isize)?;
            runs.push(own.reshaped([frames, coils, own.shape()[2] * width])?.copy()?);
        }
        drop(padded);

        let mut slice = sum.copy()?;
        for (kind, weights) in self.0.iter().enumerate().take(lines) {
            let mut weights = weights.copy()?;
            if let Some(device) = sum.device() {
                weights = weights.on(&device);
            }
            let own_lines = (lines - kind).div_ceil(kinds);
            let product_of = |tap: usize| {
                let y = tap / TAPS;
                let x = tap % TAPS;
                let start = (kind + y) / kinds * width + x;
                let run = runs[(kind + y) % kinds].view().slice(2, start..start + own_lines * width)?;
                weights.view().index_axis(1, y)?.index_axis(1, x)?.matmul(&run)
            };

            let mut total = product_of(0)?;
            for tap in 1..taps_along_y * TAPS {
                let product = product_of(tap)?;
                total.update(|total| total + &product)?;
            }
            let total = total.reshape([frames, coils, own_lines, width])?;
            let mut in_slice = slice.view_mut().slice(2, kind..)?.step(2, kinds as isize)?;
            in_slice.assign(&total.view().slice(3, ..samples)?)?;
        }
        Ok(slice)
    }

    /// The memory that it takes.
    pub fn bytes(&self) -> usize {
        self.0.iter().map(|weights| weights.len() * size_of::<Complex32>()).sum()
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
