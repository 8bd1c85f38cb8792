//! HDF5's element types, and what they load as.

use std::ffi::CString;

use hdf5::datatype::ByteOrder;
use hdf5::sync::sync;
use hdf5::types::{CompoundField, CompoundType, FloatSize, IntSize, TypeDescriptor};
use hdf5::{Datatype, h5check};
use hdf5_sys::h5i::hid_t;
use hdf5_sys::h5t::{self, H5T_class_t as Class};

use super::sys::take_string;
use crate::DType;
use crate::io::bytes::StoredType;
use crate::io::common::FileResult;

/// The names that tools give the parts of a complex number, in lower case.
const PART_NAMES: [[&str; 2]; 4] = [["r", "i"], ["real", "imag"], ["re", "im"], ["real", "imaginary"]];
/// HDF5 2's own class, which the bindings for earlier versions have no name for.
const COMPLEX_CLASS: i32 = 11;
/// The fields of a 16-bit float: the sign's position, and the position and the width of the exponent and of the mantissa.
const HALF_FIELDS: [usize; 5] = [15, 10, 5, 0, 10];

/// What the elements of some type load as.
pub(super) enum Kind {
    Numeric(Numeric),
    /// Not as numbers; this is what a listing calls them.
    Other(&'static str),
}

/// How to read elements that are numbers.
pub(super) struct Numeric {
    /// The type to ask the library for. It is the file's own unless that is unusual, so the library converts nothing.
    pub transfer: Datatype,
    /// How `transfer` lays its numbers out.
    pub stored: StoredType,
    /// The axes of an array type, which follow the dataset's.
    pub inner: Vec<usize>,
}

/// Calls a function of libhdf5 about a type, under the library's lock.
macro_rules! ask {
    ($function:ident($datatype:expr $(, $argument:expr)*)) => {{
        let id = $datatype.id();
        // SAFETY: the id is that of a live type, and these queries write only to the references that they are given.
        sync(|| unsafe { h5t::$function(id $(, $argument)*) })
    }};
}

/// Takes charge of the new type that a call has returned as `id`, or of that call's error.
fn adopt(id: hid_t) -> FileResult<Datatype> {
    // SAFETY: the id is new, so nothing else closes it.
    Ok(unsafe { hdf5::from_id(h5check(id)?) }?)
}

impl Kind {
    /// Numbers that are asked for as `transfer`, and then laid out as `stored`.
    fn numbers(transfer: Datatype, stored: StoredType) -> Self {
        Self::Numeric(Numeric { transfer, stored, inner: Vec::new() })
    }
}

/// Finds out what elements of `datatype` load as.
pub(super) fn kind(datatype: &Datatype) -> FileResult<Kind> {
    let size = datatype.size();
    let big_endian = datatype.byte_order() == ByteOrder::BigEndian;
    let standard = |dtype| Ok(Kind::numbers(scalar_type(dtype, big_endian)?, StoredType::new(dtype, big_endian)));
    let as_stored = |stored| Ok(Kind::numbers(datatype.clone(), stored));
    match ask!(H5Tget_class(datatype)) {
        Class::H5T_INTEGER => {
            let is_signed = ask!(H5Tget_sign(datatype)) == h5t::H5T_sign_t::H5T_SGN_2;
            match narrowest_integer(size, is_signed) {
                Some(dtype) => standard(dtype),
                None => Ok(Kind::Other("wide integer")),
            }
        }
        Class::H5T_FLOAT if size == 2 && float_fields(datatype) == HALF_FIELDS => {
            as_stored(StoredType::half(big_endian))
        }
        Class::H5T_FLOAT => standard(if size <= 4 { DType::F32 } else { DType::F64 }),
        Class::H5T_BITFIELD => match narrowest_integer(size, false) {
            Some(dtype) if dtype.size() == size => as_stored(StoredType::new(dtype, big_endian)),
            _ => Ok(Kind::Other("bit field")),
        },
        // h5py's bool.
        Class::H5T_ENUM if size == 1 && member_names(datatype) == ["FALSE", "TRUE"] => {
            as_stored(StoredType::native(DType::U8))
        }
        Class::H5T_ENUM => based_on_standard(datatype, false),
        class if class as i32 == COMPLEX_CLASS => based_on_standard(datatype, true),
        Class::H5T_COMPOUND => compound_kind(datatype),
        Class::H5T_ARRAY => array_kind(datatype),
        Class::H5T_STRING => Ok(Kind::Other("string")),
        Class::H5T_REFERENCE => Ok(Kind::Other("reference")),
        Class::H5T_VLEN => Ok(Kind::Other("variable-length")),
        _ => Ok(Kind::Other("opaque")),
    }
}

/// The narrowest integer type that has at least `size` bytes.
fn narrowest_integer(size: usize, signed: bool) -> Option<DType> {
    DType::ALL.into_iter().find(|&dtype| dtype.is_integer() && dtype.size() >= size && is_signed(dtype) == signed)
}

fn is_signed(integer: DType) -> bool {
    DType::I8.widens_to(integer)
}

/// The bit fields of a floating-point type, in the order of [`HALF_FIELDS`].
fn float_fields(datatype: &Datatype) -> [usize; 5] {
    let mut fields = [0; 5];
    let [sign, exponent, exponent_bits, mantissa, mantissa_bits] = &mut fields;
    ask!(H5Tget_fields(datatype, sign, exponent, exponent_bits, mantissa, mantissa_bits));
    fields
}

/// The names of the members of a compound type or an enumeration.
fn member_names(datatype: &Datatype) -> Vec<String> {
    let names =
        (0..ask!(H5Tget_nmembers(datatype)).max(0) as u32).map(|member| ask!(H5Tget_member_name(datatype, member)));
    // SAFETY: the library allocated each name for its caller.
    names.map(|name| unsafe { take_string(name) }).collect()
}

pub(super) fn is_variable_string(datatype: &Datatype) -> bool {
    ask!(H5Tis_variable_str(datatype)) > 0
}

pub(super) fn is_space_padded(datatype: &Datatype) -> bool {
    ask!(H5Tget_strpad(datatype)) == h5t::H5T_str_t::H5T_STR_SPACEPAD
}

/// How to read `datatype`, if it is a single real number.
fn real_number(datatype: &Datatype) -> FileResult<Option<Numeric>> {
    Ok(match kind(datatype)? {
        Kind::Numeric(number) if !number.stored.is_complex && number.inner.is_empty() => Some(number),
        _ => None,
    })
}

/// The kind of an enumeration or a complex type, whose bytes are those of its base type.
fn based_on_standard(datatype: &Datatype, is_complex: bool) -> FileResult<Kind> {
    let base = adopt(ask!(H5Tget_super(datatype)))?;
    if let Some(number) = real_number(&base)?
        && number.transfer == base
    {
        let stored = StoredType { is_complex, ..number.stored };
        if stored.size() == datatype.size() {
            return Ok(Kind::numbers(datatype.clone(), stored));
        }
    }
    Ok(Kind::Other("unusual number"))
}

/// The kind of a compound type, which is numeric only if its members are the two parts of a complex number.
fn compound_kind(datatype: &Datatype) -> FileResult<Kind> {
    let mut names = member_names(datatype);
    if !are_part_names(&names) {
        names.reverse();
    }
    if !are_part_names(&names) {
        return Ok(Kind::Other("compound"));
    }

    let member = |place: u32| real_number(&adopt(ask!(H5Tget_member_type(datatype, place)))?);
    let [Some(mut part), Some(other_part)] = [member(0)?, member(1)?] else { return Ok(Kind::Other("compound")) };
    if part.transfer != other_part.transfer {
        part.transfer = scalar_type(DType::F64, false)?;
        part.stored = StoredType::little_endian(DType::F64);
    }
    // The library matches members by name, so it puts padded or swapped ones in place.
    let transfer = pair(&part.transfer, [&names[0], &names[1]])?;
    Ok(Kind::numbers(transfer, StoredType { is_complex: true, ..part.stored }))
}

/// Whether `names` are those of a real and then an imaginary part.
fn are_part_names(names: &[String]) -> bool {
    let [first, second] = names else { return false };
    PART_NAMES
        .iter()
        .any(|[real, imaginary]| first.eq_ignore_ascii_case(real) && second.eq_ignore_ascii_case(imaginary))
}

/// The kind of a type whose elements are themselves arrays, which add their axes to the dataset's.
fn array_kind(datatype: &Datatype) -> FileResult<Kind> {
    let Kind::Numeric(element) = kind(&datatype.base()?)? else { return Ok(Kind::Other("compound")) };
    let mut lengths = vec![0; h5check(ask!(H5Tget_array_ndims(datatype)))? as usize];
    h5check(ask!(H5Tget_array_dims2(datatype, lengths.as_mut_ptr())))?;
    let transfer = adopt(ask!(H5Tarray_create2(element.transfer, lengths.len() as u32, lengths.as_ptr())))?;
    let inner = lengths.iter().map(|&len| len as usize).chain(element.inner).collect();
    Ok(Kind::Numeric(Numeric { transfer, stored: element.stored, inner }))
}

/// The compound type of two numbers of the type `part`, side by side, with `names`.
fn pair(part: &Datatype, names: [&str; 2]) -> FileResult<Datatype> {
    let empty = CompoundType { fields: Vec::<CompoundField>::new(), size: 2 * part.size() };
    let pair = Datatype::from_descriptor(&TypeDescriptor::Compound(empty))?;
    for (name, offset) in names.into_iter().zip([0, part.size()]) {
        let name = CString::new(name).expect("it is one of the known names");
        h5check(ask!(H5Tinsert(pair, name.as_ptr(), offset, part.id())))?;
    }
    Ok(pair)
}

/// HDF5's standard type for the real `dtype`.
fn scalar_type(dtype: DType, big_endian: bool) -> FileResult<Datatype> {
    let width = || IntSize::from_int(dtype.size()).expect("integers have 1, 2, 4 or 8 bytes");
    let descriptor = match dtype {
        DType::F32 => TypeDescriptor::Float(FloatSize::U4),
        DType::F64 => TypeDescriptor::Float(FloatSize::U8),
        _ if is_signed(dtype) => TypeDescriptor::Integer(width()),
        _ => TypeDescriptor::Unsigned(width()),
    };
    let byte_order = if big_endian { ByteOrder::BigEndian } else { ByteOrder::LittleEndian };
    Ok(Datatype::from_descriptor(&descriptor)?.with_byte_order(byte_order)?)
}

/// The little-endian type that `dtype` is written as, with `part_names` if it is complex.
pub(super) fn written_type(dtype: DType, part_names: [&str; 2]) -> FileResult<Datatype> {
    let scalar = scalar_type(dtype.real(), false)?;
    if dtype.is_complex() { pair(&scalar, part_names) } else { Ok(scalar) }
}

/// The type of a string of exactly `len` bytes, as MATLAB's attributes have.
pub(super) fn fixed_string_type(len: usize) -> FileResult<Datatype> {
    let datatype = Datatype::from_descriptor(&TypeDescriptor::FixedAscii(len))?;
    h5check(ask!(H5Tset_strpad(datatype, h5t::H5T_str_t::H5T_STR_NULLTERM)))?;
    Ok(datatype)
}
