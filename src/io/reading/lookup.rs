//! Getting a variable, or all its elements, from a file.

use super::file::File;
use super::variable::Variable;
use crate::io::common::{Content, Entry, UNREADABLE, listed};
use crate::{AnyArray, Element, Error, NDArray, Result};

impl File {
    /// The numeric array `name`, to look at or read in parts. In HDF5, the first `/` may be left out.
    ///
    /// # Errors
    /// If the file has no entry `name`, or that is not a numeric array. The message lists what there is.
    pub fn variable(&self, name: &str) -> Result<Variable> {
        let index = self.find(name)?;
        match self.entries()[index].content {
            Content::Numeric(dtype) => Ok(Variable::new(self.clone(), index, dtype)),
            UNREADABLE => Err(self.refusal(name, self.0.reader.why_unreadable(index))),
            Content::Other(kind) => Err(self.refusal(name, format!("is of kind {kind}, not a numeric array"))),
        }
    }

    /// The file's only numeric array.
    ///
    /// # Errors
    /// If the file has none, or has several, which the message then lists. An entry that is `unreadable` counts
    /// as one.
    pub fn sole_variable(&self) -> Result<Variable> {
        let mut numeric: Vec<&Entry> = Vec::new();
        for (index, entry) in self.entries().iter().enumerate() {
            let is_current = !entry.is_alias && self.0.by_name[&entry.name] == index;
            if is_current && matches!(entry.content, Content::Numeric(_) | UNREADABLE) {
                numeric.push(entry);
            }
        }

        let reason = match (&numeric[..], self.foreign_format()) {
            ([sole], _) => return self.variable(&sole.name),
            (_, Some(kind)) => format!("it is {kind}"),
            ([], None) => format!("it has no numeric array; it holds {}", listed(self.entries())),
            (_, None) => format!("it has several arrays, so name one: {}", listed(numeric)),
        };
        Err(Error::file(self.path(), reason))
    }

    /// Reads all of the array `name`, widened to `T` if need be.
    ///
    /// # Errors
    /// If the file has no numeric array `name`, or [`Variable::read`] fails, as when `T` does not hold every stored value.
    pub fn read<T: Element>(&self, name: &str) -> Result<NDArray<T>> {
        self.variable(name)?.read()
    }

    /// Reads all of the array `name`, converted to `T` even if that rounds.
    ///
    /// # Errors
    /// If the file has no numeric array `name`, or [`Variable::read_cast`] fails, as when a complex array is asked for
    /// as real.
    pub fn read_cast<T: Element>(&self, name: &str) -> Result<NDArray<T>> {
        self.variable(name)?.read_cast()
    }

    /// Reads all of the array `name`, with the type that it has in the file.
    ///
    /// # Errors
    /// If the file has no numeric array `name`, or [`Variable::read_any`] fails, as when the data are damaged.
    pub fn read_any(&self, name: &str) -> Result<AnyArray> {
        self.variable(name)?.read_any()
    }
}
