//! Turns the numbers that a file stores into an array's, a block at a time.

use std::io::{self, Read};

use crate::array::{HostBlock, RawArray, RawRef, cast, with_dtype};
use crate::io::common::FileResult;
use crate::layout::Layout;
use crate::{DType, Element, Order};

/// How much is read at once when numbers have to be converted, so that it stays in cache.
const BLOCK_BYTES: usize = 64 << 10;

/// How one real number, or one part of a complex one, is stored.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Encoding {
    pub number: Number,
    pub big_endian: bool,
}

/// The type of one stored real number.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Number {
    /// A type that is not complex.
    Plain(DType),
    /// A 16-bit float, which arrays do not have.
    Half,
}

/// Which parts of complex elements the stored numbers are for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Parts {
    All,
    Real,
    Imaginary,
}

impl Encoding {
    pub fn new(scalar: DType, big_endian: bool) -> Self {
        Self { number: Number::Plain(scalar), big_endian }
    }

    /// The encoding that the parts of `dtype` have in memory.
    pub fn native(dtype: DType) -> Self {
        Self::new(dtype.real(), cfg!(target_endian = "big"))
    }

    /// The bytes of one number.
    pub fn size(self) -> usize {
        match self.number {
            Number::Plain(dtype) => dtype.size(),
            Number::Half => 2,
        }
    }

    /// The element type that holds every such number.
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

        // The bytes of the target that each stored number accounts for.
        let per_number = if parts == Parts::All { scalar.size() } else { dtype.size() };
        let mut block = vec![0; BLOCK_BYTES.min(target.len() / per_number * self.size())];
        for target in target.chunks_mut(BLOCK_BYTES / self.size() * per_number) {
            let block = &mut block[..target.len() / per_number * self.size()];
            source.read_exact(block)?;
            self.make_native(block);
            with_dtype!(scalar, U => match self.number {
                Number::Half => cast_numbers::<_, f32, U>(block, target, parts, half::f16::to_f32),
                Number::Plain(stored) => with_dtype!(stored, T => cast_numbers::<_, _, U>(block, target, parts, |x: <T as Element>::Real| x)),
            });
        }
        Ok(())
    }

    /// Reverses each number's bytes unless they are stored in this machine's order. That serves for writing too.
    pub fn make_native(self, bytes: &mut [u8]) {
        if self.big_endian != cfg!(target_endian = "big") {
            match self.size() {
                2 => reverse_each::<2>(bytes),
                4 => reverse_each::<4>(bytes),
                8 => reverse_each::<8>(bytes),
                _ => {}
            }
        }
    }
}

/// Reverses the bytes of each number of `SIZE` bytes.
fn reverse_each<const SIZE: usize>(bytes: &mut [u8]) {
    for number in bytes.as_chunks_mut::<SIZE>().0 {
        number.reverse();
    }
}

/// Fills `parts` of `target`, whose elements are `U`, with the numbers in `source`, which are `S` and which `widen`
/// makes `T`.
fn cast_numbers<S: bytemuck::Pod, T: Element, U: Element>(
    source: &[u8],
    target: &mut [u8],
    parts: Parts,
    widen: impl Fn(S) -> T,
) {
    let numbers =
        source.chunks_exact(size_of::<S>()).map(|bytes| cast::<T, U::Real>(widen(bytemuck::pod_read_unaligned(bytes))));
    let slots: &mut [U::Real] = bytemuck::cast_slice_mut(target);
    if parts == Parts::All {
        for (slot, number) in slots.iter_mut().zip(numbers) {
            *slot = number;
        }
    } else {
        let part = usize::from(parts == Parts::Imaginary);
        for (pair, number) in slots.as_chunks_mut::<2>().0.iter_mut().zip(numbers) {
            pair[part] = number;
        }
    }
}

/// How a whole element is stored: one number, or a real and an imaginary part side by side.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct StoredType {
    pub encoding: Encoding,
    pub is_complex: bool,
}

impl StoredType {
    pub fn new(dtype: DType, big_endian: bool) -> Self {
        Self { encoding: Encoding::new(dtype.real(), big_endian), is_complex: dtype.is_complex() }
    }

    /// Real 16-bit floats.
    pub fn half(big_endian: bool) -> Self {
        Self { encoding: Encoding { number: Number::Half, big_endian }, is_complex: false }
    }

    /// How files that larmor writes store `dtype`, unless their format says otherwise.
    pub fn little_endian(dtype: DType) -> Self {
        Self::new(dtype, false)
    }

    /// How `dtype` is stored in memory.
    pub fn native(dtype: DType) -> Self {
        Self { encoding: Encoding::native(dtype), is_complex: dtype.is_complex() }
    }

    /// The bytes of one element.
    pub fn size(self) -> usize {
        self.encoding.size() * if self.is_complex { 2 } else { 1 }
    }

    /// The element type that it loads as.
    pub fn dtype(self) -> DType {
        if self.is_complex { self.encoding.dtype().complex() } else { self.encoding.dtype() }
    }

    /// Whether its numbers have more than one byte, with the most significant first.
    pub fn is_big_endian(self) -> bool {
        self.encoding.big_endian && self.encoding.size() > 1
    }

    /// The parts of a complex array that such elements fill.
    pub fn parts(self) -> Parts {
        if self.is_complex { Parts::All } else { Parts::Real }
    }

    /// Decodes the elements in `bytes` into new memory, as `dtype`.
    pub fn convert(self, mut bytes: &[u8], dtype: DType) -> FileResult<HostBlock> {
        let mut block = HostBlock::zeroed(dtype, bytes.len() / self.size())?;
        self.encoding.decode(&mut bytes, block.bytes_mut(), dtype, self.parts())?;
        Ok(block)
    }
}

/// Copies `array` to the host, packed in `order`, with its elements converted to `dtype`.
pub(crate) fn converted_copy(array: &RawRef, order: Order, dtype: DType) -> FileResult<RawArray> {
    let packed = array.packed_on_host(order)?;
    let elements = StoredType::native(packed.dtype()).convert(packed.packed_bytes()?, dtype)?;
    Ok(RawArray::from_host(elements, Layout::packed(packed.shape(), order)?))
}
