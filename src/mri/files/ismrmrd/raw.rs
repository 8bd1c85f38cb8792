//! A table of readouts: what each is for, and whether their kind can be reconstructed.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::PathBuf;
use std::sync::Arc;

use super::counters::{Counters, SLICE};
use super::geometry::geometry;
use super::records::Head;
use super::table::Table;
use super::{cartesian, non_cartesian};
use crate::io::{File, Variable};
use crate::mri::StoredScan;
use crate::mri::files::header::{self, Encoding};
use crate::mri::files::{Choices, Dialect, Source, Summary};
use crate::{Complex32, Error, NDArray, Order, Result};

/// More would not make their covariance noticeably better.
const MOST_NOISE_SAMPLES: usize = 1 << 18;

pub(super) struct Readouts {
    pub path: PathBuf,
    pub table: Table,
    pub heads: Vec<Head>,
    /// That of most image readouts. Those with another number of channels, such as the body coil's, are set aside.
    pub coils: usize,
    encodings: Vec<Encoding>,
}

pub(super) fn open(file: &File, group: &str) -> Result<Box<dyn Source>> {
    let (encodings, table) =
        (header::read(file, &format!("{group}/xml"))?, Table::open(file.path(), &format!("{group}/data"))?);
    let (heads, mut channels) = (table.heads()?, BTreeMap::new());
    heads
        .iter()
        .filter(|head| head.is_image())
        .for_each(|head| *channels.entry(head.active_channels).or_insert(0) += 1);
    let commonest = channels.into_iter().max_by_key(|&(_, count)| count).map(|(channels, _)| channels);
    let coils = commonest.or(heads.first().map(|head| head.active_channels)).unwrap_or(0).into();
    Ok(Box::new(Arc::new(Readouts { path: file.path().to_owned(), table, heads, coils, encodings })))
}

impl Readouts {
    /// Those with the scan's coils that are `wanted`.
    pub fn rows(&self, wanted: impl Fn(&Head) -> bool) -> Vec<usize> {
        let is_wanted = |head: &Head| usize::from(head.active_channels) == self.coils && wanted(head);
        (0..self.heads.len()).filter(|&row| is_wanted(&self.heads[row])).collect()
    }

    /// Gives `visit` the place of each of `rows`, which ascend, with a coil and all of its samples.
    pub fn each_coil(&self, rows: &[usize], visit: &mut dyn FnMut(usize, usize, &[Complex32])) -> Result<()> {
        self.table.samples(rows, &mut |place, numbers| {
            let (row, samples) = (rows[place], self.heads[rows[place]].samples());
            if numbers.len() != 2 * self.coils * samples {
                let (found, coils) = (numbers.len(), self.coils);
                return Err(Error::file(
                    &self.path,
                    format!("readout {row} has {found} numbers for {coils} channels of {samples} samples"),
                ));
            }
            let coils = bytemuck::cast_slice(numbers).chunks_exact(samples.max(1));
            coils.enumerate().for_each(|(coil, samples)| visit(place, coil, samples));
            Ok(())
        })
    }

    fn counters(&self, rows: &[usize], sorts_slices: bool) -> Counters {
        Counters::new(rows.iter().map(|&row| (self.heads[row].counts(), self.heads[row].pose())), sorts_slices)
    }

    fn noise(&self) -> Result<NDArray<Complex32>> {
        let (mut rows, mut starts, mut count) = (self.rows(Head::is_noise), Vec::new(), 0);
        rows.retain(|&row| {
            starts.push(count);
            let has_room = count < MOST_NOISE_SAMPLES;
            count += if has_room { self.heads[row].kept().len() } else { 0 };
            has_room
        });
        let mut noise = NDArray::zeros(([self.coils, count], Order::RowMajor))?;
        let slots = noise.host_mut()?.into_slice().expect("a new array has no gaps");
        self.each_coil(&rows, &mut |place, coil, samples| {
            let kept = &samples[self.heads[rows[place]].kept()];
            slots[coil * count + starts[place]..][..kept.len()].copy_from_slice(kept);
        })?;
        Ok(noise)
    }

    /// Whether the trajectories of some of `rows` are even steps along x, as those of a Cartesian scan are.
    fn are_straight(&self, rows: &[usize]) -> Result<bool> {
        let (some, mut are_straight) = (Vec::from_iter(rows.iter().copied().step_by(rows.len() / 16 + 1)), true);
        self.table.trajectories(&some, &mut |place, numbers| {
            let head = &self.heads[some[place]];
            let points: Vec<&[f32]> = numbers
                .chunks_exact(head.trajectory_dimensions.into())
                .take(head.kept().end)
                .skip(head.kept().start)
                .collect();
            if let [first, .., last] = points[..] {
                let step = (last[0] - first[0]) / (points.len() - 1) as f32;
                let is_on_line = |(point, count): (&&[f32], u16)| {
                    (point[0] - first[0] - step * f32::from(count)).hypot(point[1] - first[1]) <= 0.1 * step.abs()
                };
                are_straight &= points.iter().zip(0..=u16::MAX).all(is_on_line);
            }
            Ok(())
        })?;
        Ok(are_straight)
    }

    /// The one that all the signal is in.
    fn encoding(&self) -> Result<&Encoding> {
        let rows = self.rows(|head| head.is_image() || head.is_calibration());
        let used: Vec<u16> =
            BTreeSet::from_iter(rows.into_iter().map(|row| self.heads[row].encoding_space_ref)).into_iter().collect();
        match used[..] {
            [number] => self.encodings.get(usize::from(number)).ok_or_else(|| {
                Error::invalid(format!(
                    "its readouts are in encoding space {number}, which its header does not describe"
                ))
            }),
            _ => Err(Error::invalid(format!(
                "its readouts are in {} encoding spaces, and several encoding spaces are not reconstructed",
                used.len()
            ))),
        }
    }
}

/// Whether readouts without a trajectory lie on the grid, with any doubt about their image.
fn check_cartesian(encoding: &Encoding) -> Result<Option<String>> {
    let fault = match (&encoding.trajectory[..], encoding.ramp_time) {
        ("cartesian", _) => return Ok(None),
        ("epi", Some(ramp)) if ramp <= encoding.delay_time => return Ok(Some("EPI ghosts are not corrected".into())),
        ("epi", Some(_)) => "it is ramp-sampled EPI".to_owned(),
        ("epi", None) => "it is EPI that may be ramp-sampled".to_owned(),
        (other, _) => format!("its trajectory is '{}'", other.escape_debug()),
    };
    Err(Error::invalid(format!(
        "{fault}, which is not reconstructed unless the readouts come with their samples' positions"
    )))
}

impl Source for Arc<Readouts> {
    fn data(&self) -> Result<Variable> {
        let kspace = self.scan(Choices::default())?.kspace;
        kspace.clone().with_shape(&kspace.shape().iter().copied().filter(|&len| len > 1).collect::<Vec<_>>())
    }

    fn summary(&self) -> Summary {
        let (encoding, rows) = (self.encoding().unwrap_or(&self.encodings[0]), self.rows(Head::is_image));
        let (heads, counters) = (|| rows.iter().map(|&row| &self.heads[row]), self.counters(&rows, false));
        let averages = HashSet::<u16>::from_iter(heads().map(|head| head.idx.average)).len();
        let mut sampling = vec![encoding.trajectory.clone(), format!("{} readouts", rows.len())];
        if encoding.trajectory == "cartesian" && !rows.is_empty() {
            let lines = HashSet::<_>::from_iter(heads().map(|head| (head.counts(), head.steps()))).len() as f64;
            let all: f64 =
                counters.lengths().iter().chain(&encoding.encoded.matrix[1..]).map(|&len| len as f64).product();
            sampling.push(format!("{:.0}% of the lines", 100.0 * lines / all));
        }
        let [noise, calibration] =
            [self.rows(Head::is_noise), self.rows(|head| head.is_calibration() && !head.is_image())]
                .map(|rows| rows.len());
        let others = [
            (noise, "for noise"),
            (calibration, "for calibration only"),
            (self.heads.len() - rows.len() - noise - calibration, "unused"),
        ];
        sampling
            .extend(others.into_iter().filter(|&(count, _)| count > 0).map(|(count, what)| format!("{count} {what}")));
        sampling.extend((self.encodings.len() > 1).then(|| format!("{} encoding spaces", self.encodings.len())));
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
        let (encoding, counters) = (self.encoding()?, self.counters(&rows, choices.sorts_slices));
        let has_positions = rows.iter().all(|&row| self.heads[row].trajectory_dimensions > 1);
        // Some writers give the number of slices as the matrix's depth.
        let (step, slices) = (self.heads[rows[0]].steps()[1], counters.lengths()[SLICE]);
        let is_flat = rows.iter().all(|&row| self.heads[row].steps()[1] == step)
            && [1, slices].contains(&encoding.encoded.matrix[2]);
        let encoding = &if is_flat && (slices > 1 || !has_positions) {
            encoding.clone().flattened(step)
        } else {
            encoding.clone()
        };
        let mut scan = if has_positions && (encoding.trajectory != "cartesian" || !self.are_straight(&rows)?) {
            non_cartesian::scan(self, encoding, &counters, rows, choices.units)?
        } else {
            let doubt = check_cartesian(encoding)?;
            let mut scan = cartesian::scan(self, encoding, &counters, &rows)?;
            scan.remarks.extend(doubt);
            scan
        };
        match self.noise()? {
            noise if noise.shape()[1] >= 2 * self.coils => scan.noise = Some(noise),
            noise if !noise.is_empty() => {
                scan.remarks.push(format!("{} noise samples are too few to whiten with", noise.shape()[1]))
            }
            _ => {}
        }
        // The FFT puts the centre of the field of view at index N / 2, and then the image is cropped.
        let (grid, size) =
            (scan.size.clone().unwrap_or(encoding.grid().to_vec()), scan.crop.unwrap_or(encoding.recon.matrix));
        let middle = [0, 1, 2].map(|axis| grid[axis].max(size[axis]) / 2 - grid[axis].saturating_sub(size[axis]) / 2);
        if let Some((geometry, doubt)) =
            encoding.recon.voxel_size().map(|steps| geometry(steps, middle, &counters.poses))
        {
            scan.geometry = Some(geometry);
            scan.remarks.extend(doubt.filter(|_| choices.sorts_slices).map(String::from));
        }
        Ok(scan)
    }
}
