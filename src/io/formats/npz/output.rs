//! A zip archive that is being written, with the `zip` crate.

use std::fs;
use std::io::{self, BufWriter, Seek, SeekFrom, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipWriter};

use super::directory::{Archive, array_name};
use crate::io::bytes::{Deflater, Digesting};
use crate::io::common::{FileResult, refuse};

/// The crate writes headers, and copies members, in small pieces.
const BUFFER_BYTES: usize = 256 << 10;

/// A function that writes the uncompressed bytes of a member.
pub(super) type Content<'a> = &'a dyn Fn(&mut dyn Write) -> FileResult<()>;

/// An archive that takes members until it is finished.
pub(super) struct Output {
    /// It is there until the archive is finished.
    writer: Option<ZipWriter<BufWriter<Outlet>>>,
    outlet: Outlet,
}

/// The archive's file, which takes no more bytes once it is given up. A `ZipWriter` that is dropped completes its archive, and
/// prints to standard error if that fails, as it would on a full disk.
#[derive(Clone)]
struct Outlet {
    file: Arc<fs::File>,
    is_given_up: Arc<AtomicBool>,
}

impl Output {
    /// Starts an archive in the empty `file`.
    pub fn new(file: Arc<fs::File>) -> Self {
        let outlet = Outlet { file, is_given_up: Arc::default() };
        Self { writer: Some(ZipWriter::new(BufWriter::with_capacity(BUFFER_BYTES, outlet.clone()))), outlet }
    }

    /// Writes the member `file_name`. It is deflated if there is a `level`.
    pub fn write(&mut self, file_name: &str, level: Option<u8>, content: Content) -> FileResult<()> {
        // As in NumPy's files, each member has room for sizes of 64 bits. Its time is fixed, so equal arrays give equal files.
        let method = if level.is_some() { CompressionMethod::Deflated } else { CompressionMethod::Stored };
        let options = SimpleFileOptions::DEFAULT.compression_method(method).large_file(true);
        let outlet = self.outlet.clone();
        let writer = self.writer();
        writer.start_file(file_name, options)?;
        if level.is_none() {
            return content(writer);
        }

        // The crate would deflate on one thread, so the bytes go past it. Its own stream stays empty, and its last block ends ours.
        writer.flush()?;
        let mut out = Digesting::new(Deflater::bare(outlet, level)?);
        content(&mut out)?;
        out.flush()?;
        let digest = out.digest();
        // SAFETY: a member has been started, and these are the length and the checksum of all that was written to it.
        Ok(unsafe { writer.set_file_metadata(digest.bytes, digest.crc) }?)
    }

    /// Copies the comment and the members of `archive` as they are stored, but for the array `except`, and gives their file names.
    pub fn copy(&mut self, mut archive: Archive, except: Option<&str>) -> FileResult<Vec<String>> {
        self.writer().set_raw_comment(archive.comment().into())?;
        let mut copied = Vec::new();
        for index in 0..archive.len() {
            let member = archive.by_index_raw(index)?;
            let file_name = member.name()?.into_owned();
            if except != Some(array_name(&file_name)) {
                self.writer().raw_copy_file(member)?;
                copied.push(file_name);
            }
        }
        Ok(copied)
    }

    /// Leaves the member `file_name` out of the directory. Its bytes stay.
    pub fn hide(&mut self, file_name: &str) -> FileResult<()> {
        Ok(self.writer().hide_file(file_name)?)
    }

    /// Writes the directory.
    pub fn finish(&mut self) -> FileResult<()> {
        let writer = self.writer.take().expect("an archive is finished once");
        writer.finish()?.flush()?;
        // The crate passes over some errors, and what came after one has not been written.
        if self.outlet.is_given_up.load(Ordering::Relaxed) {
            refuse!("a part of the archive could not be written");
        }
        Ok(())
    }

    fn writer(&mut self) -> &mut ZipWriter<BufWriter<Outlet>> {
        self.writer.as_mut().expect("a finished archive takes no members")
    }
}

impl Drop for Output {
    fn drop(&mut self) {
        self.outlet.give_up();
    }
}

impl Outlet {
    fn give_up(&self) {
        self.is_given_up.store(true, Ordering::Relaxed);
    }
}

impl Write for Outlet {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.is_given_up.load(Ordering::Relaxed) {
            self.file.seek_relative(bytes.len() as i64)?;
        } else if let Err(error) = self.file.write_all(bytes) {
            self.give_up();
            return Err(error);
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Seek for Outlet {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        self.file.seek(to)
    }
}
