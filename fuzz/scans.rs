//! Makes an ISMRMRD file of any bytes, and reads it.
//!
//! libhdf5 is not ours to harden, so the file is sound, and the bytes choose what it says: the scan's header, and each
//! readout's.

use std::path::Path;

use larmor::Complex32;
use larmor::mri::{Acquisition, ScanFile, StoredScan};

use super::ismrmrd::{self, Head, Header, Readout};

const MOST_READOUTS: usize = 48;
/// A scan with more elements is only opened.
const MOST_READ: usize = 1 << 16;

/// The fuzzer's bytes, used up one at a time to make choices. Once they run out, each choice is the first.
struct Dice<'a>(std::slice::Iter<'a, u8>);

impl Dice<'_> {
    /// Returns a number from 0 to just below `count`.
    fn below(&mut self, count: usize) -> usize {
        usize::from(self.0.next().copied().unwrap_or(0)) % count
    }

    fn pick<T: Copy>(&mut self, options: &[T]) -> T {
        options[self.below(options.len())]
    }

    /// Returns `usual` nearly always, so that a file gets past the first checks.
    fn mostly(&mut self, usual: u16) -> u16 {
        match self.below(256) {
            ..252 => usual,
            252 => u16::MAX,
            _ => self.below(20) as u16,
        }
    }

    /// Returns `usual` nearly always, and otherwise a value that arithmetic may trip over.
    fn mostly_real(&mut self, usual: f32) -> f32 {
        if self.below(256) < 255 { usual } else { self.pick(&[0.0, -3.5, 1e30, 1e-40, f32::INFINITY, f32::NAN]) }
    }
}

/// Chooses a scan's header. An option that is listed several times is that much likelier.
fn header(dice: &mut Dice) -> Header {
    let matrix = [dice.pick(&[8, 7, 16, 1]), dice.pick(&[8, 9, 24, 1, 65535]), dice.pick(&[1, 1, 1, 2, 4])];
    let mut header = Header::new(matrix).calibration_mode(dice.pick(&["other", "embedded", "separate"]));
    header = header.limit(dice.pick(&["slice", "phase"]), dice.mostly(0).into());
    header.recon = matrix.map(|len| (len * dice.pick(&[2, 2, 2, 1, 3]) / 2).max(1));
    header.centres = header.centres.map(|centre| dice.pick(&[centre, centre, 0, 3, 40]));
    header.trajectory = dice.pick(&["cartesian", "cartesian", "cartesian", "radial", "epi"]);
    header.vendor = dice.pick(&["none", "SIEMENS"]);
    header
}

/// Returns the XML of `header`, sometimes with a few of its characters replaced.
fn damaged_xml(dice: &mut Dice, header: &Header) -> String {
    let mut xml = header.xml().into_bytes();
    for _ in 0..dice.pick(&[0, 0, 0, 1, 4]) {
        let place = (dice.below(256) * 256 + dice.below(256)) % xml.len();
        xml[place] = dice.pick(b"0123456789.e-<> ");
    }
    String::from_utf8(xml).unwrap()
}

/// Makes readout `number` of a scan whose signal peaks at the centre of k-space, and sometimes spoils a part of it.
fn readout(dice: &mut Dice, header: &Header, trajectory_dimensions: u16, number: usize) -> Readout {
    let [nx, ny, nz] = header.encoded;
    let coils = usize::from(dice.mostly(2)).clamp(1, 4);
    let len = usize::from(dice.mostly(nx as u16)).min(32);
    let trajectory_dimensions = dice.mostly(trajectory_dimensions).min(4);

    // Readouts go through the lines, then the partitions, then the slices.
    let line = number % ny;
    let partition = number / ny % nz;
    let slice = number / ny / nz;
    let from_centre = |index: usize, len: usize| index as f32 - (len / 2) as f32;
    let position = |x: usize| [from_centre(x, nx), from_centre(line, ny), from_centre(partition, nz), 0.0];

    let height = dice.mostly_real(1.0);
    let sample = |x: usize| Complex32::from(height / (0.1 + position(x % len).iter().map(|k| k * k).sum::<f32>()));
    let mut readout = Readout::new((0..coils * len).map(sample).collect(), coils);

    let scale = dice.mostly_real(1.0);
    let coordinates = (0..len).flat_map(|x| position(x).into_iter().take(trajectory_dimensions.into()));
    readout.trajectory = coordinates.map(|k| k * scale).collect();

    // ISMRMRD's flags for noise (19), calibration (20 and 21), reversal (22) and phase correction (24). 0 is none.
    let flag = dice.pick(&[0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 19, 20, 20, 21, 22, 24]);
    if flag != 0 {
        readout.flag(flag);
    }

    let head = &mut readout.head;
    head.trajectory_dimensions = trajectory_dimensions;
    head.idx.kspace_encode_step_1 = line as u16;
    head.idx.kspace_encode_step_2 = partition as u16;
    head.idx.slice = slice as u16;
    head.position[2] = dice.mostly_real(5.0 * f32::from(head.idx.slice));
    head.slice_dir[2] = dice.mostly_real(1.0);
    sometimes_change_a_member(dice, head);
    readout
}

/// Gives one count or index of `head` another value, about one time in six.
fn sometimes_change_a_member(dice: &mut Dice, head: &mut Head) {
    let members = [
        &mut head.number_of_samples,
        &mut head.active_channels,
        &mut head.discard_pre,
        &mut head.discard_post,
        &mut head.center_sample,
        &mut head.encoding_space_ref,
        &mut head.trajectory_dimensions,
        &mut head.idx.kspace_encode_step_1,
        &mut head.idx.kspace_encode_step_2,
        &mut head.idx.average,
        &mut head.idx.slice,
        &mut head.idx.contrast,
        &mut head.idx.phase,
        &mut head.idx.repetition,
        &mut head.idx.set,
        &mut head.idx.user[5],
    ];
    if let Some(member) = members.into_iter().nth(dice.below(96)) {
        *member = dice.pick(&[0, 1, 2, 3, 5, 9, 17, u16::MAX]);
    }
}

/// Writes an ISMRMRD file with a header and readouts that `dice` choose.
fn write_scan(path: &Path, dice: &mut Dice) {
    let header = header(dice);
    let xml = damaged_xml(dice, &header);
    let trajectory_dimensions = dice.pick(&[0, 0, 0, 1, 2, 3]);
    let mut readouts = Vec::new();
    for number in 0..=dice.below(MOST_READOUTS) {
        readouts.push(readout(dice, &header, trajectory_dimensions, number));
    }
    ismrmrd::write(path, |file| ismrmrd::add_scan(file, "dataset", &xml, &readouts));
}

/// Writes the scan that `bytes` choose at `path`, and returns whether it could be read.
///
/// Errors are welcome, but what is read must have the shape that was announced, and agree with a part read by itself.
pub fn read_scan(path: &Path, bytes: &[u8]) -> bool {
    let mut dice = Dice(bytes.iter());
    write_scan(path, &mut dice);

    let Ok(file) = ScanFile::open(path) else { return false };
    assert!(file.summary().to_string().starts_with("ISMRMRD scan"));
    let Ok(stored) = file.slices_by_position(dice.pick(&[false, true])).scan() else { return false };
    let shape = stored.kspace.shape();
    if shape.iter().map(|&len| len as f64).product::<f64>() > MOST_READ as f64 {
        return false;
    }

    let Ok(scan) = stored.read() else { return false };
    assert_eq!(scan.kspace.shape(), shape);
    assert_last_part_agrees(&stored, &scan);
    true
}

/// Reads the last index of the last axis by itself, and compares it with that part of the `whole` scan.
fn assert_last_part_agrees(stored: &StoredScan, whole: &Acquisition) {
    let shape = stored.kspace.shape();
    let axis = shape.len() - 1;
    let last = shape[axis] - 1;
    let part = stored.kspace.clone().index_axis(axis, last).unwrap().read::<Complex32>().unwrap();
    let expected = whole.kspace.view().index_axis(axis, last).unwrap().to_vec().unwrap();

    if expected.iter().all(|sample| sample.is_finite()) {
        let peak = expected.iter().map(|sample| sample.norm()).fold(0.0, f32::max);
        assert!(part.to_vec().unwrap().iter().zip(&expected).all(|(a, b)| (a - b).norm() <= 1e-5 * peak));
    }
}
