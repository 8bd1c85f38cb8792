//! How close an array is to a reference: NRMSE, PSNR and the structural similarity (SSIM).

use rayon::prelude::*;

use super::montage::Montage;
use crate::array::cast;
use crate::{ArrayRef, Complex64, Element, Error, Result};

/// The side of SSIM's window, as in scikit-image.
const WINDOW: usize = 7;
/// SSIM's constants K1 and K2, which keep its two quotients stable, as shares of the range.
const MEAN_STABILISER: f64 = 0.01;
const SPREAD_STABILISER: f64 = 0.03;

/// The result of [`compare`].
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Similarity {
    /// The norm of the difference over that of the reference. Phase counts.
    pub nrmse: f64,
    /// The reference's greatest magnitude over the root mean square of the difference, in decibels.
    pub psnr: f64,
    /// The structural similarity, from -1 to 1, of the magnitudes, or of the values if all are real. It is the mean over
    /// 7 × 7 windows in every plane of the two longest axes, with the reference's range.
    pub ssim: f64,
}

impl Similarity {
    const IDENTICAL: Self = Self { nrmse: 0.0, psnr: f64::INFINITY, ssim: 1.0 };
    const INFINITE_ERROR: Self = Self { nrmse: f64::INFINITY, psnr: f64::NEG_INFINITY, ssim: f64::NAN };
}

/// Compares two arrays of one shape, on the host and in double precision.
///
/// NaN or infinity that both have in the same place counts as 0 in both. Anywhere else it makes the error infinite.
///
/// # Errors
/// If the shapes differ, or an array cannot be downloaded.
///
/// # Examples
/// ```
/// use larmor::{NDArray, picture::compare};
/// let truth = NDArray::full([8, 8], 2.0f32)?;
/// assert!((compare(&NDArray::full([8, 8], 2.2f64)?, &truth)?.nrmse - 0.1).abs() < 1e-12);
/// # Ok::<(), larmor::Error>(())
/// ```
pub fn compare<T: Element, U: Element>(array: &ArrayRef<T>, reference: &ArrayRef<U>) -> Result<Similarity> {
    if array.shape() != reference.shape() {
        return Err(Error::shape_mismatch("an array and its reference", array.shape(), reference.shape()));
    }
    if array.is_empty() {
        return Ok(Similarity::IDENTICAL);
    }

    let montage = Montage::new(reference, None)?;
    let arranged = montage.arrange(array)?;
    let ours = arranged.host()?;
    let theirs = montage.tiles().host()?;
    Ok(measure(&|| Box::new(ours.iter().map(cast).zip(theirs.iter().map(cast))), montage.tile_shape()))
}

/// Each element of the array with that of the reference, plane after plane.
type Pairs<'a> = Box<dyn Iterator<Item = (Complex64, Complex64)> + 'a>;

/// Measures the similarity in three passes, for each of which `all` gives the pairs anew.
fn measure<'a>(all: &dyn Fn() -> Pairs<'a>, [height, width]: [usize; 2]) -> Similarity {
    let pairs = || all().map(without_shared_fault);
    let mut largest_part = f64::MIN_POSITIVE;
    let mut is_real = true;
    let mut count = 0.0;
    for (a, b) in pairs() {
        if !a.is_finite() || !b.is_finite() {
            return Similarity::INFINITE_ERROR;
        }
        largest_part = largest_part.max(b.re.abs()).max(b.im.abs());
        is_real = is_real && a.im == 0.0 && b.im == 0.0;
        count += 1.0;
    }

    // Scaled, so that squares neither overflow nor vanish.
    let unit = if largest_part > f64::MIN_POSITIVE { largest_part } else { 1.0 };
    let scaled_pairs = || pairs().map(|(a, b)| (a / unit, b / unit));
    let intensity = |z: Complex64| if is_real { z.re } else { z.norm_sqr().sqrt() };
    let mut error = 0.0;
    let mut energy = 0.0;
    let mut least = f64::INFINITY;
    let mut greatest = f64::NEG_INFINITY;
    for (a, b) in scaled_pairs() {
        error += (a - b).norm_sqr();
        energy += b.norm_sqr();
        least = least.min(intensity(b));
        greatest = greatest.max(intensity(b));
    }
    if error == 0.0 {
        return Similarity::IDENTICAL;
    }

    let range = if greatest > least { greatest - least } else { 1.0 };
    let mut intensities = scaled_pairs().map(|(a, b)| [intensity(a), intensity(b)]);
    let planes = count as usize / (height * width);
    let ssim_of_each = (0..planes).map(|_| {
        let plane: Vec<[f64; 2]> = intensities.by_ref().take(height * width).collect();
        ssim(&plane, [height, width], range)
    });
    Similarity {
        nrmse: (error / energy).sqrt(),
        psnr: 10.0 * (greatest.max(-least).powi(2) * count / error).log10(),
        ssim: ssim_of_each.sum::<f64>() / planes as f64,
    }
}

/// Replaces a NaN or an infinity that both elements of a pair have by zeros.
fn without_shared_fault((a, b): (Complex64, Complex64)) -> (Complex64, Complex64) {
    let same = |a: f64, b: f64| a == b || a.is_nan() && b.is_nan();
    let is_shared_fault = !b.is_finite() && same(a.re, b.re) && same(a.im, b.im);
    if is_shared_fault { (Complex64::ZERO, Complex64::ZERO) } else { (a, b) }
}

/// The sums of a, b, a², b² and ab over some pixels, where a is the array's intensity and b the reference's.
type Moments = [f64; 5];

fn add_moments(sums: Moments, more: Moments) -> Moments {
    std::array::from_fn(|moment| sums[moment] + more[moment])
}

/// The mean SSIM of all windows in a `plane` of pairs of intensities, of which the reference's span `range`.
fn ssim(plane: &[[f64; 2]], [height, width]: [usize; 2], range: f64) -> f64 {
    let down = WINDOW.min(height);
    let across = WINDOW.min(width);
    let window = SsimWindow {
        pixels: (down * across) as f64,
        mean_constant: (MEAN_STABILISER * range).powi(2),
        spread_constant: (SPREAD_STABILISER * range).powi(2),
    };

    // Windows that start in one row share the sums over their columns.
    let sum_of_row = |top: usize| {
        let columns = column_moments(&plane[top * width..(top + down) * width], width);
        columns.windows(across).map(|columns| window.similarity(columns)).sum::<f64>()
    };
    let rows: Vec<f64> = (0..=height - down).into_par_iter().map(sum_of_row).collect();
    rows.iter().sum::<f64>() / (rows.len() * (width - across + 1)) as f64
}

/// The moments of each column of some `rows` of `width` pixels.
fn column_moments(rows: &[[f64; 2]], width: usize) -> Vec<Moments> {
    let height = rows.len() / width;
    let of_column = |column: usize| {
        let pixels = (0..height).map(|row| rows[row * width + column]);
        pixels.map(|[a, b]| [a, b, a * a, b * b, a * b]).fold([0.0; 5], add_moments)
    };
    (0..width).map(of_column).collect()
}

/// The size of SSIM's window, and its constants C1 and C2.
struct SsimWindow {
    pixels: f64,
    mean_constant: f64,
    spread_constant: f64,
}

impl SsimWindow {
    /// The SSIM of one window, from the moments of its `columns`.
    fn similarity(&self, columns: &[Moments]) -> f64 {
        let [a, b, aa, bb, ab] = columns.iter().copied().fold([0.0; 5], add_moments).map(|sum| sum / self.pixels);
        let unbiased = self.pixels / (self.pixels - 1.0).max(1.0);
        let covariance = unbiased * (ab - a * b);
        let variances = unbiased * (aa - a * a + bb - b * b);
        (2.0 * a * b + self.mean_constant) * (2.0 * covariance + self.spread_constant)
            / ((a * a + b * b + self.mean_constant) * (variances + self.spread_constant))
    }
}
