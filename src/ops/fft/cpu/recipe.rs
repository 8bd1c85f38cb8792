//! Which butterflies make a transform of one length, as plain data.
//!
//! A *butterfly* is a transform of a few values, whose count is its *radix*. *Twiddles* are the roots of unity that
//! multiply its results before the next butterflies take them. All work in place on the *rows* of a tile, which has a
//! row for each element of a line.
//!
//! Factors without a common divisor are combined by Good and Thomas's prime-factor algorithm, which needs no twiddles,
//! and powers of one prime by Cooley and Tukey's decimation in frequency. Both scramble the rows. The tables that undo
//! this also do the centring and the index reversal that makes an inverse, so those cost nothing.

use crate::Complex64;
use crate::ops::fft::numbers::{root_of_unity, small_prime_factors};
use crate::ops::fft::problem::Variant;

/// The largest radix that may come more than once in a length. Larger ones then never need twiddles.
pub(super) const LARGEST_REPEATED_RADIX: usize = 16;

/// The sweeps of butterflies that transform one length, and the order of their input and output.
pub(super) struct Recipe {
    pub sweeps: Vec<Sweep>,
    /// The row that the input at each position along a line goes to.
    pub input_rows: Vec<usize>,
    /// The row that the output at each position along a line comes from.
    pub output_rows: Vec<usize>,
}

/// Butterflies of one radix that together visit every row once.
pub(super) struct Sweep {
    pub radix: usize,
    /// The rows of each butterfly in turn, `radix` at a time.
    pub rows: Vec<usize>,
    /// Sets of `radix - 1` factors for the outputs from 1 on, which the butterflies take in rotation. Empty if all are
    /// 1.
    pub twiddles: Vec<Complex64>,
}

impl Recipe {
    /// Plans a transform of `len` points, or gives `None` if `len` has a prime factor that is too large.
    pub fn new(len: usize, variant: Variant) -> Option<Self> {
        let mut sweeps = Vec::new();
        // The index of the input that each row starts with.
        let mut inputs = vec![0; len];
        // The row that each frequency ends in.
        let mut rows_of_frequency = vec![0; len];
        // The rows are taken as an array with one axis for each group, along which they are `row_step` apart.
        let mut row_step = len;
        for radices in coprime_groups(len)? {
            let size: usize = radices.iter().product();
            row_step /= size;
            for (row, input) in inputs.iter_mut().enumerate() {
                let index_in_group = row / row_step % size;
                *input = (*input + index_in_group * (len / size)) % len;
            }
            for (frequency, row) in rows_of_frequency.iter_mut().enumerate() {
                *row += digits_reversed(frequency % size, &radices) * row_step;
            }
            let mut block = size;
            for radix in radices {
                sweeps.push(Sweep::new(len, radix, block, row_step));
                block /= radix;
            }
        }

        let position = |index: usize| (index + variant.origin(len)) % len;
        let mut input_rows = vec![0; len];
        for (row, &input) in inputs.iter().enumerate() {
            input_rows[position(input)] = row;
        }
        let mut output_rows = vec![0; len];
        for (frequency, &row) in rows_of_frequency.iter().enumerate() {
            // The inverse transform is the forward one with its frequencies negated.
            let index = if variant.inverse { len - frequency } else { frequency };
            output_rows[position(index)] = row;
        }
        Some(Self { sweeps, input_rows, output_rows })
    }
}

impl Sweep {
    /// Splits every run of `block` rows, `row_step` apart, into `radix` shorter ones.
    fn new(len: usize, radix: usize, block: usize, row_step: usize) -> Self {
        let part = block / radix;
        let mut rows = Vec::with_capacity(len);
        for run_start in (0..len).filter(|row| (row / row_step).is_multiple_of(block)) {
            for place in 0..part {
                let first = run_start + place * row_step;
                rows.extend((0..radix).map(|j| first + j * part * row_step));
            }
        }

        let mut twiddles = Vec::new();
        if part > 1 {
            for place in 0..part {
                twiddles.extend((1..radix).map(|k| root_of_unity(place * k, block)));
            }
        }
        Self { radix, rows, twiddles }
    }
}

/// The radices of `len`, in groups whose products share no factor.
fn coprime_groups(len: usize) -> Option<Vec<Vec<usize>>> {
    let factors = small_prime_factors(len)?;
    if factors.windows(2).any(|pair| pair[0] == pair[1] && pair[0] > LARGEST_REPEATED_RADIX) {
        return None;
    }
    let mut groups: Vec<Vec<usize>> =
        factors.chunk_by(|a, b| a == b).map(|run| radices_of(run[0], run.len())).collect();
    // A sweep of radix 2 is all loads and stores, so it joins a lone 3 or 5.
    if groups[0] == [2]
        && let Some(partner) = groups.iter().position(|group| *group == [3] || *group == [5])
    {
        groups[0][0] *= groups.remove(partner)[0];
    }
    Some(groups)
}

/// Splits `prime` to the power `exponent` into as few radices as possible, of about the same size.
fn radices_of(prime: usize, exponent: usize) -> Vec<usize> {
    // There are butterflies for the powers up to 2⁴ and 3².
    let most_in_one = match prime {
        2 => 4,
        3 => 2,
        _ => 1,
    };
    let count = exponent.div_ceil(most_in_one);
    (0..count).map(|index| prime.pow(((exponent + index) / count) as u32)).collect()
}

/// Where decimation in frequency by `radices` leaves `frequency`.
fn digits_reversed(mut frequency: usize, radices: &[usize]) -> usize {
    let mut place = 0;
    for radix in radices {
        place = place * radix + frequency % radix;
        frequency /= radix;
    }
    place
}
