//! The coil elements that a protocol lists, with their factors for the raw-data correction.
//!
//! A scanner may lower the receiver's gain for the strong readouts near the centre of k-space, as in turbo spin echo. It flags those,
//! and a complex factor for each channel brings them back to the scale of the others. That is the *raw-data correction*.

use super::protocol::number;
use super::tokens::{Token, Tokens};
use crate::Complex32;

/// How many braces are open within a selection, an element and a field of `CoilSelects`.
const IN_SELECTION: usize = 2;
const IN_ELEMENT: usize = 3;
const IN_FIELD: usize = 4;
/// The fields of an element, counted from 1. The second is a scale for the scanner's own images, which is not applied.
const NAME: usize = 1;
const REAL_PART: usize = 3;
const IMAGINARY_PART: usize = 4;

/// The elements that receive together, in the sequence of a readout's channels.
pub(super) type CoilSelection = Vec<CoilElement>;

/// What one channel is connected to.
#[derive(Clone, Default)]
pub(super) struct CoilElement {
    pub name: String,
    /// Its factor for the raw-data correction, or 0 if that is not stated.
    pub correction: Complex32,
}

/// The selections in the first `CoilSelects` of `text`.
pub(super) fn parse(text: &str) -> Vec<CoilSelection> {
    let Some((_, body)) = text.split_once("<ParamArray.\"CoilSelects\">") else { return Vec::new() };
    let mut selections = Vec::new();
    let mut selection = Vec::new();
    let mut element = CoilElement::default();
    let mut field = 0;
    let mut depth = 0;
    for token in Tokens::new(body) {
        match (token, depth) {
            (Token::Open, IN_ELEMENT) => field += 1,
            (Token::Value(value), IN_FIELD) => element.set(field, value),
            (Token::Close, IN_ELEMENT) => {
                let complete = std::mem::take(&mut element);
                selection.extend((!complete.name.is_empty()).then_some(complete));
                field = 0;
            }
            (Token::Close, IN_SELECTION) => selections.push(std::mem::take(&mut selection)),
            (Token::Close, 0 | 1) => break,
            _ => {}
        }
        match token {
            Token::Open => depth += 1,
            Token::Close => depth -= 1,
            Token::Value(_) => {}
        }
    }
    selections
}

/// The elements of a readout with `channels`, whose header names the selection at `index`. Not every sequence fills that in.
pub(super) fn of_readout(selections: &[CoilSelection], index: u16, channels: u16) -> Option<&[CoilElement]> {
    let named = selections.get(usize::from(index));
    let found = named.into_iter().chain(selections).find(|selection| selection.len() == usize::from(channels))?;
    Some(found)
}

impl CoilElement {
    fn set(&mut self, field: usize, value: &str) {
        match field {
            NAME => self.name = value.to_owned(),
            REAL_PART => self.correction.re = number(value).unwrap_or(0.0) as f32,
            IMAGINARY_PART => self.correction.im = number(value).unwrap_or(0.0) as f32,
            _ => {}
        }
    }

    /// Whether its factor is stated, and can be applied.
    pub fn has_correction(&self) -> bool {
        self.correction.norm().is_normal()
    }
}
