//! NumPy's `.npz`: several arrays in a file, adding to one, and archives that are odd or that lie.

use std::fs;
use std::path::Path;

use larmor::NDArray;
use larmor::io::{self, Content, Format, Limits, SaveOptions, Writer};

use crate::files::{npy, with_file};
use crate::support::*;

/// A member of an archive that is built by hand, without zip64.
#[derive(Clone)]
struct Member {
    name: &'static str,
    method: u16,
    stored: Vec<u8>,
    crc: u32,
    len: u32,
}

fn stored(name: &'static str, bytes: &[u8]) -> Member {
    let mut crc = flate2::Crc::new();
    crc.update(bytes);
    Member { name, method: 0, stored: bytes.to_vec(), crc: crc.sum(), len: bytes.len() as u32 }
}

fn deflated(name: &'static str, bytes: &[u8]) -> Member {
    let mut encoder = flate2::write::DeflateEncoder::new(Vec::new(), flate2::Compression::best());
    std::io::Write::write_all(&mut encoder, bytes).unwrap();
    Member { method: 8, stored: encoder.finish().unwrap(), ..stored(name, bytes) }
}

/// An archive as the zip specification lays it out, with a comment at its end.
fn archive(members: &[Member]) -> Vec<u8> {
    let mut file = Vec::new();
    let mut directory = Vec::new();
    for member in members {
        let name = member.name.as_bytes();
        let fields = [
            [20, 0, member.method, 0, 0].map(u16::to_le_bytes).concat(),
            [member.crc, member.stored.len() as u32, member.len].map(u32::to_le_bytes).concat(),
            [name.len() as u16, 0].map(u16::to_le_bytes).concat(),
        ]
        .concat();
        let position = (file.len() as u32).to_le_bytes();
        directory.extend([b"PK\x01\x02\x14\0", &fields[..], &[0; 10], &position, name].concat());
        file.extend([b"PK\x03\x04", &fields[..], name, &member.stored].concat());
    }
    let counts = [0, 0, members.len() as u16, members.len() as u16].map(u16::to_le_bytes).concat();
    let place = [directory.len() as u32, file.len() as u32].map(u32::to_le_bytes).concat();
    [&file[..], &directory, b"PK\x05\x06", &counts, &place, b"\x02\0hi"].concat()
}

fn array(descr: &str, shape: &str, data: &[u8]) -> Vec<u8> {
    npy(1, &format!("{{'descr': {descr}, 'fortran_order': False, 'shape': {shape}}}\n"), data)
}

fn names(path: &Path) -> Vec<String> {
    io::open(path).unwrap().entries().iter().map(|entry| entry.name.clone()).collect()
}

#[test]
fn what_is_not_numbers_is_listed_by_kind_stops_nothing_and_is_kept() {
    let bytes = archive(&[
        stored("pickle.npy", &array("'|O'", "(2,)", b"never run")),
        stored("table.npy", &array("[('shape', '<i4')]", "(1,)", &[0; 4])),
        stored("folder/", b""),
        stored("folder/notes.txt", b"plain"),
        Member { method: 12, ..stored("bzip2.npy", b"?") },
        stored("broken.npy", b"not an array"),
        deflated("names.npy", &array("'|S2'", "(2,)", b"a\0bc")),
        deflated("a.npy", &array("'>i2'", "(2,)", &[0, 1, 255, 254])),
    ]);
    with_file("a.npz", &bytes, |path| {
        let before = io::open(path).unwrap().entries().to_vec();
        let mut writer = Writer::append(path).unwrap();
        writer.write("é/ new", &NDArray::full([], 2.5f32).unwrap()).unwrap();
        writer.finish().unwrap();

        let file = io::open(path).unwrap();
        assert_eq!(file.format(), Format::Npz);
        assert_eq!(file.entries()[..before.len()], before);
        let kinds = ["pickled object", "records", "file", "unreadable", "unreadable", "string"].map(Content::Other);
        assert_eq!(before[..6].iter().map(|entry| entry.content).collect::<Vec<_>>(), kinds);
        assert_eq!(file.read::<i16>("a").unwrap().to_vec().unwrap(), [1, -2]);
        assert_eq!(file.read::<f32>("é/ new").unwrap().item().unwrap(), 2.5);
        assert_eq!(file.read_text("names").unwrap(), ["a", "bc"]);
        assert_refused(file.read_any("pickle"), &["'pickle'", "pickled object"]);
        assert_refused(file.read_any("bzip2"), &["'bzip2'", "method 12"]);
        assert_refused(file.read_any("broken"), &["'broken'", ".npy"]);
    });
}

#[test]
fn writers_that_overlap_replace_only_their_own_arrays() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("a.npz");
    let adding = |name: &str, value: u8| {
        let mut writer = Writer::append(&path).unwrap();
        writer.write_with(name, &NDArray::full(3, value).unwrap(), &SaveOptions::default().deflate(2)).unwrap();
        writer
    };
    adding("a", 1).finish().unwrap();
    adding("b", 2).finish().unwrap();
    let mut late = adding("a", 3);
    late.write_text("note", &["late"]).unwrap();
    adding("c", 4).finish().unwrap();
    late.finish().unwrap();
    drop(adding("never finished", 5));

    assert_eq!(names(&path), ["b", "c", "a", "note"]);
    let file = io::open(&path).unwrap();
    assert_eq!(["a", "b", "c"].map(|name| file.read::<u8>(name).unwrap().to_vec().unwrap()[2]), [3, 2, 4]);
    assert_eq!(file.read_text("note").unwrap(), ["late"]);
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
}

#[test]
fn replaced_arrays_leave_no_bytes_behind_and_the_comment_stays() {
    let old = array("'|u1'", "(8,)", b"outdated");
    let kept = array("'|u1'", "(1,)", &[7]);
    with_file("a.npz", &archive(&[stored("a.npy", &old), deflated("b.npy", &kept), stored("c", &old)]), |path| {
        let mut writer = Writer::append(path).unwrap();
        writer.write_with("a", &NDArray::full(1, 1u8).unwrap(), &SaveOptions::default().deflate(0)).unwrap();
        writer.write_with("c", &NDArray::full(1, 3u8).unwrap(), &SaveOptions::default().deflate(9)).unwrap();
        writer.finish().unwrap();

        assert_eq!(names(path), ["b", "a", "c"]);
        let file = io::open(path).unwrap();
        assert_eq!(["a", "b", "c"].map(|name| file.read::<u8>(name).unwrap().item().unwrap()), [1, 7, 3]);
        let bytes = fs::read(path).unwrap();
        assert!(bytes.ends_with(b"hi") && !bytes.windows(8).any(|some| some == b"outdated"));
        assert_eq!(fs::read_dir(path.parent().unwrap()).unwrap().count(), 1);
    });
}

#[test]
fn a_damaged_directory_hides_and_renames_nothing() {
    let one = array("'|u1'", "()", &[1]);
    let sound = archive(&[stored("a.npy", &one), stored("b.npy", &one)]);
    let counts = sound.len() - 16;
    for count in [0, 1] {
        let mut bytes = sound.clone();
        bytes[counts..counts + 4].copy_from_slice(&[count, 0, count, 0]);
        assert_refused(with_file("a.npz", &bytes, |path| io::open(path)), &["damaged"]);
    }

    let mut renamed = sound.clone();
    renamed[sound.windows(5).rposition(|name| name == b"b.npy").unwrap()] = b'c';
    assert_refused(with_file("a.npz", &renamed, |path| io::open(path)?.read_any("c")), &["another name"]);

    let nested = archive(&[stored("a.npy", &one), stored("inner.npz", &sound)]);
    for len in 4..nested.len() {
        assert!(with_file("a.npz", &nested[..len], |path| io::open(path)).is_err(), "cut to {len} bytes");
    }
}

#[test]
fn nothing_is_added_to_a_file_that_would_lose_by_it() {
    let sound = archive(&[stored("a.npy", &array("'|u1'", "()", &[1]))]);
    let twice = archive(&[stored("a.npy", b"first"), stored("a.npy", b"second")]);
    let cut = &sound[..sound.len() - 9];
    for (bytes, reason) in [(&b"precious"[..], "not a zip"), (cut, "truncated"), (&twice[..], "two members")] {
        with_file("a.npz", bytes, |path| {
            assert_refused(Writer::append(path).unwrap().write("b", &NDArray::full(1, 1u8).unwrap()), &[reason]);
            assert_eq!(fs::read(path).unwrap(), bytes);
        });
    }
}

#[test]
fn an_archive_that_lies_is_refused_before_much_is_allocated() {
    let first_of = |member: Member| {
        with_file("a.npz", &archive(&[member]), |path| io::open(path)?.variable("a")?.slice(0, ..1)?.read::<u8>())
    };
    let sound = array("'|u1'", "(4000,)", &[7; 4000]);
    for member in [stored("a.npy", &sound), deflated("a.npy", &sound)] {
        assert_eq!(first_of(member.clone()).unwrap().item().unwrap(), 7);
        assert_refused(first_of(Member { crc: member.crc ^ 1, ..member }), &["checksum"]);
    }

    let vast = array("'|u1'", "(4000000000,)", &[]);
    assert_refused(first_of(Member { len: 4_000_000_000, ..deflated("a.npy", &vast) }), &["cannot hold"]);
    let longer = deflated("a.npy", &[&sound[..], &[0; 1 << 20]].concat());
    assert_refused(first_of(Member { len: sound.len() as u32, ..longer }), &["not as long"]);

    let empty_strings = archive(&[stored("a.npy", &array("'<U0'", "(4000000000,)", &[]))]);
    assert_refused(with_file("a.npz", &empty_strings, |path| io::open(path)?.read_text("a")), &["limit"]);
    let two = archive(&[stored("a.npy", &sound), stored("b.npy", &sound)]);
    assert_refused(with_file("a.npz", &two, |path| io::open_with(path, Limits::default().entries(1))), &["limit"]);
    let other = archive(&[stored("letter.xml", b"<a/>")]);
    assert_refused(with_file("a.docx", &other, |path| io::open(path)), &["zip archive", "unpack"]);
}
