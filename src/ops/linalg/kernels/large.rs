//! Factorisations on the host by the `faer` crate, with the matrices of a batch shared among threads.
//!
//! `faer` is slow to compile, so it is used only in double precision, and only from [`run`], which is not generic.

use faer::linalg::solvers::Solve;
use faer::traits::ComplexField;
use faer::{Mat, MatRef, Side};

use super::host::{Determinant, HostArrays, Input, gain, lost_pivot_share};
use super::problem::{Problem, Results, Task};
use crate::ops::tasks::in_tasks;
use crate::{Complex64, Error, Result};

/// `faer` takes memory for about this many copies of a matrix.
const WORKING_COPIES: usize = 4;

/// `f64` or `Complex64`.
trait Double: ComplexField<Real = f64> + Copy + Into<Complex64> {
    /// `value`, or only its real part.
    fn from_complex(value: Complex64) -> Self;
}

impl Double for f64 {
    fn from_complex(value: Complex64) -> Self {
        value.re
    }
}

impl Double for Complex64 {
    fn from_complex(value: Complex64) -> Self {
        value
    }
}

/// Fills the results on the host.
pub(super) fn run(problem: &Problem, results: &mut Results) -> Result<()> {
    let elements = problem.rows.saturating_mul(problem.columns + problem.extra_columns);
    let is_complex = problem.matrices.dtype().is_complex();
    check_memory(elements.saturating_mul(WORKING_COPIES * problem.matrices.dtype().scalars() * size_of::<f64>()))?;

    let arrays = HostArrays::new(problem, results)?;
    in_tasks(problem.count, elements.saturating_mul(problem.columns), &|numbers| {
        for number in numbers {
            let matrix = OneMatrix { problem, arrays: &arrays, number };
            if is_complex { matrix.factorise::<Complex64>() } else { matrix.factorise::<f64>() }
        }
    });
    Ok(())
}

/// Refuses a matrix for which `faer` would panic for lack of memory, as it could for a broadcast view.
fn check_memory(bytes: usize) -> Result<()> {
    Vec::<u8>::new().try_reserve_exact(bytes).map_err(|_| Error::host_out_of_memory(bytes))
}

/// A matrix that the batch has, and whose results nothing else uses.
struct OneMatrix<'a> {
    problem: &'a Problem<'a>,
    arrays: &'a HostArrays<'a>,
    number: usize,
}

impl OneMatrix<'_> {
    fn factorise<T: Double>(&self) {
        let (mut matrix, peak) = self.read::<T>(&self.arrays.matrices, self.problem.columns);
        if !peak.is_finite() {
            return self.spoil();
        }
        let gain = gain(peak);
        if self.problem.task.needs_gain() {
            for column in 0..matrix.ncols() {
                for element in matrix.col_as_slice_mut(column) {
                    *element = T::from_complex((*element).into() * gain);
                }
            }
        }

        let matrix = matrix.as_ref();
        match self.problem.task {
            Task::Solve | Task::Invert => self.solve(matrix),
            Task::Determinant => self.determinant(matrix),
            Task::Cholesky => self.cholesky(matrix),
            Task::Qr => self.qr(matrix, gain),
            Task::Eigh => self.eigh(matrix, gain),
            Task::Svd => self.svd(matrix, gain),
        }
    }

    fn solve<T: Double>(&self, matrix: MatRef<T>) {
        let mut solution = match &self.arrays.right {
            Some(right) => self.read::<T>(right, self.problem.extra_columns).0,
            None => Mat::identity(matrix.nrows(), matrix.nrows()),
        };
        let lu = matrix.partial_piv_lu();
        lu.solve_in_place(solution.as_mut());
        self.write_first(&|row, column| solution[(row, column)].into());

        let share = lost_pivot_share(self.problem.matrices.dtype());
        self.write_failure((0..matrix.nrows()).any(|step| is_pivot_lost(lu.L(), lu.U(), step, share)));
    }

    fn determinant<T: Double>(&self, matrix: MatRef<T>) {
        let lu = matrix.partial_piv_lu();
        let mut product = Determinant::ONE;
        if is_odd(lu.P().arrays().0) {
            product.multiply(-Complex64::ONE);
        }
        for step in 0..matrix.nrows() {
            let pivot = lu.U()[(step, step)].into();
            product.multiply(pivot);
            // `faer` has divided by it, so the later pivots are NaN.
            if pivot == Complex64::ZERO {
                break;
            }
        }
        // SAFETY: this type's promise.
        unsafe { product.write(self.arrays, self.number) };
    }

    fn cholesky<T: Double>(&self, matrix: MatRef<T>) {
        let Ok(factor) = matrix.llt(Side::Lower) else {
            self.spoil();
            return self.write_failure(true);
        };
        self.write_first(&|row, column| {
            // `faer` leaves rounding errors in the diagonal's imaginary parts.
            let element: Complex64 = factor.L()[(row, column)].into();
            if row == column { element.re.into() } else { element }
        });
        self.write_failure(false);
    }

    fn qr<T: Double>(&self, matrix: MatRef<T>, gain: f64) {
        let qr = matrix.qr();
        let r = |row, column| -> Complex64 { qr.thin_R()[(row, column)].into() };
        // The phase of each diagonal element moves from its row of R to its column of Q.
        let phases: Vec<Complex64> = (0..matrix.ncols()).map(|step| phase(r(step, step))).collect();
        self.write_first(&|row, column| match row.cmp(&column) {
            std::cmp::Ordering::Less => r(row, column) * phases[row].conj() / gain,
            std::cmp::Ordering::Equal => (r(row, column).norm() / gain).into(),
            std::cmp::Ordering::Greater => Complex64::ZERO,
        });

        if self.problem.extra_columns > 0 {
            let q = if self.problem.extra_columns > matrix.ncols() { qr.compute_Q() } else { qr.compute_thin_Q() };
            self.write_second(&|row, column| q[(row, column)].into() * phases.get(column).unwrap_or(&Complex64::ONE));
        }
    }

    fn eigh<T: Double>(&self, matrix: MatRef<T>, gain: f64) {
        if self.problem.extra_columns == 0 {
            let Ok(values) = matrix.self_adjoint_eigenvalues(Side::Lower) else { return self.spoil() };
            let order = sorting_order(&values, 1.0);
            return self.write_values(&|place| values[order[place]] / gain);
        }
        let Ok(eigen) = matrix.self_adjoint_eigen(Side::Lower) else { return self.spoil() };
        let values: Vec<f64> = (0..eigen.S().dim()).map(|place| eigen.S()[place].into().re).collect();
        let order = sorting_order(&values, 1.0);
        self.write_values(&|place| values[order[place]] / gain);
        self.write_second(&|row, column| eigen.U()[(row, order[column])].into());
    }

    fn svd<T: Double>(&self, matrix: MatRef<T>, gain: f64) {
        if self.problem.extra_columns == 0 {
            let Ok(values) = matrix.singular_values() else { return self.spoil() };
            let order = sorting_order(&values, -1.0);
            return self.write_values(&|place| values[order[place]] / gain);
        }
        let Ok(svd) = matrix.thin_svd() else { return self.spoil() };
        let values: Vec<f64> = (0..svd.S().dim()).map(|place| svd.S()[place].into().re).collect();
        let order = sorting_order(&values, -1.0);
        self.write_values(&|place| values[order[place]] / gain);
        self.write_first(&|row, column| svd.U()[(row, order[column])].into());
        self.write_second(&|row, column| svd.V()[(column, order[row])].into().conj());
    }

    /// A copy of this matrix of `input`, and its greatest part.
    fn read<T: Double>(&self, input: &Input, columns: usize) -> (Mat<T>, f64) {
        let mut copy = Mat::zeros(self.problem.rows, columns);
        // SAFETY: this type's promise.
        let peak =
            unsafe { input.read(self.number, |row, column, value| copy[(row, column)] = T::from_complex(value)) };
        (copy, peak)
    }

    fn write_first(&self, element: &dyn Fn(usize, usize) -> Complex64) {
        // SAFETY: this type's promise.
        unsafe { self.arrays.first.write(self.number, element) }
    }

    fn write_second(&self, element: &dyn Fn(usize, usize) -> Complex64) {
        // SAFETY: this type's promise.
        unsafe { self.arrays.second.write(self.number, element) }
    }

    fn write_values(&self, value: &dyn Fn(usize) -> f64) {
        // SAFETY: this type's promise.
        unsafe { self.arrays.values.write(self.number, |_, place| value(place).into()) }
    }

    fn write_failure(&self, has_failed: bool) {
        self.write_values(&|_| f64::from(has_failed));
    }

    fn spoil(&self) {
        // SAFETY: this type's promise.
        unsafe { self.arrays.spoil(self.number) }
    }
}

/// The places of `values` in ascending order if `sign` is 1, and in descending order if it is -1.
///
/// `faer` can leave them out of order, as it does with AVX2 for some matrices of low rank.
fn sorting_order(values: &[f64], sign: f64) -> Vec<usize> {
    let mut order: Vec<usize> = (0..values.len()).collect();
    order.sort_by(|&a, &b| (sign * values[a]).total_cmp(&(sign * values[b])));
    order
}

/// Whether the pivot of a `step` is at most `share` of what was subtracted to make it.
fn is_pivot_lost<T: Double>(lower: MatRef<T>, upper: MatRef<T>, step: usize, share: f64) -> bool {
    let size = |element: T| element.into().l1_norm();
    let subtracted: f64 = (0..step).map(|earlier| size(lower[(step, earlier)]) * size(upper[(earlier, step)])).sum();
    size(upper[(step, step)]) <= share * subtracted
}

/// Whether `permutation` is made of an odd number of exchanges.
fn is_odd(permutation: &[usize]) -> bool {
    let mut places = permutation.to_vec();
    let mut is_odd = false;
    for place in 0..places.len() {
        while places[place] != place {
            let home = places[place];
            places.swap(place, home);
            is_odd = !is_odd;
        }
    }
    is_odd
}

/// The number of magnitude 1 in the direction of `value`, or 1 if that is too small to have one.
fn phase(value: Complex64) -> Complex64 {
    if value.norm().is_normal() { value / value.norm() } else { Complex64::ONE }
}
