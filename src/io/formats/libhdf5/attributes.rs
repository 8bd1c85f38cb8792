//! Reading and writing attributes, and the strings that attributes and datasets hold.

use hdf5::types::VarLenUnicode;
use hdf5::{Container, Location};

use super::sys;
use super::types::{self, Kind};
use crate::array::RawArray;
use crate::io::bytes::{StoredType, with_encoded};
use crate::io::common::{Attribute, Fault, FileResult, refuse};
use crate::layout::Layout;
use crate::{AnyArray, Order};

/// The names of the members that h5py reads as a complex number.
pub(super) const H5PY_PARTS: [&str; 2] = ["r", "i"];

/// Reads every attribute of `object`. One that cannot be read is listed as `unreadable`.
pub(super) fn all(object: &Location) -> FileResult<Vec<(String, Attribute)>> {
    let mut attributes = Vec::new();
    for name in object.attr_names()? {
        let value = read(object, &name).unwrap_or(Attribute::Other("unreadable"));
        // The crate does not check that a name is UTF-8.
        attributes.push((String::from_utf8_lossy(name.as_bytes()).into_owned(), value));
    }
    Ok(attributes)
}

/// Reads the attribute `name` of `object`, if there is one.
pub(super) fn get(object: &Location, name: &str) -> FileResult<Option<Attribute>> {
    if exists(object, name)? { read(object, name).map(Some) } else { Ok(None) }
}

fn exists(object: &Location, name: &str) -> FileResult<bool> {
    Ok(object.attr_names()?.iter().any(|own| own == name))
}

fn read(object: &Location, name: &str) -> FileResult<Attribute> {
    value(&*object.attr(name)?)
}

/// Reads all that an attribute or a small dataset holds.
pub(super) fn value(container: &Container) -> FileResult<Attribute> {
    Ok(match types::kind(&container.dtype()?)? {
        _ if container.space()?.is_null() => Attribute::Other("null"),
        Kind::Numeric(number) => {
            let elements =
                number.stored.convert(&sys::read_all(container, &number.transfer)?, number.stored.dtype())?;
            let layout = Layout::packed(&[container.shape(), number.inner].concat(), Order::RowMajor)?;
            Attribute::Numbers(AnyArray::from_raw(RawArray::from_host(elements, layout)))
        }
        Kind::Other("string") if container.is_scalar() => Attribute::Text(strings(container)?.concat()),
        Kind::Other("string") => Attribute::Texts(strings(container)?),
        Kind::Other(kind) => Attribute::Other(kind),
    })
}

/// Reads the strings of an attribute or a dataset, in row-major order.
pub(super) fn strings(container: &Container) -> FileResult<Vec<String>> {
    let datatype = container.dtype()?;
    if container.space()?.is_null() {
        return Ok(Vec::new());
    }

    let bytes = sys::read_all(container, &datatype)?;
    if types::is_variable_string(&datatype) {
        let pointers = bytes
            .as_chunks()
            .0
            .iter()
            .map(|&address| std::ptr::with_exposed_provenance_mut(usize::from_ne_bytes(address)));
        // SAFETY: reading strings of variable length gives a pointer to a new allocation for each, or null.
        return Ok(pointers.map(|pointer| unsafe { sys::take_string(pointer) }).collect());
    }

    let padding: &[char] = if types::is_space_padded(&datatype) { &[' '] } else { &[] };
    let text = |field: &[u8]| {
        String::from_utf8_lossy(field.split(|&byte| byte == 0).next().unwrap_or_default())
            .trim_end_matches(padding)
            .to_owned()
    };
    Ok(bytes.chunks(datatype.size().max(1)).map(text).collect())
}

/// Gives `object` the attribute `name`. An earlier one of that name is removed only once `value` is known to be fit to
/// write.
pub(super) fn set(object: &Location, name: &str, value: &Attribute) -> FileResult<()> {
    match value {
        Attribute::Text(text) => {
            let text = unicode(text, name)?;
            remove(object, name)?;
            object.new_attr::<VarLenUnicode>().create(name)?.write_scalar(&text)?;
        }
        Attribute::Texts(texts) => {
            let texts: Vec<_> = texts.iter().map(|text| unicode(text, name)).collect::<FileResult<_>>()?;
            remove(object, name)?;
            object.new_attr::<VarLenUnicode>().shape([texts.len()]).create(name)?.write_raw(&texts)?;
        }
        Attribute::Numbers(numbers) => {
            let datatype = types::written_type(numbers.dtype(), H5PY_PARTS)?;
            remove(object, name)?;
            let attribute = object.new_attr_builder().empty_as(&datatype).shape(numbers.shape()).create(name)?;
            with_encoded(numbers.raw(), Order::RowMajor, StoredType::little_endian(numbers.dtype()), |bytes| {
                sys::write_attribute(&attribute, &datatype, bytes)
            })?;
        }
        Attribute::Other(kind) => refuse!("an attribute of kind {kind} cannot be written"),
    }
    Ok(())
}

/// Removes the attribute `name` of `object`, if there is one.
fn remove(object: &Location, name: &str) -> FileResult<()> {
    if exists(object, name)? {
        object.delete_attr(name)?;
    }
    Ok(())
}

/// `text` as the value of the attribute or dataset `name`.
pub(super) fn unicode(text: &str, name: &str) -> FileResult<VarLenUnicode> {
    text.parse().map_err(|_| Fault::Content(format!("the text of '{}' has a zero byte", name.escape_debug())))
}
