//! Reads the bytes as a Pulseq file. Then it lets them damage a sound one, and places a scan's readouts by that.

#![no_main]

#[path = "../../tests/support/pulseq.rs"]
mod pulseq;

use std::path::PathBuf;
use std::sync::LazyLock;

use larmor::Complex32;
use larmor_fuzz::ismrmrd::{self, Header, Readout};

/// More changes would leave nothing that gets past the parser.
const MOST_CHOICES: usize = 24;

static SCAN: LazyLock<PathBuf> = LazyLock::new(|| {
    let path = larmor_fuzz::path("scan.h5");
    let readouts = vec![Readout::new(vec![Complex32::ONE; pulseq::SIZE], 1); pulseq::SIZE];
    ismrmrd::write(&path, |file| ismrmrd::add_scan(file, "dataset", &Header::new([64, 64, 1]).xml(), &readouts));
    path
});

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    pulseq::read_everything(&larmor_fuzz::write("a.seq", bytes), None);
    let damaged = pulseq::mutated(&pulseq::gradient_echo(), &bytes[..bytes.len().min(MOST_CHOICES)]);
    pulseq::read_everything(&larmor_fuzz::write("b.seq", damaged.as_bytes()), Some(&SCAN));
});
