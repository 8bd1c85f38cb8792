//! Copies matrices into the lanes of a thread's working memory, and their results out of them.
//!
//! The memory has the matrix and its extra columns side by side, column-major. An element is the real parts of all lanes, and then
//! their imaginary parts if there are any. The *notes* are real: a value for each column, and last a flag for failure.

use super::super::host::{Determinant, HostArrays, gain};
use super::super::problem::{Problem, Task};
use super::MOST_COLUMNS;
use crate::Complex64;

/// The matrices that are worked on together.
pub(super) struct Group<'a> {
    pub problem: &'a Problem<'a>,
    pub lanes: usize,
    pub is_complex: bool,
    pub elements: &'a mut [f64],
    pub notes: &'a mut [f64],
    /// The greatest part in each lane's matrix.
    pub peaks: &'a mut [f64],
    /// What each lane's matrix is multiplied by.
    pub gains: &'a mut [f64],
}

impl<'a> Group<'a> {
    /// The doubles of memory that a group takes.
    pub fn len(problem: &Problem, lanes: usize) -> usize {
        let elements = problem.rows * (problem.columns + problem.extra_columns);
        (elements * problem.matrices.dtype().scalars() + problem.columns + 3) * lanes
    }

    /// Divides up `memory`, which has [`Self::len`] doubles.
    pub fn new(problem: &'a Problem, lanes: usize, memory: &'a mut [f64]) -> Self {
        let (peaks, rest) = memory.split_at_mut(lanes);
        let (gains, rest) = rest.split_at_mut(lanes);
        let (notes, elements) = rest.split_at_mut((problem.columns + 1) * lanes);
        Self { problem, lanes, is_complex: problem.matrices.dtype().is_complex(), elements, notes, peaks, gains }
    }

    /// Copies matrix `number`, and its right-hand sides if it has any, into a `lane`.
    ///
    /// # Safety
    /// The batch has that matrix.
    pub unsafe fn load(&mut self, arrays: &HostArrays, number: usize, lane: usize) {
        let places = self.places(lane);
        let elements = &mut *self.elements;
        // SAFETY: the caller's promise.
        let peak =
            unsafe { arrays.matrices.read(number, |row, column, value| places.set(elements, row, column, value)) };
        self.peaks[lane] = peak;
        self.gains[lane] = gain(peak);

        if let Some(right) = &arrays.right {
            let first = self.problem.columns;
            // SAFETY: the caller's promise.
            unsafe { right.read(number, |row, column, value| places.set(elements, row, first + column, value)) };
        }
    }

    /// Writes what a `lane` holds as the results of matrix `number`.
    ///
    /// # Safety
    /// The batch has that matrix, and nothing else uses its results.
    pub unsafe fn store(&self, arrays: &HostArrays, number: usize, lane: usize) {
        let Problem { task, columns, .. } = *self.problem;
        let places = self.places(lane);
        let element = |row, column| places.get(self.elements, row, column);
        let extra = |row, column| element(row, columns + column);
        let note = |place: usize| self.notes[place * self.lanes + lane];
        let failure = note(columns);
        let inverse_gain = self.gains[lane].recip();
        let is_given_up = matches!(task, Task::Eigh | Task::Svd) && failure != 0.0;

        // SAFETY: the caller's promise.
        unsafe {
            if is_given_up || !self.peaks[lane].is_finite() {
                return arrays.spoil(number);
            }
            match task {
                Task::Solve | Task::Invert => {
                    arrays.first.write(number, extra);
                    arrays.values.write(number, |_, _| failure.into());
                }
                Task::Determinant => {
                    let mut product = Determinant::ONE;
                    for step in 0..columns {
                        product.multiply(element(step, step));
                    }
                    product.write(arrays, number);
                }
                Task::Cholesky => {
                    let lower = |row, column| if row >= column { element(row, column) } else { Complex64::ZERO };
                    arrays.first.write(number, lower);
                    arrays.values.write(number, |_, _| failure.into());
                }
                Task::Qr => {
                    arrays.first.write(number, |row, column| match row.cmp(&column) {
                        std::cmp::Ordering::Less => element(row, column) * inverse_gain,
                        std::cmp::Ordering::Equal => (note(row) * inverse_gain).into(),
                        std::cmp::Ordering::Greater => Complex64::ZERO,
                    });
                    arrays.second.write(number, extra);
                }
                Task::Eigh => {
                    let order = ascending(columns, &note);
                    arrays.second.write(number, |row, place| extra(row, order[place]));
                    arrays.values.write(number, |_, place| (note(order[place]) * inverse_gain).into());
                }
                Task::Svd => {
                    let order = ascending(columns, &|column| -note(column));
                    arrays.first.write(number, |row, place| element(row, order[place]));
                    arrays.second.write(number, |place, row| extra(row, order[place]).conj());
                    arrays.values.write(number, |_, place| (note(order[place]) * inverse_gain).into());
                }
            }
        }
    }

    fn places(&self, lane: usize) -> Places {
        let row_step = if self.is_complex { 2 * self.lanes } else { self.lanes };
        let imaginary = self.is_complex.then_some(self.lanes);
        Places { lane, row_step, column_step: row_step * self.problem.rows, imaginary }
    }
}

/// Where one lane's elements are in a group's memory.
#[derive(Clone, Copy)]
struct Places {
    lane: usize,
    row_step: usize,
    column_step: usize,
    /// How far an imaginary part is from its real one.
    imaginary: Option<usize>,
}

impl Places {
    #[inline(always)]
    fn get(self, elements: &[f64], row: usize, column: usize) -> Complex64 {
        let place = self.lane + row * self.row_step + column * self.column_step;
        Complex64::new(elements[place], self.imaginary.map_or(0.0, |step| elements[place + step]))
    }

    #[inline(always)]
    fn set(self, elements: &mut [f64], row: usize, column: usize, value: Complex64) {
        let place = self.lane + row * self.row_step + column * self.column_step;
        elements[place] = value.re;
        if let Some(step) = self.imaginary {
            elements[place + step] = value.im;
        }
    }
}

/// The numbers below `columns` in ascending order of their finite `key`. Counting the smaller keys takes no branch.
#[inline]
fn ascending(columns: usize, key: &impl Fn(usize) -> f64) -> [usize; MOST_COLUMNS] {
    let mut order = [0; MOST_COLUMNS];
    for column in 0..columns {
        let own = key(column);
        let before = (0..column).filter(|&other| key(other) <= own).count();
        let after = (column + 1..columns).filter(|&other| key(other) < own).count();
        order[before + after] = column;
    }
    order
}
