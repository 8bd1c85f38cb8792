//! The number theory that both back ends share: factors, roots of unity, and lengths that are fast to transform.
//!
//! A *butterfly* is a short transform written out in full, and its *radix* is its length.

use std::f64::consts::TAU;

use crate::Complex64;

/// The largest prime that has a butterfly of its own.
pub(super) const LARGEST_RADIX: usize = 31;
/// The largest prime whose butterfly may come more than once in a transform.
const LARGEST_REPEATED_PRIME: usize = 13;

/// The prime factors of `n` in ascending order, if none is above [`LARGEST_RADIX`].
pub(super) fn small_prime_factors(mut n: usize) -> Option<Vec<usize>> {
    let mut factors = Vec::new();
    for candidate in 2..=LARGEST_RADIX {
        while n.is_multiple_of(candidate) {
            factors.push(candidate);
            n /= candidate;
        }
    }
    (n == 1).then_some(factors)
}

/// `exp(-2πi k/n)`, exact at the quarter turns.
pub(super) fn root_of_unity(k: usize, n: usize) -> Complex64 {
    let quarters = 4 * (k % n) as u128;
    let within_quarter = (quarters % n as u128) as f64 / n as f64;
    let (sin, cos) = (TAU / 4.0 * within_quarter).sin_cos();
    match quarters / n as u128 {
        0 => Complex64::new(cos, -sin),
        1 => Complex64::new(-sin, -cos),
        2 => Complex64::new(-cos, sin),
        _ => Complex64::new(sin, cos),
    }
}

/// Whether both back ends transform `len` points with butterflies alone.
pub(super) fn suits_tiles(len: usize) -> bool {
    let Some(factors) = small_prime_factors(len) else { return false };
    factors.windows(2).all(|pair| pair[0] != pair[1] || pair[0] <= LARGEST_REPEATED_PRIME)
}

/// The least even length from `least` on that has no prime factor above 5.
pub(crate) fn next_fast_len(least: usize) -> usize {
    let is_fast =
        |len: &usize| small_prime_factors(*len).is_some_and(|factors| factors.iter().all(|&factor| factor <= 5));
    (least.max(2).next_multiple_of(2)..).step_by(2).find(is_fast).expect("a power of two comes")
}
