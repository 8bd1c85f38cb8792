//! Writes a `.npz`, and keeps the other members of the one that it is added to.
//!
//! Those come first, and are copied once the first name to be written is known.

use std::io::Write;
use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::Mutex;

use super::directory::{self, Archive};
use super::output::Output;
use crate::Order;
use crate::error::check_limit;
use crate::io::atomic::{Draft, Drafts};
use crate::io::bytes::{Section, StoredType};
use crate::io::common::{FileResult, Limits, refuse};
use crate::io::formats::npy;
use crate::io::interface::{Destination, NewArray, OutputFile, Sink};

/// A member's whole header must be under 64 KiB.
const MOST_NAME_BYTES: u64 = 65_000;

/// An archive that is being written.
struct NpzSink {
    /// Each array's destination shares it.
    output: Arc<Mutex<Output>>,
    draft: Draft,
    path: PathBuf,
    /// The archive that is added to, until its members have been copied.
    earlier: Option<Archive>,
    /// The file names of the members that were copied from it.
    copied: Vec<String>,
    /// Whether one of those has been replaced since, and still takes room.
    has_gaps: bool,
}

pub(super) fn open_sink(file: &OutputFile) -> FileResult<Box<dyn Sink>> {
    let mut earlier = None;
    if file.keeps_others && file.path.exists() {
        earlier = open_earlier(&Section::open(file.path)?)?;
    }
    let draft = Draft::new(file.path)?;
    let output = Arc::new(Mutex::new(Output::new(draft.file.clone())));
    Ok(Box::new(NpzSink { output, draft, path: file.path.to_owned(), earlier, copied: Vec::new(), has_gaps: false }))
}

/// The archive in the file `whole`, unless that is empty. It is refused unless all its members can be copied.
fn open_earlier(whole: &Section) -> FileResult<Option<Archive>> {
    if whole.len() == 0 {
        return Ok(None);
    }
    if !directory::is_archive(&whole.head(4)?) {
        refuse!("it is not a zip archive, so nothing can be added to it");
    }

    let mut archive = directory::open(whole, &Limits::default())?;
    if archive.has_duplicate_names() {
        refuse!("it has two members of one name, and only one could be kept; write a new file");
    }
    for index in 0..archive.len() {
        let member = archive.by_index_raw(index)?;
        if member.encrypted() {
            refuse!("it is an encrypted archive, to which nothing is added; write a new file");
        }
        directory::stored_bytes(whole, &member)?;
    }
    Ok(Some(archive))
}

impl NpzSink {
    /// Prepares for the array or text `name`, and gives the file name of its member.
    fn make_room(&mut self, name: &str) -> FileResult<String> {
        if name.contains('\0') {
            refuse!("the name '{}' has a zero byte", name.escape_debug());
        }
        check_limit("the number of bytes in a name", name.len() as u64, MOST_NAME_BYTES)?;

        self.copy_earlier(Some(name))?;
        for file_name in &self.copied {
            if directory::array_name(file_name) == name {
                self.output.lock().hide(file_name)?;
                self.has_gaps = true;
            }
        }
        Ok(format!("{name}.npy"))
    }

    /// Copies the earlier archive but for the array that is `replaced`, unless that has been done.
    fn copy_earlier(&mut self, replaced: Option<&str>) -> FileResult<()> {
        if let Some(earlier) = self.earlier.take() {
            self.copied = self.output.lock().copy(earlier, replaced)?;
        }
        Ok(())
    }
}

impl Sink for NpzSink {
    fn begin(&mut self, array: &NewArray) -> FileResult<Destination> {
        let order = array.options.order.unwrap_or(array.order);
        let header = npy::header_of_array(array, order)?;
        let file_name = self.make_room(&array.name)?;

        let output = self.output.clone();
        let level = array.options.deflate;
        let stored = StoredType::little_endian(array.dtype);
        Ok(Destination::sequential(order, move |slabs| {
            output.lock().write(&file_name, level, &|out| {
                out.write_all(&header)?;
                slabs.visit_bytes(order, stored, &mut |bytes| Ok(out.write_all(bytes)?))
            })
        }))
    }

    fn write_text(&mut self, name: &str, strings: &[String]) -> FileResult<()> {
        let file_name = self.make_room(name)?;
        self.output.lock().write(&file_name, None, &|out| write_strings(out, strings))
    }

    fn finish(mut self: Box<Self>) -> FileResult<Drafts> {
        self.copy_earlier(None)?;
        self.output.lock().finish()?;
        if !self.has_gaps {
            return Ok(Drafts::of([self.draft]));
        }

        let with_gaps = directory::open(&Section::of(self.draft.file.try_clone()?)?, &Limits::default())?;
        let draft = Draft::new(&self.path)?;
        let mut output = Output::new(draft.file.clone());
        output.copy(with_gaps, None)?;
        output.finish()?;
        Ok(Drafts::of([draft]))
    }
}

/// Writes a `.npy` of Unicode `strings`, which is a scalar if there is one.
fn write_strings(out: &mut dyn Write, strings: &[String]) -> FileResult<()> {
    let width = strings.iter().map(|string| string.chars().count()).max().unwrap_or(0).max(1);
    let shape = if strings.len() == 1 { Vec::new() } else { vec![strings.len()] };
    out.write_all(&npy::header(&format!("<U{width}"), &shape, Order::RowMajor))?;
    for string in strings {
        let mut bytes: Vec<u8> = string.chars().flat_map(|character| u32::from(character).to_le_bytes()).collect();
        bytes.resize(width * size_of::<char>(), 0);
        out.write_all(&bytes)?;
    }
    Ok(())
}
