//! Reads any bytes as a MAT file of version 5 or 7.

#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    // The text of the header is not parsed, so no effort goes into it.
    const TEXT_BYTES: usize = 116;
    let after_text = bytes.get(TEXT_BYTES..).unwrap_or_default();
    larmor_fuzz::read_everything("a.mat", &[&[b' '; TEXT_BYTES], after_text].concat());
});
