//! Files that are aborted, cut or changed, and files that only look like twix.

use larmor::Complex64;
use larmor::mri::ScanFile;
use larmor::ndarray::s;

use super::{assert_remarks, assert_same, load, noise, saved, scan_of};
use crate::support::twix::{self, TABLE_BYTES};
use crate::support::{assert_mentions, assert_refused};

/// The bytes of a readout of 2 channels and 8 samples in VD's layout.
const READOUT_BYTES: usize = 192 + 2 * (32 + 64);
/// Where VD's table has the start and the length of its first measurement.
const START: usize = 16;
const LENGTH: usize = 24;

fn changed(bytes: &[u8], offset: usize, new: &[u8]) -> Vec<u8> {
    let mut changed = bytes.to_vec();
    changed[offset..][..new.len()].copy_from_slice(new);
    changed
}

#[test]
fn an_aborted_scan_gives_what_it_has() {
    let mut kspace = noise([8, 16, 1, 2], 1);
    let whole = scan_of(&kspace);
    let mut aborted = whole.clone();
    aborted.is_aborted = true;
    aborted.packets.truncate(6);
    kspace.slice_mut(s![.., 6.., .., ..]).fill(Complex64::ZERO);

    let len = whole.protocol().len() + 6 * READOUT_BYTES;
    let cut_between_packets = whole.as_vd()[..TABLE_BYTES + len].to_vec();
    let left_by_scanner = changed(&whole.as_vd()[..TABLE_BYTES + len + 250], LENGTH, &(len as u64 + 250).to_le_bytes());
    let without_length = changed(&aborted.as_vd(), LENGTH, &[0; 8]);
    for bytes in [aborted.as_vb(), aborted.as_vd(), cut_between_packets, left_by_scanner, without_length] {
        let read = load(&bytes).unwrap();
        assert_same(&read.kspace, &kspace);
        assert_remarks(&read, &["warning: the scan was aborted", "after 6 readouts"]);
    }
    assert_refused(load(&whole.protocol()), &["cut short", "1 (gre) has no readouts"]);
}

#[test]
fn a_lying_file_is_refused_with_the_cause() {
    let scan = scan_of(&noise([8, 16, 1, 2], 1));
    let file = scan.as_vd();
    let third = TABLE_BYTES + scan.protocol().len() + 2 * READOUT_BYTES;
    let [samples, channels, line, partition] = [48, 50, 52, 58].map(|offset| third + offset);
    let lies: [(usize, &[u8], &str); 13] = [
        (4, &[200], "lists 200 measurements"),
        (START, &[0xff; 8], "starts at byte"),
        (START, &[64], "where there is none"),
        (TABLE_BYTES, &[0xff; 4], "said to have 4294967295 bytes"),
        (TABLE_BYTES + 2, &[9], "protocol needs"),
        (TABLE_BYTES + 15, &[0xff; 4], "runs past the protocol's end"),
        (samples, &[0xff; 2], "within the packet"),
        (samples, &[9], "damaged"),
        (samples, &[0], "0 samples"),
        (channels, &[0xff; 2], "65535 channels"),
        (channels, &[1], "damaged"),
        (line, &[0, 1], "line counter skips 240 values on its way to 256"),
        (partition, &[99], "partition counter skips 98 values"),
    ];
    for (offset, lie, cause) in lies {
        assert_refused(load(&changed(&file, offset, lie)), &[cause]);
    }
    let fewer_channels = changed(&scan.as_vb(), scan.protocol().len() + 30, &[1]);
    assert_refused(load(&fewer_channels), &["damaged"]);

    for length in [100u64, 1 << 60] {
        let read = load(&changed(&file, LENGTH, &length.to_le_bytes())).unwrap();
        assert_same(&read.kspace, &noise([8, 16, 1, 2], 1));
        assert_remarks(&read, &["wrong length"]);
    }
}

#[test]
fn no_cut_goes_unnoticed() {
    for is_vb in [true, false] {
        let whole = twix::small_file(is_vb);
        // The end packet's header is the last that matters. Its other bytes are the last that are not padding.
        let end = whole.iter().rposition(|&byte| byte != 0).unwrap() - 70;
        for len in (24..end).step_by(29) {
            match twix::read_if_small(saved(&whole[..len]).path()) {
                Ok(remarks) => assert_mentions(&remarks.concat(), &["aborted"]),
                Err(error) => {
                    let error = error.to_string();
                    assert!(error.contains("cut short") || error.contains("is image data"), "{len}: {error}");
                }
            }
        }
    }
}

#[test]
fn changed_bytes_never_panic() {
    let mut random = fastrand::Rng::with_seed(1);
    for is_vb in [true, false] {
        let whole = twix::small_file(is_vb);
        let start = if is_vb { 0 } else { TABLE_BYTES };
        let mut read = 0;
        for _ in 0..600 {
            let mut bytes = whole.clone();
            for _ in 0..random.usize(1..6) {
                let offset = if random.u8(..) < 16 { random.usize(..320) } else { random.usize(start..whole.len()) };
                bytes[offset] = random.choice([0, 1, 2, 4, b'9', b'{', b'}', b'"', b'<', b'-', 0x7f, 0xff]).unwrap();
            }
            read += usize::from(twix::read_if_small(saved(&bytes).path()).is_ok());
        }
        assert!((100..590).contains(&read), "{read} were read");
    }
}

#[test]
fn a_mat_file_that_starts_like_a_table_is_none() {
    // Version 4 starts with its type, which is 0 for doubles, and its rows.
    let mut bytes = [0u32, 1, 1, 0, 2].map(u32::to_le_bytes).concat();
    bytes.extend(b"x\0");
    bytes.extend(1.5f64.to_le_bytes());
    assert!(ScanFile::recognise(saved(&bytes).path()).unwrap().is_none());
}
