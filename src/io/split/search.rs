//! Turning a specification into a list of files.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::io::ErrorKind;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use glob::{MatchOptions, Pattern};
use regex::Regex;

use super::{FileInfo, FileSystem, Inputs, LocalFiles};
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

    /// The files of `specification`.
    pub fn find(&self, specification: impl AsRef<OsStr>) -> Result<Inputs> {
        self.find_all(&[specification])
    }

    /// The files of several, as if they were joined, such as a shell makes of a glob.
    pub fn find_all(&self, specifications: &[impl AsRef<OsStr>]) -> Result<Inputs> {
        let entries = specifications.iter().map(Path::new).flat_map(|whole| match whole.to_str() {
            Some(text) if self.system.info(whole).is_err() => {
                text.split(';').filter(|entry| !entry.trim().is_empty()).map(Path::new).collect()
            }
            _ => vec![whole],
        });
        let (mut files, mut seen) = (Vec::new(), HashSet::new());
        for entry in entries {
            let mut matches = self.matches(entry)?;
            matches.retain(|file| self.keeps_empty || !file.is_broken_link);
            if matches.is_empty() {
                return Err(Error::file(entry, "no file matches it"));
            }
            matches.sort_by(|a, b| a.path.cmp(&b.path));
            let plain = |path: &Path| path.components().filter(|part| *part != Component::CurDir).collect::<PathBuf>();
            matches.retain(|file| self.keeps_empty || file.len > 0);
            files.extend(matches.into_iter().filter(|file| seen.insert(plain(&file.path))));
        }
        if files.is_empty() {
            let all: Vec<_> = specifications.iter().map(|each| each.as_ref().to_string_lossy()).collect();
            return Err(Error::invalid(format!("'{}' names no file that is not empty", all.join(";"))));
        }
        Ok(Inputs { files: files.into(), system: self.system.clone() })
    }

    fn matches(&self, entry: &Path) -> Result<Vec<FileInfo>> {
        let trimmed = entry.to_str().map_or(entry, |text| Path::new(text.trim()));
        for literal in [entry, trimmed, &trimmed.with_added_extension("cfl")] {
            if let Some(found) = self.existing(literal)? {
                return self.files_of(found);
            }
        }
        if let Some((folder, expression)) = trimmed.to_str().and_then(|text| self.regex_parts(text)) {
            let regex = Regex::new(&format!("^(?:{expression})$")).map_err(|error| {
                Error::file(
                    entry,
                    format!("it is no regular expression: {}", error.to_string().lines().last().unwrap_or_default()),
                )
            })?;
            let files = self
                .existing_folder(Path::new(folder))?
                .map_or(Ok(Vec::new()), |folder| self.descend(&folder.path, self.is_recursive))?;
            return Ok(files.into_iter().filter(|file| !file.is_folder && regex.is_match(&name(file))).collect());
        }
        let found = self.glob(trimmed)?.into_iter().map(|found| self.files_of(found));
        Ok(found.collect::<Result<Vec<_>>>()?.concat())
    }

    /// The folder is the longest start that is one, so the expression may hold a `/` itself, as in `[^/]`.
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

    fn glob(&self, pattern: &Path) -> Result<Vec<FileInfo>> {
        let options = MatchOptions { require_literal_leading_dot: true, ..MatchOptions::new() };
        let mut reached = vec![FileInfo::folder("")];
        for part in pattern.components() {
            let (text, mut next) = (part.as_os_str().to_string_lossy(), Vec::new());
            for folder in reached.into_iter().filter(|found| found.is_folder || found.is_broken_link) {
                if folder.is_broken_link {
                    // It may have led to a folder of matches.
                    next.push(folder);
                } else if let Some(literal) = self.existing(&folder.path.join(part))? {
                    next.push(literal);
                } else if text == "**" {
                    next.extend(
                        self.descend(&folder.path, true)?
                            .into_iter()
                            .filter(|inner| inner.is_folder && !is_hidden(inner)),
                    );
                    next.push(folder);
                } else if text.contains(['*', '?', '[']) {
                    let wanted = Pattern::new(&text)
                        .map_err(|error| Error::file(pattern, format!("it is no glob: {}", error.msg)))?;
                    next.extend(
                        self.list(&folder.path)?.into_iter().filter(|inner| wanted.matches_with(&name(inner), options)),
                    );
                }
            }
            reached = next;
        }
        Ok(reached)
    }

    fn files_of(&self, found: FileInfo) -> Result<Vec<FileInfo>> {
        if !found.is_folder {
            return Ok(vec![found]);
        }
        Ok(self
            .descend(&found.path, self.is_recursive)?
            .into_iter()
            .filter(|inner| !inner.is_folder && !is_hidden(inner))
            .collect())
    }

    /// What is in `folder`, and if `is_deep`, in its folders that are neither hidden nor links.
    fn descend(&self, folder: &Path, is_deep: bool) -> Result<Vec<FileInfo>> {
        let (mut found, mut place) = (self.list(folder)?, 0);
        while let Some(inner) = found.get(place).filter(|_| is_deep) {
            if inner.is_folder && !inner.is_link && !is_hidden(inner) {
                found.extend(self.list(&inner.path.clone())?);
            }
            place += 1;
        }
        Ok(found)
    }

    fn list(&self, folder: &Path) -> Result<Vec<FileInfo>> {
        self.system.list(folder).map_err(|cause| Error::io(folder, cause))
    }

    fn existing_folder(&self, path: &Path) -> Result<Option<FileInfo>> {
        if path.as_os_str().is_empty() { Ok(Some(FileInfo::folder(""))) } else { self.existing(path) }
    }

    fn existing(&self, path: &Path) -> Result<Option<FileInfo>> {
        match self.system.info(path) {
            Err(error)
                if matches!(
                    error.kind(),
                    ErrorKind::NotFound | ErrorKind::NotADirectory | ErrorKind::InvalidFilename
                ) =>
            {
                Ok(None)
            }
            found => found.map(Some).map_err(|cause| Error::io(path, cause)),
        }
    }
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
