//! Converting a *bare* file, which describes no scan: one array or text of it, or all that it holds.

use std::collections::HashSet;

use larmor::io::{self, Content, Entry, File, Format, Writer};
use larmor::job::{ArrayPath, Output};
use larmor::{Error, Result};

use super::{Arguments, copy_attributes};
use crate::memory::{UNCOUNTED_BYTES, check_fits};
use crate::messages::note;
use crate::own_name::{own_name, whole_name};
use crate::run::Run;

impl Arguments {
    /// Converts what `input` names. Without a name on either side, a format with names gets all the file's arrays and texts.
    pub(super) fn convert_bare(&self, input: &ArrayPath, output: Output, run: Run) -> Result<()> {
        let file = io::open(&input.path)?;
        let takes_all = output.format().has_names() && output.place().name.is_none();
        match &input.name {
            Some(name) if is_text(&file, name) => self.convert_text(&file, name, output, run),
            Some(name) => self.convert(file.variable(name)?.into(), output, run),
            None if takes_all => self.convert_all(&file, output, run),
            None => self.convert(file.sole_variable()?.into(), output, run),
        }
    }

    /// Whether they ask for what makes sense only for one array.
    fn are_for_one_array(&self) -> bool {
        self.dtype.is_some() || self.squeeze || self.voxel_size.is_some() || self.chunk.is_some()
    }

    fn convert_text(&self, file: &File, name: &str, output: Output, run: Run) -> Result<()> {
        if self.are_for_one_array() {
            return Err(Error::invalid("--type, --squeeze, --chunk and --voxel-size are for arrays, not for text"));
        }
        let mut output = self.with_storage(output)?;
        output.default_name = own_name(file, name, output.format());

        let mut writer = writer_for(&output)?;
        writer.write_text(output.name(), &file.read_text(name)?)?;
        run.finish(writer)
    }

    fn convert_all(&self, file: &File, output: Output, mut run: Run) -> Result<()> {
        let has_any_to_copy = file.entries().iter().any(|entry| entry.is_text() || is_numeric(entry));
        match file.sole_variable() {
            Ok(sole) => {
                let name = own_name(file, &sole.entry().name, output.format());
                let mut writer = self.write(sole.into(), output, &mut run)?;
                copy_texts(file, &mut writer, Some(if name.is_empty() { "data" } else { &name }))?;
                run.finish(writer)
            }
            Err(error) if self.are_for_one_array() || !has_any_to_copy => Err(error),
            Err(_) => {
                let output = self.with_storage(output)?;
                let mut writer = writer_for(&output)?;
                copy_arrays(file, &mut writer, &output, run.runner.memory_limit().max(UNCOUNTED_BYTES))?;
                copy_texts(file, &mut writer, None)?;
                run.finish(writer)
            }
        }
    }
}

fn is_numeric(entry: &Entry) -> bool {
    matches!(entry.content, Content::Numeric(_))
}

/// Whether the variable `name` of `file` is text. In HDF5, the name may lack its first slash.
fn is_text(file: &File, name: &str) -> bool {
    let named = file.entries().iter().rfind(|entry| entry.name.trim_matches('/') == name.trim_matches('/'));
    named.is_some_and(Entry::is_text)
}

/// The entries of `file`, without those that a later one of the same name hides.
fn current_entries(file: &File) -> Vec<&Entry> {
    let mut seen = HashSet::new();
    let mut entries: Vec<&Entry> = file.entries().iter().rev().filter(|entry| seen.insert(&entry.name)).collect();
    entries.reverse();
    entries
}

/// Starts the file of `output`, to which a name is added, and which is otherwise replaced.
fn writer_for(output: &Output) -> Result<Writer> {
    let place = output.place();
    let mut writer = if place.name.is_some() { Writer::append(&place.path)? } else { Writer::create(&place.path)? };
    if let Some(version) = output.mat_version {
        writer = writer.mat_version(version);
    }
    Ok(writer)
}

/// Writes each array of `file` under its own name. One at a time is in memory, and must fit `limit`.
fn copy_arrays(file: &File, writer: &mut Writer, output: &Output, limit: u64) -> Result<()> {
    for entry in current_entries(file) {
        let Content::Numeric(dtype) = entry.content else { continue };
        let bytes = entry.shape.iter().fold(dtype.size() as u64, |bytes, &len| bytes.saturating_mul(len as u64));
        check_fits(&format!("unless it is converted alone, as FILE:NAME, '{}' needs", entry.name), bytes, limit)?;

        let name = new_name(entry, output.format());
        writer.write_any(&name, &file.read_any(&entry.name)?, &output.options)?;
        if file.format() == Format::Hdf5 && output.format() == Format::Hdf5 {
            copy_attributes(file, &entry.name, writer, &name)?;
        }
    }
    Ok(())
}

/// Writes each text of `file` under its own name, unless that is `taken`, and says what is neither text nor an array.
fn copy_texts(file: &File, writer: &mut Writer, taken: Option<&str>) -> Result<()> {
    let format = writer.format();
    for entry in current_entries(file) {
        if is_numeric(entry) {
            continue;
        }
        match text_to_copy(file, entry, format, taken) {
            Ok(strings) => writer.write_text(&new_name(entry, format), &strings)?,
            Err(reason) => note(format!("{entry} is not copied: {reason}")),
        }
    }
    Ok(())
}

/// The strings of `entry`, or why a file of `format` cannot have them.
fn text_to_copy(file: &File, entry: &Entry, format: Format, taken: Option<&str>) -> Result<Vec<String>> {
    if !entry.is_text() {
        return Err(Error::invalid("it is neither an array nor text"));
    }
    if taken == Some(&whole_name(&entry.name, format)) {
        return Err(Error::invalid("the array has that name"));
    }
    let strings = file.read_text(&entry.name)?;
    if format == Format::Hdf5 && strings.iter().any(|string| string.contains('\0')) {
        return Err(Error::invalid("it has a zero byte, which HDF5's strings cannot"));
    }
    Ok(strings)
}

/// The name that `entry` gets in a file of `format`. The user is told if that is not its own.
fn new_name(entry: &Entry, format: Format) -> String {
    let name = whole_name(&entry.name, format);
    if name != entry.name.trim_matches('/') {
        note(format!("'{}' is named '{name}', as MATLAB needs", entry.name.escape_debug()));
    }
    name
}
