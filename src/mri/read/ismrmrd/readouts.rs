//! A table of readouts with its header: which of them are used, and reading their samples.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use super::counters::Counters;
use super::records::Head;
use super::reference;
use super::table::Table;
use crate::io::File;
use crate::mri::read::header::{self, Encoding, Header};
use crate::{Complex32, Error, NDArray, Order, Result};

/// More would not make their covariance noticeably better.
const MOST_NOISE_SAMPLES: usize = 1 << 18;

pub(super) struct Readouts {
    pub path: PathBuf,
    pub table: Table,
    pub header: Header,
    pub heads: Vec<Head>,
    /// The channel count of most image readouts. Those with another, such as the body coil's, are set aside.
    pub coils: usize,
    /// What was chosen on opening it.
    pub remarks: Vec<String>,
}

impl Readouts {
    pub fn open(file: &File, group: &str) -> Result<Self> {
        let header = header::read(file, &format!("{group}/xml"))?;
        let table = Table::open(file.path(), &format!("{group}/data"))?;
        let heads = table.heads()?;
        let coils = commonest_channel_count(&heads);
        let mut readouts = Self { path: file.path().to_owned(), table, header, heads, coils, remarks: Vec::new() };
        for row in reference::embedded_rows(&readouts) {
            readouts.heads[row].use_for_image();
        }
        Ok(readouts)
    }

    /// The rows with the scan's coils that are `wanted`.
    pub fn rows(&self, wanted: impl Fn(&Head) -> bool) -> Vec<usize> {
        let is_wanted = |head: &Head| usize::from(head.active_channels) == self.coils && wanted(head);
        (0..self.heads.len()).filter(|&row| is_wanted(&self.heads[row])).collect()
    }

    /// Gives `visit` the place of each of `rows`, which ascend, with a coil and all of its samples.
    pub fn each_coil(&self, rows: &[usize], visit: &mut dyn FnMut(usize, usize, &[Complex32])) -> Result<()> {
        self.table.samples(rows, &mut |place, numbers| {
            let row = rows[place];
            let samples = self.heads[row].samples();
            if numbers.len() != 2 * self.coils * samples {
                return Err(Error::file(
                    &self.path,
                    format!(
                        "readout {row} has {} numbers for {} channels of {samples} samples",
                        numbers.len(),
                        self.coils
                    ),
                ));
            }
            for (coil, samples) in bytemuck::cast_slice(numbers).chunks_exact(samples.max(1)).enumerate() {
                visit(place, coil, samples);
            }
            Ok(())
        })
    }

    /// Gives `visit` the place of each of `rows`, which ascend, with the energy in all coils of each sample that it keeps.
    pub fn each_energy(&self, rows: &[usize], visit: &mut dyn FnMut(usize, &[f64])) -> Result<()> {
        let mut energies = Vec::new();
        self.each_coil(rows, &mut |place, coil, samples| {
            let kept = &samples[self.heads[rows[place]].kept()];
            if coil == 0 {
                energies = vec![0.0; kept.len()];
            }
            for (energy, sample) in energies.iter_mut().zip(kept) {
                *energy += f64::from(sample.re).powi(2) + f64::from(sample.im).powi(2);
            }
            if coil + 1 == self.coils {
                visit(place, &energies);
            }
        })
    }

    /// Whether any sample of `rows` is not 0. It reads no further than it must.
    pub fn have_signal(&self, rows: &[usize]) -> Result<bool> {
        let mut has_signal = false;
        for some in rows.chunks(16) {
            self.each_energy(some, &mut |_, energies| has_signal |= energies.iter().any(|&energy| energy != 0.0))?;
            if has_signal {
                break;
            }
        }
        Ok(has_signal)
    }

    pub fn counters(&self, rows: &[usize], sorts_slices: bool) -> Counters {
        Counters::new(rows.iter().map(|&row| (self.heads[row].counts(), self.heads[row].pose())), sorts_slices)
    }

    /// Coils × samples.
    pub fn noise(&self) -> Result<NDArray<Complex32>> {
        let mut rows = Vec::new();
        let mut count = 0;
        for row in self.rows(Head::is_noise) {
            if count < MOST_NOISE_SAMPLES {
                rows.push(row);
                count += self.heads[row].kept().len();
            }
        }
        let mut by_coil = vec![Vec::new(); self.coils];
        self.each_coil(&rows, &mut |place, coil, samples| {
            by_coil[coil].extend_from_slice(&samples[self.heads[rows[place]].kept()]);
        })?;
        NDArray::from_vec(([self.coils, count], Order::RowMajor), by_coil.concat())
    }

    /// The one that the image readouts are in.
    pub fn encoding(&self) -> Result<&Encoding> {
        let spaces = self.rows(Head::is_image).into_iter().map(|row| self.heads[row].encoding_space_ref);
        match Vec::from_iter(BTreeSet::from_iter(spaces))[..] {
            [number] => self.header.encodings.get(usize::from(number)).ok_or_else(|| {
                Error::invalid(format!(
                    "its readouts are in encoding space {number}, which its header does not describe"
                ))
            }),
            ref several => Err(Error::invalid(format!(
                "its readouts are in {} encoding spaces, and several encoding spaces are not reconstructed",
                several.len()
            ))),
        }
    }

    /// Remarks on the readouts that serve neither the image, nor its maps, nor whitening.
    pub fn left_out(&self) -> Vec<String> {
        let mut by_reason = BTreeMap::new();
        let mut other_slices = BTreeSet::new();
        let mut other_images = 0;
        for head in &self.heads {
            let channels = usize::from(head.active_channels);
            let reason = match head.other_purpose() {
                Some(purpose) => format!("for {purpose}"),
                None if head.kept().is_empty() => "without samples".to_owned(),
                None if channels == self.coils => continue,
                None if head.is_noise() => format!("of noise with {channels} channels"),
                None if head.is_only_calibration() => format!("for calibration with {channels} channels"),
                None => {
                    other_images += 1;
                    other_slices.insert(usize::from(head.idx.slice));
                    continue;
                }
            };
            *by_reason.entry(reason).or_insert(0) += 1;
        }

        let mut remarks = Vec::new();
        if other_images > 0 {
            remarks.push(format!(
                "warning: {other_images} image readouts, of slice {}, have another number of channels than {}, and are left out",
                super::completeness::listed(other_slices),
                self.coils
            ));
        }
        if !by_reason.is_empty() {
            let counts: Vec<String> = by_reason.iter().map(|(reason, count)| format!("{count} {reason}")).collect();
            remarks.push(format!("some readouts are unused: {}", counts.join(", ")));
        }
        remarks
    }
}

fn commonest_channel_count(heads: &[Head]) -> usize {
    let mut counts = BTreeMap::new();
    for head in heads.iter().filter(|head| head.is_image()) {
        *counts.entry(head.active_channels).or_insert(0) += 1;
    }
    let commonest = counts.into_iter().max_by_key(|&(_, count)| count).map(|(channels, _)| channels);
    commonest.or(heads.first().map(|head| head.active_channels)).unwrap_or(0).into()
}
