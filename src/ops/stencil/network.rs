//! Selection networks: fixed lists of comparisons that bring the median of some values to the middle.
//!
//! They have no branches, so SIMD lanes and a GPU's threads all do the same.

/// The comparisons that leave the median of `count` values in place `count / 2`. Each puts the lesser of two places' values in the
/// first and the greater in the second.
pub(super) fn median_network(count: usize) -> Vec<[usize; 2]> {
    // Going backwards, a comparison matters if it touches a place that the median may still come from.
    let mut matters = vec![false; count];
    matters[count / 2] = true;
    let mut network = Vec::new();
    for [low, high] in sorting_network(count).into_iter().rev() {
        if matters[low] || matters[high] {
            matters[low] = true;
            matters[high] = true;
            network.push([low, high]);
        }
    }
    network.reverse();
    network
}

/// Batcher's odd-even merge sort of `count` values, which merges sorted runs of 1, 2, 4 and so on.
fn sorting_network(count: usize) -> Vec<[usize; 2]> {
    let mut network = Vec::new();
    let mut run = 1;
    while run < count {
        let mut distance = run;
        while distance > 0 {
            for low in distance % run..count - distance {
                let high = low + distance;
                let is_first_of_pair = ((low - distance % run) / distance).is_multiple_of(2);
                if is_first_of_pair && low / (2 * run) == high / (2 * run) {
                    network.push([low, high]);
                }
            }
            distance /= 2;
        }
        run *= 2;
    }
    network
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn networks_of_every_size_find_the_median() {
        let mut random = fastrand::Rng::with_seed(0);
        for count in (1..=64).chain([81, 125, 225, 256]) {
            let network = median_network(count);
            for _ in 0..50 {
                let mut values: Vec<usize> = (0..count).collect();
                random.shuffle(&mut values);
                for &[low, high] in &network {
                    if values[low] > values[high] {
                        values.swap(low, high);
                    }
                }
                assert_eq!(values[count / 2], count / 2, "{count} values");
            }
        }
    }
}
