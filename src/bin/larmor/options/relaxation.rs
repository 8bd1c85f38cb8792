//! The options that describe a relaxation experiment. Its `--times` are a list, a list that goes on evenly, or a file.

use std::path::{Path, PathBuf};

use larmor::io::Format;
use larmor::mri::{Relaxation, RelaxationModel};
use larmor::{Complex64, Error, Result};

use super::array_path;

const SPELLINGS: &str = "times are a list such as 10,20,40, an even one such as 10,20,...,160, or a file";
/// More times than any scan has. It keeps a slip in a list's end from filling the memory.
const MOST_TIMES: usize = 100_000;
/// The share of a step by which the times of an even list may be off.
const STEP_TOLERANCE: f64 = 1e-3;

#[derive(clap::Args)]
pub struct RelaxationOptions {
    /// t2 for A exp(-t/T2), or t1-ir for the inversion recovery A - B exp(-t/T1)
    #[arg(long)]
    model: RelaxationModel,
    /// The echo times or inversion times in the order of the images, as 10,20,40 or 10,20,...,160 or a file
    #[arg(long, value_parser = Times::parse)]
    pub times: Times,
    /// The relaxation times to expect [default: all that the times can tell apart]
    #[arg(long, value_name = "SHORTEST,LONGEST", value_parser = range)]
    range: Option<[f64; 2]>,
}

impl RelaxationOptions {
    /// The experiment that the options describe. `count` is the length of the series, if that is known.
    pub fn relaxation(&self, count: Option<usize>) -> Result<Relaxation> {
        let relaxation = self.times.relaxation(self.model, count)?;
        match self.range {
            Some([shortest, longest]) => relaxation.range(shortest, longest),
            None => Ok(relaxation),
        }
    }
}

/// The two ends of a range of relaxation times.
fn range(text: &str) -> Result<[f64; 2], &'static str> {
    match numbers(text).as_deref() {
        Ok(&[shortest, longest]) if shortest > 0.0 && shortest < longest => Ok([shortest, longest]),
        _ => Err("a range is two rising numbers above 0, such as 10,2000"),
    }
}

/// The value of `--times`.
#[derive(Clone)]
pub enum Times {
    List(Vec<f64>),
    /// A list such as `10,20,...`, which is as long as the series.
    Endless {
        first: f64,
        step: f64,
    },
    File(PathBuf),
}

impl Times {
    /// The times that `text` spells, or the file that it names.
    pub fn parse(text: &str) -> Result<Self, &'static str> {
        let is_list = text.contains(',') || text.split(':').all(|part| part.parse::<f64>().is_ok());
        if !is_list || Path::new(text).is_file() {
            return Ok(Self::File(text.into()));
        }
        let Some((start, end)) = text.split_once(",...") else { return Ok(Self::List(numbers(text)?)) };

        let start = numbers(start)?;
        let [first, second, ..] = start[..] else { return Err("two times come before the dots, as in 10,20,...") };
        let step = second - first;
        let is_at = |index: usize, time: f64| ((time - first) / step - index as f64).abs() < STEP_TOLERANCE;
        if !start.iter().enumerate().all(|(index, &time)| is_at(index, time)) {
            return Err("the times before the dots must be different and evenly spaced");
        }
        if end.is_empty() {
            return Ok(Self::Endless { first, step });
        }

        let [last] = numbers(end.strip_prefix(',').ok_or(SPELLINGS)?)?[..] else { return Err(SPELLINGS) };
        let steps = ((last - first) / step).round() as usize;
        if steps < start.len() || !is_at(steps, last) {
            return Err("the steps do not lead to the last time");
        }
        if steps >= MOST_TIMES {
            return Err("that is over 100,000 times");
        }
        Ok(Self::List(evenly_spaced(first, step, steps + 1)))
    }

    /// The experiment with `model` and these times. `count` is the length of the series, if that is known.
    pub fn relaxation(&self, model: RelaxationModel, count: Option<usize>) -> Result<Relaxation> {
        let times = match (self, count) {
            (Self::List(times), _) => times.clone(),
            (Self::File(path), _) => read(path)?,
            (&Self::Endless { first, step }, Some(count)) => evenly_spaced(first, step, count),
            (Self::Endless { .. }, None) => {
                return Err(Error::invalid("--times needs its last time here, as in 10,20,...,160"));
            }
        };
        Relaxation::new(model, &times)
    }
}

/// The times in a `list` with commas.
fn numbers(list: &str) -> Result<Vec<f64>, &'static str> {
    let mut times = Vec::new();
    for number in list.split(',') {
        let time: f64 = number.trim().parse().map_err(|_| SPELLINGS)?;
        if !(0.0..f64::INFINITY).contains(&time) {
            return Err("a time is a number of 0 or more");
        }
        times.push(time);
    }
    Ok(times)
}

fn evenly_spaced(first: f64, step: f64, count: usize) -> Vec<f64> {
    (0..count).map(|index| first + step * index as f64).collect()
}

/// The times in the file that `argument` names, which is text unless its name is that of a file of arrays.
fn read(argument: &Path) -> Result<Vec<f64>> {
    let path = array_path::parse(argument).path;
    let is_stem_of_pair = !path.is_file() && path.with_added_extension("hdr").is_file();
    let has_arrays = path.extension().is_some() && Format::for_output(&path).is_ok();
    if has_arrays || is_stem_of_pair { read_array(argument) } else { read_text(&path) }
}

/// The times in an array that is one row or one column.
fn read_array(argument: &Path) -> Result<Vec<f64>> {
    let array = array_path::open(argument)?;
    let shape = array.shape();
    if shape.iter().filter(|&&len| len > 1).count() > 1 || shape.iter().any(|&len| len > MOST_TIMES) {
        return Err(Error::invalid(format!("{}: an array of shape {shape:?} is no list of times", argument.display())));
    }
    // BART keeps even times as complex numbers.
    let values = array.read_cast::<Complex64>()?.to_vec()?;
    if values.iter().any(|value| value.im != 0.0) {
        return Err(Error::invalid(format!("{}: times are real, and these are not", argument.display())));
    }
    Ok(values.iter().map(|value| value.re).collect())
}

/// The times in a text, with commas, spaces or new lines between them. What follows `#` on a line is a comment.
fn read_text(path: &Path) -> Result<Vec<f64>> {
    let fault = |cause: String| Error::invalid(format!("--times {}: {cause}", path.display()));
    let text = std::fs::read_to_string(path).map_err(|cause| fault(cause.to_string()))?;

    let mut times = Vec::new();
    // Spreadsheets begin their text with a byte order mark.
    for line in text.trim_start_matches('\u{feff}').lines() {
        let before_comment = line.split('#').next().unwrap_or_default();
        for word in before_comment.replace(',', " ").split_whitespace() {
            times.push(word.parse().map_err(|_| fault(format!("'{word}' is not a number")))?);
        }
    }
    Ok(times)
}
