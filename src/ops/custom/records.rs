//! Buffers of vectors, matrices and structs, and the arrays that suit them.
//!
//! A *record* is one such element of a buffer. An array holds it as several of its own elements, which lie along its *inner axis*:
//! the one that is fastest in memory. A kernel sees the array without that axis.

use wgpu::naga::{self, Handle, TypeInner};

use crate::DType;
use crate::array::RawRef;
use crate::layout::Layout;

/// The type of a buffer's records.
pub(super) struct Record {
    /// What WGSL calls it.
    pub name: String,
    /// Its size, with the padding that WGSL gives it.
    pub bytes: usize,
    /// The types of the numbers in it, each once.
    numbers: Vec<DType>,
    /// Where its members start, in words, if it is a struct.
    members: Vec<String>,
    /// Whether WGSL leaves bytes unused in it or after it.
    is_padded: bool,
    /// Whether the buffer is one record, rather than an array of them.
    pub is_single: bool,
}

impl Record {
    /// Describes the type `handle`, which takes `bytes` in its buffer. It is `None` unless it has a fixed number of 32-bit numbers.
    pub fn new(module: &naga::Module, handle: Handle<naga::Type>, bytes: u32, is_single: bool) -> Option<Self> {
        let mut numbers = Vec::new();
        let count = count_numbers(module, handle, &mut numbers)?;

        let mut members = Vec::new();
        if let TypeInner::Struct { members: declared, .. } = &module.types[handle].inner {
            for member in declared {
                members.push(format!("{} at byte {}", member.name.as_deref().unwrap_or_default(), member.offset));
            }
        }

        let name = naga::common::wgsl::TypeContext::type_to_string(&module.to_ctx(), handle);
        let bytes = bytes as usize;
        Some(Self { name, bytes, numbers, members, is_padded: count * size_of::<u32>() < bytes, is_single })
    }

    /// Whether an array of `dtype` can hold such records.
    pub fn suits(&self, dtype: DType) -> bool {
        let has_its_numbers = match dtype.wgsl() {
            Ok(_) if dtype == DType::C32 => self.numbers == [DType::F32],
            Ok(_) => self.numbers.contains(&dtype),
            // A type that WGSL lacks can be taken as `u32`s, and taken apart by hand.
            Err(_) => self.numbers == [DType::U32],
        };
        has_its_numbers && self.bytes.is_multiple_of(dtype.size())
    }

    /// Where the records lie in `array`, which it [suits](Self::suits), or else why the array is not made of them.
    pub fn layout_in(&self, array: &RawRef) -> Result<Layout, String> {
        let dtype = array.dtype();
        let per_record = self.bytes / dtype.size();
        let given = format!("shape {:?} with strides {:?}", array.shape(), array.layout().strides());
        if self.is_single {
            if array.is_whole() && array.layout().len() == per_record {
                return Ok(array.layout().clone());
            }
            return Err(format!("needs a whole array of {per_record} of {dtype}, not {given}: {self}"));
        }

        grouped(array.layout(), per_record).ok_or_else(|| {
            format!(
                "needs {per_record} of {dtype} along the axis that is fastest in memory, as in a row-major array of shape \
                 [n, {per_record}] or some rows of one, not {given}: {self}"
            )
        })
    }
}

impl std::fmt::Display for Record {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "WGSL's {} takes {} bytes", self.name, self.bytes)?;
        if self.is_padded {
            write!(f, ", padding included")?;
        }
        if !self.members.is_empty() {
            write!(f, ", with {}", self.members.join(", "))?;
        }
        Ok(())
    }
}

/// The layout of the groups of `size` elements that lie along the inner axis of `layout`, counted in such groups. It is `None` if
/// there is no such axis, or a group does not start at a multiple of its size.
pub(super) fn grouped(layout: &Layout, size: usize) -> Option<Layout> {
    if size == 1 {
        return Some(layout.clone());
    }
    let mut shape = layout.shape().to_vec();
    let mut strides = layout.strides().to_vec();
    let inner = (0..shape.len()).rfind(|&axis| shape[axis] == size && (strides[axis] == 1 || layout.len() == 0))?;
    shape.remove(inner);
    strides.remove(inner);

    let mut is_aligned = layout.offset().is_multiple_of(size);
    for (stride, &len) in strides.iter_mut().zip(&shape) {
        is_aligned &= len == 1 || stride.unsigned_abs().is_multiple_of(size);
        *stride /= size as isize;
    }
    if !is_aligned && layout.len() > 0 {
        return None;
    }
    Layout::new(shape, strides, layout.offset() / size).ok()
}

/// Counts the numbers in the type `handle`, and adds their types to `types`.
fn count_numbers(module: &naga::Module, handle: Handle<naga::Type>, types: &mut Vec<DType>) -> Option<usize> {
    let (scalar, count) = match module.types[handle].inner {
        TypeInner::Scalar(scalar) | TypeInner::Atomic(scalar) => (scalar, 1),
        TypeInner::Vector { size, scalar } => (scalar, size as usize),
        TypeInner::Matrix { columns, rows, scalar } => (scalar, columns as usize * rows as usize),
        TypeInner::Array { base, size: naga::ArraySize::Constant(len), .. } => {
            return Some(len.get() as usize * count_numbers(module, base, types)?);
        }
        TypeInner::Struct { ref members, .. } => {
            return members.iter().map(|member| count_numbers(module, member.ty, types)).sum();
        }
        _ => return None,
    };

    let dtype = dtype_of(scalar)?;
    if !types.contains(&dtype) {
        types.push(dtype);
    }
    Some(count)
}

/// The element type for one of WGSL's 32-bit numbers.
pub(super) fn dtype_of(scalar: naga::Scalar) -> Option<DType> {
    match scalar {
        naga::Scalar::F32 => Some(DType::F32),
        naga::Scalar::U32 => Some(DType::U32),
        naga::Scalar::I32 => Some(DType::I32),
        _ => None,
    }
}
