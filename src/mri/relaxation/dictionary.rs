//! A table of the curves that a pixel may follow, which is made on the host in double precision.
//!
//! Both models are `A + b exp(−(t − t₀) / T)`, where `t₀` is the earliest time, and T2 has no `A`. An *entry* is the decay for one `T`,
//! without its part along the constant, and of unit length. The entry that has the greatest inner product with a pixel fits it best.
//! With a basis, all of that is done on the coefficients of the curves.
//!
//! For a least-squares fit, the table also says how each entry changes towards its neighbours, as a polynomial in the *offset*, which
//! is −1 at the entry before and 1 at the next.

use super::model::TimeRange;
use crate::mri::{Basis, FitMethod, Relaxation, RelaxationModel};
use crate::ops::{self, Axes, MatMul};
use crate::{Complex32, Complex64, Device, Error, NDArray, Result};

/// The greatest step in `ln T` from one entry to the next, when pixels are only matched.
const MATCHING_STEP: f64 = 0.01;
/// The greatest step for a least-squares fit. The polynomials then follow the curves about as well as single precision does.
const FITTING_STEP: f64 = 0.15;
/// The offsets at which a polynomial meets the true curves.
const OFFSETS: [f64; 5] = [-1.0, -0.5, 0.0, 0.5, 1.0];
/// The factor of each power of the offset, from the values at [`OFFSETS`], times 6.
const POLYNOMIAL_WEIGHTS: [[f64; 5]; 5] = [
    [0.0, 0.0, 6.0, 0.0, 0.0],
    [1.0, -8.0, 0.0, 8.0, -1.0],
    [-1.0, 16.0, -30.0, 16.0, -1.0],
    [-4.0, 8.0, 0.0, -8.0, 4.0],
    [4.0, -16.0, 24.0, -16.0, 4.0],
];

/// The curves of one experiment, on a device.
pub(super) struct Dictionary {
    /// Powers of the offset × rows × entries. The rows are the values of an entry, and then two numbers. Those turn the entry's inner
    /// product with a pixel into `b`, and into the decay's share of the pixel's inner product with the constant.
    pub table: NDArray<Complex32>,
    /// For inversion recovery, a curve that does not change.
    pub constant: Option<Constant>,
    pub range: TimeRange,
    /// The step in `ln T` from one entry to the next.
    pub step: f64,
    pub earliest_time: f64,
}

/// The curve that is 1 at all times.
pub(super) struct Constant {
    /// A column of unit length.
    pub direction: NDArray<Complex32>,
    pub length: f32,
}

impl Dictionary {
    /// The dictionary on the host for the values of a series, or for its coefficients in the orthonormal form of `basis`.
    pub fn new(relaxation: &Relaxation, basis: Option<&Basis>, method: FitMethod) -> Result<Self> {
        let range = relaxation.searched_range()?;
        let greatest_step = if method == FitMethod::Dictionary { MATCHING_STEP } else { FITTING_STEP };
        let steps = (range.log_width() / greatest_step).ceil();
        let mut curves = Curves {
            times: relaxation.times(),
            earliest_time: relaxation.different_times()[0],
            basis,
            constant: None,
            shortest: range.shortest,
            step: range.log_width() / steps,
            entries: steps as usize + 1,
        };

        let mut constant = None;
        if relaxation.model() == RelaxationModel::InversionRecovery {
            let ones = curves.in_basis(NDArray::ones([curves.times.len(), 1])?)?;
            let length = ones.norm().item()?;
            let direction = (&ones / length).eval()?;
            constant = Some(Constant { direction: direction.cast().eval()?, length: length as f32 });
            curves.constant = Some(direction);
        }

        let table = match method {
            FitMethod::Dictionary => curves.rows(0.0)?.insert_axis(0)?,
            FitMethod::LeastSquares => curves.polynomials()?,
        };
        let table = table.cast::<Complex32>().eval()?;
        if table.is_finite().min(..).item()? == 0 {
            return Err(Error::invalid("some of the model's curves vanish at these times, or in this basis"));
        }
        Ok(Self { table, constant, range, step: curves.step, earliest_time: curves.earliest_time })
    }

    /// Places its arrays on `device`.
    pub fn on(mut self, device: &Device) -> Self {
        self.table = self.table.on(device);
        self.constant = self.constant.map(|constant| Constant { direction: constant.direction.on(device), ..constant });
        self
    }

    /// How many powers of the offset it has, which is 1 for matching.
    pub fn powers(&self) -> usize {
        self.table.shape()[0]
    }

    /// How many values a pixel has: its echoes, or its coefficients.
    pub fn values(&self) -> usize {
        self.table.shape()[1] - 2
    }

    pub fn entries(&self) -> usize {
        self.table.shape()[2]
    }
}

/// What the rows of a table are computed from.
struct Curves<'a> {
    times: &'a [f64],
    earliest_time: f64,
    basis: Option<&'a Basis>,
    /// The direction of the constant, if the model has one.
    constant: Option<NDArray<Complex64>>,
    shortest: f64,
    step: f64,
    entries: usize,
}

impl Curves<'_> {
    /// The table of a least-squares fit.
    fn polynomials(&self) -> Result<NDArray<Complex64>> {
        let mut rows_at_offsets = Vec::new();
        for offset in OFFSETS {
            rows_at_offsets.push(self.rows(offset)?);
        }
        let rows_at_offsets = ops::stack(&rows_at_offsets, 0)?;
        let weights = NDArray::from_fn([OFFSETS.len(); 2], |index| {
            Complex64::from(POLYNOMIAL_WEIGHTS[index[0]][index[1]] / 6.0)
        })?;
        let shape = rows_at_offsets.shape().to_vec();
        weights.matmul(&rows_at_offsets.reshaped([shape[0], shape[1] * shape[2]])?)?.reshape(shape)
    }

    /// The table's rows, for the relaxation times that lie at `offset` from the entries.
    fn rows(&self, offset: f64) -> Result<NDArray<Complex64>> {
        let decays = NDArray::from_fn([self.times.len(), self.entries], |index| {
            let relaxation_time = self.shortest * (self.step * (index[1] as f64 + offset)).exp();
            Complex64::from(((self.earliest_time - self.times[index[0]]) / relaxation_time).exp())
        })?;
        let mut decays = self.in_basis(decays)?;

        let mut along_constant = NDArray::<Complex64>::zeros([1, self.entries])?;
        if let Some(constant) = &self.constant {
            along_constant.assign((constant.conj() * &decays).sum(Axes::keep(0)))?;
            decays.update(|decays| decays - constant * &along_constant)?;
        }

        let ones = NDArray::ones([1, self.entries])?;
        let rows = ops::concatenate(&[decays.view(), ones.view(), along_constant.view()], 0)?;
        (&rows / decays.rss(Axes::keep(0))).eval()
    }

    /// The columns of `curves` as a pixel would have them: as coefficients if there is a basis.
    fn in_basis(&self, curves: NDArray<Complex64>) -> Result<NDArray<Complex64>> {
        let Some(basis) = self.basis else { return Ok(curves) };
        let transposed = basis.orthonormal().view().transpose()?.cast::<Complex64>().eval()?;
        MatMul::default().conj_left().apply(&transposed, &curves)
    }
}
