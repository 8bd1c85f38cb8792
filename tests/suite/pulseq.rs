//! Pulseq files: their positions and labels, damaged ones, and placing a scan's readouts by them. `tests/peers` has more sequences.

use std::path::PathBuf;

use larmor::mri::Pulseq;
use tempfile::TempDir;

use crate::support::assert_refused;
use crate::support::pulseq::{SIZE, gradient_echo, mutated, read_everything};

fn saved(folder: &TempDir, text: &str) -> PathBuf {
    let path = folder.path().join("a.seq");
    std::fs::write(&path, text).unwrap();
    path
}

fn opened(text: &str) -> larmor::Result<Pulseq> {
    Pulseq::open(saved(&TempDir::new().unwrap(), text))
}

/// The sound file, with the first `old` in it replaced.
fn changed(old: &str, new: &str) -> String {
    assert!(gradient_echo().contains(old), "{old}");
    gradient_echo().replacen(old, new, 1)
}

#[test]
fn positions_are_the_areas_since_the_excitation() {
    for text in [gradient_echo(), gradient_echo().replace('\n', " \r\n")] {
        let sequence = opened(&text).unwrap();
        let positions = sequence.positions().read::<f64>().unwrap();
        assert_eq!(positions.shape(), [3, SIZE * SIZE]);
        let coordinates = positions.to_vec().unwrap();
        for sample in 0..SIZE * SIZE {
            let expected = [4.0 * (sample % SIZE) as f64 - 14.0, 4.0 * (sample / SIZE) as f64 - 16.0, 0.0];
            for axis in 0..3 {
                assert!((coordinates[axis * SIZE * SIZE + sample] - expected[axis]).abs() < 1e-9, "{sample}");
            }
        }
        assert_eq!(sequence.label("LIN").unwrap().read::<i32>().unwrap().to_vec().unwrap(), [1, 2, 3, 4, 5, 6, 7, 8]);
    }
}

#[test]
fn offsets_soft_delays_and_shims_move_no_sample() {
    let tables =
        "1 5 1 2\n2 6 1 3\n3 7 1 0\n\nextension DELAYS 6\n1 0 -7840 0.5 TE\n\nextension RF_SHIMS 7\n1 2 1 0 1 1.57\n";
    let text = changed("1 5 1 0\n", tables)
        .replace("50 100 0 0 0 0 e", "50 100 -3.45 0.2 100 1.5 e")
        .replace("100000 100 0 0 0 0 0", "100000 100 -3.45 0.2 100 1.5 2")
        + "\n[SIGNATURE]\nType md5\nHash 0123456789abcdef0123456789abcdef";
    let positions = |text: &str| opened(text).unwrap().positions().read::<f64>().unwrap().to_vec().unwrap();
    assert_eq!(positions(&text), positions(&gradient_echo()));
}

#[test]
fn a_label_is_set_before_it_is_raised() {
    for links in ["1 5 1 2\n2 6 1 0\n", "1 6 1 2\n2 5 1 0\n"] {
        let text = changed("1 5 1 0\n", &format!("{links}\nextension LABELSET 6\n1 10 LIN\n"));
        assert_eq!(opened(&text).unwrap().label("LIN").unwrap().read::<i32>().unwrap().to_vec().unwrap(), [11; SIZE]);
    }
}

#[test]
fn a_file_that_lies_is_refused_with_the_cause() {
    let cases = [
        ("minor 5", "minor 6", "the version is 1.6"),
        ("minor 5", "minor 4", "too many columns"),
        ("[VERSION]", "VERSION", "not the start of a Pulseq file"),
        ("num_samples 100", "num_samples 99999999999", "beyond belief"),
        ("num_samples 100", "num_samples 101", "shape 1 does not hold the 101 samples"),
        ("\n97\n", "\n1e14\n", "shape 1 does not hold"),
        ("\n10\n90\n", "\n90\n10\n", "rising time"),
        ("1 5 1 0\n", "1 5 1 1\n", "goes round in a circle"),
        ("1 8 100000", "1 4000000000 100000", "4000000000 samples"),
        ("1 8 100000", "1 4000000 100000", "block 3: it lasts 0.001000 s"),
        ("3 100 0 4", "3 100 0 9", "block 3: gradient 9 is not in the file"),
        ("2 -2000000", "1 -2000000", "the ID 1 is used twice"),
        ("2 -2000000", "2 inf", "'inf' is not a number"),
        ("LABELINC", "WARP", "its extension 'WARP' is unknown"),
        ("FOV", "RequiredExtensions WARP\nFOV", "requires the extension 'WARP'"),
        ("FOV", "\0", "not text"),
    ];
    for (old, new, cause) in cases {
        assert_refused(opened(&changed(old, new)), &["a.seq", cause]);
    }
}

#[test]
fn a_cut_file_is_refused() {
    let folder = TempDir::new().unwrap();
    let text = gradient_echo();
    for len in 0..text.len() {
        assert!(!read_everything(&saved(&folder, &text[..len]), None), "{len}");
    }
}

#[test]
fn a_mutated_file_never_panics() {
    let folder = TempDir::new().unwrap();
    #[cfg(feature = "hdf5")]
    let scan = Some(scans::saved_scan(&folder, SIZE));
    #[cfg(not(feature = "hdf5"))]
    let scan: Option<PathBuf> = None;

    let mut random = fastrand::Rng::with_seed(1);
    let mut accepted = 0;
    for round in 0..1500 {
        let choices: Vec<u8> = (0..3 * (1 + round % 3)).map(|_| random.u8(..)).collect();
        accepted +=
            usize::from(read_everything(&saved(&folder, &mutated(&gradient_echo(), &choices)), scan.as_deref()));
    }
    assert!((50..1000).contains(&accepted), "{accepted}");
}

#[cfg(feature = "hdf5")]
mod scans {
    use larmor::job::Job;
    use larmor::mri::ScanFile;
    use larmor::{Complex32, NDArray};

    use super::*;
    use crate::support::assert_mentions;
    use crate::support::ismrmrd::{self, Header, Readout};

    /// A scan of so many `readouts` without counters. Each sample has its own number, and its readout's.
    pub fn saved_scan(folder: &TempDir, readouts: usize) -> PathBuf {
        let readout = |y| Readout::new((0..SIZE).map(|x| Complex32::new(10.0 + x as f32, y as f32)).collect(), 1);
        let readouts: Vec<Readout> = (0..readouts).map(readout).collect();
        let path = folder.path().join("scan.h5");
        ismrmrd::write(&path, |file| ismrmrd::add_scan(file, "dataset", &Header::new([64, 64, 1]).xml(), &readouts));
        path
    }

    fn placed(text: &str, readouts: usize) -> larmor::Result<ScanFile> {
        ScanFile::open(saved_scan(&TempDir::new().unwrap(), readouts))?.pulseq(&opened(text)?)
    }

    #[test]
    fn a_scan_gets_its_places_and_its_timing_from_the_sequence() {
        let backwards = changed("4 40000", "4 -40000").replace("3 -180000", "3 180000");
        for (text, is_reversed) in [(gradient_echo(), false), (backwards, true)] {
            let file = placed(&text, SIZE).unwrap();
            assert_eq!(file.summary().recon_matrix, [SIZE, SIZE, 1]);
            assert_eq!(file.summary().field_of_view, Some([250.0, 250.0, 5.0]));

            let scan = file.scan().unwrap().read().unwrap();
            assert!(scan.trajectory.is_none());
            for (index, sample) in scan.kspace.to_vec().unwrap().into_iter().enumerate() {
                let x = if is_reversed { SIZE - 1 - index / SIZE } else { index / SIZE };
                assert_eq!(sample, Complex32::new(10.0 + x as f32, (index % SIZE) as f32));
            }
            let timing = &scan.metadata.sequence;
            assert_eq!((&timing.echo_times_ms[..], &timing.repetition_times_ms[..]), (&[0.85][..], &[1.5][..]));
            assert_eq!(timing.flip_angles_deg, [9.0]);
        }
    }

    #[test]
    fn an_unknown_extension_is_ignored_where_it_can_move_nothing() {
        let text = changed("1 5 1 0\n", "1 5 1 0\n2 6 1 0\n\nextension NOTE 6\n1 a b\n");
        let file = placed(&text.replace("[BLOCKS]\n", "[BLOCKS]\n0 10 0 0 0 0 0 2\n"), SIZE).unwrap();
        assert_mentions(&file.scan().unwrap().remarks.join("\n"), &["extension 'NOTE' is unknown, and is ignored"]);
    }

    #[test]
    fn what_the_scanner_may_have_done_otherwise_gets_a_warning() {
        let remarks = |text: &str| placed(text, SIZE).unwrap().scan().unwrap().remarks.join("\n");
        assert!(!remarks(&gradient_echo()).contains("warning"));
        let modulated = changed("100000 100 0 0 0 0 0", "100000 100 0 0 0 0 2");
        assert_mentions(&remarks(&modulated), &["warning: the sequence modulates the receiver's phase"]);
        assert_mentions(&remarks(&changed("1 1 LIN", "1 1 NOROT")), &["warning: the sequence sets NOROT"]);
    }

    #[test]
    fn what_a_sequence_cannot_place_is_refused() {
        assert_refused(
            placed(&gradient_echo(), SIZE + 1),
            &["is not the one of this scan", "8 readouts, and the scan 9"],
        );
        assert_refused(placed(&changed("4 40000", "4 0"), SIZE), &["spectroscopy"]);
        assert_refused(placed(&changed("1 1 LIN", "1 -1 SLC"), SIZE), &["label SLC is -1"]);
        let oblique = gradient_echo().replace(" 30 1 0 0 1 0 0", " 30 1 1 0 1 0 0");
        assert_refused(placed(&oblique, SIZE), &["oblique"]);

        let folder = TempDir::new().unwrap();
        let array = folder.path().join("kspace.npy");
        larmor::io::save(&array, &NDArray::<Complex32>::zeros([SIZE, SIZE]).unwrap()).unwrap();
        let job = Job::new(&array, folder.path().join("image.npy")).pulseq(saved(&folder, &gradient_echo()));
        assert_refused(job.run(), &["`pulseq` is for twix and ISMRMRD scans"]);
    }
}
