//! Turns the numbers that a file stores into an array's, a block at a time.

use std::io::{self, Read};

use super::fault::Parsed;
use crate::array::{HostBlock, cast, with_dtype};
use crate::{DType, Element};

const BLOCK_BYTES: usize = 64 << 10;

/// How one real number, or one part of a complex one, is stored.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Encoding {
    pub number: Number,
    pub big_endian: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Number {
    /// A type that is not complex.
    Plain(DType),
    Half,
}

/// Which scalars of the target are filled.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Parts {
    All,
    Real,
    Imaginary,
}

impl Encoding {
    pub fn new(scalar: DType, big_endian: bool) -> Self {
        Self { number: Number::Plain(scalar), big_endian }
    }

    /// The parts of `dtype`, as they are in memory.
    pub fn native(dtype: DType) -> Self {
        Self::new(dtype.real(), cfg!(target_endian = "big"))
    }

    pub fn size(self) -> usize {
        match self.number {
            Number::Plain(dtype) => dtype.size(),
            Number::Half => 2,
        }
    }

    /// The type that holds it.
    pub fn dtype(self) -> DType {
        match self.number {
            Number::Plain(dtype) => dtype,
            Number::Half => DType::F32,
        }
    }

    /// Fills `parts` of `target`, the bytes of elements of `dtype`, from `source`.
    pub fn decode(self, source: &mut dyn Read, target: &mut [u8], dtype: DType, parts: Parts) -> io::Result<()> {
        let scalar = dtype.real();
        let parts = if dtype.is_complex() { parts } else { Parts::All };
        if self.number == Number::Plain(scalar) && parts == Parts::All {
            source.read_exact(target)?;
            self.make_native(target);
            return Ok(());
        }
        let per_number = if parts == Parts::All { scalar.size() } else { dtype.size() };
        let mut block = vec![0; BLOCK_BYTES.min(target.len() / per_number * self.size())];
        for target in target.chunks_mut(BLOCK_BYTES / self.size() * per_number) {
            let block = &mut block[..target.len() / per_number * self.size()];
            source.read_exact(block)?;
            self.make_native(block);
            with_dtype!(scalar, U => match self.number {
                Number::Half => convert::<_, f32, U>(block, target, parts, half::f16::to_f32),
                Number::Plain(stored) => with_dtype!(stored, T => convert::<_, _, U>(block, target, parts, |x: <T as Element>::Real| x)),
            });
        }
        Ok(())
    }

    /// Swaps the bytes if the order is not this machine's, which also serves for writing.
    pub fn make_native(self, bytes: &mut [u8]) {
        if self.big_endian != cfg!(target_endian = "big") {
            match self.size() {
                2 => bytes.as_chunks_mut::<2>().0.iter_mut().for_each(|number| number.reverse()),
                4 => bytes.as_chunks_mut::<4>().0.iter_mut().for_each(|number| number.reverse()),
                8 => bytes.as_chunks_mut::<8>().0.iter_mut().for_each(|number| number.reverse()),
                _ => {}
            }
        }
    }
}

fn convert<S: bytemuck::Pod, T: Element, U: Element>(
    source: &[u8],
    target: &mut [u8],
    parts: Parts,
    widen: impl Fn(S) -> T,
) {
    let numbers =
        source.chunks_exact(size_of::<S>()).map(|bytes| cast::<T, U::Real>(widen(bytemuck::pod_read_unaligned(bytes))));
    let slots: &mut [U::Real] = bytemuck::cast_slice_mut(target);
    if parts == Parts::All {
        slots.iter_mut().zip(numbers).for_each(|(slot, number)| *slot = number);
    } else {
        let part = usize::from(parts == Parts::Imaginary);
        slots.as_chunks_mut::<2>().0.iter_mut().zip(numbers).for_each(|(pair, number)| pair[part] = number);
    }
}

/// How a whole element is stored: one number, or a real and an imaginary part side by side.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Stored {
    pub encoding: Encoding,
    pub is_complex: bool,
}

impl Stored {
    pub fn new(dtype: DType, big_endian: bool) -> Self {
        Self { encoding: Encoding::new(dtype.real(), big_endian), is_complex: dtype.is_complex() }
    }

    pub fn native(dtype: DType) -> Self {
        Self { encoding: Encoding::native(dtype), is_complex: dtype.is_complex() }
    }

    pub fn size(self) -> usize {
        self.encoding.size() * if self.is_complex { 2 } else { 1 }
    }

    /// The type that it loads as.
    pub fn dtype(self) -> DType {
        if self.is_complex { self.encoding.dtype().complex() } else { self.encoding.dtype() }
    }

    pub fn parts(self) -> Parts {
        if self.is_complex { Parts::All } else { Parts::Real }
    }

    /// The elements in `bytes`, as `dtype`.
    pub fn convert(self, mut bytes: &[u8], dtype: DType) -> Parsed<HostBlock> {
        let mut block = HostBlock::zeroed(dtype, bytes.len() / self.size())?;
        self.encoding.decode(&mut bytes, block.bytes_mut(), dtype, self.parts())?;
        Ok(block)
    }
}
