//! Walks a variable of a MAT file of versions 5 to 7, and those inside it, to list them.

use std::ops::Range;

use super::elements::{Elements, IS_COMPLEX, MATRIX};
use super::{CLASSES, element_name};
use crate::io::fault::{Parsed, refuse};
use crate::io::{Content, Entry, Limits};
use crate::layout::element_count;
use crate::{DType, Order};

/// MATLAB's names have up to 2,048 characters, and each level of nesting adds one.
const MOST_NAME_BYTES: usize = 4096;
/// MATLAB has no limit, but NumPy's is 64.
const MOST_AXES: usize = 1024;

const CELL: u32 = 1;
const STRUCT: u32 = 2;
const OPAQUE: u32 = 17;

/// What starts a matrix element.
pub(super) struct Heading {
    flags: u32,
    shape: Vec<usize>,
    pub name: String,
    end: u64,
}

/// A struct or cell whose members are being listed.
struct Container {
    name: String,
    /// A cell has none.
    fields: Option<Vec<String>>,
    count: usize,
    members_done: usize,
    end: u64,
}

impl Container {
    fn next_name(&mut self) -> Option<String> {
        let per_element = self.fields.as_ref().map_or(1, Vec::len);
        let (element, field) = (self.members_done / per_element, self.members_done % per_element);
        self.members_done += 1;
        let field = self.fields.as_ref().map(|fields| &fields[field][..]);
        (element < self.count).then(|| element_name(&self.name, element + 1, self.count, field))
    }
}

pub(super) fn heading(elements: &mut Elements) -> Parsed<Heading> {
    let tag = elements.tag()?;
    if tag.data_type != MATRIX {
        refuse!("it is damaged: a data element of type {} stands where a variable should", tag.data_type);
    }
    // A member that was never assigned has no content at all, and is `[]`.
    if tag.bytes == 0 {
        return Ok(Heading {
            flags: super::class_of(DType::F64).2,
            shape: vec![0, 0],
            name: String::new(),
            end: tag.end,
        });
    }
    let Some(&flags) = elements.metadata_words()?.first() else { refuse!("it is damaged: a variable has no class") };
    let lengths = if flags & 0xff == OPAQUE { Vec::new() } else { elements.metadata_words()? };
    if lengths.len() > MOST_AXES {
        refuse!("a variable has {} axes, above the limit of {MOST_AXES}", lengths.len());
    }
    let shape = lengths.into_iter().map(|len| len as usize).collect();
    Ok(Heading { flags, shape, name: text(&elements.metadata()?), end: tag.end })
}

/// Lists the matrix element that `elements` is at. `found` gets each entry, and where in the stream its numbers lie.
pub(super) fn walk(
    elements: &mut Elements,
    limits: &Limits,
    visited: &mut usize,
    found: &mut dyn FnMut(Entry, Range<u64>),
) -> Parsed<()> {
    let (mut open, mut path): (Vec<Container>, Option<String>) = (Vec::new(), None);
    loop {
        *visited += 1;
        limits.check_nesting(open.len(), *visited)?;
        let Heading { flags, shape, name, end } = heading(elements)?;
        let (name, count) = (path.unwrap_or(name), element_count::<usize>(&shape)?);
        if name.len() > MOST_NAME_BYTES {
            refuse!("a variable's name has {} bytes, above the limit of {MOST_NAME_BYTES}", name.len());
        }
        // The variable without a name is MATLAB's own store for objects.
        if name.is_empty() {
            return Ok(());
        }
        let fields = (flags & 0xff == STRUCT).then(|| field_names(elements, limits)).transpose()?;
        let mut ended = None;
        if count > 0 && fields.as_ref().map_or(flags & 0xff == CELL, |fields| !fields.is_empty()) {
            open.push(Container { name, fields, count, members_done: 0, end });
        } else {
            found(Entry::new(name, shape, content(flags), Order::ColumnMajor), elements.stream.position..end);
            ended = Some(end);
        }
        // What follows the last member is not skipped, since that could mean inflating it.
        path = loop {
            let Some(container) = open.last_mut() else { return Ok(()) };
            match container.next_name() {
                Some(name) => break Some(name),
                None => ended = open.pop().map(|container| container.end),
            }
        };
        ended.map(|end| elements.stream.skip_to(end)).transpose()?;
    }
}

fn field_names(elements: &mut Elements, limits: &Limits) -> Parsed<Vec<String>> {
    let width = elements.metadata_words()?.first().map_or(0, |&width| width as usize).max(1);
    let names = elements.metadata()?;
    limits.check_nesting(0, names.len() / width)?;
    Ok(names.chunks(width).map(text).collect())
}

pub(super) fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes.split(|&byte| byte == 0).next().unwrap_or_default()).into_owned()
}

fn content(flags: u32) -> Content {
    match (CLASSES.iter().find(|class| class.2 == flags & 0xff), flags & 0xff) {
        (Some(class), _) => Content::Numeric(if flags & IS_COMPLEX == 0 { class.0 } else { class.0.complex() }),
        (_, CELL) => Content::Other("empty cell"),
        (_, STRUCT) => Content::Other("empty struct"),
        (_, 3 | OPAQUE) => Content::Other("object"),
        (_, 4) => Content::Other("char"),
        (_, 5) => Content::Other("sparse"),
        (_, 16) => Content::Other("function"),
        _ => Content::Other("unknown"),
    }
}
