//! Padding, convolution and filters, against their definitions.

mod convolution;
mod padding;
mod ranks;
mod reference;
mod smoothing;

use larmor::Order;

/// The lengths and memory order of an array with one to four axes, small enough for the references to be quick.
fn small_shape(random: &mut fastrand::Rng) -> (Vec<usize>, Order) {
    let rank = random.usize(1..=4);
    let longest = [700, 45, 13, 7][rank - 1];
    let lengths = (0..rank).map(|_| random.usize(1..=longest)).collect();
    (lengths, if random.bool() { Order::RowMajor } else { Order::ColumnMajor })
}
