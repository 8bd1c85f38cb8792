//! The sections of a Pulseq file, as tables whose rows refer to one another by their IDs. An ID of 0 stands for none.

use std::collections::{BTreeMap, HashMap};
use std::ops::RangeInclusive;
use std::path::Path;

use super::extensions::Extensions;
use super::gradient::{GradientRow, ShapedRow, Timing, TrapezoidRow};
use super::pulse::PulseRow;
use super::shapes::Shapes;
use super::text::{self, Words, quoted};
use crate::{Error, Result};

pub(super) const MICROSECOND: f64 = 1e-6;
const NANOSECOND: f64 = 1e-9;
/// The numbers after "1." of the versions that are read.
const MINOR_VERSIONS: RangeInclusive<u32> = 2..=5;
/// No receiver takes more samples in one go.
const MOST_SAMPLES: usize = 1 << 22;

/// One row of `[BLOCKS]`.
#[derive(Clone, Copy)]
pub(super) struct BlockRow {
    /// Its duration in steps of the blocks' raster, or before version 1.4 the ID of a delay.
    pub duration: u64,
    pub pulse: u32,
    pub gradients: [u32; 3],
    pub adc: u32,
    pub extensions: u32,
}

/// How a readout is sampled.
#[derive(Clone, Copy)]
pub(in crate::mri::read) struct Adc {
    pub samples: usize,
    pub dwell: f64,
    /// The time from the start of the block to the start of the first sample.
    pub delay: f64,
    /// Whether a shape gives each sample a phase of its own.
    pub is_phase_modulated: bool,
}

impl Adc {
    /// The time from the start of the block to the middle of the sample with `number`.
    pub fn time_of(&self, number: usize) -> f64 {
        self.delay + (number as f64 + 0.5) * self.dwell
    }
}

/// The keys of `[DEFINITIONS]`, each with the rest of its line.
#[derive(Default)]
pub(in crate::mri::read) struct Definitions(BTreeMap<String, String>);

impl Definitions {
    pub fn words(&self, key: &str) -> impl Iterator<Item = &str> {
        self.0.get(key).into_iter().flat_map(|value| value.split_ascii_whitespace())
    }

    /// The first number of `key`, if it is defined and that is above 0.
    pub fn positive(&self, key: &str) -> Option<f64> {
        text::number(self.words(key).next()?).filter(|&number| number > 0.0)
    }
}

/// The section that a line belongs to.
#[derive(Clone, Copy, PartialEq)]
enum Section {
    Version,
    Definitions,
    Blocks,
    Pulses,
    ShapedGradients,
    Trapezoids,
    Adcs,
    Delays,
    Extensions,
    Shapes,
    Signature,
}

/// All that a file's text says.
#[derive(Default)]
pub(super) struct Tables {
    section: Option<Section>,
    major_version: u32,
    /// The number after "1." in the version.
    pub minor_version: u32,
    pub definitions: Definitions,
    pub blocks: Vec<BlockRow>,
    pub pulses: HashMap<u32, PulseRow>,
    pub gradients: HashMap<u32, GradientRow>,
    pub adcs: HashMap<u32, Adc>,
    pub delays: HashMap<u32, f64>,
    pub extensions: Extensions,
    pub shapes: Shapes,
    /// The hash that the writer has made of the text.
    pub signature: Option<String>,
}

impl Tables {
    pub fn read(path: &Path) -> Result<Self> {
        let mut tables = Self::default();
        text::each_line(path, &mut |line| tables.add_line(line))?;
        if tables.blocks.is_empty() {
            return Err(Error::invalid("it has no [BLOCKS], and so is no whole Pulseq file"));
        }
        Ok(tables)
    }

    fn add_line(&mut self, line: &str) -> Result<()> {
        if line.starts_with('[') {
            return self.begin_section(line);
        }
        // The tables of the extensions have no heading in brackets.
        if line.starts_with("extension ") && self.section.is_some_and(|section| section != Section::Definitions) {
            self.section = Some(Section::Extensions);
        }

        let mut words = Words::of(line);
        match self.section {
            None => return Err(Error::invalid(format!("{} is not the start of a Pulseq file", quoted(line)))),
            Some(Section::Version) => return self.add_version(words),
            Some(Section::Extensions) => return self.extensions.add_line(line),
            Some(Section::Shapes) => return self.shapes.add_line(line),
            Some(Section::Signature) => return self.add_signature(words),
            Some(Section::Definitions) => {
                let key = words.word()?;
                self.definitions.0.insert(key.to_owned(), line[key.len()..].to_owned());
                return Ok(());
            }
            Some(Section::Blocks) => self.add_block(&mut words)?,
            Some(Section::Pulses) => {
                add_row(&mut self.pulses, words.integer()?, PulseRow::read(&mut words, self.minor_version)?)?;
            }
            Some(Section::ShapedGradients) => self.add_shaped_gradient(&mut words)?,
            Some(Section::Trapezoids) => self.add_trapezoid(&mut words)?,
            Some(Section::Adcs) => self.add_adc(&mut words)?,
            Some(Section::Delays) => add_row(&mut self.delays, words.integer()?, words.time(MICROSECOND)?)?,
        }
        words.finish()
    }

    fn begin_section(&mut self, heading: &str) -> Result<()> {
        let section = match heading {
            "[VERSION]" => Section::Version,
            "[DEFINITIONS]" => Section::Definitions,
            "[BLOCKS]" => Section::Blocks,
            "[RF]" => Section::Pulses,
            "[GRADIENTS]" => Section::ShapedGradients,
            "[TRAP]" => Section::Trapezoids,
            "[ADC]" => Section::Adcs,
            "[DELAYS]" => Section::Delays,
            "[EXTENSIONS]" => Section::Extensions,
            "[SHAPES]" => Section::Shapes,
            "[SIGNATURE]" => Section::Signature,
            _ => return Err(Error::invalid(format!("{} is no section of a Pulseq file", quoted(heading)))),
        };
        self.section = Some(section);

        let needs_version = ![Section::Version, Section::Definitions].contains(&section);
        match (self.major_version, self.minor_version) {
            _ if !needs_version => Ok(()),
            (1, minor) if MINOR_VERSIONS.contains(&minor) => Ok(()),
            (0, _) => Err(Error::invalid(format!("no [VERSION] comes before {heading}"))),
            (major, minor) => Err(Error::invalid(format!("the version is {major}.{minor}, and 1.2 to 1.5 are read"))),
        }
    }

    fn add_version(&mut self, mut words: Words) -> Result<()> {
        match words.word()? {
            "major" => self.major_version = words.integer()?,
            "minor" => self.minor_version = words.integer()?,
            // A revision changes no table, and may be such as "1post1".
            _ => {}
        }
        Ok(())
    }

    /// The hash is for telling files apart. It is not checked against the text, since a file that was edited by hand still plays.
    fn add_signature(&mut self, mut words: Words) -> Result<()> {
        if words.word()? == "Hash" {
            self.signature = Some(words.word()?.to_owned());
        }
        Ok(())
    }

    fn add_block(&mut self, words: &mut Words) -> Result<()> {
        let _number: u64 = words.integer()?;
        self.blocks.push(BlockRow {
            duration: words.integer()?,
            pulse: words.integer()?,
            gradients: [words.integer()?, words.integer()?, words.integer()?],
            adc: words.integer()?,
            extensions: if self.minor_version >= 3 { words.integer()? } else { 0 },
        });
        Ok(())
    }

    fn add_shaped_gradient(&mut self, words: &mut Words) -> Result<()> {
        let id = words.integer()?;
        let amplitude = words.number()?;
        let edges = if self.minor_version >= 5 { Some([words.number()?, words.number()?]) } else { None };
        let shape = words.integer()?;
        let time_shape: i32 = if self.minor_version >= 4 { words.integer()? } else { 0 };
        let timing = match time_shape {
            0 => Timing::Raster,
            -1 => Timing::HalfRaster,
            1.. => Timing::Shape(time_shape.unsigned_abs()),
            _ => return Err(Error::invalid(format!("{time_shape} is no ID of a shape"))),
        };
        let row = ShapedRow { amplitude, edges, shape, timing, delay: words.time(MICROSECOND)? };
        add_row(&mut self.gradients, id, GradientRow::Shaped(row))
    }

    fn add_trapezoid(&mut self, words: &mut Words) -> Result<()> {
        let id = words.integer()?;
        let row = TrapezoidRow {
            amplitude: words.number()?,
            rise: words.time(MICROSECOND)?,
            flat: words.time(MICROSECOND)?,
            fall: words.time(MICROSECOND)?,
            delay: words.time(MICROSECOND)?,
        };
        add_row(&mut self.gradients, id, GradientRow::Trapezoid(row))
    }

    fn add_adc(&mut self, words: &mut Words) -> Result<()> {
        let id = words.integer()?;
        let samples = words.integer()?;
        if !(1..=MOST_SAMPLES).contains(&samples) {
            return Err(Error::invalid(format!("a readout has {samples} samples, and not 1 to {MOST_SAMPLES}")));
        }
        let dwell = words.time(NANOSECOND)?;
        let delay = words.time(MICROSECOND)?;

        // The scanner has applied the receiver's frequency and phase, of which version 1.5 has a part in parts per million.
        words.skip(if self.minor_version >= 5 { 4 } else { 2 })?;
        let phase_shape: u32 = if self.minor_version >= 5 { words.integer()? } else { 0 };
        add_row(&mut self.adcs, id, Adc { samples, dwell, delay, is_phase_modulated: phase_shape > 0 })
    }
}

/// Adds `row` to `table`, unless that has its `id` already.
pub(super) fn add_row<Row>(table: &mut HashMap<u32, Row>, id: u32, row: Row) -> Result<()> {
    match table.insert(id, row) {
        Some(_) => Err(Error::invalid(format!("the ID {id} is used twice"))),
        None => Ok(()),
    }
}

/// The row of `table` with `id`. `kind` is what such a row is called.
pub(super) fn row_of<'a, Row>(table: &'a HashMap<u32, Row>, id: u32, kind: &str) -> Result<&'a Row> {
    table.get(&id).ok_or_else(|| Error::invalid(format!("{kind} {id} is not in the file, which may be cut")))
}
