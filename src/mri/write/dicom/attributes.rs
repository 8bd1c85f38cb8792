//! A file's attributes, with values made to fit DICOM's rules.
//!
//! Each attribute has a tag, and a value representation (VR) that limits its length and its characters. A scan's file may hold any
//! text, so what does not fit is shortened or left out, and a remark names the attribute. It never shows the value, which may be the
//! patient's.

use dicom_core::chrono::{Datelike, NaiveDate, NaiveTime, Timelike};
use dicom_core::value::DataSetSequence;
use dicom_core::{DataDictionary, DataElement, PrimitiveValue, Tag, VR};
use dicom_dictionary_std::StandardDataDictionary;
use dicom_object::InMemDicomObject;

/// The most bytes of a long string, a person's name or a UID.
pub(super) const LONG_TEXT_BYTES: usize = 64;
/// The most bytes of a short string or a decimal number.
const SHORT_TEXT_BYTES: usize = 16;
/// A person's name has a family name, a given name, a middle name, a prefix and a suffix.
const NAME_COMPONENTS: usize = 5;
/// A person's name may be given in letters, in ideographs and by its sound.
const NAME_SPELLINGS: usize = 3;
/// The significant digits of a decimal number, which leave room for its signs and its exponent.
const DECIMAL_DIGITS: usize = 9;
/// The significant digits of single precision, in which files state their geometry. Further ones would be noise.
pub(super) const SINGLE_DIGITS: usize = 7;

/// The attributes of a file, or of an item in one.
#[derive(Clone)]
pub(super) struct Attributes {
    object: InMemDicomObject,
    /// The attributes whose text had to be changed.
    changed: Vec<Tag>,
    /// The attributes whose given value is not valid, and was not used.
    invalid: Vec<Tag>,
}

impl Attributes {
    pub fn new() -> Self {
        Self { object: InMemDicomObject::new_empty(), changed: Vec::new(), invalid: Vec::new() }
    }

    pub fn into_object(self) -> InMemDicomObject {
        self.object
    }

    /// Sets an attribute to a `value` that is known to be valid.
    pub fn put(&mut self, tag: Tag, vr: VR, value: impl Into<PrimitiveValue>) {
        self.object.put(DataElement::new(tag, vr, value.into()));
    }

    /// Sets a sequence of one `item`.
    pub fn sequence(&mut self, tag: Tag, item: Self) {
        self.object.put(DataElement::new(tag, VR::SQ, DataSetSequence::from(vec![item.object])));
    }

    pub fn integer(&mut self, tag: Tag, value: usize) {
        self.put(tag, VR::IS, value.to_string());
    }

    /// Sets decimal numbers. Those that are not finite are left out.
    pub fn decimals(&mut self, tag: Tag, values: impl IntoIterator<Item = f64>) {
        let texts: Vec<String> = values.into_iter().filter(|value| value.is_finite()).map(decimal).collect();
        self.put(tag, VR::DS, texts.join("\\"));
    }

    /// Sets a short string, a long string or a person's name, as `vr` says. It is empty if there is no `text`.
    pub fn text(&mut self, tag: Tag, vr: VR, text: Option<&str>) {
        let given = text.unwrap_or_default().trim();
        let fitted = match vr {
            VR::SH => fitted(given, SHORT_TEXT_BYTES),
            VR::PN => fitted_name(given),
            _ => fitted(given, LONG_TEXT_BYTES),
        };
        if fitted != given {
            self.changed.push(tag);
        }
        self.put(tag, vr, fitted);
    }

    /// Sets a date from one such as `2022-02-18` or `20220218`.
    pub fn date(&mut self, tag: Tag, date: Option<&str>) {
        let value = self.checked(tag, date, as_date);
        self.put(tag, VR::DA, value.unwrap_or_default());
    }

    /// Sets a time of day from one such as `11:59:45` or `115945.25`.
    pub fn time(&mut self, tag: Tag, time: Option<&str>) {
        let value = self.checked(tag, time, as_time);
        self.put(tag, VR::TM, value.unwrap_or_default());
    }

    /// Sets a `code`, which must be one of `allowed`.
    pub fn code(&mut self, tag: Tag, code: Option<&str>, allowed: &[&str]) {
        let as_allowed = |code: &str| allowed.iter().find(|own| own.eq_ignore_ascii_case(code)).map(|&own| own.into());
        let value = self.checked(tag, code, as_allowed);
        self.put(tag, VR::CS, value.unwrap_or_default());
    }

    /// Sets the given `uid` if it is valid, and otherwise a new one.
    pub fn uid(&mut self, tag: Tag, uid: Option<&str>) {
        let value = self.checked(tag, uid, |uid| is_uid(uid).then(|| uid.to_owned()));
        self.put(tag, VR::UI, value.unwrap_or_else(new_uid));
    }

    /// What `convert` makes of the `given` text. If it makes nothing of it, `tag` is noted as invalid.
    fn checked(&mut self, tag: Tag, given: Option<&str>, convert: impl Fn(&str) -> Option<String>) -> Option<String> {
        let value = convert(given?.trim());
        if value.is_none() {
            self.invalid.push(tag);
        }
        value
    }

    /// What had to be changed or left out, in sentences for the user.
    pub fn remarks(&self) -> Vec<String> {
        let mut remarks = Vec::new();
        if !self.changed.is_empty() {
            let names = names(&self.changed);
            remarks.push(format!("text was shortened or had characters replaced to fit DICOM: {names}"));
        }
        if !self.invalid.is_empty() {
            let names = names(&self.invalid);
            remarks.push(format!("the scan's values are not valid in DICOM, and are not used: {names}"));
        }
        remarks
    }
}

/// A UID that nothing else has. Under the root 2.25, any UUID is one.
pub(super) fn new_uid() -> String {
    format!("2.25.{}", uuid::Uuid::new_v4().as_u128())
}

/// A UID that only the same `text` gives again. Its UUID is the text's FNV-1a hash of 128 bits.
pub(super) fn uid_from(text: &str) -> String {
    const FNV_OFFSET: u128 = 0x6c62_272e_07bb_0142_62b8_2175_6295_c58d;
    const FNV_PRIME: u128 = (1 << 88) + 0x13b;
    let mut hash = FNV_OFFSET;
    for byte in text.bytes() {
        hash = (hash ^ u128::from(byte)).wrapping_mul(FNV_PRIME);
    }
    format!("2.25.{}", uuid::Builder::from_custom_bytes(hash.to_be_bytes()).into_uuid().as_u128())
}

/// `text` in at most `most_bytes`, without control characters, and without backslashes, which would divide it into several values.
pub(super) fn fitted(text: &str, most_bytes: usize) -> String {
    let plain = text.replace('\\', "/").replace(char::is_control, " ");
    plain[..plain.floor_char_boundary(most_bytes)].trim().to_owned()
}

/// A person's `name` as [`fitted`] text, with spaces for any separators beyond those that a name may have.
fn fitted_name(name: &str) -> String {
    let mut spellings = Vec::new();
    for spelling in name.splitn(NAME_SPELLINGS, '=') {
        let components = spelling.splitn(NAME_COMPONENTS, '^').map(|component| component.replace(['^', '='], " "));
        spellings.push(components.collect::<Vec<_>>().join("^"));
    }
    fitted(&spellings.join("="), LONG_TEXT_BYTES)
}

/// `value` with so many significant `digits`.
pub(super) fn rounded(value: f64, digits: usize) -> f64 {
    format!("{value:.*e}", digits - 1).parse().unwrap_or(value)
}

/// `value` as text of at most 16 bytes.
fn decimal(value: f64) -> String {
    // Adding 0 turns -0 into 0.
    let value = rounded(value, DECIMAL_DIGITS) + 0.0;
    let plain = value.to_string();
    if plain.len() <= SHORT_TEXT_BYTES { plain } else { format!("{value:e}") }
}

/// DICOM's form of the date in `text`, if that is one. A zone or a time after it is ignored.
fn as_date(text: &str) -> Option<String> {
    let (date, _) = ["%Y-%m-%d", "%Y%m%d"].iter().find_map(|form| NaiveDate::parse_and_remainder(text, form).ok())?;
    // Writers put the year 0 or 9999 for what they do not know.
    (1000..3000).contains(&date.year()).then(|| format!("{}{:02}{:02}", date.year(), date.month(), date.day()))
}

/// DICOM's form of the time of day in `text`, if that is one. A zone after it is ignored.
fn as_time(text: &str) -> Option<String> {
    let forms = ["%H:%M:%S%.f", "%H%M%S%.f"];
    let (time, _) = forms.iter().find_map(|form| NaiveTime::parse_and_remainder(text, form).ok())?;
    Some(time_text(time))
}

/// DICOM's form of `time`, to the microsecond.
pub(super) fn time_text(time: NaiveTime) -> String {
    let whole = format!("{:02}{:02}{:02}", time.hour(), time.minute(), time.second());
    // A leap second counts on beyond a million.
    match (time.nanosecond() / 1000).min(999_999) {
        0 => whole,
        microseconds => format!("{whole}.{microseconds:06}"),
    }
}

/// Whether `text` is a UID: numbers without leading zeros, joined by dots, under one of the roots that are in use.
fn is_uid(text: &str) -> bool {
    let is_number = |part: &str| {
        let has_leading_zero = part.len() > 1 && part.starts_with('0');
        !part.is_empty() && !has_leading_zero && part.bytes().all(|byte| byte.is_ascii_digit())
    };
    // 2.999 is kept for examples.
    let has_root = text.starts_with("1.") || (text.starts_with("2.") && !text.starts_with("2.999"));
    text.len() <= LONG_TEXT_BYTES && has_root && text.split('.').all(is_number)
}

/// DICOM's keywords for `tags`, such as `PatientName`.
fn names(tags: &[Tag]) -> String {
    let entries = tags.iter().filter_map(|&tag| StandardDataDictionary.by_tag(tag));
    entries.map(|entry| entry.alias).collect::<Vec<_>>().join(", ")
}
