//! The name that an array keeps when it goes to another file.

use larmor::io::{Format, Variable};

/// MATLAB's names are shorter than this.
const TOO_LONG: usize = 64;

/// The last part of the name of `input`, if the output's `format` allows it. Otherwise it is empty, which stands for the usual name.
pub fn own_name(input: &Variable, format: Format) -> String {
    let own_format = input.file().format();
    let separator = if own_format == Format::Mat { '.' } else { '/' };
    let last_part = input.entry().name.rsplit(separator).next().unwrap_or_default();

    let suits_matlab = last_part.starts_with(|first: char| first.is_ascii_alphabetic())
        && last_part.chars().all(|each| each.is_ascii_alphanumeric() || each == '_')
        && last_part.len() < TOO_LONG;
    let stays_in_hdf5 = own_format == Format::Hdf5 && format == Format::Hdf5;
    if suits_matlab || stays_in_hdf5 { last_part.to_owned() } else { String::new() }
}
