//! MAT 7.3: HDF5 with reversed shapes, classes in attributes, structs as groups, and cells as references.

use std::path::Path;

use hdf5::{Dataset, Group, Location, LocationToken, LocationType, ObjectReference1, ReferencedObject};

use super::{attributes, dataset};
use crate::array::RawArray;
use crate::io::fault::{Parsed, refuse};
use crate::io::mat::{CLASSES, element_name};
use crate::io::reader::{Listing, Reader};
use crate::io::section::Section;
use crate::io::selection::Selection;
use crate::io::{Content, Entry, Limits};
use crate::{DType, Order};

pub(super) const CLASS: &str = "MATLAB_class";
/// Its dataset holds the shape.
pub(super) const EMPTY: &str = "MATLAB_empty";

struct MatFile {
    file: hdf5::File,
    whole: Section,
    /// Each entry's object.
    tokens: Vec<LocationToken>,
}

/// A name, and the object that has it.
type Member = (String, LocationToken);

enum Found {
    Entry(Entry),
    Members(Vec<Member>),
}

pub fn list(path: &Path, whole: Section, limits: &Limits) -> Parsed<Listing> {
    let file = super::open_to_read(path)?;
    let (mut entries, mut tokens, mut visited) = (Vec::new(), Vec::new(), 0);
    // `#refs#` has what cells refer to, and `#subsystem#` the objects' data.
    let variables = members(&file)?.into_iter().filter(|(name, _)| !name.starts_with('#'));
    let mut waiting: Vec<(Member, usize)> = variables.rev().map(|variable| (variable, 0)).collect();
    while let Some(((name, token), depth)) = waiting.pop() {
        visited += 1;
        limits.check_nesting(depth, visited + waiting.len())?;
        match examine(&file, &name, &file.open_by_token(token)?, limits)? {
            Found::Members(members) => waiting.extend(members.into_iter().rev().map(|member| (member, depth + 1))),
            Found::Entry(entry) => {
                entries.push(entry);
                tokens.push(token);
            }
        }
    }
    Ok((entries, Box::new(MatFile { file, whole, tokens })))
}

fn members(group: &Group) -> Parsed<Vec<Member>> {
    let own_file = group.loc_info()?.fileno;
    let member = |name: String| match group.loc_info_by_name(&name)? {
        info if info.fileno == own_file => Ok((name, info.token)),
        _ => refuse!("'{}' is a link to another file, which MAT files do not have", name.escape_debug()),
    };
    let mut names = group.member_names()?;
    names.sort();
    names.into_iter().map(member).collect()
}

fn class(object: &Location) -> Parsed<Option<String>> {
    Ok(attributes::get(object, CLASS)?.and_then(|class| class.text().map(str::to_owned)))
}

fn is_set(object: &Location, attribute: &str) -> Parsed<bool> {
    Ok(attributes::get(object, attribute)?.and_then(|flag| flag.numbers()).is_some_and(|flag| flag != [0.0]))
}

fn examine(file: &hdf5::File, name: &str, object: &Location, limits: &Limits) -> Parsed<Found> {
    let other = |kind, shape| Ok(Found::Entry(Entry::new(name, shape, Content::Other(kind), Order::ColumnMajor)));
    let class = class(object)?;
    match (class.as_deref(), object.loc_type()?) {
        (Some("function_handle"), _) => other("function", vec![1, 1]),
        _ if is_set(object, "MATLAB_object_decode")? => other("object", Vec::new()),
        (_, LocationType::Dataset) => examine_dataset(file, name, &object.as_dataset()?, class.as_deref(), limits),
        (_, LocationType::Group) if let Some(rows) = attributes::get(object, "MATLAB_sparse")? => {
            let rows = rows.numbers().and_then(|rows| rows.first().copied()).unwrap_or(0.0) as usize;
            other(
                "sparse",
                vec![rows, object.as_group()?.dataset("jc").map_or(0, |starts| starts.size().saturating_sub(1))],
            )
        }
        (Some("struct") | None, LocationType::Group) => match fields(file, name, &object.as_group()?, limits)? {
            fields if fields.is_empty() => other("empty struct", vec![1, 1]),
            fields => Ok(Found::Members(fields)),
        },
        _ => other("object", Vec::new()),
    }
}

fn examine_dataset(
    file: &hdf5::File,
    name: &str,
    found: &Dataset,
    class: Option<&str>,
    limits: &Limits,
) -> Parsed<Found> {
    let mut entry = Entry { order: Order::ColumnMajor, ..dataset::describe(found, name)? };
    entry.shape.reverse();
    entry.chunk.iter_mut().for_each(|chunk| chunk.reverse());
    let numeric_class = CLASSES.iter().find(|known| Some(known.1) == class).map(|known| known.0);
    let numeric_class = numeric_class.or((class == Some("logical")).then_some(DType::U8));
    if is_set(found, EMPTY)? {
        limits.check_nesting(0, found.size())?;
        let shape: Vec<usize> =
            attributes::value(found)?.numbers().unwrap_or_default().into_iter().map(|len| len as usize).collect();
        let content = match (class, numeric_class) {
            (Some("struct"), _) => Content::Other("empty struct"),
            (Some("cell"), _) => Content::Other("empty cell"),
            (Some("char"), _) => Content::Other("char"),
            _ if !shape.contains(&0) => {
                refuse!("it is damaged: '{}' is marked as empty, and has shape {shape:?}", name.escape_debug())
            }
            (_, dtype) => Content::Numeric(dtype.unwrap_or(DType::F64)),
        };
        return Ok(Found::Entry(Entry::new(name, shape, content, Order::ColumnMajor)));
    }
    entry.content = match (class, numeric_class, entry.content) {
        (Some("cell"), _, Content::Other("reference")) => {
            let cells = referenced(file, found, limits)?.into_iter().enumerate();
            return Ok(Found::Members(
                cells.map(|(index, token)| (element_name(name, index + 1, 0, None), token)).collect(),
            ));
        }
        (_, Some(dtype), Content::Numeric(stored)) => {
            Content::Numeric(if stored.is_complex() { dtype.complex() } else { dtype })
        }
        (Some("char"), ..) => Content::Other("char"),
        (Some(_), None, _) => Content::Other("object"),
        (.., content) => content,
    };
    Ok(Found::Entry(entry))
}

/// In an array of structs, each field is a dataset without a class, with a reference for each struct.
fn fields(file: &hdf5::File, name: &str, group: &Group, limits: &Limits) -> Parsed<Vec<Member>> {
    let mut by_element = Vec::new();
    for (field, token) in members(group)? {
        let object = file.open_by_token(token)?;
        let is_array = object.loc_type()? == LocationType::Dataset
            && class(&object)?.is_none()
            && dataset::describe(&object.as_dataset()?, "")?.content == Content::Other("reference");
        let tokens = if is_array { referenced(file, &object.as_dataset()?, limits)? } else { vec![token] };
        let count = tokens.len();
        by_element.extend(
            tokens
                .into_iter()
                .enumerate()
                .map(|(index, token)| (index, (element_name(name, index + 1, count, Some(&field)), token))),
        );
        limits.check_nesting(0, by_element.len())?;
    }
    by_element.sort_by_key(|(index, _)| *index);
    Ok(by_element.into_iter().map(|(_, member)| member).collect())
}

/// With the shape reversed, HDF5's order is MATLAB's.
fn referenced(file: &hdf5::File, references: &Dataset, limits: &Limits) -> Parsed<Vec<LocationToken>> {
    limits.check_nesting(0, references.size())?;
    let token = |reference: &ObjectReference1| match file.dereference(reference)? {
        ReferencedObject::Group(group) => Ok(group.loc_info()?.token),
        ReferencedObject::Dataset(found) => Ok(found.loc_info()?.token),
        _ => refuse!("it is damaged: a cell refers to something that is no variable"),
    };
    references.read_raw::<ObjectReference1>()?.iter().map(token).collect()
}

impl Reader for MatFile {
    fn read(&self, index: usize, _: &Entry, selection: &Selection, dtype: DType) -> Parsed<RawArray> {
        let found = self.file.open_by_token(self.tokens[index])?.as_dataset()?;
        let reversed = Selection(selection.0.iter().rev().copied().collect());
        let array = dataset::read(&found, Some(&self.whole), &reversed, dtype)?;
        Ok(array.relayout(|layout| layout.permute(&Order::RowMajor.fastest_first(selection.0.len())))?)
    }
}
