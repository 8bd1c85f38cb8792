//! The subspace that a model's curves lie in.

use super::model::TimeRange;
use crate::linalg::{self, Mode};
use crate::mri::{Basis, Relaxation};
use crate::ops::MatMul;
use crate::{Complex64, Error, NDArray, Result};

/// How many curves stand for all those of a range.
const CURVES: usize = 128;
/// By default the curves start no lower than this share of the median time. Shorter ones show in too few images to be worth a coefficient.
const SHORTEST_SHARE_OF_MEDIAN: f64 = 0.04;
/// By default they end at this multiple of the latest time. Longer ones are nearly straight, and so are held with the others.
const LONGEST_MULTIPLE: f64 = 5.0;

impl Relaxation {
    /// The basis with so many `coefficients` that holds the model's curves best: their leading singular vectors, which are real and
    /// orthonormal. The curves have one amplitude, and relaxation times that fill the [range](Self::range) evenly on a log scale.
    /// By default that is narrower than a fit's: it starts no lower than 1/25 of the median time, and ends at 5 times the latest.
    ///
    /// ```
    /// use larmor::mri::{Relaxation, RelaxationModel};
    /// let times: Vec<f64> = (1..=20).map(|echo| 10.0 * f64::from(echo)).collect();
    /// let relaxation = Relaxation::new(RelaxationModel::T2, &times)?;
    /// let basis = relaxation.basis(4)?;
    /// assert_eq!(basis.matrix().shape(), [20, 4]);
    /// assert!(relaxation.missed_by(&basis)? < 0.01);
    /// # Ok::<(), larmor::Error>(())
    /// ```
    ///
    /// # Errors
    /// If there are fewer than two different times, no coefficients, or more of those than different times or than 128.
    pub fn basis(&self, coefficients: usize) -> Result<Basis> {
        let curves = self.curves()?;
        let most = self.different_times().len().min(CURVES);
        if !(1..=most).contains(&coefficients) {
            return Err(Error::invalid(format!(
                "a basis for these times has 1 to {most} coefficients, not {coefficients}"
            )));
        }

        let svd = linalg::svd(&curves, Mode::Reduced)?;
        let vectors = svd.u.view().slice(1, ..coefficients)?;
        // A singular vector may have either sign. These all start above 0.
        let signs = vectors.clone().index_axis(0, 0)?.less(0.0).select(-1.0f64, 1.0).eval()?;
        Basis::new(&(vectors * &signs).eval()?)
    }

    /// The share of the model's curves that lies outside `basis`, as a root mean square over those that a [basis](Self::basis) is made for.
    ///
    /// # Errors
    /// If there are fewer than two different times, or the basis is for another number of times.
    pub fn missed_by(&self, basis: &Basis) -> Result<f64> {
        let times = self.times().len();
        if basis.frames() != times {
            let frames = basis.frames();
            return Err(Error::invalid(format!(
                "the basis is for {frames} echoes or frames, and there are {times} times"
            )));
        }
        let curves = self.curves()?.cast::<Complex64>().eval()?;
        let vectors = basis.orthonormal().cast::<Complex64>().eval()?;
        let coefficients = MatMul::default().conj_left().apply(&vectors.view().transpose()?, &curves)?;
        let held = vectors.matmul(&coefficients)?;
        ((&curves - &held).norm() / curves.norm()).item()
    }

    /// The range that was set, or else the one that the times suggest.
    fn range_of_basis(&self) -> Result<TimeRange> {
        let searched = self.searched_range()?;
        if self.range.is_some() {
            return Ok(searched);
        }
        let times = self.different_times();
        let shortest = searched.shortest.max(SHORTEST_SHARE_OF_MEDIAN * times[times.len() / 2]);
        Ok(TimeRange { shortest, longest: LONGEST_MULTIPLE * times[times.len() - 1] })
    }

    /// The model's curves over the range, as times × curves.
    fn curves(&self) -> Result<NDArray<f64>> {
        let range = self.range_of_basis()?;
        NDArray::from_fn([self.times().len(), CURVES], |index| {
            let relaxation_time = range.shortest * (range.log_width() * index[1] as f64 / (CURVES - 1) as f64).exp();
            self.model().signal(self.times()[index[0]], relaxation_time)
        })
    }
}
