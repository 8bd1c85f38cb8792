//! Matrices in double precision, and batches of them as arrays with unusual strides.

use larmor::ndarray::{Array1, Array2};
use larmor::{ArrayRef, Complex32, Complex64, Device, Inexact, NDArray, Order, View};

use crate::support::*;

pub type Matrix = Array2<Complex64>;

/// An element type that is tested.
pub trait Scalar: Inexact<Real: Wide> + Wide {
    /// The rounding error of its parts, twice over.
    const EPSILON: f64;
    /// Rounds `value`. A real type takes its real part.
    fn narrow_from(value: Complex64) -> Self;
}

macro_rules! scalars {
    ($($type:ty: $epsilon:expr, $narrow:expr;)*) => {$(
        impl Scalar for $type {
            const EPSILON: f64 = $epsilon as f64;

            fn narrow_from(value: Complex64) -> Self {
                $narrow(value)
            }
        }
    )*};
}
scalars! {
    f32: f32::EPSILON, |z: Complex64| z.re as f32;
    f64: f64::EPSILON, |z: Complex64| z.re;
    Complex32: f32::EPSILON, |z: Complex64| Complex32::new(z.re as f32, z.im as f32);
    Complex64: f64::EPSILON, |z| z;
}

/// Makes seeded matrices, which are all real or all complex.
pub struct Maker {
    random: fastrand::Rng,
    is_complex: bool,
}

impl Maker {
    pub fn new<T: Scalar>(seed: u64) -> Self {
        Self { random: fastrand::Rng::with_seed(seed), is_complex: T::DTYPE.is_complex() }
    }

    pub fn random(&mut self, rows: usize, columns: usize) -> Matrix {
        let imaginary = f64::from(self.is_complex);
        let mut part = || 2.0 * self.random.f64() - 1.0;
        Matrix::from_shape_simple_fn((rows, columns), || Complex64::new(part(), imaginary * part()))
    }

    /// Random orthonormal columns, by the Gram-Schmidt process done twice.
    pub fn orthonormal(&mut self, rows: usize, columns: usize) -> Matrix {
        let mut basis = self.random(rows, columns);
        for column in 0..columns {
            let mut vector = basis.column(column).to_vec();
            for earlier in (0..column).chain(0..column) {
                let other = basis.column(earlier).to_vec();
                let overlap: Complex64 = other.iter().zip(&vector).map(|(a, b)| a.conj() * b).sum();
                for (element, other) in vector.iter_mut().zip(other) {
                    *element -= overlap * other;
                }
            }
            let length = vector.iter().map(Complex64::norm_sqr).sum::<f64>().sqrt();
            basis.column_mut(column).assign(&(Array1::from(vector) / length));
        }
        basis
    }

    /// A matrix with these singular `values` and no others but 0, and its pseudo-inverse.
    pub fn with_values(&mut self, rows: usize, columns: usize, values: &[f64]) -> (Matrix, Matrix) {
        let u = self.orthonormal(rows, values.len());
        let v = self.orthonormal(columns, values.len());
        let inverses: Vec<f64> = values.iter().map(|value| value.recip()).collect();
        (scaled_columns(&u, values).dot(&adjoint(&v)), scaled_columns(&v, &inverses).dot(&adjoint(&u)))
    }

    /// A random matrix, and the kinds on which methods fail: zero, of low rank, with repeated or graded values, tiny and huge.
    pub fn awkward(&mut self, rows: usize, columns: usize) -> Vec<Matrix> {
        let side = rows.min(columns);
        let graded: Vec<f64> = (0..side).map(|place| 1e-12f64.powf(place as f64 / side as f64)).collect();
        let in_pairs: Vec<f64> = (0..side).map(|place| (1 + place % 2) as f64).collect();
        let column_sizes: Vec<f64> = graded.iter().copied().cycle().take(columns).collect();
        vec![
            self.random(rows, columns),
            Matrix::zeros((rows, columns)),
            Matrix::ones((rows, columns)),
            self.random(rows, side / 2).dot(&self.random(side / 2, columns)),
            Matrix::from_shape_fn((rows, columns), |(row, column)| f64::from(row + column + 1 == side).into()),
            self.with_values(rows, columns, &in_pairs).0,
            self.with_values(rows, columns, &graded).0,
            scaled_columns(&self.random(rows, columns), &column_sizes),
            self.random(rows, columns) * 1e-20,
            self.random(rows, columns) * 1e20,
        ]
    }

    /// The `matrices` as an array `[batch, m, n]` on `device`, in a random memory order and with a random axis reversed.
    pub fn stored<T: Scalar>(&mut self, matrices: &[Matrix], device: &Device) -> View<'static, T> {
        let (rows, columns) = matrices[0].dim();
        let shape = [matrices.len(), rows, columns];
        let order = if self.random.bool() { Order::RowMajor } else { Order::ColumnMajor };
        let reversed = self.random.usize(..3);
        let array = NDArray::from_fn((shape, order), |index| {
            let mut at = [index[0], index[1], index[2]];
            at[reversed] = shape[reversed] - 1 - at[reversed];
            T::narrow_from(matrices[at[0]][(at[1], at[2])])
        });
        View::from(array.unwrap().on(device)).flip(reversed).unwrap()
    }
}

/// Each matrix of `array` `[.., m, n]`.
pub fn matrices_of<T: Wide>(array: &ArrayRef<T>) -> Vec<Matrix> {
    let (batch, &[rows, columns]) = array.shape().split_last_chunk().unwrap();
    let elements: Vec<Complex64> = array.to_vec().unwrap().into_iter().map(T::wide).collect();
    let matrix =
        |number: usize| Matrix::from_shape_fn((rows, columns), |(i, j)| elements[(number * rows + i) * columns + j]);
    (0..batch.iter().product()).map(matrix).collect()
}

/// Each row of the real `array` `[batch, n]`.
pub fn rows_of<T: Wide>(array: &ArrayRef<T>) -> Vec<Vec<f64>> {
    wide(array).outer_iter().map(|row| row.iter().map(|value| value.re).collect()).collect()
}

/// A real matrix on `device`.
pub fn literal<const COLUMNS: usize>(rows: &[[f32; COLUMNS]], device: &Device) -> NDArray<f32> {
    NDArray::from_vec([rows.len(), COLUMNS], rows.as_flattened().to_vec()).unwrap().on(device)
}

pub fn adjoint(matrix: &Matrix) -> Matrix {
    matrix.t().mapv(|element| element.conj())
}

/// The first columns of `matrix`, each times its factor.
pub fn scaled_columns(matrix: &Matrix, factors: &[f64]) -> Matrix {
    Matrix::from_shape_fn((matrix.nrows(), factors.len()), |(row, column)| matrix[(row, column)] * factors[column])
}

/// The Frobenius norm.
pub fn size(matrix: &Matrix) -> f64 {
    matrix.iter().map(Complex64::norm_sqr).sum::<f64>().sqrt()
}

/// Fails unless the relative error is at most `tolerance`.
#[track_caller]
pub fn assert_near(actual: &Matrix, expected: &Matrix, tolerance: f64, case: &str) {
    assert_eq!(actual.dim(), expected.dim(), "{case}");
    let error = size(&(actual - expected));
    assert!(error <= tolerance * size(expected), "{case}: relative error {:e}", error / size(expected));
}

#[track_caller]
pub fn assert_orthonormal(columns: &Matrix, tolerance: f64, case: &str) {
    assert_near(
        &adjoint(columns).dot(columns),
        &Matrix::eye(columns.ncols()),
        tolerance,
        &format!("{case}, orthonormal"),
    );
}

/// The error that a backward stable method may have, for matrices whose longer side is this.
pub fn tolerance<T: Scalar>(side: usize) -> f64 {
    T::EPSILON * (8.0 + 4.0 * (side as f64).sqrt())
}
