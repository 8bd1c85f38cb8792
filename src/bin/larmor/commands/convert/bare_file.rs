//! Converting a *bare* file, which describes no scan: one array or text of it, or all that it holds.

use larmor::io::{self, Entry, File, Writer};
use larmor::job::{ArrayPath, Output};
use larmor::{Error, Result};

use super::Arguments;
use super::whole_file::{WholeFile, current_entries, is_numeric, text_of};
use crate::memory::UNCOUNTED_BYTES;
use crate::messages::{note, note_if_foreign};
use crate::own_name::own_name;
use crate::run::Run;

impl Arguments {
    /// Converts what `input` names. Without a name on either side, a format with names gets the file's only array, or else all
    /// its arrays and texts.
    pub(super) fn convert_bare(&self, input: &ArrayPath, output: Output, run: Run) -> Result<()> {
        let file = io::open(&input.path)?;
        let takes_all = output.format().has_names() && output.place().name.is_none();
        match &input.name {
            Some(name) => match text_named(&file, name) {
                Some(entry) => self.convert_text(&file, entry, output, run),
                None => self.convert(file.variable(name)?.into(), output, run),
            },
            None => {
                if takes_all {
                    self.convert_all(&file, output, run)?;
                } else {
                    self.convert(file.sole_variable()?.into(), output, run)?;
                }
                note_if_foreign(&file);
                Ok(())
            }
        }
    }

    /// Whether they ask for what makes sense only for one array.
    fn are_for_one_array(&self) -> bool {
        self.dtype.is_some() || self.squeeze || self.voxel_size.is_some() || self.chunk.is_some()
    }

    /// Refuses `--anonymise` for a copy of texts or attributes, of which any may name the patient.
    fn check_not_anonymised(&self) -> Result<()> {
        if self.anonymise {
            return Err(Error::invalid(
                "--anonymise cannot tell what a file's texts hold; convert one array, as FILE:NAME",
            ));
        }
        Ok(())
    }

    fn convert_text(&self, file: &File, entry: &Entry, output: Output, run: Run) -> Result<()> {
        if self.are_for_one_array() {
            return Err(Error::invalid("--type, --squeeze, --chunk and --voxel-size are for arrays, not for text"));
        }
        self.check_not_anonymised()?;
        let mut output = self.with_storage(output)?;
        output.default_name = own_name(file, &entry.name, output.format());

        let mut writer = writer_for(&output)?;
        writer.write_text(output.name(), &text_of(file, entry)?)?;
        run.finish(writer)
    }

    fn convert_all(&self, file: &File, output: Output, run: Run) -> Result<()> {
        let has_any_to_copy = file.entries().iter().any(|entry| entry.is_text() || is_numeric(entry));
        match file.sole_variable() {
            Ok(sole) => {
                self.convert(sole.into(), output, run)?;
                note_others(file);
                Ok(())
            }
            Err(error) if self.are_for_one_array() || !has_any_to_copy => Err(error),
            Err(_) => {
                self.check_not_anonymised()?;
                let output = self.with_storage(output)?;
                let mut writer = writer_for(&output)?;
                let memory_limit = run.runner.memory_limit().max(UNCOUNTED_BYTES);
                WholeFile { file, writer: &mut writer, options: &output.options, memory_limit }.copy()?;
                run.finish(writer)
            }
        }
    }
}

/// The variable `name` of `file`, if it is text. In HDF5, the name may lack its first slash.
fn text_named<'a>(file: &'a File, name: &str) -> Option<&'a Entry> {
    let named = file.entries().iter().rfind(|entry| entry.name.trim_matches('/') == name.trim_matches('/'));
    named.filter(|entry| entry.is_text())
}

/// Says what `file` holds beside its only array.
fn note_others(file: &File) {
    for entry in current_entries(file) {
        if entry.is_text() {
            note(format!("{entry} is not copied with the only array; add it with FILE:NAME on both sides"));
        } else if !is_numeric(entry) {
            note(format!("{entry} is not copied: it is neither an array nor text"));
        }
    }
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
