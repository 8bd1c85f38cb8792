//! Text in files: MATLAB's `char` arrays in each of their encodings, and the strings of HDF5 and `.npz`.

use larmor::NDArray;
use larmor::io::{self, MatVersion, Writer};

use crate::files::with_file;
use crate::mat::{Builder, CHAR};
use crate::support::*;

// The types of a data element that holds text.
const MI_UINT8: u32 = 2;
const MI_UINT16: u32 = 4;
const MI_UTF8: u32 = 16;
const MI_UTF16: u32 = 17;
const MI_UTF32: u32 = 18;

/// Reads a `char` variable of `shape` whose element has `data` of `data_type`.
fn read_chars(builder: Builder, shape: &[u32], data_type: u32, data: &[u8]) -> larmor::Result<Vec<String>> {
    let file = builder.file(&[builder.matrix("t", CHAR, shape, &[builder.element(data_type, data)])]);
    with_file("a.mat", &file, |path| io::open(path)?.read_text("t"))
}

#[test]
fn each_way_to_store_characters_gives_the_same_rows() {
    for big_endian in [false, true] {
        let builder = Builder { big_endian };
        let read = |shape: &[u32], data_type, data: &[u8]| read_chars(builder, shape, data_type, data).unwrap();
        let utf16 = |text: &str| -> Vec<u8> {
            text.encode_utf16().flat_map(if big_endian { u16::to_be_bytes } else { u16::to_le_bytes }).collect()
        };
        let utf32 = |text: &str| -> Vec<u8> {
            text.chars().map(u32::from).flat_map(if big_endian { u32::to_be_bytes } else { u32::to_le_bytes }).collect()
        };

        // The rows are stored column after column.
        assert_eq!(read(&[2, 2], MI_UINT16, &utf16("µ中s ")), ["µs", "中 "]);
        assert_eq!(read(&[2, 2], MI_UTF8, "µ中s ".as_bytes()), ["µs", "中 "]);
        assert_eq!(read(&[2, 2], MI_UTF32, &utf32("µ😀s ")), ["µs", "😀 "]);
        assert_eq!(read(&[2, 2, 2], MI_UINT8, b"acbdegfh"), ["ab", "cd", "ef", "gh"]);

        // The shape may count units of UTF-16, characters, or bytes.
        for columns in [2, 3] {
            assert_eq!(read(&[1, columns], MI_UTF16, &utf16("a😀")), ["a😀"]);
            assert_eq!(read(&[1, columns], MI_UTF8, "a😀".as_bytes()), ["a😀"]);
        }
        assert_eq!(read(&[2, 2], MI_UTF8, b"\xc2a\xb5b"), ["µ", "ab"]);
        assert_eq!(read(&[1, 2], MI_UINT8, b"\xb5s"), ["µs"]);

        assert_eq!(read(&[0, 0], MI_UTF8, b""), [""]);
        assert_eq!(read(&[1, 2], MI_UTF8, b""), ["  "]);
        assert_refused(read_chars(builder, &[2, 3], MI_UTF8, b"abc"), &["damaged", "6 characters"]);
        assert_refused(read_chars(builder, &[1 << 24, 0], MI_UTF8, b""), &["limit"]);
        assert_refused(read_chars(builder, &[1, 1 << 24], MI_UTF8, b""), &["damaged"]);
    }
}

#[test]
fn text_comes_back_from_each_format_that_holds_it() {
    let mut outputs = vec![("a.npz", None), ("a.mat", Some(MatVersion::V5)), ("a.mat", Some(MatVersion::V7))];
    if cfg!(feature = "hdf5") {
        outputs.extend([("a.mat", Some(MatVersion::V7_3)), ("a.h5", None)]);
    }
    let texts: [&[&str]; 6] = [&["TE = 3 µs\n中"], &["😀 "], &["ab", "çd", "  "], &[""], &["", ""], &[]];
    for (name, version) in outputs {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join(name);
        for strings in texts {
            let mut writer = Writer::append(&path).unwrap();
            if let Some(version) = version {
                writer = writer.mat_version(version);
            }
            writer.write_text("note", strings).unwrap();
            writer.write_text("ragged", &["a", "bcd"]).unwrap();
            writer.write("image", &NDArray::full([1, 1], 7u8).unwrap()).unwrap();
            assert_refused(writer.write_text("image", strings), &["two arrays", "'image'"]);
            writer.finish().unwrap();

            let file = io::open(&path).unwrap();
            assert_eq!(file.read_text("note").unwrap(), strings, "{name} {version:?}");
            assert_eq!(file.read_text("ragged").unwrap(), [if version.is_some() { "a  " } else { "a" }, "bcd"]);
            assert_eq!(file.entries().len(), 3);
            assert_eq!(io::load::<u8>(&path).unwrap().item().unwrap(), 7);
            assert_refused(file.read_text("image"), &["not text"]);
        }
    }
    assert_refused(Writer::create("a.npy").unwrap().write_text("", &["a"]), &["hold text"]);
}
