//! The name that an array keeps when it goes to another file.

use std::collections::HashSet;

use larmor::io::{File, Format};

/// MATLAB's names are shorter than this.
const TOO_LONG: usize = 64;

/// The last part of the `name` of a variable of `file`, if the output's `format` allows it. Otherwise it is empty, which stands for the
/// usual name.
pub fn own_name(file: &File, name: &str, format: Format) -> String {
    let separator = if file.format() == Format::Mat { '.' } else { '/' };
    let last_part = name.rsplit(separator).next().unwrap_or_default();
    let keeps_any_name = match format {
        Format::Npz => true,
        Format::Hdf5 => matches!(file.format(), Format::Hdf5 | Format::Npz),
        _ => false,
    };
    if keeps_any_name || suits_matlab(last_part) { last_part.to_owned() } else { String::new() }
}

/// All of `name`, as it is in a file of `format` that gets the variable's neighbours too.
pub fn whole_name(name: &str, format: Format) -> String {
    let name = name.trim_matches('/');
    if format == Format::Mat && !suits_matlab(name) { for_matlab(name) } else { name.to_owned() }
}

/// `name`, or else the first of `name_2`, `name_3` and so on that is not `taken`, cut to a length that MATLAB allows.
pub fn unused_name(name: &str, taken: &HashSet<String>) -> String {
    let mut candidate = name.to_owned();
    let mut number = 1;
    while taken.contains(&candidate) {
        number += 1;
        let ending = format!("_{number}");
        candidate = name.chars().take(TOO_LONG - 1 - ending.len()).collect::<String>() + &ending;
    }
    candidate
}

fn is_allowed(character: char) -> bool {
    character.is_ascii_alphanumeric() || character == '_'
}

/// Whether MATLAB allows `name`: a letter, and then letters, digits and underscores.
fn suits_matlab(name: &str) -> bool {
    name.starts_with(|first: char| first.is_ascii_alphabetic()) && name.chars().all(is_allowed) && name.len() < TOO_LONG
}

/// A name like `name` that MATLAB allows.
fn for_matlab(name: &str) -> String {
    let words: Vec<&str> = name.split(|each| !is_allowed(each)).filter(|word| !word.is_empty()).collect();
    let mut allowed = words.join("_");
    if !allowed.starts_with(|first: char| first.is_ascii_alphabetic()) {
        allowed.insert(0, 'x');
    }
    allowed.truncate(TOO_LONG - 1);
    allowed
}
