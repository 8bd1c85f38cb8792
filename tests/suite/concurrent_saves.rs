//! Several writers of one file.

use std::path::Path;
use std::sync::Barrier;

use larmor::io::{self, MatVersion, SaveOptions, Writer};
use larmor::{Complex32, NDArray};

use crate::support::*;

/// Returns a name for each kind of file that arrays can be added to, with the MAT version to ask for, if any.
fn appendable_files() -> Vec<(&'static str, Option<MatVersion>)> {
    let mut files = vec![("5.mat", Some(MatVersion::V5)), ("7.mat", None)];
    if cfg!(feature = "hdf5") {
        files.extend([("73.mat", Some(MatVersion::V7_3)), ("a.h5", None)]);
    }
    files
}

/// Returns an unfinished writer that adds the array `a{number}`, whose values come from the seed `number`.
fn writer_adding(path: &Path, version: Option<MatVersion>, number: u64) -> Writer {
    let mut writer = Writer::append(path).unwrap();
    if let Some(version) = version {
        writer = writer.mat_version(version);
    }
    writer.write(&format!("a{number}"), &random_complex([5, 3], number)).unwrap();
    writer
}

/// Checks that the file has the arrays of the writers numbered below `count`, and no others.
fn assert_has_arrays(path: &Path, count: u64) {
    let file = io::open(path).unwrap();
    assert_eq!(file.entries().len() as u64, count, "{file:?}");
    for number in 0..count {
        let array = file.read::<Complex32>(&format!("a{number}")).unwrap();
        assert_close(&array, &wide(&random_complex([5, 3], number)), 0.0, format!("{file:?}"));
    }
}

#[test]
fn writers_that_overlap_keep_each_others_arrays() {
    let folder = tempfile::tempdir().unwrap();
    for (name, version) in appendable_files() {
        let path = folder.path().join(name);
        // First without a file, and then with one.
        for numbers in [[0, 1, 2], [3, 4, 5]] {
            let writers = numbers.map(|number| writer_adding(&path, version, number));
            for writer in writers {
                writer.finish().unwrap();
            }
        }
        assert_has_arrays(&path, 6);
    }
    // No temporary file is left.
    assert_eq!(folder.path().read_dir().unwrap().count(), appendable_files().len());
}

#[test]
fn writers_that_finish_at_once_keep_each_others_arrays() {
    const WRITERS: u64 = 6;
    let folder = tempfile::tempdir().unwrap();
    for (name, version) in appendable_files() {
        let path = &folder.path().join(name);
        let writers: Vec<Writer> = (0..WRITERS).map(|number| writer_adding(path, version, number)).collect();
        let start = &Barrier::new(writers.len());
        std::thread::scope(|scope| {
            for writer in writers {
                scope.spawn(move || {
                    start.wait();
                    writer.finish().unwrap();
                });
            }
        });
        assert_has_arrays(path, WRITERS);
    }
}

#[cfg(feature = "hdf5")]
#[test]
fn a_late_writer_keeps_its_storage_and_its_attributes() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("a.h5");
    let mut late = Writer::append(&path).unwrap();
    late.write_with("/group/set", &random_real([4, 6], 1), &SaveOptions::default().chunk(&[2, 3]).deflate(1)).unwrap();
    late.write("empty", &NDArray::<u8>::zeros([0, 3]).unwrap()).unwrap();
    late.set_attribute("/group/set", "unit", "V").unwrap();
    writer_adding(&path, None, 0).finish().unwrap();
    late.finish().unwrap();

    let file = io::open(&path).unwrap();
    assert_eq!(file.entries().len(), 3);
    assert_eq!(file.variable("group/set").unwrap().chunk(), [2, 3]);
    assert_eq!(file.attributes("group/set").unwrap()[0].0, "unit");
}

#[test]
fn a_pair_comes_from_one_writer() {
    let folder = tempfile::tempdir().unwrap();
    let path = &folder.path().join("a.cfl");
    for _ in 0..60 {
        let start = &Barrier::new(4);
        std::thread::scope(|scope| {
            for len in 1..=4 {
                let mut writer = Writer::create(path).unwrap();
                writer.write_with("", &NDArray::full([len], len as f32).unwrap(), &SaveOptions::default()).unwrap();
                scope.spawn(move || {
                    start.wait();
                    writer.finish().unwrap();
                });
            }
        });

        // Each writer's value is its length, so the data say which header belongs to them.
        let values = io::load::<Complex32>(path).unwrap().to_vec().unwrap();
        assert_eq!(values[0].re, values.len() as f32);
    }
}

#[test]
fn a_late_writer_copies_a_large_array_in_blocks() {
    let folder = tempfile::tempdir().unwrap();
    // 9.6 MB, which is three blocks.
    let values: Vec<u64> = (0..1200 * 1000).collect();
    let large = NDArray::from_vec([1200, 1000], values.clone()).unwrap();
    for (name, version) in appendable_files() {
        let path = folder.path().join(name);
        let mut late = writer_adding(&path, version, 0);
        late.write("large", &large).unwrap();
        writer_adding(&path, version, 1).finish().unwrap();
        late.finish().unwrap();

        let file = io::open(&path).unwrap();
        assert_eq!(file.entries().len(), 3, "{file:?}");
        let copy = file.read::<u64>("large").unwrap();
        assert!(copy.host().unwrap().iter().eq(values.iter().copied()), "{file:?}");
    }
}
