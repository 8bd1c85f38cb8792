//! Cycle spinning: shifting the image by another amount before each shrinkage, which hides the grid of a wavelet or of blocks.

/// 2⁶⁴ over the golden ratio. Its multiples give neighbouring iterations seeds that are far apart.
const SEED_STEP: u64 = 0x9e37_79b9_7f4a_7c15;

/// The shift of each axis of an image of `shape` in `iteration`. It depends on nothing but the arguments. There are no
/// shifts without a `seed`.
///
/// Whether a shift is odd or even places the finest grid, which matters most. So that is not left to chance: the bits of `iteration`
/// decide it, and run through every combination in turn.
pub(super) fn shifts(shape: &[usize], seed: Option<u64>, iteration: usize) -> Vec<usize> {
    let Some(seed) = seed else { return Vec::new() };
    let mut random = fastrand::Rng::with_seed(seed ^ (iteration as u64).wrapping_mul(SEED_STEP));
    let mut shifts = vec![0; shape.len()];
    let mut unused_bits = iteration;
    // The last axes come first, as those are usually space.
    for axis in (0..shape.len()).rev() {
        // An axis of length 1 draws nothing, so that it does not change the sequence.
        if shape[axis] <= 1 {
            continue;
        }
        let even_shift = 2 * (random.u32(..) as usize % (shape[axis] / 2));
        shifts[axis] = even_shift + unused_bits % 2;
        unused_bits /= 2;
    }
    shifts
}
