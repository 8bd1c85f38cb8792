#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    // The text of the header is not parsed, so no effort goes into it.
    larmor_fuzz::read_everything("a.mat", &[&[b' '; 116], bytes.get(116..).unwrap_or_default()].concat());
});
