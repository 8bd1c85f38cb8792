//! Files that are sloppy, lying or random.

use larmor::Complex32;

use super::{assert_holds, assert_remarks, fuzzed, load, load_xml};
use crate::support::assert_refused;
use crate::support::ismrmrd::{self, Header, Readout};
use crate::support::scanner::{N, kspace, lines, unchanged};

/// Gives line `y` its positions, and two samples before and one after that are to be discarded and are not finite.
fn pad_with_rubbish(readout: &mut Readout, y: usize) {
    let before = [f32::NAN, f32::INFINITY].map(Complex32::from);
    let after = [Complex32::from(f32::INFINITY)];
    readout.samples = readout.samples.chunks(N).flat_map(|kept| [&before[..], kept, &after].concat()).collect();

    let positions = (0..N).flat_map(|x| [x, y]).map(|k| k as f32 - 16.0);
    readout.trajectory = [f32::NAN; 4].into_iter().chain(positions).chain([1e30; 2]).collect();
    readout.head = ismrmrd::Head {
        number_of_samples: N as u16 + 3,
        center_sample: 18,
        discard_pre: 2,
        discard_post: 1,
        trajectory_dimensions: 2,
        ..readout.head
    };
}

#[test]
fn real_writers_liberties_are_tolerated() {
    let kspace = kspace([N, N, 1]);
    let readouts = lines(&kspace, 0..N, unchanged);

    // Counts that went through floating point.
    let inexact = Header::new([N, N, 1]).xml().replace(">32<", ">31.999998<").replace(">16<", ">15.9999<");
    assert_holds(&load_xml(&inexact, &readouts).unwrap().kspace, &kspace);

    // Two partitions are declared for a single slice.
    for (centre, recon_depth) in [(0, 1), (1, 1), (0, 2)] {
        let header = Header { recon: [N, N, recon_depth], centres: [N / 2, centre], ..Header::new([N, N, 2]) };
        let scan = load_xml(&header.xml().replace("<z>10</z>", "<z>5</z>"), &readouts).unwrap();
        assert_holds(&scan.kspace, &kspace);
        assert_remarks(&scan.remarks, &[]);
        assert_eq!(scan.geometry.unwrap().voxel_size, [2.0, 2.0, 5.0]);
    }

    let scan = load(&Header::new([N, N, 1]), &lines(&kspace, 0..N, pad_with_rubbish)).unwrap();
    assert_holds(&scan.kspace, &kspace);
    assert_remarks(&scan.remarks, &[]);
}

#[test]
fn a_little_data_cannot_declare_a_huge_scan() {
    // Five counters that rise together declare 48^5 images.
    let mut diagonal = Vec::new();
    for number in 0..48 {
        let mut readout = Readout::new(vec![Complex32::ONE; 8], 1);
        let counters = &mut readout.head.idx;
        counters.slice = number;
        counters.contrast = number;
        counters.phase = number;
        counters.repetition = number;
        counters.set = number;
        diagonal.push(readout);
    }
    assert_refused(load(&Header::new([8, 8, 1]), &diagonal), &["254803968 frames", "only 48"]);

    let huge = Header { centres: [0, 0], ..Header::new([60000, 60000, 1]) };
    assert_refused(load(&huge, &diagonal[..1]), &["3600000000 points", "only 8 samples"]);
}

#[test]
fn random_files_are_read_or_refused_without_a_panic() {
    let folder = tempfile::tempdir().unwrap();
    let mut read = 0;
    for seed in 0..400 {
        let mut bytes = [0; 700];
        fastrand::Rng::with_seed(seed).fill(&mut bytes);
        if fuzzed::read_scan(&folder.path().join(format!("{seed}.h5")), &bytes) {
            read += 1;
        }
    }
    // Both outcomes must be common, or the files test little.
    assert!((40..360).contains(&read), "{read} were read");
}
