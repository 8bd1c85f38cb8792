//! The shapes of pulses and gradients. A compressed shape holds the differences of its samples, and a difference that comes twice
//! is followed by how many more times it does.

use std::collections::HashMap;

use super::tables::{add_row, row_of};
use super::text::Words;
use crate::{Error, Result};

/// A file may unpack to so many samples, which are 8 seconds of RF pulses, however few numbers it stores.
const FREE_SAMPLES: usize = 1 << 23;
/// It may unpack to so many more for each number that it stores.
const SAMPLES_PER_NUMBER: usize = 64;

/// A shape as the file has it.
#[derive(Default)]
struct Shape {
    samples: usize,
    numbers: Vec<f64>,
}

/// The section `[SHAPES]`.
#[derive(Default)]
pub(super) struct Shapes {
    by_id: HashMap<u32, Shape>,
    /// The ID of the shape whose lines are being read.
    current: Option<u32>,
    stored_numbers: usize,
    unpacked_samples: usize,
}

impl Shapes {
    pub fn add_line(&mut self, line: &str) -> Result<()> {
        let mut words = Words::of(line);
        if line.starts_with("shape_id") {
            words.word()?;
            let id = words.integer()?;
            self.current = Some(id);
            return add_row(&mut self.by_id, id, Shape::default());
        }

        let Some(shape) = self.current.and_then(|id| self.by_id.get_mut(&id)) else {
            return Err(Error::invalid("it comes before any shape_id"));
        };
        if line.starts_with("num_samples") {
            words.word()?;
            shape.samples = words.integer()?;
        } else {
            shape.numbers.push(words.number()?);
            self.stored_numbers += 1;
        }
        words.finish()
    }

    /// The samples of the shape with `id`, of which there is at least one. Before version 1.4, every shape is compressed.
    pub fn unpack(&mut self, id: u32, minor_version: u32) -> Result<Vec<f64>> {
        let shape = row_of(&self.by_id, id, "shape")?;
        let most = FREE_SAMPLES + SAMPLES_PER_NUMBER * self.stored_numbers;
        self.unpacked_samples = self.unpacked_samples.saturating_add(shape.samples);
        if self.unpacked_samples > most {
            return Err(Error::invalid(format!(
                "with the {} of shape {id}, its shapes have over {most} samples, which is beyond belief",
                shape.samples
            )));
        }

        let is_plain = minor_version >= 4 && shape.numbers.len() == shape.samples;
        let samples = if is_plain { Some(shape.numbers.clone()) } else { decompress(shape) };
        samples.filter(|samples| !samples.is_empty()).ok_or_else(|| {
            Error::invalid(format!("shape {id} does not hold the {} samples that it declares", shape.samples))
        })
    }
}

/// The samples of a compressed `shape`, unless they are not as many as it declares.
fn decompress(shape: &Shape) -> Option<Vec<f64>> {
    let mut samples = Vec::new();
    let mut sum = 0.0;
    let mut rest = &shape.numbers[..];
    while let Some(&difference) = rest.first() {
        let mut count = 1;
        if rest.get(1) == Some(&difference) {
            let more = rest.get(2).filter(|more| **more >= 0.0)?;
            count = more.round() as usize + 2;
            rest = &rest[3..];
        } else {
            rest = &rest[1..];
        }
        if count > shape.samples - samples.len() {
            return None;
        }

        for _ in 0..count {
            sum += difference;
            samples.push(sum);
        }
    }
    (samples.len() == shape.samples).then_some(samples)
}
