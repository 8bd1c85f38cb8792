//! The one scale on which a series stores its values as whole numbers, and the window that viewers first show.
//!
//! An MR image has no Rescale Slope of its own in the standard. Viewers that apply one round its results, and show values as small as
//! those of raw data as black. So the window is in stored numbers, and the slope is where only those who want the values look for it.

use std::f64::consts::PI;

use dicom_core::VR;
use dicom_dictionary_std::tags;

use super::attributes::Attributes;

/// The stored number of the greatest magnitude. Programs that take all 16-bit pixels to be signed then read them right.
const GREATEST_STORED: f64 = i16::MAX as f64;
/// The share of the values that lies inside the window, so that a few bright ones do not darken the rest.
const SHARE_IN_WINDOW: f64 = 0.995;
/// A magnitude's bin is its `f32` without this many low bits, so a bin is less than 1% wide.
const DROPPED_BITS: u32 = 16;
const BINS: usize = 1 << (31 - DROPPED_BITS);

/// How the magnitudes of the values so far are distributed. It does not depend on the sequence in which they came.
pub(super) struct Histogram {
    /// How many values other than 0 are in each bin.
    counts: Vec<u64>,
    greatest: f32,
    has_negative: bool,
    not_finite: u64,
}

impl Default for Histogram {
    fn default() -> Self {
        Self { counts: vec![0; BINS], greatest: 0.0, has_negative: false, not_finite: 0 }
    }
}

impl Histogram {
    pub fn add(&mut self, values: &[f32]) {
        for &value in values {
            if !value.is_finite() {
                self.not_finite += 1;
            } else if value != 0.0 {
                self.counts[(value.abs().to_bits() >> DROPPED_BITS) as usize] += 1;
                self.greatest = self.greatest.max(value.abs());
                self.has_negative |= value < 0.0;
            }
        }
    }

    /// The scale that holds all the values.
    pub fn scale(&self) -> Scale {
        if self.greatest == 0.0 {
            return Scale { slope: 1.0, white: GREATEST_STORED, is_signed: false, units: NO_UNITS };
        }
        let slope = f64::from(self.greatest) / GREATEST_STORED;
        let white = (f64::from(self.end_of_window()) / slope).ceil().clamp(1.0, GREATEST_STORED);
        Scale { slope, white, is_signed: self.has_negative, units: NO_UNITS }
    }

    /// What there is to say of values that no scale holds.
    pub fn remark(&self) -> Option<String> {
        (self.not_finite > 0).then(|| format!("{} values are NaN or infinite, and are written as 0", self.not_finite))
    }

    /// The magnitude that all but the brightest values are below.
    fn end_of_window(&self) -> f32 {
        let wanted = SHARE_IN_WINDOW * self.counts.iter().sum::<u64>() as f64;
        let mut below = 0;
        for (bin, count) in self.counts.iter().enumerate() {
            below += count;
            if below as f64 >= wanted {
                return f32::from_bits((bin as u32 + 1) << DROPPED_BITS);
            }
        }
        self.greatest
    }
}

/// Units as the Unified Code for Units of Measure (UCUM) has them.
#[derive(Clone, Copy)]
struct Units {
    code: &'static str,
    meaning: &'static str,
}

const NO_UNITS: Units = Units { code: "1", meaning: "no units" };
const RADIANS: Units = Units { code: "rad", meaning: "radian" };

/// How values become stored numbers, and how those are shown.
#[derive(Clone, Copy)]
pub(super) struct Scale {
    /// The value that a stored 1 stands for.
    slope: f64,
    /// The stored number that is shown as white. Black is 0, or the opposite of this if there are negative numbers.
    white: f64,
    is_signed: bool,
    units: Units,
}

impl Scale {
    /// The scale from -π to π.
    pub const OF_PHASE: Self =
        Self { slope: PI / GREATEST_STORED, white: GREATEST_STORED, is_signed: true, units: RADIANS };

    /// The 16 bits that stand for `value`.
    pub fn stored(&self, value: f32) -> u16 {
        let number = if value.is_finite() { (f64::from(value) / self.slope).round() as i16 } else { 0 };
        number.cast_unsigned()
    }

    /// Says in `attributes` how pixels are stored and shown, and what they stand for.
    pub fn describe(&self, attributes: &mut Attributes) {
        attributes.put(tags::SAMPLES_PER_PIXEL, VR::US, 1u16);
        attributes.put(tags::PHOTOMETRIC_INTERPRETATION, VR::CS, "MONOCHROME2");
        attributes.put(tags::BITS_ALLOCATED, VR::US, 16u16);
        attributes.put(tags::BITS_STORED, VR::US, 16u16);
        attributes.put(tags::HIGH_BIT, VR::US, 15u16);
        attributes.put(tags::PIXEL_REPRESENTATION, VR::US, u16::from(self.is_signed));

        let black = if self.is_signed { -self.white } else { 0.0 };
        attributes.decimals(tags::WINDOW_CENTER, [(black + self.white + 1.0) / 2.0]);
        attributes.decimals(tags::WINDOW_WIDTH, [self.white - black + 1.0]);

        attributes.sequence(tags::REAL_WORLD_VALUE_MAPPING_SEQUENCE, self.mapping());
        // dcm2niix passes over that mapping, but reads the slope where an enhanced MR image has it.
        let mut transformation = Attributes::new();
        transformation.decimals(tags::RESCALE_INTERCEPT, [0.0]);
        transformation.decimals(tags::RESCALE_SLOPE, [self.slope]);
        transformation.put(tags::RESCALE_TYPE, VR::LO, "US");
        attributes.sequence(tags::PIXEL_VALUE_TRANSFORMATION_SEQUENCE, transformation);
    }

    /// The standard's way to say what the stored numbers stand for.
    fn mapping(&self) -> Attributes {
        let mut units = Attributes::new();
        units.put(tags::CODE_VALUE, VR::SH, self.units.code);
        units.put(tags::CODING_SCHEME_DESIGNATOR, VR::SH, "UCUM");
        units.put(tags::CODE_MEANING, VR::LO, self.units.meaning);

        let mut mapping = Attributes::new();
        mapping.put(tags::LUT_EXPLANATION, VR::LO, "The values of the image");
        mapping.put(tags::LUT_LABEL, VR::SH, "larmor");
        mapping.sequence(tags::MEASUREMENT_UNITS_CODE_SEQUENCE, units);
        if self.is_signed {
            mapping.put(tags::REAL_WORLD_VALUE_FIRST_VALUE_MAPPED, VR::SS, -i16::MAX);
            mapping.put(tags::REAL_WORLD_VALUE_LAST_VALUE_MAPPED, VR::SS, i16::MAX);
        } else {
            mapping.put(tags::REAL_WORLD_VALUE_FIRST_VALUE_MAPPED, VR::US, 0u16);
            mapping.put(tags::REAL_WORLD_VALUE_LAST_VALUE_MAPPED, VR::US, i16::MAX.cast_unsigned());
        }
        mapping.put(tags::REAL_WORLD_VALUE_INTERCEPT, VR::FD, 0.0);
        mapping.put(tags::REAL_WORLD_VALUE_SLOPE, VR::FD, self.slope);
        mapping
    }
}
