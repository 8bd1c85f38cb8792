//! Reads any bytes as the header of one of BART's arrays, beside a data file of six elements.

#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    larmor_fuzz::write("a.cfl", &[0; 48]);
    larmor_fuzz::read_everything("a.hdr", bytes);
});
