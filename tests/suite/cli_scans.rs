//! The program on scanners' files: what it says of them, and what `convert` keeps.

use larmor::{Complex32, NDArray, io};

use crate::support::ismrmrd::{self, Header, ImageHead, Readout};
use crate::support::program::Folder;
use crate::support::reference::rss;
use crate::support::scanner::{N, coil_images, kspace, lines, unchanged};
use crate::support::*;

/// Saves `readouts` of an N × N matrix as `scan.h5`.
fn save_scan(folder: &Folder, readouts: &[Readout]) {
    let xml = Header::new([N, N, 1]).xml();
    ismrmrd::write(&folder.path("scan.h5"), |file| ismrmrd::add_scan(file, "dataset", &xml, readouts));
}

#[test]
fn only_a_whole_scan_is_called_fully_sampled_and_every_command_says_what_is_missing() {
    let folder = Folder::new();
    let kspace = kspace([N, N, 1]);
    let whole = lines(&kspace, 0..N, unchanged);
    save_scan(&folder, &whole);
    let said = folder.messages_of("recon scan.h5 out.npy --device cpu");
    assert_eq!(said, "larmor: the data are fully sampled, so the method is rss\n");

    let unfinished_frame = lines(&kspace, 0..26, |readout, _| readout.head.idx.phase = 1);
    save_scan(&folder, &[whole, unfinished_frame].concat());
    for command in [
        "recon scan.h5 out.npy --device cpu",
        "recon scan.h5 out.npy --device cpu --method rss",
        "recon scan.h5 out.mat --device cpu --opencliper",
        "maps scan.h5 out.npy --device cpu",
        "convert scan.h5 out.mat --opencliper",
        "convert scan.h5 out.cfl --type c64",
        "show scan.h5 out.png",
        "convert scan.h5 k.npy",
    ] {
        let said = folder.messages_of(command);
        assert_eq!(said.matches("frame 1 lacks 6 of 32 lines").count(), 1, "{command}: {said}");
        assert!(!said.contains("fully sampled"), "{command}: {said}");
    }

    // The last command left the bare array, which has no counters to tell lines by.
    let said = folder.messages_of("recon k.npy out.npy --axes x,y,coil,slice --device cpu");
    assert!(said.contains("slice 1 lacks 192 of 1024 samples") && !said.contains("fully sampled"), "{said}");
}

#[test]
fn a_streamed_array_names_the_same_slice() {
    let folder = Folder::new();
    let is_measured = |slice: usize, y: usize| slice != 37 || y < 40;
    let kspace = NDArray::from_fn([48, 64, 64], |i| Complex32::from(f32::from(is_measured(i[0], i[2])))).unwrap();
    folder.save("k.npy", &kspace);

    let said =
        folder.messages_of("recon k.npy out.npy --axes slice,x,y --device cpu --max-memory 2M --stats stats.json");
    assert!(folder.stat("blocks") > 1);
    assert_mentions(&said, &["1 of 48 images (counted from 0): slice 37 lacks 1536 of 4096"]);
}

#[test]
fn an_image_of_zeros_comes_with_its_cause() {
    let folder = Folder::new();
    folder.save("k.npy", &random_complex([8, 8], 1));
    folder.save("zeros.npy", &NDArray::<Complex32>::zeros([8, 8]).unwrap());
    for (arguments, cause) in [
        ("zeros.npy out.npy --method rss", "the k-space is"),
        ("k.npy out.npy --mask zeros.npy --method rss", "the mask is"),
        ("k.npy out.npy --maps zeros.npy", "the maps are"),
    ] {
        let said = folder.messages_of(&format!("recon {arguments} --device cpu"));
        assert!(said.contains(&format!("all zero, because {cause}")), "{arguments}: {said}");
    }
    assert!(!folder.messages_of("recon k.npy out.npy --device cpu").contains("zero"));
}

#[test]
fn barts_axes_are_not_doubted_for_having_many_coils() {
    let folder = Folder::new();
    folder.save("k.cfl", &random_complex([1, 16, 12, 32], 1));
    assert_eq!(folder.messages_of("recon k.cfl out.cfl --method rss --device cpu"), "");
}

#[test]
fn a_scan_goes_by_its_name_and_keeps_its_axes_under_any_option() {
    let folder = Folder::new();
    let kspace = kspace([N, N, 1]);
    let slice = |number| lines(&kspace, 0..N, |readout, _| readout.head.idx.slice = number);
    let xml = Header::new([N, N, 1]).xml();
    ismrmrd::write(&folder.path("scans.h5"), |file| {
        ismrmrd::add_scan(file, "one", &xml, &slice(0));
        ismrmrd::add_scan(file, "two", &xml, &[slice(0), slice(1)].concat());
    });

    folder.fails("recon scans.h5 out.npy", 1, &["name one", "/one, /two"]);
    folder.succeeds("recon scans.h5:one out.npy --device cpu");
    let image = folder.load::<f32>("out.npy").reshape([N, N, 1]).unwrap();
    assert_close(&image, &rss(&coil_images([N, N, 1]), 3), 1e-5, "image");
    assert_mentions(&folder.output_of("info scans.h5:/two"), &["slice 2"]);

    for option in ["", " --type c32"] {
        folder.succeeds(&format!("convert scans.h5:/two k.cfl{option}"));
        assert_eq!(folder.load::<Complex32>("k.cfl").shape(), [N, N, 1, 4, 1, 1, 1, 1, 1, 1, 1, 1, 1, 2]);
    }
    assert_mentions(&folder.messages_of("convert scans.h5:/two k.cfl --squeeze"), &["axes x,y,coil,slice"]);
    assert_eq!(folder.load::<Complex32>("k.cfl").shape(), [N, N, 4, 2]);
}

/// The header of an axial image of 12 × 12 mm. The slices are 4 mm thick and 5 mm apart.
fn axial_head(slice: u16) -> ImageHead {
    ImageHead {
        field_of_view: [12.0, 12.0, 4.0],
        position: [0.0, 0.0, 5.0 * f32::from(slice)],
        read_dir: [1.0, 0.0, 0.0],
        phase_dir: [0.0, 1.0, 0.0],
        slice_dir: [0.0, 0.0, 1.0],
        slice,
        ..ImageHead::default()
    }
}

#[test]
fn a_series_of_images_goes_by_its_name_and_keeps_its_geometry_under_any_option() {
    let folder = Folder::new();
    let heads = [0, 1, 2].map(axial_head);
    let pixels: Vec<f32> = (0..144u8).map(f32::from).collect();
    ismrmrd::write(&folder.path("images.h5"), |file| {
        ismrmrd::add_images(file, "images/combined", &heads, [3, 1, 1, 4, 6], &pixels[..72]);
        ismrmrd::add_images(file, "images/by_coil", &heads, [3, 2, 1, 4, 6], &pixels);
    });

    folder.fails("convert images.h5 out.nii", 1, &["name one", "/images/by_coil, /images/combined"]);

    // Each pixel's value is its place in the file.
    let volume = NDArray::from_fn([6, 4, 3], |i| (i[0] + 6 * i[1] + 24 * i[2]) as f32).unwrap();
    let by_coil = NDArray::from_fn([6, 4, 3, 2], |i| (i[0] + 6 * i[1] + 48 * i[2] + 24 * i[3]) as f32).unwrap();
    for (arguments, expected) in [
        ("combined out.nii.gz", &volume),
        ("combined/data out.nii.gz --deflate 9", &volume),
        ("combined out.nii.gz --type i16", &volume),
        ("combined out.nii.gz --squeeze", &volume),
        ("by_coil out.nii.gz", &by_coil),
    ] {
        folder.succeeds(&format!("convert images.h5:/images/{arguments}"));
        let written = io::open(folder.path("out.nii.gz")).unwrap().sole_variable().unwrap();
        assert_close(&written.read::<f32>().unwrap(), &wide(expected), 0.0, arguments);
        assert_eq!(written.dtype() == larmor::DType::I16, arguments.ends_with("i16"));
        let affine = [[-2.0, 0.0, 0.0, 6.0], [0.0, -3.0, 0.0, 6.0], [0.0, 0.0, 5.0, 0.0]];
        assert_eq!(written.geometry().unwrap().affine, Some(affine), "{arguments}");
    }
}
