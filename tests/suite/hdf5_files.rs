//! HDF5, with files that libhdf5 wrote, and checks of ours by libhdf5.

use std::fs;
use std::path::PathBuf;

use hdf5::H5Type;
use larmor::io::{self, Attribute, Class, Content, Limits, SaveOptions, Writer};
use larmor::{Complex32, Complex64, DType, NDArray};

use crate::support::*;

/// A complex number as h5py stores it.
#[derive(H5Type, Clone, Copy, PartialEq, Debug)]
#[repr(C)]
struct H5pyComplex {
    r: f32,
    i: f32,
}

/// A complex number whose imaginary part comes first, and has another type.
#[derive(H5Type, Clone, Copy)]
#[repr(C)]
#[allow(non_snake_case)]
struct SwappedAndPadded {
    Imag: i16,
    Real: f64,
}

/// Has libhdf5 make a file, which `fill` adds to. Returns its path, and its folder, which lasts until it is dropped.
fn made_by_libhdf5(fill: impl FnOnce(&hdf5::File)) -> (tempfile::TempDir, PathBuf) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("made.h5");
    let file = hdf5::File::with_options()
        .with_fapl(|access| access.file_locking(false))
        .with_fcpl(|creation| creation.userblock(1024))
        .create(&path)
        .unwrap();
    fill(&file);
    (folder, path)
}

fn ramp() -> Vec<i32> {
    (0..6000).collect()
}

/// Adds the ramp in each kind of storage, datasets of unusual types, and links of which one is broken and one a ring.
fn add_every_kind(file: &hdf5::File) {
    let ramp = ramp();
    let dataset = || file.new_dataset_builder();
    dataset().with_data(&ramp).create("plain").unwrap();
    dataset().chunk(700).shuffle().deflate(3).fletcher32().with_data(&ramp).create("all/filters").unwrap();
    dataset().chunk(700).lzf().with_data(&ramp).create("lzf").unwrap();
    dataset().chunk(5000).fletcher32().with_data(&ramp).create("summed").unwrap();

    let sparse = file.new_dataset::<i32>().chunk(2).deflate(1).fill_value(-7).shape(5).create("sparse").unwrap();
    sparse.write_slice(&[1, 2], 2..4).unwrap();
    dataset().with_data(&[SwappedAndPadded { Imag: -2, Real: 0.5 }]).create("odd").unwrap();
    dataset().with_data(larmor::ndarray::aview1(&[[1u8, 2, 3], [4, 5, 6]])).create("rows").unwrap();
    dataset().with_data(&[true, false]).create("flags").unwrap();

    file.link_soft("/all", "alias").unwrap();
    file.link_soft("/", "all/ring").unwrap();
    file.link_soft("/nowhere", "broken").unwrap();
}

#[test]
fn storage_kinds_links_and_compounds_load() {
    let (_folder, path) = made_by_libhdf5(add_every_kind);
    let file = io::open(&path).unwrap();
    for name in ["/plain", "all/filters", "/lzf", "summed", "/alias/filters"] {
        assert_eq!(file.read::<i32>(name).unwrap().to_vec().unwrap(), ramp(), "{name}");
        let part = file.variable(name).unwrap().slice(0, 5..).unwrap().step(0, 2900).unwrap();
        assert_eq!(part.read::<f64>().unwrap().to_vec().unwrap(), [5.0, 2905.0, 5805.0], "{name}");
    }
    assert_eq!(file.variable("all/filters").unwrap().entry().filters, ["shuffle", "deflate", "fletcher32"]);

    assert_eq!(file.read::<i32>("sparse").unwrap().to_vec().unwrap(), [-7, -7, 1, 2, -7]);
    assert_eq!(file.read::<Complex64>("odd").unwrap().item().unwrap(), Complex64::new(0.5, -2.0));
    let last_column = file.variable("rows").unwrap().index_axis(1, 2).unwrap();
    assert_eq!(last_column.read::<u8>().unwrap().to_vec().unwrap(), [3, 6]);
    assert_eq!(file.read::<u8>("flags").unwrap().to_vec().unwrap(), [1, 0]);
}

#[test]
fn what_is_no_array_or_breaks_a_requirement_or_a_limit_is_refused() {
    let (_folder, path) = made_by_libhdf5(add_every_kind);
    let file = io::open(&path).unwrap();
    assert_refused(file.read_any("broken"), &["broken link"]);
    assert_refused(file.read_any("all"), &["group", "/all/filters"]);

    let rows = || file.variable("rows").unwrap();
    assert_refused(rows().require_rank(3..=4), &["2 axes", "[2, 3]", "at least 3"]);
    assert_refused(rows().require_rank(..=1), &["at most 1"]);
    assert_refused(rows().require_class(&[Class::Float, Class::Complex]), &["u8", "float or complex"]);
    assert!(file.variable("odd").unwrap().require_rank(1..2).unwrap().require_class(&[Class::Complex]).is_ok());

    let limited = io::open_with(&path, Limits::default().inflated_bytes(100)).unwrap();
    assert_refused(limited.read_any("lzf"), &["24000", "100"]);
    assert_refused(io::open_with(&path, Limits::default().depth(0)), &["0 levels"]);
}

#[test]
fn a_link_is_no_second_array() {
    let (_folder, path) = made_by_libhdf5(|file| {
        file.new_dataset::<f32>().create("scalar").unwrap().write_scalar(&2.5f32).unwrap();
        file.link_soft("/scalar", "also").unwrap();
    });
    assert_eq!(io::load::<f32>(&path).unwrap().item().unwrap(), 2.5);

    let (_folder, path) = made_by_libhdf5(|file| {
        file.new_dataset::<u8>().create("mask").unwrap();
        file.link_external("moved.h5", "/kspace", "kspace").unwrap();
    });
    assert_refused(io::load_any(&path), &["several", "/kspace (unreadable)"]);
}

#[test]
fn damaged_chunks_and_cut_files_are_errors() {
    let mut random = fastrand::Rng::with_seed(1);
    let noise: Vec<u8> = (0..40_000).map(|_| random.u8(..)).collect();
    for (is_deflated, reason) in [(true, "inflate"), (false, "checksum")] {
        let (_folder, path) = made_by_libhdf5(|file| {
            let builder = file.new_dataset_builder().chunk(noise.len());
            let filtered = if is_deflated { builder.deflate(1) } else { builder.fletcher32() };
            filtered.with_data(&noise).create("a").unwrap();
        });

        let mut bytes = fs::read(&path).unwrap();
        bytes[30_000] ^= 4;
        fs::write(&path, &bytes).unwrap();
        assert_refused(io::load_any(&path), &["damaged", reason]);

        fs::write(&path, &bytes[..30_000]).unwrap();
        assert_refused(io::load_any(&path), &["truncated"]);
    }
}

#[test]
fn adding_keeps_the_others_and_attributes_come_back() {
    let (_folder, path) = made_by_libhdf5(|file| {
        file.new_dataset_builder().with_data(&[1u8, 2]).create("group/old").unwrap();
    });
    let array = NDArray::from_fn([3, 2], |i| Complex32::new(i[0] as f32, i[1] as f32)).unwrap();

    // The second round replaces what the first added.
    for _ in 0..2 {
        let mut file = Writer::append(&path).unwrap();
        file.write_with("/group/größe", &array, &SaveOptions::default().chunk(&[2, 9]).deflate(4)).unwrap();
        file.set_attribute("/group/größe", "unit", "µs").unwrap();
        file.set_attribute("group", "echoes", [1.5f32, 3.0]).unwrap();
        file.set_attribute("/", "coils", 8i64).unwrap();
        file.set_attribute("/", "names", Attribute::Texts(vec!["a".into(), "=1+1".into()])).unwrap();
        assert_refused(file.set_attribute("/absent", "a", 1.0), &["/absent"]);
        file.finish().unwrap();
    }

    let before = fs::read(&path).unwrap();
    assert_refused(Writer::append(&path).unwrap().write("group", &array), &["is a group"]);
    assert_refused(Writer::append(&path).unwrap().write("group/old/inner", &array), &["not a group"]);
    assert!(fs::read(&path).unwrap() == before);

    let file = io::open(&path).unwrap();
    let listed: Vec<_> =
        file.entries().iter().map(|entry| (&entry.name[..], entry.content, entry.chunk.clone())).collect();
    assert_eq!(
        listed,
        [
            ("/group/größe", Content::Numeric(DType::C32), Some(vec![2, 2])),
            ("/group/old", Content::Numeric(DType::U8), None)
        ]
    );
    assert_eq!(file.attributes("group/größe").unwrap()[0].1.text(), Some("µs"));
    assert_eq!(file.attributes("group").unwrap()[0].1.numbers(), Some(vec![1.5, 3.0]));
    let root_attributes = file.attributes("/").unwrap();
    let [(_, Attribute::Numbers(_)), (_, Attribute::Texts(names))] = &root_attributes[..] else {
        panic!("the root has {root_attributes:?}");
    };
    assert_eq!(names, &["a", "=1+1"]);

    let by_library =
        hdf5::File::open(&path).unwrap().dataset("group/größe").unwrap().read_raw::<H5pyComplex>().unwrap();
    assert_eq!(by_library[5], H5pyComplex { r: 2.0, i: 1.0 });
}
