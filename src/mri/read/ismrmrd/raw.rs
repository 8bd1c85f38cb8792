//! From a table of readouts to a scan: whether their kind can be reconstructed, and where its image lies.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::counters::{Counters, SLICE};
use super::geometry::{Pose, geometry};
use super::positions::{self, Positions};
use super::readouts::Readouts;
use super::records::{CENTRE_COUNTERS, Head};
use super::{cartesian, completeness, echo, non_cartesian};
use crate::io::Variable;
use crate::mri::StoredScan;
use crate::mri::read::header::Encoding;
use crate::mri::read::{Choices, Dialect, Source, Summary};
use crate::{Error, Result};

impl Source for Arc<Readouts> {
    fn data(&self) -> Result<Variable> {
        let kspace = self.scan(Choices::default())?.kspace;
        kspace.clone().with_shape(&kspace.shape().iter().copied().filter(|&len| len > 1).collect::<Vec<_>>())
    }

    fn summary(&self) -> Summary {
        let encoding = self.encoding().unwrap_or(&self.header.encodings[0]);
        let rows = self.rows(Head::is_image);
        let heads = || rows.iter().map(|&row| &self.heads[row]);
        let counters = self.counters(&rows, false);
        let averages = HashSet::<u16>::from_iter(heads().map(|head| head.idx.average)).len();

        let mut sampling = vec![encoding.trajectory.clone(), format!("{} readouts", rows.len())];
        if encoding.trajectory == "cartesian" && !rows.is_empty() {
            let lines = HashSet::<_>::from_iter(heads().map(|head| (head.counts(), head.steps()))).len() as f64;
            let matrix = flattened(self, &rows, encoding, &counters, true).encoded.matrix;
            let all: f64 = counters.lengths().iter().chain(&matrix[1..]).map(|&len| len as f64).product();
            sampling.push(format!("{:.0}% of the lines", 100.0 * lines / all));
        }
        let noise = self.rows(Head::is_noise).len();
        let calibration = self.rows(Head::is_only_calibration).len();
        let unused = self.heads.len() - rows.len() - noise - calibration;
        for (count, what) in [(noise, "for noise"), (calibration, "for calibration only"), (unused, "unused")] {
            if count > 0 {
                sampling.push(format!("{count} {what}"));
            }
        }
        if self.header.encodings.len() > 1 {
            sampling.push(format!("{} encoding spaces", self.header.encodings.len()));
        }
        Summary {
            dialect: Dialect::Ismrmrd,
            has_images: false,
            matrix: encoding.encoded.matrix,
            recon_matrix: encoding.recon.matrix,
            field_of_view: encoding.recon.stated_field_of_view(),
            coils: self.coils,
            counters: (averages > 1).then_some(("average", averages)).into_iter().chain(counters.listed()).collect(),
            sampling,
        }
    }

    fn scan(&self, choices: Choices) -> Result<StoredScan> {
        let rows = self.rows(Head::is_image);
        if rows.is_empty() || self.coils == 0 {
            return Err(Error::invalid(format!("none of its {} readouts is image data", self.heads.len())));
        }
        let counters = self.counters(&rows, choices.sorts_slices);
        counters.check_filling()?;
        if !self.have_signal(&rows)? {
            return Err(Error::invalid(format!("every sample of its {} image readouts is zero", rows.len())));
        }

        let positions = positions::read(self, self.encoding()?, &rows)?;
        let is_cartesian = !matches!(positions, Positions::OffGrid);
        let encoding = &flattened(self, &rows, self.encoding()?, &counters, is_cartesian);
        let movement = check_planes(self, &rows, encoding, &counters)?;
        let mut scan = if is_cartesian {
            cartesian::scan(self, encoding, &counters, &rows, &positions)?
        } else {
            non_cartesian_scan(self, encoding, &counters, &rows, choices)?
        };
        scan.remarks.splice(..0, self.remarks.iter().cloned().chain(self.left_out()));
        scan.remarks.extend(movement);
        completeness::remark_on_counters(&mut scan, encoding, &counters);

        let noise = self.noise()?;
        if noise.shape()[1] >= 2 * self.coils {
            scan.noise = Some(noise);
        } else if !noise.is_empty() {
            scan.remarks.push(format!("{} noise samples are too few to whiten with", noise.shape()[1]));
        }
        set_geometry(&mut scan, self, encoding, &counters, choices);
        Ok(scan)
    }
}

fn non_cartesian_scan(
    readouts: &Arc<Readouts>,
    encoding: &Encoding,
    counters: &Counters,
    rows: &[usize],
    choices: Choices,
) -> Result<StoredScan> {
    // Siemens' converter states no centre for the partitions of a stack, which partial Fourier moves off the middle.
    let mut encoding = encoding.clone();
    let partition = usize::from(readouts.heads[rows[0]].idx.user[CENTRE_COUNTERS[1]]);
    if readouts.header.is_siemens && (1..encoding.encoded.matrix[2]).contains(&partition) {
        encoding.centres[1] = Some(partition);
    }

    let mut scan = non_cartesian::scan(readouts, &encoding, counters, rows.to_vec(), choices.units)?;
    let calibration = readouts.rows(Head::is_only_calibration).len();
    if calibration > 0 {
        scan.remarks.push(format!("{calibration} readouts for calibration are unused, as the scan is not Cartesian"));
    }
    scan.remarks.extend(echo::check_trajectory(readouts, rows)?);
    completeness::remark_on_shots(&mut scan, &encoding, rows.iter().map(|&row| &readouts.heads[row]));
    completeness::remark_on_readouts(&mut scan, counters, rows.iter().map(|&row| &readouts.heads[row]));
    Ok(scan)
}

/// With a depth of 1 if the scan is 2-D. Some writers give the number of slices as its depth, and Siemens gives Pulseq scans 2.
fn flattened(
    readouts: &Readouts,
    rows: &[usize],
    encoding: &Encoding,
    counters: &Counters,
    is_cartesian: bool,
) -> Encoding {
    let step = readouts.heads[rows[0]].steps()[1];
    let slices = counters.lengths()[SLICE];
    let depth = encoding.encoded.matrix[2];
    let recon_depth = encoding.recon.matrix[2];
    // A trajectory can fill a volume without any second encoding step.
    let is_depth_of_plane = if is_cartesian {
        [1, 2, slices].contains(&depth) || recon_depth == 1
    } else {
        (slices > 1 && [1, slices].contains(&depth)) || (depth == 2 && recon_depth <= 2)
    };
    if is_depth_of_plane && rows.iter().all(|&row| readouts.heads[row].steps()[1] == step) {
        encoding.clone().flattened(step, slices)
    } else {
        encoding.clone()
    }
}

/// Refuses slices that only their positions tell apart, and remarks on one that moves.
fn check_planes(
    readouts: &Readouts,
    rows: &[usize],
    encoding: &Encoding,
    counters: &Counters,
) -> Result<Option<String>> {
    let thickness = encoding.recon.field_of_view[2].max(1.0);
    let mut firsts = HashMap::new();
    let mut moved = None;
    for &row in rows {
        let head = &readouts.heads[row];
        let first = *firsts.entry((head.counts(), head.steps(), head.idx.average)).or_insert(row);
        if first != row && readouts.heads[first].pose().is_apart_from(&head.pose(), thickness) {
            return Err(Error::invalid(format!(
                "its readouts {first} and {row} have the same counters, but their positions are those of two slices"
            )));
        }
        let slice = counters.frame(head.counts())[SLICE];
        if moved.is_none() && counters.poses[slice].is_apart_from(&head.pose(), thickness) {
            moved = Some(slice);
        }
    }
    Ok(moved.map(|slice| format!("the position of slice {slice} changes during the scan, and only its first is kept")))
}

fn set_geometry(
    scan: &mut StoredScan,
    readouts: &Readouts,
    encoding: &Encoding,
    counters: &Counters,
    choices: Choices,
) {
    let Some(steps) = encoding.recon.voxel_size() else { return };
    let grid = scan.size.clone().unwrap_or(encoding.grid().to_vec());
    let size = scan.crop.unwrap_or(encoding.recon.matrix);
    // The FFT puts the centre of the field of view at index N / 2, and then the image is cropped.
    let middle = [0, 1, 2].map(|axis| grid[axis].max(size[axis]) / 2 - grid[axis].saturating_sub(size[axis]) / 2);

    // Siemens' Fourier sign is the opposite of ours, so its images run against each direction that is encoded.
    let encoded_axes = if size[2] > 1 { 3 } else { 2 };
    let reversed_axes = if readouts.header.is_siemens { encoded_axes } else { 0 };
    let poses: Vec<Pose> = counters.poses.iter().map(|pose| pose.reversed(reversed_axes)).collect();
    let (geometry, doubt) = geometry(steps, middle, &poses);
    scan.geometry = Some(geometry);
    scan.remarks.extend(doubt.filter(|_| choices.sorts_slices).map(String::from));
}
