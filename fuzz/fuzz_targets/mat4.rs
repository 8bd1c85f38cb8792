#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    larmor_fuzz::read_everything("a.mat", bytes);
});
