//! Reads any bytes as a NIfTI file, or as the header of a data file beside it.

#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    larmor_fuzz::write("a.img", &[1; 512]);
    larmor_fuzz::read_everything("a.hdr", bytes);
});
