//! Reads any bytes as a zip archive, and then as the one member of a sound archive, since no mutation would find its checksum.

#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    larmor_fuzz::read_everything("a.npz", &starting_with(b"PK\x03\x04", bytes));
    larmor_fuzz::read_everything("b.npz", &archive_of(&starting_with(b"\x93NUMPY", bytes)));
});

/// `bytes` with `signature` in place of their first.
fn starting_with(signature: &[u8], bytes: &[u8]) -> Vec<u8> {
    [signature, bytes.get(signature.len()..).unwrap_or_default()].concat()
}

/// An archive that stores `content` as `a.npy`.
fn archive_of(content: &[u8]) -> Vec<u8> {
    let mut crc = flate2::Crc::new();
    crc.update(content);
    let sizes = [crc.sum(), content.len() as u32, content.len() as u32].map(u32::to_le_bytes).concat();
    let fields = [&[0; 10], &sizes[..], &[5, 0, 0, 0]].concat();

    let member = [b"PK\x03\x04", &fields[..], b"a.npy", content].concat();
    let directory = [b"PK\x01\x02\0\0", &fields[..], &[0; 14], b"a.npy"].concat();
    let place = [directory.len() as u32, member.len() as u32].map(u32::to_le_bytes).concat();
    [&member[..], &directory, b"PK\x05\x06\0\0\0\0\x01\0\x01\0", &place, &[0; 2]].concat()
}
