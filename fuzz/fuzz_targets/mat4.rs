//! Reads any bytes as a MAT file of version 4, which has no signature to get past.

#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    larmor_fuzz::read_everything("a.mat", bytes);
});
