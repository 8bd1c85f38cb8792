//! Assembling scans from a source that is only in memory.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::*;
use crate::mri::read::contents::{FileContents, ReadOptions};
use crate::mri::{Dialect, ReadoutCounters, ReadoutPurpose, StoredScan};
use crate::{Complex32, Result};

const WIDTH: usize = 8;
const HEIGHT: usize = 6;
const COILS: usize = 2;

struct Row {
    header: ReadoutHeader,
    samples: Vec<Complex32>,
    trajectory: Vec<f32>,
}

struct InMemory {
    trajectory: TrajectoryKind,
    rows: Vec<Row>,
    /// How often the samples of a navigator have been asked for.
    navigator_reads: Arc<AtomicUsize>,
}

impl ReadoutSource for InMemory {
    fn scan_header(&self) -> ScanHeader {
        let space = Space { matrix: [WIDTH, HEIGHT, 1], field_of_view: [16.0, 12.0, 5.0] };
        let encoding =
            Encoding { encoded: space, recon: space, trajectory: self.trajectory.clone(), ..Encoding::default() };
        ScanHeader { encodings: vec![encoding], ..ScanHeader::default() }
    }

    fn readout_headers(&mut self) -> Result<Vec<ReadoutHeader>> {
        Ok(self.rows.iter().map(|row| row.header).collect())
    }

    fn read_samples(&self, rows: &[usize], visit: RowVisitor) -> Result<()> {
        assert!(rows.is_sorted(), "a source is promised ascending rows, and got {rows:?}");
        for (place, &row) in rows.iter().enumerate() {
            if self.rows[row].header.purpose == ReadoutPurpose::Navigator {
                self.navigator_reads.fetch_add(1, Ordering::Relaxed);
            }
            visit(place, bytemuck::cast_slice(&self.rows[row].samples))?;
        }
        Ok(())
    }

    fn read_trajectories(&self, rows: &[usize], visit: RowVisitor) -> Result<()> {
        for (place, &row) in rows.iter().enumerate() {
            assert!(self.rows[row].header.trajectory_columns > 0, "row {row} has no trajectory to ask for");
            visit(place, &self.rows[row].trajectory)?;
        }
        Ok(())
    }
}

impl InMemory {
    fn new(rows: Vec<Row>) -> Self {
        Self { trajectory: TrajectoryKind::Cartesian, rows, navigator_reads: Arc::default() }
    }

    fn open(self) -> Box<dyn FileContents> {
        open(Path::new("memory"), Dialect::Ismrmrd, self).unwrap()
    }

    fn scan(self) -> StoredScan {
        self.open().scan(ReadOptions::default()).unwrap()
    }
}

/// A sample that tells where it belongs. All are about as strong, so none is taken for an echo.
fn sample(x: usize, y: usize, coil: usize, slice: usize) -> Complex32 {
    Complex32::new((100 + x + WIDTH * coil) as f32, (y + HEIGHT * slice) as f32)
}

/// The whole line `y` of an axial `slice`.
fn line(y: usize, slice: usize) -> Row {
    let header = ReadoutHeader {
        purpose: ReadoutPurpose::Image,
        is_reversed: false,
        counters: ReadoutCounters { line: y as u16, slice: slice as u16, ..ReadoutCounters::default() },
        channels: COILS as u16,
        samples: WIDTH as u16,
        discarded_at_start: 0,
        discarded_at_end: 0,
        centre_sample: WIDTH as u16 / 2,
        encoding: 0,
        trajectory_columns: 0,
        plane: SlicePlane {
            centre: [0.0, 0.0, 5.0 * slice as f32],
            directions: [[1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0]],
        },
        dwell_time_us: 0.0,
        time_stamp: 0,
        physiology_time_stamps: [0; 3],
    };
    let samples = (0..COILS).flat_map(|coil| (0..WIDTH).map(move |x| sample(x, y, coil, slice))).collect();
    Row { header, samples, trajectory: Vec::new() }
}

fn whole_slice() -> Vec<Row> {
    (0..HEIGHT).map(|y| line(y, 0)).collect()
}

fn with_purpose(purpose: ReadoutPurpose) -> Row {
    let mut row = line(0, 0);
    row.header.purpose = purpose;
    row
}

/// Fails unless each sample of `scan` is what `expected` gives for its indices on the first three axes, its coil and its slice.
#[track_caller]
fn assert_kspace(scan: &StoredScan, expected: impl Fn([usize; 3], usize, usize) -> Complex32) {
    let kspace = scan.read().unwrap().kspace;
    let wanted = crate::NDArray::from_fn(kspace.shape(), |i| expected([i[0], i[1], i[2]], i[3], i[9])).unwrap();
    assert_eq!(kspace.to_vec().unwrap(), wanted.to_vec().unwrap());
}

#[test]
fn lines_are_placed_flipped_and_averaged() {
    let mut rows = vec![with_purpose(ReadoutPurpose::Noise)];
    for y in [3, 0, 5, 1, 4, 2] {
        for slice in [1, 0] {
            for (average, error) in [(0, -1.0), (1, 1.0)] {
                let mut row = line(y, slice);
                row.header.counters.average = average;
                row.samples = row.samples.iter().map(|sample| sample + error).collect();
                if y % 2 == 1 {
                    row.header.is_reversed = true;
                    for of_coil in row.samples.chunks_mut(WIDTH) {
                        of_coil.reverse();
                    }
                }
                rows.push(row);
            }
        }
    }
    let contents = InMemory::new(rows).open();
    assert_eq!(contents.summary().counters, [("average", 2), ("slice", 2)]);

    // Lines that run both ways are EPI's, whose correction would round the samples.
    let scan = contents.scan(ReadOptions { keeps_ghosts: true, ..ReadOptions::default() }).unwrap();
    assert_eq!(scan.kspace.shape(), [WIDTH, HEIGHT, 1, COILS, 1, 1, 1, 1, 1, 2]);
    assert_kspace(&scan, |[x, y, _], coil, slice| sample(x, y, coil, slice));
    assert_eq!(scan.noise.unwrap().to_vec().unwrap(), line(0, 0).samples);
}

#[test]
fn what_is_not_measured_is_zero_and_outside_the_sampled_extent() {
    let mut rows: Vec<Row> = (2..HEIGHT).map(|y| line(y, 0)).collect();
    for row in &mut rows {
        row.header.discarded_at_start = 3;
    }
    let scan = InMemory::new(rows).scan();
    assert_kspace(&scan, |[x, y, _], coil, _| if x >= 3 && y >= 2 { sample(x, y, coil, 0) } else { Complex32::ZERO });
    assert_eq!(scan.sampled_extent, Some([3..WIDTH, 2..HEIGHT, 0..1]));
}

#[test]
fn spokes_become_shots_with_their_positions() {
    // In cycles per pixel.
    let position = |x: usize, spoke: usize| {
        let direction = Complex32::cis(std::f32::consts::PI * spoke as f32 / HEIGHT as f32);
        direction * (x as f32 / WIDTH as f32 - 0.5)
    };
    let mut rows = whole_slice();
    for (spoke, row) in rows.iter_mut().enumerate() {
        row.header.trajectory_columns = 2;
        row.trajectory = (0..WIDTH).flat_map(|x| [position(x, spoke).re, position(x, spoke).im]).collect();
    }
    rows.reverse();
    let scan = InMemory { trajectory: TrajectoryKind::Other("radial".into()), ..InMemory::new(rows) }.scan();

    assert_eq!(scan.kspace.shape()[..4], [1, WIDTH, HEIGHT, COILS]);
    assert_kspace(&scan, |[_, x, spoke], coil, _| sample(x, spoke, coil, 0));
    let points = scan.trajectory.as_ref().unwrap().to_vec().unwrap();
    assert_eq!(points.len(), 3 * WIDTH * HEIGHT);
    for (number, point) in points.chunks(3).enumerate() {
        let expected = position(number / HEIGHT, number % HEIGHT);
        assert_eq!(point, [expected.re * WIDTH as f32, expected.im * HEIGHT as f32, 0.0]);
    }
}

#[test]
fn navigators_are_read_only_when_they_are_asked_for() {
    let mut source = InMemory::new(whole_slice());
    source.rows.push(with_purpose(ReadoutPurpose::Navigator));
    let reads = source.navigator_reads.clone();
    let scan = source.scan().read().unwrap();
    assert_eq!(scan.readouts().len(), HEIGHT);
    assert_eq!(reads.load(Ordering::Relaxed), 0);

    assert_eq!(scan.navigators().unwrap()[0].samples.to_vec().unwrap(), line(0, 0).samples);
    assert_eq!(reads.load(Ordering::Relaxed), 1);
}

#[test]
fn a_scan_without_navigators_lets_go_of_its_source_once_it_is_read() {
    let source = InMemory::new(whole_slice());
    let held_by_source = Arc::downgrade(&source.navigator_reads);
    let stored = source.scan();
    let scan = stored.read().unwrap();
    assert_eq!(held_by_source.strong_count(), 1);

    drop(stored);
    assert_eq!(held_by_source.strong_count(), 0);
    assert_eq!(scan.readouts().len(), HEIGHT);
}
