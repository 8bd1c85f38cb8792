//! Which butterflies make a transform of one length, as plain data.
//!
//! The transform works in place on the rows of a tile. Factors without a common divisor are combined by the prime-factor
//! algorithm, which needs no twiddles, and powers of one prime by decimation in frequency. Both scramble the rows. The
//! tables that undo this also do the centring and the index reversal that makes an inverse, so those cost nothing.

use crate::Complex64;
use crate::ops::fft::Variant;
use crate::ops::fft::numbers::{root_of_unity, small_prime_factors};

/// A larger radix may come only once in a length, so that it needs no twiddles.
pub(super) const LARGEST_REPEATED_RADIX: usize = 16;

pub(super) struct Recipe {
    pub sweeps: Vec<Sweep>,
    /// For each position along a line, the row that the input there goes to.
    pub input_rows: Vec<usize>,
    /// For each position along a line, the row that the output there comes from.
    pub output_rows: Vec<usize>,
}

/// One visit to every row.
pub(super) struct Sweep {
    pub radix: usize,
    /// `radix` rows for each butterfly.
    pub rows: Vec<usize>,
    /// Sets of `radix - 1` factors for the outputs from 1 on, which the butterflies take in rotation. Empty if all are 1.
    pub twiddles: Vec<Complex64>,
}

impl Recipe {
    /// `None` if `len` has a prime factor that is too large.
    pub fn new(len: usize, variant: Variant) -> Option<Self> {
        let mut sweeps = Vec::new();
        // For each row, the index of the input that it starts with; for each frequency, the row that it ends in.
        let mut inputs = vec![0; len];
        let mut rows_of_frequency = vec![0; len];
        let mut row_step = len;
        for radices in coprime_groups(len)? {
            let size: usize = radices.iter().product();
            row_step /= size;
            for (row, input) in inputs.iter_mut().enumerate() {
                *input = (*input + row / row_step % size * (len / size)) % len;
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
        let (mut input_rows, mut output_rows) = (vec![0; len], vec![0; len]);
        for index in 0..len {
            input_rows[position(inputs[index])] = index;
            output_rows[position(if variant.inverse { len - index } else { index })] = rows_of_frequency[index];
        }
        Some(Self { sweeps, input_rows, output_rows })
    }
}

impl Sweep {
    /// Splits every run of `block` rows, `row_step` apart, into `radix` shorter ones.
    fn new(len: usize, radix: usize, block: usize, row_step: usize) -> Self {
        let part = block / radix;
        let starts = (0..len).filter(|row| (row / row_step).is_multiple_of(block));
        let firsts = starts.flat_map(|start| (0..part).map(move |place| start + place * row_step));
        let rows = firsts.flat_map(|first| (0..radix).map(move |j| first + j * part * row_step)).collect();
        let places = if part > 1 { 0..part } else { 0..0 };
        let twiddles = places.flat_map(|place| (1..radix).map(move |k| root_of_unity(place * k, block))).collect();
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

/// As few radices as possible for `prime` to the power `exponent`, as even as possible.
fn radices_of(prime: usize, exponent: usize) -> Vec<usize> {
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
    radices.iter().fold(0, |place, radix| {
        let digit = frequency % radix;
        frequency /= radix;
        place * radix + digit
    })
}
