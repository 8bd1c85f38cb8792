//! Reading MAT 7.3: HDF5 with reversed shapes, classes in attributes, structs as groups, and cells as references.

use hdf5::{Dataset, Group, Location, LocationToken, LocationType, ObjectReference1, ReferencedObject};

use super::open::open_to_read;
use super::{attributes, dataset};
use crate::array::RawArray;
use crate::io::bytes::Section;
use crate::io::common::{Content, Entry, FileResult, Limits, Selection, refuse};
use crate::io::formats::matlab::{CLASSES, cell_name, field_name};
use crate::io::formats::matlab_text::{Codes, TextSize};
use crate::io::interface::{InputFile, Listing, Reader};
use crate::{DType, Order};

/// The attribute that names a variable's class.
pub(super) const CLASS: &str = "MATLAB_class";
/// The attribute that marks an empty array, whose dataset then holds its shape.
pub(super) const EMPTY: &str = "MATLAB_empty";

/// The reader of a file's variables.
struct MatFile {
    file: hdf5::File,
    whole: Section,
    /// The object of each entry.
    tokens: Vec<LocationToken>,
}

/// A variable, a field or a cell, and the object that holds it.
struct Member {
    name: String,
    token: LocationToken,
}

/// What an object turns out to be.
enum Found {
    Entry(Entry),
    /// A struct or a cell array, whose members are listed in its place.
    Members(Vec<Member>),
}

/// Lists the variables and all that is inside them, depth first and by name.
pub(crate) fn list(input: InputFile) -> FileResult<Listing> {
    let file = open_to_read(input.path)?;
    let mut entries = Vec::new();
    let mut tokens = Vec::new();
    let mut visited = 0;

    // `#refs#` has what cells refer to, and `#subsystem#` the objects' data.
    let variables = members(&file)?.into_iter().filter(|member| !member.name.starts_with('#'));
    let mut waiting: Vec<(Member, usize)> = variables.rev().map(|variable| (variable, 0)).collect();
    while let Some((member, depth)) = waiting.pop() {
        visited += 1;
        input.limits.check_nesting(depth, visited + waiting.len())?;
        match examine(&file, &member.name, &file.open_by_token(member.token)?, input.limits)? {
            Found::Members(members) => waiting.extend(members.into_iter().rev().map(|member| (member, depth + 1))),
            Found::Entry(entry) => {
                entries.push(entry);
                tokens.push(member.token);
            }
        }
    }
    Ok(Listing::new(entries, MatFile { file, whole: input.whole, tokens }))
}

/// The members of `group`, sorted by name.
fn members(group: &Group) -> FileResult<Vec<Member>> {
    let own_file = group.loc_info()?.fileno;
    let mut names = group.member_names()?;
    names.sort();

    let mut members = Vec::new();
    for name in names {
        let info = group.loc_info_by_name(&name)?;
        if info.fileno != own_file {
            refuse!("'{}' is a link to another file, which MAT files do not have", name.escape_debug());
        }
        members.push(Member { name, token: info.token });
    }
    Ok(members)
}

/// The name of the MATLAB class of `object`, if it has one.
fn class(object: &Location) -> FileResult<Option<String>> {
    Ok(attributes::get(object, CLASS)?.and_then(|class| class.text().map(str::to_owned)))
}

/// Whether `object` has `attribute` with a value other than 0.
fn is_set(object: &Location, attribute: &str) -> FileResult<bool> {
    Ok(attributes::get(object, attribute)?.and_then(|flag| flag.numbers()).is_some_and(|flag| flag != [0.0]))
}

/// Finds out what kind of variable `object` is, whose name is `name`.
fn examine(file: &hdf5::File, name: &str, object: &Location, limits: &Limits) -> FileResult<Found> {
    let other = |kind, shape| Ok(Found::Entry(Entry::new(name, shape, Content::Other(kind), Order::ColumnMajor)));
    let class = class(object)?;
    let class = class.as_deref();
    let object_type = object.loc_type()?;
    if class == Some("function_handle") {
        return other("function", vec![1, 1]);
    }
    if is_set(object, "MATLAB_object_decode")? {
        return other("object", Vec::new());
    }
    if object_type == LocationType::Dataset {
        return examine_dataset(file, name, &object.as_dataset()?, class, limits);
    }
    if object_type != LocationType::Group {
        return other("object", Vec::new());
    }

    if let Some(rows) = attributes::get(object, "MATLAB_sparse")? {
        let rows = rows.numbers().and_then(|rows| rows.first().copied()).unwrap_or(0.0) as usize;
        // `jc` has the start of each column, and the end of the last.
        let columns = object.as_group()?.dataset("jc").map_or(0, |starts| starts.size().saturating_sub(1));
        return other("sparse", vec![rows, columns]);
    }
    if !matches!(class, Some("struct") | None) {
        return other("object", Vec::new());
    }
    let fields = fields(file, name, &object.as_group()?, limits)?;
    if fields.is_empty() { other("empty struct", vec![1, 1]) } else { Ok(Found::Members(fields)) }
}

/// Finds out what kind of variable the dataset `found` is: an array, a cell array, or an empty one of any class.
fn examine_dataset(
    file: &hdf5::File,
    name: &str,
    found: &Dataset,
    class: Option<&str>,
    limits: &Limits,
) -> FileResult<Found> {
    let mut entry = Entry { order: Order::ColumnMajor, ..dataset::describe(found, name)? };
    entry.shape.reverse();
    if let Some(chunk) = &mut entry.chunk {
        chunk.reverse();
    }
    if is_set(found, EMPTY)? {
        return Ok(Found::Entry(empty_entry(name, found, class, limits)?));
    }
    if class == Some("cell") && entry.content == Content::Other("reference") {
        let cells = referenced(file, found, limits)?.into_iter().enumerate();
        return Ok(Found::Members(
            cells.map(|(index, token)| Member { name: cell_name(name, index), token }).collect(),
        ));
    }

    entry.content = match (class, dtype_of(class), entry.content) {
        (_, Some(dtype), Content::Numeric(stored)) => {
            Content::Numeric(if stored.is_complex() { dtype.complex() } else { dtype })
        }
        (Some("char"), ..) => Content::Other("char"),
        (Some(_), None, _) => Content::Other("object"),
        (.., content) => content,
    };
    Ok(Found::Entry(entry))
}

/// The element type of a real array of `class`, if that is numeric or logical.
fn dtype_of(class: Option<&str>) -> Option<DType> {
    match class? {
        "logical" => Some(DType::U8),
        name => CLASSES.iter().find(|known| known.name == name).map(|known| known.dtype),
    }
}

/// The entry of an empty array, whose shape is what `found` holds.
fn empty_entry(name: &str, found: &Dataset, class: Option<&str>, limits: &Limits) -> FileResult<Entry> {
    limits.check_nesting(0, found.size())?;
    let lengths = attributes::value(found)?.numbers().unwrap_or_default();
    let shape: Vec<usize> = lengths.into_iter().map(|len| len as usize).collect();
    let content = match class {
        Some("struct") => Content::Other("empty struct"),
        Some("cell") => Content::Other("empty cell"),
        Some("char") => Content::Other("char"),
        _ if shape.contains(&0) => Content::Numeric(dtype_of(class).unwrap_or(DType::F64)),
        _ => refuse!("it is damaged: '{}' is marked as empty, and has shape {shape:?}", name.escape_debug()),
    };
    Ok(Entry::new(name, shape, content, Order::ColumnMajor))
}

/// The fields of the struct or the array of structs that `group` holds, struct after struct.
fn fields(file: &hdf5::File, name: &str, group: &Group, limits: &Limits) -> FileResult<Vec<Member>> {
    let mut by_struct = Vec::new();
    for field in members(group)? {
        // In an array of structs, each field is a dataset without a class, with a reference for each struct.
        let object = file.open_by_token(field.token)?;
        let is_array = object.loc_type()? == LocationType::Dataset
            && class(&object)?.is_none()
            && dataset::describe(&object.as_dataset()?, "")?.content == Content::Other("reference");
        let tokens = if is_array { referenced(file, &object.as_dataset()?, limits)? } else { vec![field.token] };

        for (index, &token) in tokens.iter().enumerate() {
            by_struct.push((index, Member { name: field_name(name, index, tokens.len(), &field.name), token }));
        }
        limits.check_nesting(0, by_struct.len())?;
    }
    by_struct.sort_by_key(|(index, _)| *index);
    Ok(by_struct.into_iter().map(|(_, member)| member).collect())
}

/// The objects that a dataset of `references` leads to. With the shape reversed, HDF5's order of them is MATLAB's.
fn referenced(file: &hdf5::File, references: &Dataset, limits: &Limits) -> FileResult<Vec<LocationToken>> {
    limits.check_nesting(0, references.size())?;
    let mut tokens = Vec::new();
    for reference in references.read_raw::<ObjectReference1>()? {
        let info = match file.dereference(&reference)? {
            ReferencedObject::Group(group) => group.loc_info()?,
            ReferencedObject::Dataset(found) => found.loc_info()?,
            _ => refuse!("it is damaged: a cell refers to something that is no variable"),
        };
        tokens.push(info.token);
    }
    Ok(tokens)
}

impl Reader for MatFile {
    fn read(&self, index: usize, _: &Entry, selection: &Selection, dtype: DType) -> FileResult<RawArray> {
        let found = self.file.open_by_token(self.tokens[index])?.as_dataset()?;
        let reversed = Selection(selection.0.iter().rev().copied().collect());
        let array = dataset::read(&found, Some(&self.whole), &reversed, dtype)?;
        let last_to_first: Vec<usize> = (0..selection.0.len()).rev().collect();
        Ok(array.relayout(|layout| layout.permute(&last_to_first))?)
    }

    fn read_text(&self, index: usize, entry: &Entry, limits: &Limits) -> FileResult<Vec<String>> {
        let size = TextSize::of(&entry.shape, limits)?;
        if size.len() == 0 {
            return Ok(size.strings(&[], Codes::Unicode));
        }

        let found = self.file.open_by_token(self.tokens[index])?.as_dataset()?;
        let stored = dataset::describe(&found, "")?;
        let kind = match stored.content {
            _ if is_set(&found, EMPTY)? => None,
            Content::Numeric(DType::U8) => Some(Codes::Bytes),
            Content::Numeric(DType::U16 | DType::U32) => Some(Codes::Unicode),
            _ => None,
        };
        let Some(kind) = kind else { refuse!("it is damaged: '{}' holds no characters", entry.name.escape_debug()) };

        // With the shape reversed, HDF5's order of the codes is MATLAB's.
        let codes = dataset::read(&found, Some(&self.whole), &Selection::whole(&stored.shape), DType::U32)?;
        Ok(size.strings(&codes.typed::<u32>().to_vec()?, kind))
    }
}
