//! Reads a twix file that the bytes have damaged. Each three are an offset and the byte to put there, and the first also chooses the
//! layout and where the file is cut.

#![no_main]

use larmor_fuzz::twix;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Some((&[layout, low, high], changes)) = bytes.split_first_chunk() else { return };
    let mut file = twix::small_file(layout % 2 == 0);
    for &[low, high, byte] in changes.as_chunks().0 {
        let offset = usize::from(u16::from_le_bytes([low, high])) % file.len();
        file[offset] = byte;
    }
    if layout >= 128 {
        file.truncate(u16::from_le_bytes([low, high]).into());
    }
    twix::read_if_small(&larmor_fuzz::write("a.dat", &file)).ok();
});
