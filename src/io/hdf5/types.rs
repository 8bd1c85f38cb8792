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
use crate::io::decode::{Encoding, Number, Stored};
use crate::io::fault::Parsed;

/// The names that tools give the parts of a complex number, in lower case.
const PART_NAMES: [[&str; 2]; 4] = [["r", "i"], ["real", "imag"], ["re", "im"], ["real", "imaginary"]];
/// HDF5 2's own class, which the bindings for earlier versions have no name for.
const COMPLEX_CLASS: i32 = 11;
/// The positions and widths of the sign, the exponent and the mantissa.
const HALF_FIELDS: [usize; 5] = [15, 10, 5, 0, 10];

pub(super) enum Kind {
    Numeric(Numeric),
    Other(&'static str),
}

pub(super) struct Numeric {
    /// The type to ask the library for. It is the file's own unless that is unusual, so the library converts nothing.
    pub transfer: Datatype,
    /// How `transfer` lays its numbers out.
    pub stored: Stored,
    /// The axes of an array type, which follow the dataset's.
    pub inner: Vec<usize>,
}

/// Asks the library something about a type.
macro_rules! ask {
    ($function:ident($datatype:expr $(, $argument:expr)*)) => {{
        let id = $datatype.id();
        // SAFETY: the id is that of a live type, and these queries write only to the references that they are given.
        sync(|| unsafe { h5t::$function(id $(, $argument)*) })
    }};
}

fn own(id: hid_t) -> Parsed<Datatype> {
    // SAFETY: the id is new, so nothing else closes it.
    Ok(unsafe { hdf5::from_id(h5check(id)?) }?)
}

pub(super) fn kind(datatype: &Datatype) -> Parsed<Kind> {
    let (size, big_endian) = (datatype.size(), datatype.byte_order() == ByteOrder::BigEndian);
    let numeric = |transfer, stored| Ok(Kind::Numeric(Numeric { transfer, stored, inner: Vec::new() }));
    let standard = |dtype| numeric(scalar_type(dtype, big_endian)?, Stored::new(dtype, big_endian));
    let integer = |is_signed| {
        let fits =
            |dtype: &DType| dtype.is_integer() && dtype.size() >= size && is_signed == DType::I8.widens_to(*dtype);
        DType::ALL.into_iter().find(fits)
    };
    match ask!(H5Tget_class(datatype)) {
        Class::H5T_INTEGER => integer(ask!(H5Tget_sign(datatype)) == h5t::H5T_sign_t::H5T_SGN_2)
            .map_or(Ok(Kind::Other("wide integer")), standard),
        Class::H5T_FLOAT if size == 2 && float_fields(datatype) == HALF_FIELDS => numeric(
            datatype.clone(),
            Stored { encoding: Encoding { number: Number::Half, big_endian }, is_complex: false },
        ),
        Class::H5T_FLOAT => standard(if size <= 4 { DType::F32 } else { DType::F64 }),
        Class::H5T_BITFIELD => match integer(false).filter(|dtype| dtype.size() == size) {
            Some(dtype) => numeric(datatype.clone(), Stored::new(dtype, big_endian)),
            None => Ok(Kind::Other("bit field")),
        },
        // h5py's bool.
        Class::H5T_ENUM if size == 1 && member_names(datatype) == ["FALSE", "TRUE"] => {
            numeric(datatype.clone(), Stored::native(DType::U8))
        }
        Class::H5T_ENUM => based_on_standard(datatype, false),
        class if class as i32 == COMPLEX_CLASS => based_on_standard(datatype, true),
        Class::H5T_COMPOUND => complex(datatype),
        Class::H5T_ARRAY => array(datatype),
        Class::H5T_STRING => Ok(Kind::Other("string")),
        Class::H5T_REFERENCE => Ok(Kind::Other("reference")),
        Class::H5T_VLEN => Ok(Kind::Other("variable-length")),
        _ => Ok(Kind::Other("opaque")),
    }
}

fn float_fields(datatype: &Datatype) -> [usize; 5] {
    let mut fields = [0; 5];
    let [sign, exponent, exponent_bits, mantissa, mantissa_bits] = &mut fields;
    ask!(H5Tget_fields(datatype, sign, exponent, exponent_bits, mantissa, mantissa_bits));
    fields
}

pub(super) fn member_names(datatype: &Datatype) -> Vec<String> {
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

fn real_number(datatype: &Datatype) -> Parsed<Option<Numeric>> {
    Ok(match kind(datatype)? {
        Kind::Numeric(number) if !number.stored.is_complex && number.inner.is_empty() => Some(number),
        _ => None,
    })
}

/// An enumeration or a complex type, whose bytes are those of its base type.
fn based_on_standard(datatype: &Datatype, is_complex: bool) -> Parsed<Kind> {
    let base = own(ask!(H5Tget_super(datatype)))?;
    let stored = real_number(&base)?
        .filter(|number| number.transfer == base)
        .map(|number| Stored { is_complex, ..number.stored });
    Ok(match stored.filter(|stored| stored.size() == datatype.size()) {
        Some(stored) => Kind::Numeric(Numeric { transfer: datatype.clone(), stored, inner: Vec::new() }),
        None => Kind::Other("unusual number"),
    })
}

fn complex(datatype: &Datatype) -> Parsed<Kind> {
    let mut names = member_names(datatype);
    let are_parts = |names: &[String]| {
        names.len() == 2
            && PART_NAMES.iter().any(|known| (0..2).all(|part| names[part].eq_ignore_ascii_case(known[part])))
    };
    if !are_parts(&names) {
        names.reverse();
    }
    if !are_parts(&names) {
        return Ok(Kind::Other("compound"));
    }
    let member = |place: u32| real_number(&own(ask!(H5Tget_member_type(datatype, place)))?);
    let (part, stored) = match (member(0)?, member(1)?) {
        (Some(first), Some(second)) if first.transfer == second.transfer => (first.transfer, first.stored),
        (Some(_), Some(_)) => (scalar_type(DType::F64, false)?, Stored::new(DType::F64, false)),
        _ => return Ok(Kind::Other("compound")),
    };
    // The library matches members by name, so it puts padded or swapped ones in place.
    let transfer = pair(&part, [&names[0], &names[1]])?;
    Ok(Kind::Numeric(Numeric { transfer, stored: Stored { is_complex: true, ..stored }, inner: Vec::new() }))
}

fn array(datatype: &Datatype) -> Parsed<Kind> {
    let Kind::Numeric(element) = kind(&datatype.base()?)? else { return Ok(Kind::Other("compound")) };
    let mut lengths = vec![0; h5check(ask!(H5Tget_array_ndims(datatype)))? as usize];
    h5check(ask!(H5Tget_array_dims2(datatype, lengths.as_mut_ptr())))?;
    let transfer = own(ask!(H5Tarray_create2(element.transfer, lengths.len() as u32, lengths.as_ptr())))?;
    let inner = lengths.iter().map(|&len| len as usize).chain(element.inner).collect();
    Ok(Kind::Numeric(Numeric { transfer, stored: element.stored, inner }))
}

fn pair(part: &Datatype, names: [&str; 2]) -> Parsed<Datatype> {
    let empty = CompoundType { fields: Vec::<CompoundField>::new(), size: 2 * part.size() };
    let pair = Datatype::from_descriptor(&TypeDescriptor::Compound(empty))?;
    for (name, offset) in names.into_iter().zip([0, part.size()]) {
        let name = CString::new(name).expect("it is one of the known names");
        h5check(ask!(H5Tinsert(pair, name.as_ptr(), offset, part.id())))?;
    }
    Ok(pair)
}

fn scalar_type(dtype: DType, big_endian: bool) -> Parsed<Datatype> {
    let width = || IntSize::from_int(dtype.size()).expect("integers have 1, 2, 4 or 8 bytes");
    let descriptor = match dtype {
        DType::F32 => TypeDescriptor::Float(FloatSize::U4),
        DType::F64 => TypeDescriptor::Float(FloatSize::U8),
        _ if DType::I8.widens_to(dtype) => TypeDescriptor::Integer(width()),
        _ => TypeDescriptor::Unsigned(width()),
    };
    Ok(Datatype::from_descriptor(&descriptor)?.with_byte_order(if big_endian {
        ByteOrder::BigEndian
    } else {
        ByteOrder::LittleEndian
    })?)
}

/// The little-endian type that `dtype` is written as, with `part_names` if it is complex.
pub(super) fn written_type(dtype: DType, part_names: [&str; 2]) -> Parsed<Datatype> {
    let scalar = scalar_type(dtype.real(), false)?;
    if dtype.is_complex() { pair(&scalar, part_names) } else { Ok(scalar) }
}

/// A string of exactly `len` bytes, as MATLAB's attributes are.
pub(super) fn fixed_string_type(len: usize) -> Parsed<Datatype> {
    let datatype = Datatype::from_descriptor(&TypeDescriptor::FixedAscii(len))?;
    h5check(ask!(H5Tset_strpad(datatype, h5t::H5T_str_t::H5T_STR_NULLTERM)))?;
    Ok(datatype)
}
