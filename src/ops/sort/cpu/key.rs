//! Turns elements into keys and back. Elements are handled as their bits, so that one piece of code serves all types of a size.

use super::quicksort::Key;
use crate::DType;
use crate::ops::sort::Direction;

/// The bits of an element, or its key: `u32` or `u64`.
pub(super) trait Bits: Key {
    /// A key in the upper half and an index in the lower. No two of a line are equal, and sorting them is a stable sort of the keys.
    type Pair: Key;
    /// The highest bit.
    const SIGN: Self;
    /// The bits of the floating-point infinity.
    const INFINITY: Self;

    fn pair(self, index: u32) -> Self::Pair;

    /// The key and the index in `pair`.
    fn unpair(pair: Self::Pair) -> (Self, u32);
}

macro_rules! bits {
    ($bits:ty, $pair:ty, $float:ty) => {
        impl Bits for $bits {
            type Pair = $pair;
            const SIGN: Self = 1 << (Self::BITS - 1);
            const INFINITY: Self = <$float>::INFINITY.to_bits();

            #[inline(always)]
            fn pair(self, index: u32) -> $pair {
                <$pair>::from(self) << Self::BITS | <$pair>::from(index)
            }

            #[inline(always)]
            fn unpair(pair: $pair) -> (Self, u32) {
                ((pair >> Self::BITS) as Self, pair as u32)
            }
        }
    };
}
bits!(u32, u64, f32);
bits!(u64, u128, f64);

/// How the bits of one type become keys, for one direction.
#[derive(Clone, Copy)]
pub(super) struct Encoding<B> {
    is_float: bool,
    /// The bits that are inverted first.
    flip: B,
}

impl<B: Bits> Encoding<B> {
    pub fn new(dtype: DType, direction: Direction) -> Self {
        let flip = B::from(direction.flipped_bits(dtype)).expect("the mask has the width of the type");
        Self { is_float: !dtype.is_integer(), flip }
    }

    #[inline(always)]
    pub fn key(self, bits: B) -> B {
        let flipped = bits ^ self.flip;
        if !self.is_float {
            return flipped;
        }

        // Numbers lie on either side of the middle key, which is that of the zeros.
        let magnitude = bits & !B::SIGN;
        let key = if flipped >= B::SIGN { B::SIGN - magnitude } else { B::SIGN + magnitude };
        if magnitude > B::INFINITY { B::max_value() } else { key }
    }

    /// The element that has `key`. For the zeros' key it is `0.0`, and for NaN's it is some NaN.
    #[inline(always)]
    pub fn element(self, key: B) -> B {
        if !self.is_float {
            return key ^ self.flip;
        }
        let flipped = if key >= B::SIGN { key - B::SIGN } else { (B::SIGN - key) | B::SIGN };
        if key == B::SIGN { B::zero() } else { flipped ^ self.flip }
    }

    /// Whether the element cannot be had back from its key, as `-0.0` and NaN cannot.
    #[inline(always)]
    pub fn loses(self, bits: B) -> bool {
        self.is_float & ((bits == B::SIGN) | (bits & !B::SIGN > B::INFINITY))
    }

    /// Whether several elements have `key`, as the zeros and NaN do.
    #[inline(always)]
    pub fn is_shared(self, key: B) -> bool {
        self.is_float & ((key == B::SIGN) | (key == B::max_value()))
    }

    /// Puts the zeros and the NaNs of `line` into their places in `sorted`, with their own bits and in their own order.
    pub fn restore_lost(self, line: &[B], sorted: &mut [B]) {
        let mut next_zero = sorted.partition_point(|&bits| self.key(bits) < B::SIGN);
        let mut next_nan = sorted.partition_point(|&bits| self.key(bits) < B::max_value());
        for &bits in line {
            let magnitude = bits & !B::SIGN;
            if magnitude == B::zero() {
                sorted[next_zero] = bits;
                next_zero += 1;
            } else if magnitude > B::INFINITY {
                sorted[next_nan] = bits;
                next_nan += 1;
            }
        }
    }
}
