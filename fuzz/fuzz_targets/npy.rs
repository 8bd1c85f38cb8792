#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    larmor_fuzz::read_everything("a.npy", &[b"\x93NUMPY", bytes.get(6..).unwrap_or_default()].concat());
});
