//! Reads an ISMRMRD scan whose header and readouts the bytes choose.

#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    larmor_fuzz::scans::read_scan(&larmor_fuzz::path("a.h5"), bytes);
});
