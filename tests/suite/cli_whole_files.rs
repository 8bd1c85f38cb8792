//! `convert` without names: which arrays and texts it takes, what it calls them, and what it says of the rest.

use std::fs;

use larmor::NDArray;
use larmor::io::{self, Writer};

use crate::support::program::Folder;
use crate::support::*;

/// Starts the file `name`, with an array for each of `arrays` that holds its place among them.
fn with_arrays(folder: &Folder, name: &str, arrays: &[&str]) -> Writer {
    let mut writer = Writer::create(folder.path(name)).unwrap();
    for (place, array) in arrays.iter().enumerate() {
        writer.write(array, &NDArray::full([1, 1], place as u8).unwrap()).unwrap();
    }
    writer
}

fn names(folder: &Folder, name: &str) -> Vec<String> {
    io::open(folder.path(name)).unwrap().entries().iter().map(|entry| entry.name.clone()).collect()
}

#[test]
fn a_file_with_one_array_gives_just_that_under_its_own_name() {
    let folder = Folder::new();
    let mut writer = with_arrays(&folder, "a.mat", &["k__space_"]);
    writer.write_text("unit", &["µs"]).unwrap();
    writer.finish().unwrap();

    assert_mentions(&folder.messages_of("convert a.mat b.mat"), &["unit", "not copied"]);
    assert_eq!(names(&folder, "b.mat"), ["k__space_"]);
    folder.succeeds("convert a.mat:k__space_ named.mat");
    assert_eq!(fs::read(folder.path("b.mat")).unwrap(), fs::read(folder.path("named.mat")).unwrap());
    folder.succeeds("convert a.mat:unit b.mat:unit");
    assert_eq!(io::open(folder.path("b.mat")).unwrap().read_text("unit").unwrap(), ["µs"]);
}

#[test]
fn names_that_matlab_would_confuse_are_numbered() {
    let folder = Folder::new();
    with_arrays(&folder, "a.npz", &["a.b", "a_b", "a_b_", "α", "β"]).finish().unwrap();
    assert_mentions(&folder.messages_of("convert a.npz b.mat"), &["'a.b' is named 'a_b_2'", "'β' is named 'x_2'"]);

    let file = io::open(folder.path("b.mat")).unwrap();
    let places = ["a_b_2", "a_b", "a_b_", "x", "x_2"].map(|name| file.read::<u8>(name).unwrap().item().unwrap());
    assert_eq!(places, [0, 1, 2, 3, 4]);
}

#[cfg(feature = "hdf5")]
#[test]
fn the_attributes_of_groups_and_texts_are_copied_or_named() {
    let folder = Folder::new();
    let mut writer = with_arrays(&folder, "a.h5", &["scan/raw/k-space", "image"]);
    writer.write_text("unit", &["µs"]).unwrap();
    let objects = ["/", "/scan", "/scan/raw", "/scan/raw/k-space", "/unit"];
    for object in objects {
        writer.set_attribute(object, "owner", object).unwrap();
    }
    writer.finish().unwrap();

    assert_eq!(folder.messages_of("convert a.h5 b.h5"), "");
    let messages = folder.messages_of("convert a.h5 b.npz");
    let original = io::open(folder.path("a.h5")).unwrap();
    let copy = io::open(folder.path("b.h5")).unwrap();
    for object in objects {
        assert_eq!(
            format!("{:?}", copy.attributes(object).unwrap()),
            format!("{:?}", original.attributes(object).unwrap())
        );
        assert_mentions(&messages, &[&format!("attributes of '{object}' are not copied")]);
    }

    folder.succeeds("convert a.h5:scan/raw/k-space one.npz");
    folder.succeeds("convert one.npz one.h5");
    assert_eq!(names(&folder, "one.h5"), ["/k-space"]);
}

#[cfg(unix)]
#[test]
fn an_archive_that_finds_no_room_fails_in_one_line() {
    let folder = Folder::new();
    folder.save("a.npy", &NDArray::full(1 << 20, 1u8).unwrap());
    with_arrays(&folder, "b.npz", &["kept"]).finish().unwrap();
    let before = folder.contents();
    for options in ["", " --deflate 0"] {
        let arguments = format!("convert a.npy b.npz:new{options}");
        let message = program::failed(&mut folder.command_in_shell("trap '' XFSZ; ulimit -f 64", &arguments), 1);
        assert!(message.lines().count() == 1 && !message.contains("ZipWriter"), "{message}");
        assert!(folder.contents() == before);
    }
}
