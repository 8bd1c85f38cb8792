//! Writing to standard output and standard error.

use std::fmt::Display;
use std::io::{ErrorKind, Write};

use larmor::io::File;
use larmor::{Error, Result};

/// `text` as it is safe to show. Names from a file may hold anything, and a terminal would act on control characters and changes of
/// direction.
pub fn escaped(text: &str) -> String {
    let mut shown = String::new();
    for character in text.chars() {
        if character.is_control() || matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}') {
            shown.extend(character.escape_default());
        } else {
            shown.push(character);
        }
    }
    shown
}

/// Writes one line to standard error, in one piece so that ranks do not mix theirs. Nothing can be done if that is closed.
pub fn note(message: impl Display) {
    let line = format!("larmor: {}\n", escaped(&message.to_string()));
    std::io::stderr().write_all(line.as_bytes()).ok();
}

/// Writes each of `remarks` to standard error.
pub fn note_all(remarks: &[String]) {
    for remark in remarks {
        note(remark);
    }
}

/// Says what `file` is and what converts it, if it holds a scan of which only the bare arrays are read.
pub fn note_if_foreign(file: &File) {
    if let Some(kind) = file.foreign_format() {
        note(format!("{}: it is {kind}", file.path().display()));
    }
}

/// Writes to standard output, whose reader may have had enough.
pub fn print(text: &str) -> Result<()> {
    match std::io::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(Error::invalid(format!("standard output: {error}"))),
        _ => Ok(()),
    }
}
