//! What a block may have besides its events: changes of labels, a rotation, triggers and the like. A block names the first *link*
//! of a list. Each link has the number of a *kind* of extension, a row of that kind's table, and the next link.

use std::collections::HashMap;

use super::Vector;
use super::tables::{add_row, row_of};
use super::text::{Words, quoted};
use crate::{Error, Result};

/// A longer list goes round in a circle, or is no sequence's.
const MOST_LINKS: usize = 256;
/// Pulseq has about 25 labels, and each that is used takes memory for every readout.
const MOST_LABELS: usize = 64;
/// How far the length of a rotation's quaternion may be from 1.
const QUATERNION_SLACK: f64 = 1e-3;

/// One row of `[EXTENSIONS]`.
#[derive(Clone, Copy)]
struct Link {
    kind: u32,
    row: u32,
    next: u32,
}

/// A label, by its index among the file's, with what it is set to or raised by.
#[derive(Clone, Copy)]
pub(super) struct LabelChange {
    pub label: usize,
    pub value: i32,
}

/// The table of one kind of extension.
enum Table {
    LabelSet(HashMap<u32, LabelChange>),
    LabelIncrement(HashMap<u32, LabelChange>),
    Rotations(HashMap<u32, Rotation>),
    /// Triggers and soft delays, which change only how long the scan takes.
    Waits,
    /// RF shims, which change nothing that is needed here.
    Shims,
    Unknown(String),
}

/// A rotation of a block's gradients, as the rows of its matrix.
#[derive(Clone, Copy)]
pub(super) struct Rotation([Vector; 3]);

impl Rotation {
    /// Reads a unit quaternion, whose real part is first.
    fn read(words: &mut Words) -> Result<Self> {
        let parts = [words.number()?, words.number()?, words.number()?, words.number()?];
        let length = parts.iter().map(|part| part * part).sum::<f64>().sqrt();
        if (length - 1.0).abs() > QUATERNION_SLACK {
            return Err(Error::invalid(format!("a rotation's quaternion has the length {length:.3}, and not 1")));
        }
        let [w, x, y, z] = parts.map(|part| part / length);
        Ok(Self([
            [1.0 - 2.0 * (y * y + z * z), 2.0 * (x * y - w * z), 2.0 * (x * z + w * y)],
            [2.0 * (x * y + w * z), 1.0 - 2.0 * (x * x + z * z), 2.0 * (y * z - w * x)],
            [2.0 * (x * z - w * y), 2.0 * (y * z + w * x), 1.0 - 2.0 * (x * x + y * y)],
        ]))
    }

    pub fn apply(&self, vector: Vector) -> Vector {
        self.0.map(|row| row[0] * vector[0] + row[1] * vector[1] + row[2] * vector[2])
    }
}

/// What the list of one block holds.
#[derive(Default)]
pub(super) struct BlockExtensions<'a> {
    pub settings: Vec<LabelChange>,
    pub increments: Vec<LabelChange>,
    /// The rotation, with its ID.
    pub rotation: Option<(u32, Rotation)>,
    /// Whether the scanner may take more or less time for the block than the file says.
    pub waits: bool,
    /// The names of the extensions whose meaning is not known.
    pub unknown: Vec<&'a str>,
}

/// The section `[EXTENSIONS]`, with the tables that follow it.
#[derive(Default)]
pub(super) struct Extensions {
    links: HashMap<u32, Link>,
    tables: HashMap<u32, Table>,
    /// The kind whose table is being read.
    current: Option<u32>,
    pub label_names: Vec<String>,
}

impl Extensions {
    pub fn add_line(&mut self, line: &str) -> Result<()> {
        let mut words = Words::of(line);
        if line.starts_with("extension ") {
            words.word()?;
            let table = match words.word()? {
                "LABELSET" => Table::LabelSet(HashMap::new()),
                "LABELINC" => Table::LabelIncrement(HashMap::new()),
                "ROTATIONS" => Table::Rotations(HashMap::new()),
                "TRIGGERS" | "DELAYS" => Table::Waits,
                "RF_SHIMS" => Table::Shims,
                name => Table::Unknown(name.to_owned()),
            };
            let kind = words.integer()?;
            self.current = Some(kind);
            return add_row(&mut self.tables, kind, table);
        }

        match self.current.and_then(|kind| self.tables.get_mut(&kind)) {
            None => {
                let id = words.integer()?;
                let link = Link { kind: words.integer()?, row: words.integer()?, next: words.integer()? };
                add_row(&mut self.links, id, link)?;
            }
            Some(Table::LabelSet(rows) | Table::LabelIncrement(rows)) => {
                let id = words.integer()?;
                let value = words.integer()?;
                let label = index_of_label(&mut self.label_names, words.word()?)?;
                add_row(rows, id, LabelChange { label, value })?;
            }
            Some(Table::Rotations(rows)) => add_row(rows, words.integer()?, Rotation::read(&mut words)?)?,
            Some(Table::Waits | Table::Shims | Table::Unknown(_)) => return Ok(()),
        }
        words.finish()
    }

    /// Follows the list that starts with the link `first`.
    pub fn of_block(&self, first: u32) -> Result<BlockExtensions<'_>> {
        let mut found = BlockExtensions::default();
        let mut id = first;
        for _ in 0..=MOST_LINKS {
            if id == 0 {
                return Ok(found);
            }
            let link = row_of(&self.links, id, "extension")?;
            match row_of(&self.tables, link.kind, "the kind of extension")? {
                Table::LabelSet(rows) => found.settings.push(*row_of(rows, link.row, "LABELSET")?),
                Table::LabelIncrement(rows) => found.increments.push(*row_of(rows, link.row, "LABELINC")?),
                Table::Rotations(_) if found.rotation.is_some() => return Err(Error::invalid("it has two rotations")),
                Table::Rotations(rows) => found.rotation = Some((link.row, *row_of(rows, link.row, "rotation")?)),
                Table::Waits => found.waits = true,
                Table::Shims => {}
                Table::Unknown(name) => found.unknown.push(name),
            }
            id = link.next;
        }
        Err(Error::invalid(format!("its list of extensions goes round in a circle, or has over {MOST_LINKS} links")))
    }
}

/// The index of `name` among `names`, to which it is added if it is new.
fn index_of_label(names: &mut Vec<String>, name: &str) -> Result<usize> {
    if let Some(index) = names.iter().position(|known| known == name) {
        return Ok(index);
    }
    if !name.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '_') {
        return Err(Error::invalid(format!("{} is no name of a label", quoted(name))));
    }
    if names.len() == MOST_LABELS {
        return Err(Error::invalid(format!("it has over {MOST_LABELS} kinds of label")));
    }
    names.push(name.to_owned());
    Ok(names.len() - 1)
}
