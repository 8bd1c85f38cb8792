//! Reads any bytes as a NumPy file, after the signature that it must start with.

#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    const SIGNATURE: &[u8] = b"\x93NUMPY";
    let after_signature = bytes.get(SIGNATURE.len()..).unwrap_or_default();
    larmor_fuzz::read_everything("a.npy", &[SIGNATURE, after_signature].concat());
});
