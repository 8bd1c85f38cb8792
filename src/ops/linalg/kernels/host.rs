//! A problem's arrays on the host, read and written in double precision whatever their type.

use super::problem::{Problem, Results, split_matrix};
use crate::array::RawRef;
use crate::layout::{Loop, offset_at};
use crate::ops::pointer::SharedPointer;
use crate::{Complex32, Complex64, DType, Result};

/// What each result of a spoiled matrix is.
pub(super) const NAN: Complex64 = Complex64::new(f64::NAN, f64::NAN);
/// The number that a double's exponent is stored above.
const EXPONENT_BIAS: i64 = 1023;
/// The greatest exponent of a power of two that is a normal double, and whose inverse is one too.
const GREATEST_EXPONENT: i64 = 1022;

/// The operands and results of a problem that is not empty.
pub(super) struct HostArrays<'a> {
    pub matrices: Input<'a>,
    pub right: Option<Input<'a>>,
    pub first: Output,
    pub second: Output,
    pub values: Output,
}

impl<'a> HostArrays<'a> {
    /// Brings the operands to the host. The caller must then write all of each result.
    pub fn new(problem: &'a Problem, results: &mut Results) -> Result<Self> {
        let mut right = None;
        if let Some(array) = problem.right {
            right = Some(Input::new(problem, array, 1)?);
        }
        Ok(Self {
            matrices: Input { is_hermitian: problem.task.is_hermitian(), ..Input::new(problem, problem.matrices, 0)? },
            right,
            first: Output::new(problem, &mut results.first)?,
            second: Output::new(problem, &mut results.second)?,
            values: Output::new(problem, &mut results.values)?,
        })
    }

    /// Makes all results of matrix `number` NaN.
    ///
    /// # Safety
    /// The batch has that matrix, and nothing else uses its results.
    pub unsafe fn spoil(&self, number: usize) {
        for output in [&self.first, &self.second, &self.values] {
            // SAFETY: the caller's promise.
            unsafe { output.write(number, |_, _| NAN) };
        }
    }
}

/// A batch of matrices to read.
pub(super) struct Input<'a> {
    start: SharedPointer<u8>,
    dtype: DType,
    shape: [usize; 2],
    strides: [isize; 2],
    batch: &'a [Loop],
    /// The place of its strides among those of `batch`.
    operand: usize,
    /// Whether the lower triangle stands for the whole.
    is_hermitian: bool,
}

impl<'a> Input<'a> {
    fn new(problem: &'a Problem, array: &RawRef, operand: usize) -> Result<Self> {
        Ok(Self {
            start: SharedPointer::to_read(array)?,
            dtype: array.dtype(),
            shape: *split_matrix(array.shape()).1,
            strides: *split_matrix(array.layout().strides()).1,
            batch: &problem.batch,
            operand,
            is_hermitian: false,
        })
    }

    /// Calls `take(row, column, element)` for all of matrix `number`, and returns the magnitude of its greatest real or imaginary
    /// part. That is not finite if the matrix is spoiled.
    ///
    /// # Safety
    /// The batch has that matrix.
    #[inline]
    pub unsafe fn read(&self, number: usize, mut take: impl FnMut(usize, usize, Complex64)) -> f64 {
        let corner = offset_at(self.batch, self.operand, number);
        // The bits of magnitudes are in the same order as they are, with infinity and NaN last.
        let mut peak_bits = 0;
        for row in 0..self.shape[0] {
            let columns = if self.is_hermitian { row + 1 } else { self.shape[1] };
            for column in 0..columns {
                let offset = corner + row as isize * self.strides[0] + column as isize * self.strides[1];
                // SAFETY: it is an element of that matrix.
                let mut element = unsafe { self.element(offset) };
                if self.is_hermitian {
                    if row == column {
                        element.im = 0.0;
                    }
                    take(column, row, element.conj());
                }
                take(row, column, element);
                peak_bits = element.re.abs().to_bits().max(element.im.abs().to_bits()).max(peak_bits);
            }
        }
        f64::from_bits(peak_bits)
    }

    /// # Safety
    /// The array has an element at `offset`.
    #[inline(always)]
    unsafe fn element(&self, offset: isize) -> Complex64 {
        let start = self.start.get();
        // SAFETY: the caller's promise, and each arm reads the array's type.
        unsafe {
            match self.dtype {
                DType::F32 => f64::from(*start.cast::<f32>().offset(offset)).into(),
                DType::F64 => (*start.cast::<f64>().offset(offset)).into(),
                DType::C32 => {
                    let single = *start.cast::<Complex32>().offset(offset);
                    Complex64::new(single.re.into(), single.im.into())
                }
                _ => *start.cast::<Complex64>().offset(offset),
            }
        }
    }
}

/// A row-major batch of matrices to write. A vector counts as one row, and a scalar as one row and column.
pub(super) struct Output {
    start: SharedPointer<u8>,
    dtype: DType,
    rows: usize,
    columns: usize,
}

impl Output {
    fn new(problem: &Problem, array: &mut RawRef) -> Result<Self> {
        let [rows, columns] = match array.shape()[problem.batch_shape.len()..] {
            [rows, columns] => [rows, columns],
            [len] => [1, len],
            _ => [1, 1],
        };
        Ok(Self { dtype: array.dtype(), start: SharedPointer::to_overwrite(array)?, rows, columns })
    }

    /// Fills matrix `number` with `element(row, column)`. A real array takes the real parts.
    ///
    /// # Safety
    /// The batch has that matrix, and nothing else uses it.
    #[inline]
    pub unsafe fn write(&self, number: usize, element: impl Fn(usize, usize) -> Complex64) {
        let start = self.start.get();
        for row in 0..self.rows {
            for column in 0..self.columns {
                let place = (number * self.rows + row) * self.columns + column;
                let value = element(row, column);
                // SAFETY: the caller's promise, and each arm writes the array's type.
                unsafe {
                    match self.dtype {
                        DType::F32 => *start.cast::<f32>().add(place) = value.re as f32,
                        DType::F64 => *start.cast::<f64>().add(place) = value.re,
                        DType::C32 => *start.cast::<Complex32>().add(place) = narrowed(value),
                        _ => *start.cast::<Complex64>().add(place) = value,
                    }
                }
            }
        }
    }
}

#[inline(always)]
fn narrowed(value: Complex64) -> Complex32 {
    Complex32::new(value.re as f32, value.im as f32)
}

/// The power of two that brings `peak` to between 1 and 2, or as near as a normal number can.
pub(super) fn gain(peak: f64) -> f64 {
    power_of_two(-exponent(peak))
}

/// The exponent of the greatest power of two that is not above `size`, limited so that its inverse is normal too.
fn exponent(size: f64) -> i64 {
    let stored = (size.to_bits() >> (f64::MANTISSA_DIGITS - 1)) as i64;
    (stored - EXPONENT_BIAS).clamp(-GREATEST_EXPONENT, GREATEST_EXPONENT)
}

fn power_of_two(exponent: i64) -> f64 {
    let stored = exponent.clamp(-GREATEST_EXPONENT, GREATEST_EXPONENT) + EXPONENT_BIAS;
    f64::from_bits((stored as u64) << (f64::MANTISSA_DIGITS - 1))
}

/// A pivot is lost to rounding if it is at most this share of the terms that were subtracted to make it.
///
/// Single precision is worked on in double, so that rounding is well apart from what its matrices can express.
pub(super) fn lost_pivot_share(dtype: DType) -> f64 {
    if dtype.real() == DType::F32 { 1e-12 } else { 2.0 * f64::EPSILON }
}

/// The product of pivots, as `mantissa × 2^exponent` so that it neither overflows nor vanishes on the way.
pub(super) struct Determinant {
    mantissa: Complex64,
    exponent: i64,
}

impl Determinant {
    pub const ONE: Self = Self { mantissa: Complex64::ONE, exponent: 0 };

    pub fn multiply(&mut self, pivot: Complex64) {
        let factor = self.without_exponent(pivot);
        self.mantissa = self.without_exponent(self.mantissa * factor);
    }

    /// Moves the exponent of `number` into this product's.
    fn without_exponent(&mut self, number: Complex64) -> Complex64 {
        let own = exponent(number.re.abs().max(number.im.abs()));
        self.exponent += own;
        number * power_of_two(-own)
    }

    /// Writes the determinant, its sign and its logarithm as the results of matrix `number`.
    ///
    /// # Safety
    /// The batch has that matrix, and nothing else uses its results.
    pub unsafe fn write(&self, arrays: &HostArrays, number: usize) {
        let half = self.exponent / 2;
        let value = self.mantissa * power_of_two(half) * power_of_two(self.exponent - half);
        let size = self.mantissa.norm_sqr().sqrt();
        let sign = if size == 0.0 { Complex64::ZERO } else { self.mantissa / size };
        let logarithm = size.ln() + self.exponent as f64 * std::f64::consts::LN_2;
        // SAFETY: the caller's promise.
        unsafe {
            arrays.first.write(number, |_, _| value);
            arrays.second.write(number, |_, _| sign);
            arrays.values.write(number, |_, _| logarithm.into());
        }
    }
}
