//! An opened source of readouts: choosing rows by what they are for, and reading their samples.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::frames::FrameTable;
use super::readout_header::ReadoutHeader;
use super::scan_header::{Encoding, ScanHeader};
use super::source::{ReadoutSource, RowVisitor};
use crate::mri::ReadoutPurpose;
use crate::{Complex32, Error, NDArray, Order, Result};

/// More noise samples would not make their covariance noticeably better.
const MOST_NOISE_SAMPLES: usize = 1 << 18;
/// The search for any signal reads so many readouts at a time, and mostly ends with the first.
const ROWS_PER_LOOK: usize = 16;

/// A source of readouts, with all of its headers in memory.
pub(super) struct Measurement {
    pub path: PathBuf,
    source: Box<dyn ReadoutSource>,
    pub header: ScanHeader,
    /// The header of each row. The scan's log shares them, and may outlive the source.
    pub readouts: Arc<Vec<ReadoutHeader>>,
    /// The channel count of most image readouts. Readouts with another, such as the body coil's, are set aside.
    pub coils: usize,
}

impl Measurement {
    /// Reads the headers of `source`, which is in the file at `path`.
    pub fn new(path: &Path, mut source: Box<dyn ReadoutSource>) -> Result<Self> {
        let readouts = source.readout_headers()?;
        let header = source.scan_header();
        let coils = commonest_channel_count(&readouts);
        Ok(Self { path: path.to_owned(), source, header, readouts: Arc::new(readouts), coils })
    }

    /// Makes the calibration lines in `rows` lines of the image too.
    pub fn use_for_image(&mut self, rows: &[usize]) {
        let readouts = Arc::make_mut(&mut self.readouts);
        for &row in rows {
            readouts[row].purpose = ReadoutPurpose::ImageAndCalibration;
        }
    }

    /// Makes the readouts in `rows` the single-band references of a multi-band scan.
    pub fn use_as_single_band(&mut self, rows: &[usize]) {
        let readouts = Arc::make_mut(&mut self.readouts);
        for &row in rows {
            readouts[row].purpose = ReadoutPurpose::SingleBandReference;
        }
    }

    /// The rows that have the scan's coils, and that `is_wanted` accepts.
    pub fn rows(&self, is_wanted: impl Fn(&ReadoutHeader) -> bool) -> Vec<usize> {
        let is_chosen = |readout: &ReadoutHeader| usize::from(readout.channels) == self.coils && is_wanted(readout);
        (0..self.readouts.len()).filter(|&row| is_chosen(&self.readouts[row])).collect()
    }

    /// The headers of `rows`.
    pub fn headers_of<'a>(&'a self, rows: &'a [usize]) -> impl Iterator<Item = &'a ReadoutHeader> + Clone {
        rows.iter().map(|&row| &self.readouts[row])
    }

    /// The frames that `rows` fill.
    pub fn frames(&self, rows: &[usize], sorts_slices: bool) -> FrameTable {
        FrameTable::new(self.headers_of(rows).map(|readout| (readout.frame_counters(), readout.plane)), sorts_slices)
    }

    /// The encoding that the image readouts have.
    pub fn image_encoding(&self) -> Result<&Encoding> {
        let rows = self.rows(ReadoutHeader::is_image);
        let numbers: BTreeSet<u16> = self.headers_of(&rows).map(|readout| readout.encoding).collect();
        let [number] = Vec::from_iter(&numbers)[..] else {
            return Err(Error::invalid(format!(
                "its readouts are in {} encoding spaces, and several encoding spaces are not reconstructed",
                numbers.len()
            )));
        };
        self.header.encodings.get(usize::from(*number)).ok_or_else(|| {
            Error::invalid(format!("its readouts are in encoding space {number}, which its header does not describe"))
        })
    }

    /// Gives `visit` the place of each of `rows`, which ascend, with the number of a coil and the samples that it keeps.
    pub fn each_coil(&self, rows: &[usize], visit: &mut dyn FnMut(usize, usize, &[Complex32])) -> Result<()> {
        self.source.read_samples(rows, &mut |place, numbers| {
            let row = rows[place];
            let readout = &self.readouts[row];
            let channels = usize::from(readout.channels);
            let len = usize::from(readout.samples);
            if numbers.len() != 2 * channels * len {
                let fault =
                    format!("readout {row} has {} numbers for {channels} channels of {len} samples", numbers.len());
                return Err(Error::file(&self.path, fault));
            }

            let samples: &[Complex32] = bytemuck::cast_slice(numbers);
            for (coil, of_coil) in samples.chunks_exact(len.max(1)).enumerate() {
                visit(place, coil, &of_coil[readout.kept()]);
            }
            Ok(())
        })
    }

    /// Gives `visit` the place of each of `rows`, which ascend, with the energy in all coils of each sample that it keeps.
    pub fn each_energy(&self, rows: &[usize], visit: &mut dyn FnMut(usize, &[f64])) -> Result<()> {
        let mut energies = Vec::new();
        self.each_coil(rows, &mut |place, coil, samples| {
            if coil == 0 {
                energies = vec![0.0; samples.len()];
            }
            for (energy, sample) in energies.iter_mut().zip(samples) {
                *energy += f64::from(sample.re).powi(2) + f64::from(sample.im).powi(2);
            }
            if coil + 1 == self.coils {
                visit(place, &energies);
            }
        })
    }

    /// Gives `visit` the place of each of `rows`, which ascend, with its samples as the source has them.
    pub fn each_as_measured(&self, rows: &[usize], visit: RowVisitor) -> Result<()> {
        self.source.read_samples(rows, visit)
    }

    /// Gives `visit` the place of each of `rows`, which ascend, with its trajectory as the source has it.
    pub fn each_trajectory(&self, rows: &[usize], visit: RowVisitor) -> Result<()> {
        self.source.read_trajectories(rows, visit)
    }

    /// Whether any sample of `rows` is not 0. It reads no further than it must.
    pub fn has_signal_in(&self, rows: &[usize]) -> Result<bool> {
        let mut has_signal = false;
        for some in rows.chunks(ROWS_PER_LOOK) {
            self.each_energy(some, &mut |_, energies| has_signal |= energies.iter().any(|&energy| energy != 0.0))?;
            if has_signal {
                break;
            }
        }
        Ok(has_signal)
    }

    /// Reads the samples of the noise readouts, as coils × samples, and as strong as they would be at the image's bandwidth.
    pub fn read_noise(&self) -> Result<NDArray<Complex32>> {
        let mut rows = Vec::new();
        let mut count = 0;
        for row in self.rows(ReadoutHeader::is_noise) {
            if count < MOST_NOISE_SAMPLES {
                rows.push(row);
                count += self.readouts[row].kept().len();
            }
        }

        let mut by_coil = vec![Vec::new(); self.coils];
        let image_dwell_time = self.readouts.iter().find(|readout| readout.is_image()).map(|first| first.dwell_time_us);
        self.each_coil(&rows, &mut |place, coil, samples| {
            // The noise's power is in proportion to the bandwidth. A dwell time that is not known is 0.
            let power_ratio = self.readouts[rows[place]].dwell_time_us / image_dwell_time.unwrap_or(0.0);
            let gain = if power_ratio.is_normal() && power_ratio > 0.0 { power_ratio.sqrt() } else { 1.0 };
            by_coil[coil].extend(samples.iter().map(|sample| sample * gain));
        })?;
        NDArray::from_vec(([self.coils, count], Order::RowMajor), by_coil.concat())
    }

    /// The dwell time in microseconds at which noise is as strong as what [`read_noise`](Self::read_noise) gives, if that is known.
    pub fn noise_dwell_time_us(&self) -> Option<f32> {
        match self.dwell_time_us(ReadoutHeader::is_noise) {
            Some(own) => Some(self.dwell_time_us(ReadoutHeader::is_image).unwrap_or(own)),
            None => self.header.usual_noise_dwell_time_us,
        }
    }

    /// The dwell time in microseconds of the first readout that `is_wanted` accepts, if it states one.
    pub fn dwell_time_us(&self, is_wanted: fn(&ReadoutHeader) -> bool) -> Option<f32> {
        let first = self.readouts.iter().find(|readout| is_wanted(readout))?;
        Some(first.dwell_time_us).filter(|&time| time.is_normal() && time > 0.0)
    }
}

/// The channel count that most image readouts have, or without any, that of the first noise readout or else the first of all.
fn commonest_channel_count(readouts: &[ReadoutHeader]) -> usize {
    let mut counts = BTreeMap::new();
    for readout in readouts.iter().filter(|readout| readout.is_image()) {
        *counts.entry(readout.channels).or_insert(0) += 1;
    }
    match counts.into_iter().max_by_key(|&(_, count)| count) {
        Some((channels, _)) => channels.into(),
        None => {
            let noise = readouts.iter().find(|readout| readout.is_noise());
            noise.or(readouts.first()).map_or(0, |first| first.channels.into())
        }
    }
}
