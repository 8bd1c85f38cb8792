//! Attributes and strings.

use hdf5::types::VarLenUnicode;
use hdf5::{Container, Location};

use super::sys;
use super::types::{self, Kind};
use crate::array::RawArray;
use crate::io::Attribute;
use crate::io::decode::Stored;
use crate::io::encode::with_encoded;
use crate::io::fault::{Fault, Parsed, refuse};
use crate::layout::Layout;
use crate::{AnyArray, Order};

/// The names that h5py reads as a complex number.
pub(super) const H5PY_PARTS: [&str; 2] = ["r", "i"];

pub(super) fn all(object: &Location) -> Parsed<Vec<(String, Attribute)>> {
    let read = |name: &str| value(&*object.attr(name)?);
    let named = |name: String| {
        (String::from_utf8_lossy(name.as_bytes()).into_owned(), read(&name).unwrap_or(Attribute::Other("unreadable")))
    };
    Ok(object.attr_names()?.into_iter().map(named).collect())
}

/// The attribute `name`, if there is one.
pub(super) fn get(object: &Location, name: &str) -> Parsed<Option<Attribute>> {
    object.attr_names()?.iter().any(|own| own == name).then(|| value(&*object.attr(name)?)).transpose()
}

/// All that an attribute or a small dataset holds.
pub(super) fn value(container: &Container) -> Parsed<Attribute> {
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

pub(super) fn strings(container: &Container) -> Parsed<Vec<String>> {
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

pub(super) fn set(object: &Location, name: &str, value: &Attribute) -> Parsed<()> {
    let unicode = |text: &String| {
        text.parse::<VarLenUnicode>()
            .map_err(|_| Fault::Content(format!("the text of '{}' has a zero byte", name.escape_debug())))
    };
    let clear = || if object.attr_names()?.iter().any(|own| own == name) { object.delete_attr(name) } else { Ok(()) };
    match value {
        Attribute::Text(text) => {
            let text = unicode(text)?;
            clear()?;
            object.new_attr::<VarLenUnicode>().create(name)?.write_scalar(&text)?;
        }
        Attribute::Texts(texts) => {
            let texts: Vec<_> = texts.iter().map(unicode).collect::<Parsed<_>>()?;
            clear()?;
            object.new_attr::<VarLenUnicode>().shape([texts.len()]).create(name)?.write_raw(&texts)?;
        }
        Attribute::Numbers(numbers) => {
            let datatype = types::written_type(numbers.dtype(), H5PY_PARTS)?;
            clear()?;
            let attribute = object.new_attr_builder().empty_as(&datatype).shape(numbers.shape()).create(name)?;
            with_encoded(numbers.raw(), Order::RowMajor, Stored::new(numbers.dtype(), false), |bytes| {
                sys::write_attribute(&attribute, &datatype, bytes)
            })?;
        }
        Attribute::Other(kind) => refuse!("an attribute of kind {kind} cannot be written"),
    }
    Ok(())
}
