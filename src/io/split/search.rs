//! Turning a specification into a list of files.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::io::ErrorKind;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use glob::{MatchOptions, Pattern};
use regex::Regex;

use super::files::{FileInfo, FileSystem, LocalFiles};
use super::inputs::Inputs;
use crate::{Error, Result};

const REGEX_MARK: &str = "re:";

/// Finds the files that a specification names. That is a list of entries joined by `;`, each of them one of:
///
/// | entry | names |
/// | --- | --- |
/// | a file | itself; an existing path is never read as a pattern or a list. So does the stem of a `.cfl` pair |
/// | a folder | its files, but not those whose names start with a dot |
/// | a glob, such as `site*/**/scan-??.h5` | the files that match, and those of the folders that do |
/// | `re:folder/EXPRESSION` or `folder/re:EXPRESSION` | the folder's files whose whole names match |
///
/// Entries keep their order and each one's matches are sorted, so every process gets the same list. A file that is named
/// twice counts once, empty files and broken links are passed over unless they are [kept](Self::keep_empty), and an entry
/// that matches nothing is an error.
///
/// ```
/// # let folder = tempfile::tempdir().unwrap();
/// # let folder = folder.path();
/// # ["a.txt", "b.txt", "c.png"].map(|name| std::fs::write(folder.join(name), "1").unwrap());
/// let inputs = larmor::io::split::Search::default().find(&format!("{}/*.txt", folder.display()))?;
/// assert_eq!(inputs.files().len(), 2);
/// # Ok::<(), larmor::Error>(())
/// ```
#[derive(Clone)]
#[must_use]
pub struct Search {
    is_recursive: bool,
    keeps_empty: bool,
    system: Arc<dyn FileSystem>,
}

impl Default for Search {
    fn default() -> Self {
        Self { is_recursive: false, keeps_empty: false, system: Arc::new(LocalFiles) }
    }
}

impl Search {
    /// Whether a folder stands for the folders inside it too.
    pub fn recursive(self, is_recursive: bool) -> Self {
        Self { is_recursive, ..self }
    }

    /// Whether empty files and broken links are listed too, with a length of 0, for a caller that must report them.
    pub fn keep_empty(self, keeps_empty: bool) -> Self {
        Self { keeps_empty, ..self }
    }

    /// Looks in `system` rather than the local files.
    pub fn within(self, system: impl FileSystem + 'static) -> Self {
        Self { system: Arc::new(system), ..self }
    }

    /// Finds the files that `specification` names.
    ///
    /// # Errors
    /// If an entry matches nothing or is no valid glob or regular expression, a folder cannot be listed, or no file is
    /// left once the empty ones are passed over.
    pub fn find(&self, specification: impl AsRef<OsStr>) -> Result<Inputs> {
        self.find_all(&[specification])
    }

    /// Finds the files of several `specifications`, such as a shell makes of a glob, as if they were joined by `;`.
    ///
    /// # Errors
    /// If an entry matches nothing or is no valid glob or regular expression, a folder cannot be listed, or no file is
    /// left once the empty ones are passed over.
    pub fn find_all(&self, specifications: &[impl AsRef<OsStr>]) -> Result<Inputs> {
        let mut files = Vec::new();
        let mut seen = HashSet::new();
        for entry in specifications.iter().flat_map(|specification| self.entries_of(Path::new(specification))) {
            let mut matches = self.matches(entry)?;
            matches.retain(|file| self.keeps_empty || !file.is_broken_link);
            if matches.is_empty() {
                return Err(Error::file(entry, "no file matches it"));
            }

            matches.sort_by(|a, b| a.path.cmp(&b.path));
            for file in matches {
                if (self.keeps_empty || file.len > 0) && seen.insert(without_dots(&file.path)) {
                    files.push(file);
                }
            }
        }

        if files.is_empty() {
            let all: Vec<_> = specifications.iter().map(|each| each.as_ref().to_string_lossy()).collect();
            return Err(Error::invalid(format!("'{}' names no file that is not empty", all.join(";"))));
        }
        Ok(Inputs { files: files.into(), system: self.system.clone() })
    }

    /// Splits `specification` at each `;`, unless it is itself an existing path.
    fn entries_of<'a>(&self, specification: &'a Path) -> Vec<&'a Path> {
        match specification.to_str() {
            Some(text) if self.system.info(specification).is_err() => {
                text.split(';').filter(|entry| !entry.trim().is_empty()).map(Path::new).collect()
            }
            _ => vec![specification],
        }
    }

    /// The files that one `entry` names: as a path if that exists, or else as a regular expression or a glob.
    fn matches(&self, entry: &Path) -> Result<Vec<FileInfo>> {
        let trimmed = entry.to_str().map_or(entry, |text| Path::new(text.trim()));
        for literal in [entry, trimmed, &trimmed.with_added_extension("cfl")] {
            if let Some(found) = self.existing(literal)? {
                return self.files_of(found);
            }
        }
        if let Some((folder, expression)) = trimmed.to_str().and_then(|text| self.regex_parts(text)) {
            return self.regex_matches(entry, Path::new(folder), expression);
        }

        let mut files = Vec::new();
        for found in self.glob(trimmed)? {
            files.extend(self.files_of(found)?);
        }
        Ok(files)
    }

    /// The files in `folder` whose whole names match `expression`. An error names the `entry` that they are from.
    fn regex_matches(&self, entry: &Path, folder: &Path, expression: &str) -> Result<Vec<FileInfo>> {
        let regex = Regex::new(&format!("^(?:{expression})$")).map_err(|error| {
            let message = error.to_string();
            Error::file(entry, format!("it is no regular expression: {}", message.lines().last().unwrap_or_default()))
        })?;
        let Some(folder) = self.existing_folder(folder)? else { return Ok(Vec::new()) };
        let mut files = self.descend(&folder.path, self.is_recursive)?;
        files.retain(|file| !file.is_folder && regex.is_match(&name(file)));
        Ok(files)
    }

    /// Splits an entry into its folder and its regular expression, if it has one. After `re:`, the folder is the
    /// longest start that is one, so the expression may hold a `/` itself, as in `[^/]`.
    fn regex_parts<'a>(&self, text: &'a str) -> Option<(&'a str, &'a str)> {
        if let Some(rest) = text.strip_prefix(REGEX_MARK) {
            let mut splits = rest.rmatch_indices('/').map(|(slash, _)| rest.split_at(slash + 1));
            return splits
                .find(|(folder, _)| self.system.info(Path::new(folder)).is_ok_and(|found| found.is_folder))
                .or(Some(("", rest)));
        }
        let (folder, expression) = text.split_at(text.find("/re:")? + 1);
        Some((folder, &expression[REGEX_MARK.len()..]))
    }

    /// The files and folders that match `pattern`, which is followed one component at a time.
    fn glob(&self, pattern: &Path) -> Result<Vec<FileInfo>> {
        let mut reached = vec![FileInfo::folder("")];
        for component in pattern.components() {
            let mut next = Vec::new();
            for found in reached {
                if found.is_broken_link {
                    // It may have led to a folder of matches.
                    next.push(found);
                } else if found.is_folder {
                    next.extend(self.glob_step(found, component, pattern)?);
                }
            }
            reached = next;
        }
        Ok(reached)
    }

    /// What one `component` of `pattern` leads to from `folder`.
    fn glob_step(&self, folder: FileInfo, component: Component, pattern: &Path) -> Result<Vec<FileInfo>> {
        if let Some(literal) = self.existing(&folder.path.join(component))? {
            return Ok(vec![literal]);
        }
        let text = component.as_os_str().to_string_lossy();
        if text == "**" {
            let mut folders = self.descend(&folder.path, true)?;
            folders.retain(|inner| inner.is_folder && !is_hidden(inner));
            folders.push(folder);
            return Ok(folders);
        }
        if !text.contains(['*', '?', '[']) {
            return Ok(Vec::new());
        }

        let wanted =
            Pattern::new(&text).map_err(|error| Error::file(pattern, format!("it is no glob: {}", error.msg)))?;
        let options = MatchOptions { require_literal_leading_dot: true, ..MatchOptions::new() };
        let mut inside = self.list(&folder.path)?;
        inside.retain(|inner| wanted.matches_with(&name(inner), options));
        Ok(inside)
    }

    /// The files that `found` stands for: itself, or those in it that are not hidden if it is a folder.
    fn files_of(&self, found: FileInfo) -> Result<Vec<FileInfo>> {
        if !found.is_folder {
            return Ok(vec![found]);
        }
        let mut files = self.descend(&found.path, self.is_recursive)?;
        files.retain(|inner| !inner.is_folder && !is_hidden(inner));
        Ok(files)
    }

    /// What is in `folder`, and if `is_deep`, in its folders that are neither hidden nor links.
    fn descend(&self, folder: &Path, is_deep: bool) -> Result<Vec<FileInfo>> {
        let mut found = self.list(folder)?;
        let mut place = 0;
        while is_deep && place < found.len() {
            let inner = &found[place];
            if inner.is_folder && !inner.is_link && !is_hidden(inner) {
                let deeper = self.list(&inner.path)?;
                found.extend(deeper);
            }
            place += 1;
        }
        Ok(found)
    }

    fn list(&self, folder: &Path) -> Result<Vec<FileInfo>> {
        self.system.list(folder).map_err(|cause| Error::io(folder, cause))
    }

    /// What is at `path`, if anything. The empty path is the current folder.
    fn existing_folder(&self, path: &Path) -> Result<Option<FileInfo>> {
        if path.as_os_str().is_empty() { Ok(Some(FileInfo::folder(""))) } else { self.existing(path) }
    }

    /// What is at `path`, or `None` if nothing is or can be.
    fn existing(&self, path: &Path) -> Result<Option<FileInfo>> {
        match self.system.info(path) {
            Ok(found) => Ok(Some(found)),
            Err(cause) => match cause.kind() {
                ErrorKind::NotFound | ErrorKind::NotADirectory | ErrorKind::InvalidFilename => Ok(None),
                _ => Err(Error::io(path, cause)),
            },
        }
    }
}

/// `path` without its `.` components, so that `./a` and `a` are equal.
fn without_dots(path: &Path) -> PathBuf {
    path.components().filter(|part| *part != Component::CurDir).collect()
}

fn name(file: &FileInfo) -> std::borrow::Cow<'_, str> {
    file.path.file_name().unwrap_or_default().to_string_lossy()
}

fn is_hidden(file: &FileInfo) -> bool {
    name(file).starts_with('.')
}

impl std::fmt::Debug for Search {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Search").field("is_recursive", &self.is_recursive).finish_non_exhaustive()
    }
}
