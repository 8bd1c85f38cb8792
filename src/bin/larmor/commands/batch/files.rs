//! Which files a batch reads, which it writes, and that none is both.

use std::collections::{HashMap, HashSet};
use std::ffi::OsString;
use std::io::BufReader;
use std::path::{Path, PathBuf};

use larmor::io::split::{Inputs, Search};
use larmor::io::{Format, Writer};
use larmor::job::FileUse;
use larmor::mri::{ScanFile, opencliper};
use larmor::{Error, Result};

use crate::overwrite;

/// What a batch's arguments say of its files.
pub struct Files<'a> {
    pub outdir: &'a Path,
    /// The folders for further outputs, such as noise maps, which are named there as the images are in theirs.
    pub further: Vec<&'a Path>,
    /// The extension of the outputs, or `None` if each is a folder of DICOM files.
    pub extension: Option<&'a str>,
    pub is_recursive: bool,
    pub overwrites: bool,
    /// The maps, the mask and the trajectory that serve all inputs.
    pub shared: Vec<PathBuf>,
}

impl Files<'_> {
    /// The inputs that the user's files, folders and `patterns` lead to. A pair of files is one input, which goes by its data file,
    /// since that has its size.
    pub fn find_inputs(&self, patterns: &[OsString]) -> Result<Inputs> {
        let found = Search::default().recursive(self.is_recursive).keep_empty(true).find_all(patterns)?;
        let paths: HashSet<&Path> = found.files().iter().map(|file| file.path.as_path()).collect();
        let named: HashSet<PathBuf> = patterns.iter().filter_map(|pattern| identity(Path::new(pattern))).collect();
        let by_products = self.earlier_outputs_and_shared_files(&found, &named);

        let is_by_product = |file: &Path| {
            let is_in_series = is_dicom(file) && file.parent().is_some_and(|folder| by_products.contains(folder));
            is_in_series || by_products.contains(file)
        };

        // A file that is named is an input, whatever it is.
        let is_part_of_another = |path: &Path| {
            identity(path).is_some_and(|own| {
                let is_companion = opencliper::is_companion(path) || has_extension(path, "seq");
                !named.contains(&own) && (is_by_product(&own) || is_companion)
            })
        };
        let inputs = found.filter(|file| !is_header_of_pair(&file.path, &paths) && !is_part_of_another(&file.path));
        if inputs.files().is_empty() {
            return Err(Error::invalid(format!(
                "there is no input: all that was found, such as {}, is maps, masks, trajectories, outputs or parts of other scans",
                found.files()[0].path.display()
            )));
        }
        Ok(inputs)
    }

    /// The files that are no inputs if a search has `found` them. The user has `named` some files and folders outright.
    fn earlier_outputs_and_shared_files(&self, found: &Inputs, named: &HashSet<PathBuf>) -> HashSet<PathBuf> {
        let mut files: HashSet<PathBuf> = self.shared.iter().filter_map(|path| identity(path)).collect();
        for folder in self.folders() {
            // What would be overwritten in a folder of inputs may be an input itself, and is then refused rather than passed over.
            let is_searched = !self.is_recursive || identity(folder).is_some_and(|folder| named.contains(&folder));
            if self.overwrites && is_searched && self.extension.is_some() {
                continue;
            }
            for file in found.files() {
                if let Some(output) = identity(&self.output_in(folder, &file.path))
                    && Some(&output) != identity(&file.path).as_ref()
                {
                    files.insert(output);
                }
            }
        }
        files
    }

    /// The folders that outputs go to, with that of the images first.
    pub fn folders(&self) -> Vec<&Path> {
        [&[self.outdir], &self.further[..]].concat()
    }

    /// Refuses two kinds of output in one folder, where they would have the same names.
    pub fn check_folders(&self) -> Result<()> {
        let mut taken = HashSet::new();
        for folder in self.folders() {
            if !taken.insert(resolved(folder)) {
                let fault = "two kinds of output would be written to it; give each a folder of its own";
                return Err(Error::invalid(format!("{}: {fault}", folder.display())));
            }
        }
        Ok(())
    }

    /// Where the output of `input` goes in `folder`.
    pub fn output_in(&self, folder: &Path, input: &Path) -> PathBuf {
        let unzipped = if has_extension(input, "gz") { input.with_extension("") } else { input.to_owned() };
        let stem = folder.join(unzipped.file_stem().unwrap_or_default());
        stem.with_added_extension(self.extension.unwrap_or_default())
    }

    /// Where the image of `input` and its further outputs go.
    fn outputs_for(&self, input: &Path) -> Vec<PathBuf> {
        self.folders().into_iter().map(|folder| self.output_in(folder, input)).collect()
    }

    /// Whether all the outputs of `input` are there.
    pub fn is_finished(&self, input: &Path) -> bool {
        self.outputs_for(input).iter().all(|output| self.is_there(output))
    }

    /// Whether `output` has been written. Outputs appear whole, and the header of a pair appears last.
    fn is_there(&self, output: &Path) -> bool {
        let has_content = |path: &Path| path.metadata().is_ok_and(|found| found.is_file() && found.len() > 0);
        if self.extension.is_none() {
            return holds_dicom(output);
        }
        let is_pair = Format::for_output(output).ok() == Some(Format::Cfl);
        has_content(output) && (!is_pair || has_content(&output.with_extension("hdr")))
    }

    /// Refuses `inputs` of which an output would replace one, or of which two have the same output.
    pub fn check_outputs(&self, inputs: &Inputs) -> Result<()> {
        let paths = inputs.files().iter().map(|file| &file.path).chain(&self.shared);
        let read: HashSet<PathBuf> = paths.filter_map(|path| identity(path)).collect();
        let mut input_of_output = HashMap::new();
        for file in inputs.files().iter().filter(|file| file.len > 0) {
            for output in self.outputs_for(&file.path) {
                if identity(&output).is_some_and(|output| read.contains(&output)) {
                    return Err(Error::invalid(format!(
                        "{} is an input, and would be replaced by an output; use another OUTDIR",
                        output.display()
                    )));
                }
                if let Some(other) = input_of_output.insert(output.clone(), &file.path) {
                    return Err(same_output(other, &file.path, &output));
                }
            }
        }
        Ok(())
    }

    /// Refuses statistics at `path` that would replace one of `inputs` or of their outputs.
    pub fn check_stats(&self, path: &Path, inputs: &Inputs) -> Result<()> {
        // JSON is no input, which saves opening them all on a rerun.
        let is_json = std::fs::File::open(path)
            .is_ok_and(|file| file.metadata().is_ok_and(|found| found.is_file()) && holds_json(file));
        if !is_json {
            let mut files = FileUse::default();
            overwrite::add_stats(&mut files, path)?;
            for input in inputs.files() {
                files.reads(&input.path);
            }
            files.check()?;
        }

        let place = resolved(path);
        for output in inputs.files().iter().flat_map(|input| self.outputs_for(&input.path)) {
            let outputs = if self.extension.is_some() { Writer::create(output)?.paths() } else { vec![output] };
            for output in outputs {
                if output.file_name() == place.file_name() && resolved(&output) == place {
                    return Err(Error::invalid(format!("{}: two outputs would be written to it", path.display())));
                }
            }
        }
        Ok(())
    }
}

/// The refusal of two inputs with the same `output`. The files of another vendor's scan share their stem, so it also says why one cannot
/// be read.
fn same_output(first: &Path, second: &Path, output: &Path) -> Error {
    let clash = format!("{} and {} would both be written to {}", first.display(), second.display(), output.display());
    match [first, second].into_iter().find_map(|input| ScanFile::recognise(input).err()) {
        Some(unreadable) => Error::invalid(format!("{clash}; {unreadable}")),
        None => Error::invalid(clash),
    }
}

fn is_dicom(path: &Path) -> bool {
    has_extension(path, "dcm")
}

/// Whether `folder` has any DICOM file.
fn holds_dicom(folder: &Path) -> bool {
    std::fs::read_dir(folder).is_ok_and(|entries| entries.flatten().any(|entry| is_dicom(&entry.path())))
}

fn holds_json(file: std::fs::File) -> bool {
    serde_json::from_reader::<_, serde_json::Value>(BufReader::new(file)).is_ok()
}

/// Whether `path` is a `.hdr` whose data file is among `paths`.
fn is_header_of_pair(path: &Path, paths: &HashSet<&Path>) -> bool {
    has_extension(path, "hdr")
        && ["cfl", "CFL", "img", "IMG"].iter().any(|data| paths.contains(path.with_extension(data).as_path()))
}

fn has_extension(path: &Path, extension: &str) -> bool {
    path.extension().is_some_and(|own| own.eq_ignore_ascii_case(extension))
}

/// A path that is the same for every name of a file, and for both files of a `.cfl` pair. It is `None` if there is no such file.
fn identity(path: &Path) -> Option<PathBuf> {
    let data = if has_extension(path, "hdr") { path.with_extension("cfl") } else { path.to_owned() };
    data.canonicalize().or_else(|_| path.with_added_extension("cfl").canonicalize()).ok()
}

/// `path` with its links followed, for a file that need not exist.
fn resolved(path: &Path) -> PathBuf {
    if let Ok(existing) = path.canonicalize() {
        return existing;
    }
    match Path::new(".").join(path).with_file_name("").canonicalize() {
        Ok(folder) => folder.join(path.file_name().unwrap_or_default()),
        Err(_) => path.to_owned(),
    }
}
