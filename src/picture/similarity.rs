//! How close an array is to a reference.

use rayon::prelude::*;

use super::montage::Montage;
use crate::array::cast;
use crate::{ArrayRef, Complex64, Element, Error, Result};

/// The side of SSIM's window, and its two constants as shares of the range, as in scikit-image.
const WINDOW: usize = 7;
const STABILISERS: [f64; 2] = [0.01, 0.03];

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

/// Compares two arrays of one shape, on the host and in double precision.
///
/// NaN or infinity that both have in the same place counts as 0 in both. Anywhere else it makes the error infinite.
///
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
        return Ok(Similarity { nrmse: 0.0, psnr: f64::INFINITY, ssim: 1.0 });
    }
    let montage = Montage::new(reference, None)?;
    let (ours, theirs) = (montage.arrange(array)?, montage.tiles());
    let (ours, theirs) = (ours.host()?, theirs.host()?);
    Ok(measure(&|| Box::new(ours.iter().map(cast).zip(theirs.iter().map(cast))), montage.tile_shape()))
}

type Pairs<'a> = Box<dyn Iterator<Item = (Complex64, Complex64)> + 'a>;

fn measure<'a>(all: &dyn Fn() -> Pairs<'a>, [height, width]: [usize; 2]) -> Similarity {
    let same = |a: f64, b: f64| a == b || a.is_nan() && b.is_nan();
    let is_shared_fault = |(a, b): (Complex64, Complex64)| !b.is_finite() && same(a.re, b.re) && same(a.im, b.im);
    let pairs = || all().map(|pair| if is_shared_fault(pair) { Default::default() } else { pair });
    let (mut largest_part, mut is_real, mut count) = (f64::MIN_POSITIVE, true, 0.0);
    for (a, b) in pairs() {
        if !a.is_finite() || !b.is_finite() {
            return Similarity { nrmse: f64::INFINITY, psnr: f64::NEG_INFINITY, ssim: f64::NAN };
        }
        largest_part = largest_part.max(b.re.abs()).max(b.im.abs());
        (is_real, count) = (is_real && a.im == 0.0 && b.im == 0.0, count + 1.0);
    }
    // Scaled, so that squares neither overflow nor vanish.
    let unit = if largest_part > f64::MIN_POSITIVE { largest_part } else { 1.0 };
    let pairs = || pairs().map(|(a, b)| (a / unit, b / unit));
    let shown = |z: Complex64| if is_real { z.re } else { z.norm_sqr().sqrt() };
    let (mut error, mut energy, mut least, mut greatest) = (0.0, 0.0, f64::INFINITY, f64::NEG_INFINITY);
    for (a, b) in pairs() {
        (error, energy) = (error + (a - b).norm_sqr(), energy + b.norm_sqr());
        (least, greatest) = (least.min(shown(b)), greatest.max(shown(b)));
    }
    if error == 0.0 {
        return Similarity { nrmse: 0.0, psnr: f64::INFINITY, ssim: 1.0 };
    }
    let range = if greatest > least { greatest - least } else { 1.0 };
    let mut values = pairs().map(|(a, b)| [shown(a), shown(b)]);
    let planes = count as usize / (height * width);
    let of_planes =
        (0..planes).map(|_| ssim(&values.by_ref().take(height * width).collect::<Vec<_>>(), [height, width], range));
    let psnr = 10.0 * (greatest.max(-least).powi(2) * count / error).log10();
    Similarity { nrmse: (error / energy).sqrt(), psnr, ssim: of_planes.sum::<f64>() / planes as f64 }
}

fn ssim(plane: &[[f64; 2]], [height, width]: [usize; 2], range: f64) -> f64 {
    let (down, across) = (WINDOW.min(height), WINDOW.min(width));
    let (count, [for_means, for_spreads]) = ((down * across) as f64, STABILISERS.map(|share| (share * range).powi(2)));
    let add = |sums: [f64; 5], more: [f64; 5]| std::array::from_fn(|moment| sums[moment] + more[moment]);
    let of_row = |top: usize| {
        let moments = |column: usize| {
            (top..top + down)
                .map(|row| plane[row * width + column])
                .map(|[a, b]| [a, b, a * a, b * b, a * b])
                .fold([0.0; 5], add)
        };
        let columns: Vec<[f64; 5]> = (0..width).map(moments).collect();
        let of_window = |columns: &[[f64; 5]]| {
            let [a, b, aa, bb, ab] = columns.iter().copied().fold([0.0; 5], add).map(|sum| sum / count);
            let unbiased = count / (count - 1.0).max(1.0);
            let (shared, spreads) = (unbiased * (ab - a * b), unbiased * (aa - a * a + bb - b * b));
            (2.0 * a * b + for_means) * (2.0 * shared + for_spreads)
                / ((a * a + b * b + for_means) * (spreads + for_spreads))
        };
        columns.windows(across).map(of_window).sum::<f64>()
    };
    let rows: Vec<f64> = (0..=height - down).into_par_iter().map(of_row).collect();
    rows.iter().sum::<f64>() / (rows.len() * (width - across + 1)) as f64
}
