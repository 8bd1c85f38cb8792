//! The text at the start of a measurement, and looking up values in it.
//!
//! It is a list of named parts. `MeasYaps` has the *settings*, which the user chose, as lines such as `sKSpace.lBaseResolution = 256`.
//! A setting that is 0 is left out. `Meas`, `Dicom` and `Config` have the *parameters*, which the scanner derived, as
//! [XProtocol](super::tokens).

use std::collections::HashMap;

use super::bytes::{Bytes, before_zero, latin1, u32_at};
use super::coils::{self, CoilSelection};
use super::table::Entry;
use super::tokens::{Token, Tokens};
use crate::{Error, Result};

/// How much of a protocol [`starts`] looks at.
pub(super) const SIGNATURE_BYTES: u64 = 32;
/// The protocol's length and the number of its parts come before those.
const FIRST_PART: usize = 8;
const PART_NAMES: [&str; 6] = ["Config", "Dicom", "Meas", "MeasYaps", "Phoenix", "Spice"];
/// The parts with parameters. A name stands in many places, and its first value in this sequence counts.
const PARTS_WITH_PARAMETERS: [&str; 3] = ["Dicom", "Meas", "Config"];
/// Real protocols have one or two megabytes.
const MOST_BYTES: u64 = 64 << 20;

/// Whether `bytes` start as a protocol does.
pub(super) fn starts(bytes: &[u8]) -> bool {
    let after_counts = bytes.get(FIRST_PART..).unwrap_or_default();
    PART_NAMES.iter().any(|name| after_counts.strip_prefix(name.as_bytes()).is_some_and(|rest| rest.starts_with(&[0])))
        && bytes[FIRST_PART - 2..FIRST_PART] == [0, 0]
}

/// What the scanner says of one measurement.
pub(super) struct Protocol {
    /// Its length in bytes. The packets follow it.
    pub len: u64,
    /// By their names in lower case, since the software lines differ in their capitals.
    settings: HashMap<String, String>,
    /// The first value of each.
    parameters: HashMap<String, String>,
    /// The sets of coil elements that the readouts choose among.
    pub coils: Vec<CoilSelection>,
}

impl Protocol {
    /// Reads the protocol of the measurement at `entry`.
    pub fn read(file: &Bytes, entry: &Entry) -> Result<Self> {
        let bytes = read_bytes(file, entry)?;
        let parts = split(&bytes)?;
        let text_of = |name: &str| latin1(parts.get(name.as_bytes()).copied().unwrap_or_default());

        let settings = parse_settings(&text_of("MeasYaps"));
        let mut protocol = Self { len: bytes.len() as u64, settings, parameters: HashMap::new(), coils: Vec::new() };
        for name in PARTS_WITH_PARAMETERS {
            let text = text_of(name);
            protocol.add_parameters(&text);
            if protocol.coils.is_empty() {
                protocol.coils = coils::parse(&text);
            }
        }
        Ok(protocol)
    }

    /// The number that the setting `name` has, such as `sPat.lAccelFactPE` or `alTE[1]`.
    pub fn setting(&self, name: &str) -> Option<f64> {
        number(self.setting_text(name)?)
    }

    /// The text that the setting `name` has.
    pub fn setting_text(&self, name: &str) -> Option<&str> {
        self.settings.get(&name.to_lowercase()).map(String::as_str)
    }

    /// The setting `name`, if it is a whole number from 1 to 65,535, as lengths and counts are.
    pub fn count(&self, name: &str) -> Option<usize> {
        as_count(self.setting(name)?)
    }

    /// The first number that the parameter `name` has, such as `flReadoutOSFactor`.
    pub fn parameter(&self, name: &str) -> Option<f64> {
        number(self.parameter_text(name)?)
    }

    /// The first text that the parameter `name` has.
    pub fn parameter_text(&self, name: &str) -> Option<&str> {
        self.parameters.get(name).map(String::as_str)
    }

    /// The name that the user gave the protocol. VB's setting has it in UTF-7, so the parameter comes first.
    pub fn name(&self) -> Option<&str> {
        self.parameter_text("tProtocolName").or(self.setting_text("tProtocolName")).filter(|name| !name.is_empty())
    }

    /// The name of the sequence's program in lower case, such as `ep2d_bold`.
    pub fn sequence_name(&self) -> String {
        let path = self.setting_text("tSequenceFileName").unwrap_or_default();
        path.rsplit(['\\', '/']).next().unwrap_or_default().to_lowercase()
    }

    /// Whether the sequence is Pulseq's interpreter, which plays a file that the protocol knows little of.
    pub fn is_pulseq(&self) -> bool {
        let free_text = self.setting_text("sWipMemBlock.tFree").unwrap_or_default();
        self.sequence_name().contains("pulseq") || free_text.ends_with(".seq")
    }

    /// How many values the counters of lines and of partitions were to take, once the sequence had rounded them.
    pub fn announced_steps(&self) -> [Option<usize>; 2] {
        ["iNoOfFourierLines", "iNoOfFourierPartitions"].map(|name| self.parameter(name).and_then(as_count))
    }

    /// Where the isocentre is in the patient's coordinates, in millimetres. It moves with the table.
    pub fn isocentre(&self) -> [f32; 3] {
        let names = ["lGlobalTablePosSag", "lGlobalTablePosCor", "lGlobalTablePosTra"];
        names.map(|name| self.parameter(name).unwrap_or(0.0) as f32)
    }

    /// Adds those of the plain parameters in `text` that have a value, unless their names are taken.
    fn add_parameters(&mut self, text: &str) {
        for declaration in text.split("<Param") {
            let Some((kind, rest)) = declaration.split_once(".\"") else { continue };
            let Some((name, body)) = rest.split_once("\">") else { continue };
            if !matches!(kind, "Long" | "Double" | "String") || self.parameters.contains_key(name) {
                continue;
            }
            // The first token is the opening brace.
            if let Some(Token::Value(value)) = Tokens::new(body).nth(1)
                && !value.is_empty()
            {
                self.parameters.insert(name.to_owned(), value.to_owned());
            }
        }
    }
}

/// `value`, if it is a whole number from 1 to 65,535.
pub(super) fn as_count(value: f64) -> Option<usize> {
    (value.fract() == 0.0 && (1.0..=f64::from(u16::MAX)).contains(&value)).then_some(value as usize)
}

/// The finite number that `text` is, in decimal or as in `0x10`.
pub(super) fn number(text: &str) -> Option<f64> {
    let value = match text.strip_prefix("0x") {
        Some(digits) => u32::from_str_radix(digits, 16).ok()?.into(),
        None => text.parse().ok()?,
    };
    f64::is_finite(value).then_some(value)
}

/// Reads all bytes of the protocol of the measurement at `entry`.
fn read_bytes(file: &Bytes, entry: &Entry) -> Result<Vec<u8>> {
    let head = file.up_to(entry.start, SIGNATURE_BYTES)?;
    let len = u64::from(u32_at(&head, 0));
    let fault = if head.len() < SIGNATURE_BYTES as usize {
        format!("it is cut short or damaged: a measurement starts at byte {}, and it has {}", entry.start, file.len())
    } else if !starts(&head) {
        format!("it is damaged: its twix table puts a measurement at byte {}, where there is none", entry.start)
    } else if !(SIGNATURE_BYTES..=MOST_BYTES).contains(&len) {
        format!("it is damaged: its twix protocol is said to have {len} bytes")
    } else if len > entry.end - entry.start {
        format!("it is cut short or damaged: its twix protocol needs {len} bytes, and has {}", entry.end - entry.start)
    } else {
        return file.up_to(entry.start, len);
    };
    Err(Error::invalid(fault))
}

/// The parts of the protocol in `bytes`, by their names. Each has its name, a zero, its length and its text.
fn split(bytes: &[u8]) -> Result<HashMap<&[u8], &[u8]>> {
    let mut parts = HashMap::new();
    let mut rest = &bytes[FIRST_PART..];
    for _ in 0..u32_at(bytes, 4) {
        let name = before_zero(rest);
        let len = u32_at(rest, name.len() + 1) as usize;
        let after_length = rest.get(name.len() + 1 + size_of::<u32>()..);
        let Some((text, after)) = after_length.and_then(|bytes| bytes.split_at_checked(len)) else {
            return Err(Error::invalid("it is damaged: a part of its twix protocol runs past the protocol's end"));
        };
        parts.insert(name, text);
        rest = after;
    }
    Ok(parts)
}

/// The settings in `text`, by their names in lower case.
fn parse_settings(text: &str) -> HashMap<String, String> {
    let mut settings = HashMap::new();
    for line in text.lines() {
        let Some((name, value)) = line.split_once('=') else { continue };
        let value = value.trim();
        // A comment may follow a number.
        let value =
            if value.starts_with('"') { value.trim_matches('"') } else { value.split('#').next().unwrap_or("") };
        settings.insert(name.trim().to_lowercase(), value.trim().to_owned());
    }
    settings
}
