//! Writes a `.npz`, and keeps the other members of the one that it is added to.

use std::collections::HashSet;
use std::fs;
use std::io::{self, BufReader, Seek, SeekFrom, Write};
use std::sync::Arc;

use parking_lot::Mutex;

use super::directory;
use super::records::{self, DEFLATED, END, LOCAL_HEADER, Member, STORED};
use crate::Order;
use crate::error::check_limit;
use crate::io::atomic::{Draft, Drafts};
use crate::io::bytes::{Deflater, Digesting, Section, StoredType, write_at};
use crate::io::common::{FileResult, Limits, refuse};
use crate::io::formats::npy;
use crate::io::interface::{Destination, NewArray, OutputFile, Sink};

/// The length of a file's name takes 16 bits, and that name ends with `.npy`.
const MOST_NAME_BYTES: u64 = u16::MAX as u64 - 4;

/// An archive that is being written.
struct NpzSink {
    draft: Draft,
    /// The members of the file that is added to, each with its bytes.
    earlier: Vec<(Member, Section)>,
    /// The members that have been written. Each array's destination adds its own.
    written: Arc<Mutex<Vec<Member>>>,
}

/// A function that writes the uncompressed bytes of a member.
type Content<'a> = &'a dyn Fn(&mut dyn Write) -> FileResult<()>;

pub(super) fn open_sink(file: &OutputFile) -> FileResult<Box<dyn Sink>> {
    let mut earlier = Vec::new();
    if file.keeps_others && file.path.exists() {
        earlier = earlier_members(&Section::open(file.path)?)?;
    }
    Ok(Box::new(NpzSink { draft: Draft::new(file.path)?, earlier, written: Arc::default() }))
}

/// The members of the file `whole`, each with its bytes. It is refused unless all of them can be copied.
fn earlier_members(whole: &Section) -> FileResult<Vec<(Member, Section)>> {
    if whole.len() == 0 {
        return Ok(Vec::new());
    }
    let signature = whole.head(END.len() as u64)?;
    if signature != LOCAL_HEADER && signature != END {
        refuse!("it is not a zip archive, so nothing can be added to it");
    }

    let mut members = Vec::new();
    for member in directory::members(whole, &Limits::default())? {
        if member.is_encrypted() {
            refuse!("it is an encrypted archive, to which nothing is added; write a new file");
        }
        let bytes = directory::stored_bytes(whole, &member)?;
        members.push((member, bytes));
    }
    Ok(members)
}

impl Sink for NpzSink {
    fn begin(&mut self, array: &NewArray) -> FileResult<Destination> {
        check_name(&array.name)?;
        let order = array.options.order.unwrap_or(array.order);
        let header = npy::header_of_array(array, order)?;

        let file = self.draft.file.clone();
        let written = self.written.clone();
        let array = array.clone();
        Ok(Destination::sequential(order, move |slabs| {
            let member = append(&file, &array.name, array.options.deflate, &|out| {
                out.write_all(&header)?;
                slabs.visit_bytes(order, StoredType::little_endian(array.dtype), &mut |bytes| Ok(out.write_all(bytes)?))
            })?;
            written.lock().push(member);
            Ok(())
        }))
    }

    fn write_text(&mut self, name: &str, strings: &[String]) -> FileResult<()> {
        check_name(name)?;
        let member = append(&self.draft.file, name, None, &|out| write_strings(out, strings))?;
        self.written.lock().push(member);
        Ok(())
    }

    fn finish(self: Box<Self>) -> FileResult<Drafts> {
        let mut file = &*self.draft.file;
        let written = std::mem::take(&mut *self.written.lock());
        let replaced: HashSet<String> = written.iter().map(Member::name).collect();

        // The directory lists what was there before what is new.
        let mut members = Vec::new();
        for (member, bytes) in self.earlier {
            if !replaced.contains(&member.name()) {
                let member = Member { position: file.seek(SeekFrom::End(0))?, ..member };
                file.write_all(&member.local_header())?;
                if io::copy(&mut BufReader::with_capacity(1 << 20, bytes), &mut file)? < member.stored_bytes {
                    refuse!("it was cut short while its arrays were being copied");
                }
                members.push(member);
            }
        }
        members.extend(written);

        let start = file.seek(SeekFrom::End(0))?;
        file.write_all(&records::directory(&members, start))?;
        Ok(Drafts::of([self.draft]))
    }
}

fn check_name(name: &str) -> FileResult<()> {
    if name.contains('\0') {
        refuse!("the name '{}' has a zero byte", name.escape_debug());
    }
    Ok(check_limit("the number of bytes in a name", name.len() as u64, MOST_NAME_BYTES)?)
}

/// Writes a member for the array `name` at the end of `file`. It is deflated if there is a `level`.
fn append(mut file: &fs::File, name: &str, level: Option<u8>, content: Content) -> FileResult<Member> {
    let mut member = Member::for_array(name, if level.is_some() { DEFLATED } else { STORED });
    member.position = file.seek(SeekFrom::End(0))?;
    file.write_all(&member.local_header())?;
    let start = file.stream_position()?;

    if level.is_some() {
        let mut out = Digesting::new(Deflater::bare(file, level)?);
        content(&mut out)?;
        member.digest = out.digest();
        out.inner.finish()?;
    } else {
        let mut out = Digesting::new(file);
        content(&mut out)?;
        member.digest = out.digest();
    }

    // The header's sizes and checksum are known only now.
    member.stored_bytes = file.stream_position()? - start;
    write_at(file, &member.local_header(), member.position)?;
    Ok(member)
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
