//! The name that an array keeps when it goes to another file.

use larmor::io::{File, Format};

/// MATLAB's names are shorter than this.
const TOO_LONG: usize = 64;

/// The last part of the `name` of a variable of `file`, if the output's `format` allows it. Otherwise it is empty, which stands for the
/// usual name.
pub fn own_name(file: &File, name: &str, format: Format) -> String {
    let separator = if file.format() == Format::Mat { '.' } else { '/' };
    let last_part = name.rsplit(separator).next().unwrap_or_default();
    let stays_in_its_format = file.format() == format && matches!(format, Format::Hdf5 | Format::Npz);
    if stays_in_its_format || for_matlab(last_part) == last_part { last_part.to_owned() } else { String::new() }
}

/// All of `name`, as it is in a file of `format` that gets the variable's neighbours too.
pub fn whole_name(name: &str, format: Format) -> String {
    let name = name.trim_matches('/');
    if format == Format::Mat { for_matlab(name) } else { name.to_owned() }
}

/// The name nearest to `name` that MATLAB allows: a letter, and then letters, digits and underscores.
fn for_matlab(name: &str) -> String {
    let is_allowed = |each: char| each.is_ascii_alphanumeric() || each == '_';
    let words: Vec<&str> = name.split(|each| !is_allowed(each)).filter(|word| !word.is_empty()).collect();
    let mut allowed = words.join("_");
    if !allowed.starts_with(|first: char| first.is_ascii_alphabetic()) {
        allowed.insert(0, 'x');
    }
    allowed.truncate(TOO_LONG - 1);
    allowed
}
