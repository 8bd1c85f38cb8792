//! Refusing, before any work is done, an output that cannot be written or that would destroy an input.

use std::io::Write;
use std::path::{Path, PathBuf};

use clap::ArgMatches;
use larmor::io::{self, Content, Drafts, Entry, File, Format};
use larmor::mri::{ScanFile, opencliper};
use larmor::{Error, Result};

use crate::input;
use crate::output::{self, Output};

/// The numeric arrays that the scans of fastMRI and OpenCLIPER are made of.
const SCAN_ARRAYS: [&str; 8] =
    ["/kspace", "/mask", "Dims", "KData", "XData", "SensitivityMaps", "SamplingMasks", "Trajectories"];

/// Checks the files that the `arguments` of `command` name.
pub fn check_command(command: &str, arguments: &ArgMatches) -> Result<()> {
    let mut inputs = Vec::new();
    let mut targets = Vec::new();
    for id in arguments.ids().map(clap::Id::as_str) {
        let Ok(Some(path)) = arguments.try_get_one::<PathBuf>(id) else { continue };
        match (command, id) {
            (_, "cache" | "outdir") => {}
            (_, "stats") => targets.push(Target::report(path)?),
            // The command itself says what is wrong with an output's name.
            (_, "output") | ("phantom", _) => targets.extend(Output::new(path).and_then(|output| Target::of(&output))),
            // Any other file is taken to be read, so that a new option is safe without a word here.
            _ => inputs.push(Input { may_be_replaced: matches!(command, "fft" | "convert"), ..Input::named(path) }),
        }
    }

    for input in &inputs {
        for target in &targets {
            input.check(target)?;
        }
    }
    check_writable(&targets)
}

/// Starts each file and drops it again. That finds a read-only file or folder, and two outputs of one name.
pub fn check_writable(targets: &[Target]) -> Result<()> {
    let mut drafts = Drafts::default();
    for file in targets.iter().flat_map(|target| &target.files) {
        drafts.bytes(file, &[])?;
    }
    Ok(())
}

/// Standard output or standard error, if `path` is where that goes. A job's log must be added to, and not replaced.
pub fn standard_stream(path: &Path) -> Option<Box<dyn Write>> {
    if is_same_file(path, Path::new("/dev/stdout")) {
        return Some(Box::new(std::io::stdout()));
    }
    is_same_file(path, Path::new("/dev/stderr")).then(|| Box::new(std::io::stderr()) as _)
}

/// Something that a command writes.
pub struct Target {
    files: Vec<PathBuf>,
    kind: Kind,
}

enum Kind {
    Report,
    /// An array that replaces its file.
    Array,
    /// An array that is added to its file by this name.
    NamedArray(String),
}

impl Target {
    pub fn of(output: &Output) -> Result<Self> {
        let kind = if output.has_name() { Kind::NamedArray(output.name().into()) } else { Kind::Array };
        Ok(Self { files: output.writer()?.paths(), kind })
    }

    pub fn report(path: &Path) -> Result<Self> {
        if standard_stream(path).is_some() {
            return Ok(Self { files: Vec::new(), kind: Kind::Report });
        }
        output::check_place(path)?;
        Ok(Self { files: vec![path.to_owned()], kind: Kind::Report })
    }
}

/// An array or a scan that a command reads.
pub struct Input {
    path: PathBuf,
    name: Option<String>,
    /// Whether the command's result holds all that the input did, so that it may take its place.
    may_be_replaced: bool,
}

impl Input {
    pub fn new(path: &Path, name: Option<&str>) -> Self {
        Self { path: path.to_owned(), name: name.map(str::to_owned), may_be_replaced: false }
    }

    fn named(argument: &Path) -> Self {
        let (path, name) = input::split(argument);
        Self::new(&path, name.as_deref())
    }

    /// Refuses `target` if writing it would destroy this input.
    pub fn check(&self, target: &Target) -> Result<()> {
        if !target.files.iter().any(|file| file.exists()) {
            return Ok(());
        }
        // A file that cannot be opened may be raw data, or damaged and still precious.
        let opened = io::open(&self.path).ok();
        let mut read = opened.as_ref().map(File::paths).unwrap_or_default();
        read.push(self.path.clone());
        read.extend(opencliper::companions(&self.path));
        let Some(shared) = target.files.iter().find(|file| is_among(file, &read)) else { return Ok(()) };

        let fault = match (&target.kind, &opened) {
            (Kind::NamedArray(name), Some(file)) => self.harm_of_adding(file, shared, name)?,
            (Kind::Array, _) if self.may_be_replaced && self.is_exactly(target) => {
                opened.as_ref().and_then(harm_of_replacing)
            }
            _ => Some(self.would_be_destroyed(shared, opened.as_ref())),
        };
        match fault {
            Some(fault) => Err(Error::invalid(format!("{}: {fault}", shared.display()))),
            None => Ok(()),
        }
    }

    /// Whether `target` is the input's own file or whole pair, rather than a file that is read along with it.
    fn is_exactly(&self, target: &Target) -> bool {
        let mut own = io::Writer::create(&self.path).map(|writer| writer.paths()).unwrap_or_default();
        own.push(self.path.clone());
        target.files.iter().all(|file| is_among(file, &own) || own.contains(file))
    }

    fn would_be_destroyed(&self, shared: &Path, opened: Option<&File>) -> String {
        let what =
            if shared == self.path { "an input".into() } else { format!("read for the input {}", self.path.display()) };
        let can_add = opened.is_some_and(|file| file.format().has_names()) && is_same_file(shared, &self.path);
        let advice = if can_add { ", or add an array to it with FILE:NAME" } else { "" };
        format!("it is {what}, and writing it would destroy that; use another file{advice}")
    }

    /// What is wrong with adding the array `name` to `written`, which is one of the files of `file`.
    fn harm_of_adding(&self, file: &File, written: &Path, name: &str) -> Result<Option<String>> {
        let is_own_file = is_same_file(written, &self.path);
        let earlier = if is_own_file { file.clone() } else { io::open(written)? };
        let replaced: Vec<&Entry> =
            earlier.entries().iter().filter(|entry| is_replaced(entry, name, earlier.format())).collect();
        let Some(first) = replaced.first() else { return Ok(None) };

        let named = self.name.as_deref().and_then(|name| file.variable(name).ok());
        let is_scan = !matches!(ScanFile::recognise(&self.path), Ok(None));
        let is_harmless = match named {
            // The input's names do not tell which arrays of a linked file they lead to.
            _ if !is_own_file => false,
            _ if is_scan && replaced.iter().any(|entry| !matches!(entry.content, Content::Numeric(_))) => false,
            Some(array) if replaced.contains(&array.entry()) => self.may_be_replaced && replaced.len() == 1,
            Some(_) => true,
            None if is_scan => !replaced.iter().any(|entry| is_array_of_scan(entry, file)),
            None => self.may_be_replaced && replaced.len() == 1,
        };
        let fault = format!("its '{}' belongs to an input, and would be destroyed; use another name", first.name);
        Ok((!is_harmless).then_some(fault))
    }
}

/// What is wrong with replacing `file` by the transform or the copy of one of its arrays.
fn harm_of_replacing(file: &File) -> Option<String> {
    let fault = "it is the input, and holds more than the array that would replace it; use another file, or FILE:NAME";
    let has_attributes = file.format() == Format::Hdf5 && file.attributes("/").is_ok_and(|all| !all.is_empty());
    (file.entries().len() > 1 || has_attributes).then(|| fault.into())
}

/// Whether writing the array `name` removes `entry`. In a MAT file, it removes a whole struct or cell.
fn is_replaced(entry: &Entry, name: &str, format: Format) -> bool {
    let parts = |name: &str| -> Vec<String> {
        name.split('/').filter(|part| !part.is_empty() && *part != ".").map(str::to_owned).collect()
    };
    // The library's name for an array that has none.
    let name = if name.trim_matches('/').is_empty() { "data" } else { name };
    match format {
        Format::Mat => entry.name.split(['.', '{', '(']).next() == Some(name.trim_matches('/')),
        _ => parts(&entry.name) == parts(name),
    }
}

fn is_array_of_scan(entry: &Entry, file: &File) -> bool {
    // ISMRMRD's images are the `data` beside a `header`.
    let header = entry.name.strip_suffix("/data").map(|group| format!("{group}/header"));
    SCAN_ARRAYS.contains(&entry.name.as_str())
        || file.entries().iter().any(|other| Some(&other.name) == header.as_ref())
}

fn is_among(file: &Path, files: &[PathBuf]) -> bool {
    files.iter().any(|other| is_same_file(file, other))
}

/// Through any kind of link. False if either does not exist.
#[cfg(unix)]
pub fn is_same_file(a: &Path, b: &Path) -> bool {
    use std::os::unix::fs::MetadataExt;
    matches!((a.metadata(), b.metadata()), (Ok(a), Ok(b)) if a.dev() == b.dev() && a.ino() == b.ino())
}

#[cfg(not(unix))]
pub fn is_same_file(a: &Path, b: &Path) -> bool {
    matches!((a.canonicalize(), b.canonicalize()), (Ok(a), Ok(b)) if a == b)
}
