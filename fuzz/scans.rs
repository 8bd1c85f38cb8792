//! Makes an ISMRMRD file of any bytes, and reads it.
//!
//! libhdf5 is not ours to harden, so the file is sound, and the bytes choose what it says: the header and each readout's.

use std::path::Path;

use larmor::Complex32;
use larmor::mri::ScanFile;

use super::ismrmrd::{self, Header, Readout};

const MOST_READOUTS: usize = 48;
/// A scan with more elements is only opened.
const MOST_READ: usize = 1 << 16;

/// Gives zeros once the bytes run out.
struct Dice<'a>(std::slice::Iter<'a, u8>);

impl Dice<'_> {
    fn below(&mut self, count: usize) -> usize {
        usize::from(self.0.next().copied().unwrap_or(0)) % count
    }

    fn pick<T: Copy>(&mut self, options: &[T]) -> T {
        options[self.below(options.len())]
    }

    /// Mostly `usual`, so that a file gets past the first checks.
    fn mostly(&mut self, usual: u16) -> u16 {
        match self.below(256) {
            ..252 => usual,
            252 => u16::MAX,
            _ => self.below(20) as u16,
        }
    }

    fn mostly_real(&mut self, usual: f32) -> f32 {
        if self.below(256) < 255 { usual } else { self.pick(&[0.0, -3.5, 1e30, 1e-40, f32::INFINITY, f32::NAN]) }
    }
}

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

/// Line `number` of a scan with an echo, with some of its members changed.
fn readout(dice: &mut Dice, header: &Header, columns: u16, number: usize) -> Readout {
    let [nx, ny, nz] = header.encoded;
    let coils = usize::from(dice.mostly(2)).clamp(1, 4);
    let len = usize::from(dice.mostly(nx as u16)).min(32);
    let columns = dice.mostly(columns).min(4);
    let steps = [number % ny, number / ny % nz];
    let position =
        |x: usize| [(x, nx), (steps[0], ny), (steps[1], nz), (0, 0)].map(|(k, len)| k as f32 - (len / 2) as f32);
    let height = dice.mostly_real(1.0);
    let sample = |x: usize| Complex32::from(height / (0.1 + position(x % len).iter().map(|k| k * k).sum::<f32>()));
    let mut readout = Readout::new((0..coils * len).map(sample).collect(), coils);
    let scale = dice.mostly_real(1.0);
    readout.trajectory =
        (0..len).flat_map(|x| position(x).into_iter().take(columns.into())).map(|k| k * scale).collect();

    if let flag @ 19..=31 = dice.pick(&[0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 19, 20, 20, 21, 22, 24]) {
        readout.flag(flag);
    }
    let head = &mut readout.head;
    head.trajectory_dimensions = columns;
    head.idx.kspace_encode_step_1 = steps[0] as u16;
    head.idx.kspace_encode_step_2 = steps[1] as u16;
    head.idx.slice = (number / ny / nz) as u16;
    head.position[2] = dice.mostly_real(5.0 * f32::from(head.idx.slice));
    head.slice_dir[2] = dice.mostly_real(1.0);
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
    readout
}

/// Whether the scan that `bytes` make at `path` could be read. Errors are welcome, but what is read must have the shape
/// that was announced, and agree with a part read by itself.
pub fn read_scan(path: &Path, bytes: &[u8]) -> bool {
    let mut dice = Dice(bytes.iter());
    let header = header(&mut dice);
    let mut xml = header.xml().into_bytes();
    for _ in 0..dice.pick(&[0, 0, 0, 1, 4]) {
        let place = (dice.below(256) * 256 + dice.below(256)) % xml.len();
        xml[place] = dice.pick(b"0123456789.e-<> ");
    }
    let columns = dice.pick(&[0, 0, 0, 1, 2, 3]);
    let readouts: Vec<Readout> =
        (0..=dice.below(MOST_READOUTS)).map(|number| readout(&mut dice, &header, columns, number)).collect();
    ismrmrd::write(path, |file| ismrmrd::add_scan(file, "dataset", str::from_utf8(&xml).unwrap(), &readouts));

    let Ok(file) = ScanFile::open(path) else { return false };
    assert!(file.summary().to_string().starts_with("ISMRMRD scan"));
    let Ok(stored) = file.slices_by_position(dice.pick(&[false, true])).scan() else { return false };
    let shape = stored.kspace.shape();
    if shape.iter().map(|&len| len as f64).product::<f64>() > MOST_READ as f64 {
        return false;
    }
    let Ok(scan) = stored.read() else { return false };
    assert_eq!(scan.kspace.shape(), shape);

    let axis = shape.len() - 1;
    let last = shape[axis] - 1;
    let part = stored.kspace.clone().index_axis(axis, last).unwrap().read::<Complex32>().unwrap();
    let of_whole = scan.kspace.view().index_axis(axis, last).unwrap().to_vec().unwrap();
    let peak = of_whole.iter().map(|sample| sample.norm()).fold(0.0, f32::max);
    if of_whole.iter().all(|sample| sample.is_finite()) {
        assert!(part.to_vec().unwrap().iter().zip(&of_whole).all(|(a, b)| (a - b).norm() <= 1e-5 * peak));
    }
    true
}
