//! The lines of a Pulseq file, and the numbers in them.

use std::io::{BufRead, Read};
use std::path::Path;
use std::str::{FromStr, SplitAsciiWhitespace};

use crate::{Error, Result};

/// A longer line is of no text. The longest real ones are definitions with a number for each readout.
const LONGEST_LINE: u64 = 1 << 24;
/// No time, amplitude or frequency is this large, and products of smaller numbers stay finite.
const LARGEST_NUMBER: f64 = 1e15;
/// A message quotes no more characters of the file.
const MOST_QUOTED: usize = 40;

/// Gives `visit` each line of the file at `path` that is neither empty nor a comment. Its errors get the line's number.
pub(super) fn each_line(path: &Path, visit: &mut dyn FnMut(&str) -> Result<()>) -> Result<()> {
    let file = std::fs::File::open(path).map_err(|cause| Error::io(path, cause))?;
    let mut reader = std::io::BufReader::new(file);
    let mut bytes = Vec::new();
    for number in 1u64.. {
        bytes.clear();
        let len = (&mut reader).take(LONGEST_LINE).read_until(b'\n', &mut bytes);
        let len = len.map_err(|cause| Error::io(path, cause))?;
        if len == 0 {
            break;
        }
        if len as u64 == LONGEST_LINE || bytes.contains(&0) {
            return Err(Error::invalid("it is not text, and so no Pulseq file that can be read"));
        }

        let line = String::from_utf8_lossy(&bytes);
        let line = line.trim();
        if line.is_empty() || line.starts_with('#') {
            continue;
        }
        visit(line).map_err(|error| Error::invalid(format!("line {number}: {error}")))?;
        // A number that has lost its last digits would pass for another. No number depends on the hash, which comes last.
        if !bytes.ends_with(b"\n") && !line.starts_with("Hash") {
            return Err(Error::invalid(format!("line {number} has no line break at its end, so the file may be cut")));
        }
    }
    Ok(())
}

/// The start of `text`, fit to be shown in a message.
pub(super) fn quoted(text: &str) -> String {
    let start: String = text.chars().take(MOST_QUOTED).collect();
    format!("'{}'", start.escape_debug())
}

/// The words of one line, which are taken from left to right.
pub(super) struct Words<'a>(SplitAsciiWhitespace<'a>);

impl<'a> Words<'a> {
    pub fn of(line: &'a str) -> Self {
        Self(line.split_ascii_whitespace())
    }

    pub fn word(&mut self) -> Result<&'a str> {
        self.0.next().ok_or_else(|| Error::invalid("it has too few columns"))
    }

    /// The next word, as a whole number of the type `T`.
    pub fn integer<T: FromStr>(&mut self) -> Result<T> {
        let word = self.word()?;
        word.parse().map_err(|_| Error::invalid(format!("{} is not a whole number in its range", quoted(word))))
    }

    pub fn number(&mut self) -> Result<f64> {
        let word = self.word()?;
        number(word).ok_or_else(|| Error::invalid(format!("{} is not a number in its range", quoted(word))))
    }

    /// The next word, which is a time that is not negative, in units of `unit` seconds.
    pub fn time(&mut self, unit: f64) -> Result<f64> {
        let number = self.number()?;
        if number < 0.0 {
            return Err(Error::invalid(format!("the time {number} is negative")));
        }
        Ok(number * unit)
    }

    /// Passes over `count` numbers.
    pub fn skip(&mut self, count: usize) -> Result<()> {
        for _ in 0..count {
            self.number()?;
        }
        Ok(())
    }

    /// Checks that no word is left. With more columns than its version has, a table's numbers would be misread.
    pub fn finish(mut self) -> Result<()> {
        match self.0.next() {
            Some(_) => Err(Error::invalid("it has too many columns for the file's version")),
            None => Ok(()),
        }
    }
}

/// The number that `word` is, unless that is none or is beyond belief.
pub(super) fn number(word: &str) -> Option<f64> {
    word.parse().ok().filter(|number: &f64| number.abs() < LARGEST_NUMBER)
}
