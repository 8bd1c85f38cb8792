//! Given maps for a scanner's file of several slices.

use larmor::{Complex32, NDArray};

use crate::support::ismrmrd::{self, Header};
use crate::support::program::Folder;
use crate::support::reference::combine_coils;
use crate::support::scanner::{COILS, N, coil_images, kspace, lines};
use crate::support::*;

/// A folder with `scan.h5`, whose four slices are all the same.
fn four_slices() -> Folder {
    let kspace = kspace([N, N, 1]);
    let mut readouts = Vec::new();
    for slice in 0..4 {
        readouts.extend(lines(&kspace, 0..N, |readout, _| readout.head.idx.slice = slice));
    }

    let folder = Folder::new();
    let xml = Header::new([N, N, 1]).xml();
    ismrmrd::write(&folder.path("scan.h5"), |file| ismrmrd::add_scan(file, "dataset", &xml, &readouts));
    folder
}

#[test]
fn each_slice_is_combined_with_its_own_maps() {
    let folder = four_slices();
    let maps = random_complex([N, N, COILS, 4], 1);
    folder.save("maps.npy", &maps);
    folder.succeeds("recon scan.h5 image.npy --maps maps.npy --device cpu");

    let x_y_coil_slice = coil_images([N, N, 1]).permuted_axes(&[0, 1, 3, 2][..]);
    let expected = combine_coils(&x_y_coil_slice, &wide(&maps), 2);
    assert_close(&folder.load::<Complex32>("image.npy"), &expected, 2e-6, "combined");
}

#[test]
fn maps_for_another_number_of_slices_are_sets_only_if_their_shape_says_so() {
    let folder = four_slices();
    let save_maps = |name, shape: &[usize]| folder.save(name, &NDArray::full(shape, Complex32::ONE).unwrap());
    let recon = "recon scan.h5 image.npy --device cpu --maps";
    for slices in [3, 5] {
        save_maps("maps.npy", &[N, N, COILS, slices]);
        folder.fails(&format!("{recon} maps.npy"), 1, &["4 slices", "last axis of length 1"]);
    }
    // BART has slices along axis 13, and sets along axis 4.
    save_maps("maps.cfl", &[N, N, 1, COILS, 1, 1, 1, 1, 1, 1, 1, 1, 1, 3]);
    folder.fails(&format!("{recon} maps.cfl"), 1, &["do not fit"]);

    save_maps("sets.npy", &[N, N, COILS, 3, 1]);
    assert_mentions(&folder.messages_of(&format!("{recon} sets.npy")), &["3 sets"]);
    assert_eq!(folder.load::<Complex32>("image.npy").shape(), [N, N, 4, 3]);

    save_maps("sets.cfl", &[N, N, 1, COILS, 2]);
    folder.succeeds(&format!("{recon} sets.cfl"));
    assert_eq!(folder.load::<Complex32>("image.npy").shape(), [N, N, 4, 2]);
}
