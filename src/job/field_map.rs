//! A job's settings for correcting off-resonance.

use super::{ArrayPath, Job};

/// What the user has set of the field map.
#[derive(Clone, Debug, Default)]
pub(super) struct FieldMapSettings {
    pub file: Option<ArrayPath>,
    pub dwell: Option<f64>,
    pub tolerance: Option<f64>,
}

impl Job {
    /// Corrects the off-resonance of non-Cartesian data by a [field map](crate::mri::FieldMap) in a file. It is in hertz, and has the
    /// axes that the image would have in a file of that format, of which only those of space are needed.
    pub fn field_map(mut self, hertz: impl Into<ArrayPath>) -> Self {
        self.field_map.file = Some(hertz.into());
        self
    }

    /// Sets the `seconds` from one sample to the next, for a [field map](Self::field_map). By default they are a scanner's file's own.
    pub fn dwell(mut self, seconds: f64) -> Self {
        self.field_map.dwell = Some(seconds);
        self
    }

    /// Sets the error that is allowed in the phase factors of a [field map](Self::field_map), from 1e-5 to 1e-3. By default it is 1e-4.
    pub fn field_map_tolerance(mut self, tolerance: f64) -> Self {
        self.field_map.tolerance = Some(tolerance);
        self
    }
}
