//! Opening a source of readouts as the contents of a file.

use std::path::Path;
use std::sync::Arc;

use super::measured::MeasuredReadouts;
use super::measurement::Measurement;
use super::source::ReadoutSource;
use super::{assembly, cartesian, multiband, sequence, summary};
use crate::io::Variable;
use crate::mri::read::contents::{FileContents, ReadOptions, has_no_noise};
use crate::mri::read::dialect::Dialect;
use crate::mri::read::pulseq::Pulseq;
use crate::mri::read::summary::Summary;
use crate::mri::{Metadata, StoredScan};
use crate::{Complex32, NDArray, Result};

/// The contents of the file at `path`, which is of `dialect`, and whose readouts `source` decodes.
///
/// Only their headers are read, unless those leave it open whether the scan is multi-band.
pub(in crate::mri::read) fn open(
    path: &Path,
    dialect: Dialect,
    source: impl ReadoutSource + 'static,
) -> Result<Box<dyn FileContents>> {
    contents_of(dialect, Measurement::new(path, Box::new(source))?)
}

/// The contents of a file of `dialect` that has the readouts of `measurement`.
fn contents_of(dialect: Dialect, mut measurement: Measurement) -> Result<Box<dyn FileContents>> {
    multiband::recognise(&mut measurement)?;
    let embedded = cartesian::embedded_rows(&measurement);
    measurement.use_for_image(&embedded);
    Ok(Box::new(ReadoutFile { dialect, measurement: Arc::new(measurement), embedded }))
}

/// The contents of a file of readouts.
struct ReadoutFile {
    dialect: Dialect,
    measurement: Arc<Measurement>,
    /// The rows of the calibration lines that have been made lines of the image too.
    embedded: Vec<usize>,
}

impl FileContents for ReadoutFile {
    fn measured_readouts(&self) -> Option<MeasuredReadouts> {
        Some(MeasuredReadouts::new(&self.measurement, &self.embedded))
    }

    fn data(&self) -> Result<Variable> {
        let kspace = self.scan(ReadOptions { takes_unplaced: true, ..ReadOptions::default() })?.kspace;
        let long_axes: Vec<usize> = kspace.shape().iter().copied().filter(|&len| len > 1).collect();
        kspace.with_shape(&long_axes)
    }

    fn metadata(&self) -> Metadata {
        let header = &self.measurement.header;
        header.metadata_with(self.measurement.image_encoding().unwrap_or(&header.encodings[0]))
    }

    fn noise(&self) -> Result<NDArray<Complex32>> {
        let noise = self.measurement.read_noise()?;
        if noise.is_empty() { Err(has_no_noise()) } else { Ok(noise) }
    }

    fn noise_dwell_time_us(&self) -> Option<f32> {
        self.measurement.noise_dwell_time_us()
    }

    fn summary(&self) -> Summary {
        summary::summarise(&self.measurement, self.dialect)
    }

    fn with_sequence(&self, sequence: &Pulseq) -> Result<Box<dyn FileContents>> {
        contents_of(self.dialect, sequence::adapt(&self.measurement, sequence)?)
    }

    fn scan(&self, options: ReadOptions) -> Result<StoredScan> {
        assembly::scan(&self.measurement, self.dialect, options)
    }
}
