//! Walks a variable of a MAT file of versions 5 to 7, and those inside it, to list them.

use std::ops::Range;

use super::elements::{Elements, IS_COMPLEX, MATRIX};
use crate::io::common::{Content, Entry, FileResult, Limits, refuse};
use crate::io::formats::matlab::{CLASSES, cell_name, class_of, field_name};
use crate::layout::element_count;
use crate::{DType, Order};

/// MATLAB's names have up to 2,048 characters, and each level of nesting adds one.
const MOST_NAME_BYTES: usize = 4096;
/// MATLAB has no limit, but NumPy's is 64.
const MOST_AXES: usize = 1024;

/// The bits of a variable's flags that hold the number of its class.
const CLASS_BITS: u32 = 0xff;

// The numbers of the classes that are not numeric.
const CELL: u32 = 1;
const STRUCT: u32 = 2;
const OBJECT: u32 = 3;
pub(super) const CHAR: u32 = 4;
const SPARSE: u32 = 5;
const FUNCTION: u32 = 16;
const OPAQUE: u32 = 17;

/// What starts a matrix element.
pub(super) struct Heading {
    flags: u32,
    shape: Vec<usize>,
    pub name: String,
    /// The position after the whole element.
    end: u64,
}

/// A struct or cell whose members are being listed.
struct Container {
    name: String,
    /// The fields of a struct. A cell has none.
    fields: Option<Vec<String>>,
    /// The number of its cells or structs.
    count: usize,
    members_done: usize,
    end: u64,
}

impl Container {
    /// Moves on to the next member and returns its name, or `None` after the last.
    fn next_name(&mut self) -> Option<String> {
        let per_element = self.fields.as_ref().map_or(1, Vec::len);
        let element = self.members_done / per_element;
        let field = self.members_done % per_element;
        self.members_done += 1;
        if element >= self.count {
            return None;
        }
        match &self.fields {
            Some(fields) => Some(field_name(&self.name, element, self.count, &fields[field])),
            None => Some(cell_name(&self.name, element)),
        }
    }
}

/// Reads the heading of the matrix element that `elements` is at.
pub(super) fn heading(elements: &mut Elements) -> FileResult<Heading> {
    let tag = elements.tag()?;
    if tag.data_type != MATRIX {
        refuse!("it is damaged: a data element of type {} stands where a variable should", tag.data_type);
    }
    // A member that was never assigned has no content at all, and is `[]`.
    if tag.bytes == 0 {
        return Ok(Heading {
            flags: class_of(DType::F64).number,
            shape: vec![0, 0],
            name: String::new(),
            end: tag.end,
        });
    }

    let Some(&flags) = elements.metadata_words()?.first() else { refuse!("it is damaged: a variable has no class") };
    let lengths = if flags & CLASS_BITS == OPAQUE { Vec::new() } else { elements.metadata_words()? };
    if lengths.len() > MOST_AXES {
        refuse!("a variable has {} axes, above the limit of {MOST_AXES}", lengths.len());
    }
    let shape = lengths.into_iter().map(|len| len as usize).collect();
    Ok(Heading { flags, shape, name: text(&elements.metadata()?), end: tag.end })
}

/// Lists the matrix element that `elements` is at. `found` gets each entry, and where in the stream its numbers lie.
/// `visited` counts the variables of the whole file.
pub(super) fn walk(
    elements: &mut Elements,
    limits: &Limits,
    visited: &mut usize,
    found: &mut dyn FnMut(Entry, Range<u64>),
) -> FileResult<()> {
    // The containers around the next variable, and the name that the innermost gives it.
    let mut open: Vec<Container> = Vec::new();
    let mut member_name: Option<String> = None;
    loop {
        *visited += 1;
        limits.check_nesting(open.len(), *visited)?;
        let Heading { flags, shape, name, end } = heading(elements)?;
        let name = member_name.unwrap_or(name);
        let count = element_count::<usize>(&shape)?;
        if name.len() > MOST_NAME_BYTES {
            refuse!("a variable's name has {} bytes, above the limit of {MOST_NAME_BYTES}", name.len());
        }
        // The variable without a name is MATLAB's own store for objects.
        if name.is_empty() {
            return Ok(());
        }

        let class = flags & CLASS_BITS;
        let fields = if class == STRUCT { Some(field_names(elements, limits)?) } else { None };
        let has_members = count > 0 && (class == CELL || fields.as_ref().is_some_and(|fields| !fields.is_empty()));
        let mut skip_to = None;
        if has_members {
            open.push(Container { name, fields, count, members_done: 0, end });
        } else {
            found(Entry::new(name, shape, content(flags), Order::ColumnMajor), elements.stream.position..end);
            skip_to = Some(end);
        }

        // What follows the last member is not skipped, since that could mean inflating it.
        member_name = loop {
            let Some(container) = open.last_mut() else { return Ok(()) };
            if let Some(name) = container.next_name() {
                break Some(name);
            }
            skip_to = Some(container.end);
            open.pop();
        };
        if let Some(position) = skip_to {
            elements.stream.skip_to(position)?;
        }
    }
}

/// Reads the names of a struct's fields, which all take the same number of bytes.
fn field_names(elements: &mut Elements, limits: &Limits) -> FileResult<Vec<String>> {
    let width = elements.metadata_words()?.first().map_or(0, |&width| width as usize).max(1);
    let names = elements.metadata()?;
    limits.check_nesting(0, names.len() / width)?;
    Ok(names.chunks(width).map(text).collect())
}

/// The text in `bytes` up to the first zero.
pub(super) fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes.split(|&byte| byte == 0).next().unwrap_or_default()).into_owned()
}

/// What the `flags` of a variable without members say that it holds.
fn content(flags: u32) -> Content {
    let number = flags & CLASS_BITS;
    if let Some(class) = CLASSES.iter().find(|class| class.number == number) {
        return Content::Numeric(if flags & IS_COMPLEX == 0 { class.dtype } else { class.dtype.complex() });
    }
    Content::Other(match number {
        CELL => "empty cell",
        STRUCT => "empty struct",
        OBJECT | OPAQUE => "object",
        CHAR => "char",
        SPARSE => "sparse",
        FUNCTION => "function",
        _ => "unknown",
    })
}
