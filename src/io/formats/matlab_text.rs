//! MATLAB's `char` arrays, as all versions of MAT have them: a string in each row, stored column after column.
//!
//! An element of such an array is a *code*. To MATLAB that is a 16-bit unit of UTF-16, to Octave a byte of UTF-8, and to SciPy a
//! whole character.

use crate::io::common::{FileResult, Limits};
use crate::layout::element_count;

/// What the codes of an array are.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Codes {
    /// Bytes of UTF-8, or of Latin-1 in a row that is not valid UTF-8.
    Bytes,
    /// Units of UTF-16, or whole characters.
    Unicode,
}

/// The size of a `char` array. Any axes after the second are pages, whose rows follow each other.
pub(super) struct TextSize {
    rows: usize,
    columns: usize,
    pages: usize,
}

impl TextSize {
    /// The size of an array of `shape`, unless its strings would take more memory than `limits` allow.
    pub fn of(shape: &[usize], limits: &Limits) -> FileResult<Self> {
        let size = match *shape {
            // This is how MATLAB stores `''`.
            [0, 0] => Self { rows: 1, columns: 0, pages: 1 },
            [rows, columns, ref further @ ..] => Self { rows, columns, pages: element_count(further)? },
            _ => Self { rows: 1, columns: element_count(shape)?, pages: 1 },
        };
        limits.check_text(size.rows.max(1).saturating_mul(size.pages.max(1)), size.columns)?;
        Ok(size)
    }

    /// The number of its codes.
    pub fn len(&self) -> usize {
        self.rows * self.columns * self.pages
    }

    /// The string of each row, from all the `codes` in the order that they are stored in.
    pub fn strings(&self, codes: &[u32], kind: Codes) -> Vec<String> {
        let mut strings = Vec::new();
        for page in 0..self.pages {
            for row in 0..self.rows {
                let code_at = |column: usize| codes[(page * self.columns + column) * self.rows + row];
                let own: Vec<u32> = (0..self.columns).map(code_at).collect();
                strings.push(string_of(&own, kind));
            }
        }
        strings
    }
}

/// The text of one row.
pub(super) fn string_of(codes: &[u32], kind: Codes) -> String {
    if kind == Codes::Bytes
        && let Ok(bytes) = codes.iter().map(|&code| u8::try_from(code)).collect()
        && let Ok(string) = String::from_utf8(bytes)
    {
        return string;
    }

    let mut units = Vec::new();
    for &code in codes {
        if let Ok(unit) = u16::try_from(code) {
            units.push(unit);
        } else {
            let character = char::from_u32(code).unwrap_or(char::REPLACEMENT_CHARACTER);
            units.extend_from_slice(character.encode_utf16(&mut [0; 2]));
        }
    }
    String::from_utf16_lossy(&units)
}

/// A `char` array that is to be written.
pub(super) struct CharArray<T> {
    pub shape: [usize; 2],
    /// The codes, column after column.
    pub codes: Vec<T>,
}

impl<T: Copy + From<u8>> CharArray<T> {
    /// The array whose rows are `strings`, as the codes that `encode` gives, and padded with blanks.
    pub fn new(strings: &[String], encode: fn(&str) -> Vec<T>) -> Self {
        let rows: Vec<Vec<T>> = strings.iter().map(|string| encode(string)).collect();
        let columns = rows.iter().map(Vec::len).max().unwrap_or(1);
        let mut codes = Vec::new();
        for column in 0..columns {
            codes.extend(rows.iter().map(|row| row.get(column).copied().unwrap_or(b' '.into())));
        }

        let is_one_empty_string = rows.len() == 1 && columns == 0;
        Self { shape: if is_one_empty_string { [0, 0] } else { [rows.len(), columns] }, codes }
    }
}
