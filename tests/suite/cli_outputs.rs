//! The program's outputs destroy no input, and keep the other arrays of a file that they are added to.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use larmor::mri::ScanFile;
use larmor::{Complex32, NDArray, io};

use crate::support::program::Folder;
use crate::support::reference::{centered_dft, centered_inverse_dft, rss};
use crate::support::*;

/// The sorted names of the arrays in `file`.
fn arrays_in(folder: &Folder, file: &str) -> Vec<String> {
    let file = io::open(folder.path(file)).unwrap();
    let mut names: Vec<String> = file.entries().iter().map(|entry| entry.name.clone()).collect();
    names.sort();
    names
}

fn read_array(folder: &Folder, file: &str, name: &str) -> NDArray<Complex32> {
    io::open(folder.path(file)).unwrap().read(name).unwrap()
}

/// Saves `kspace`, which is height × width × coils × frames, in a MAT file as OpenCLIPER lays it out.
fn save_container(folder: &Folder, file: &str, kspace: &NDArray<Complex32>) {
    let &[height, width, coils, frames] = kspace.shape() else { panic!("it needs four axes") };
    let dims = [2, 1, coils, 1, frames, width, height].map(|number| number as u32);
    let mut writer = io::Writer::create(folder.path(file)).unwrap().mat_version(io::MatVersion::V5);
    writer.write("Dims", &NDArray::from_vec([1, 7], dims.to_vec()).unwrap()).unwrap();
    writer.write("KData", kspace).unwrap();
    writer.finish().unwrap();
}

#[test]
fn no_output_replaces_an_input_by_any_of_its_names() {
    let folder = Folder::new();
    for name in ["k.npy", "m.npy", "t.npy", "pair.cfl", "blob.cfl"] {
        folder.save(name, &random_complex([6, 8], 1));
    }
    folder.save("picture.png", &NDArray::full([6, 8], 9u8).unwrap());

    // Other names for the same files.
    symlink("k.npy", folder.path("soft.npy")).unwrap();
    fs::hard_link(folder.path("k.npy"), folder.path("hard.npy")).unwrap();
    symlink(".", folder.path("here")).unwrap();
    symlink("pair.cfl", folder.path("half.cfl")).unwrap();
    fs::write(folder.path("other.hdr"), "# Dimensions\n6 8\n# Data\nblob.cfl\n").unwrap();

    for command in [
        "recon k.npy k.npy",
        "recon k.npy soft.npy",
        "recon soft.npy k.npy",
        "recon k.npy hard.npy",
        "recon k.npy here/k.npy",
        "recon k.npy m.npy --maps m.npy",
        "recon k.npy m.npy --mask m.npy",
        "recon k.npy out.npy --stats soft.npy",
        "recon k.npy out.npy --maps m.npy --stats m.npy",
        "recon pair pair.hdr",
        "recon pair.hdr pair",
        "recon pair.cfl pair.cfl --opencliper",
        "recon pair.cfl out.npy --stats pair.hdr",
        "recon other.hdr blob.cfl",
        "maps k.npy k.npy",
        "nufft k.npy k.npy --traj t.npy",
        "nufft k.npy t.npy --traj t.npy",
        "show picture.png picture.png",
        "fft pair.cfl half.cfl --axes 0",
        "fft k.npy out.npy --axes 0 --stats k.npy",
        "convert pair out.npy --stats pair.cfl",
        "batch k.npy out --stats soft.npy",
        "batch pair.cfl out --stats pair.hdr",
    ] {
        folder.fails(command, 1, &["input", "destroy"]);
    }
    for command in ["recon k.npy out.cfl --stats out.hdr", "batch m.npy . --format nii --stats m.nii"] {
        folder.fails(command, 1, &["two outputs"]);
    }
}

#[test]
fn fft_and_convert_work_in_place_unless_more_would_be_lost() {
    let folder = Folder::new();
    let array = random_complex([6, 8], 1);
    let expected = centered_dft(wide(&array), &[0, 1]);
    for (input, output) in [("a.npy", "a.npy"), ("a.mat", "a.mat"), ("a.cfl", "a.hdr"), ("b.mat", "b.mat:data")] {
        folder.save(input, &array);
        folder.succeeds(&format!("convert {input} {output} --type c32"));
        folder.succeeds(&format!("fft {input} {output} --axes 0,1 --centered"));
        assert_close(&folder.load::<Complex32>(input), &expected, 2e-6, input);
    }

    folder.save("two.mat", &array);
    folder.succeeds("convert two.mat two.mat:copy");
    folder.fails("fft two.mat:copy two.mat --axes 0", 1, &["holds more", "FILE:NAME"]);
    folder.succeeds("fft two.mat:copy two.mat:copy --axes 0,1 --centered");
    assert_close(&read_array(&folder, "two.mat", "copy"), &expected, 2e-6, "by name");
    assert_close(&read_array(&folder, "two.mat", "data"), &wide(&array), 0.0, "its neighbour");
}

#[test]
fn an_array_is_added_to_the_inputs_file_but_not_over_what_is_read() {
    let folder = Folder::new();
    folder.save("bare.mat", &random_complex([6, 8], 1));
    folder.fails("recon bare.mat bare.mat:data", 1, &["'data'", "input"]);
    folder.fails("recon bare.mat bare.mat:", 1, &["'data'", "input"]);

    save_container(&folder, "scan.mat", &random_complex([6, 8, 2, 3], 1));
    // The second run replaces the image of the first.
    for _ in 0..2 {
        folder.succeeds("recon bare.mat:data bare.mat:image");
        folder.succeeds("recon scan.mat scan.mat:image");
    }
    assert_eq!(arrays_in(&folder, "bare.mat"), ["data", "image"]);
    assert_eq!(arrays_in(&folder, "scan.mat"), ["Dims", "KData", "image"]);

    folder.fails("recon bare.mat:data bare.mat:data", 1, &["'data'", "input"]);
    folder.fails("recon scan.mat scan.mat:Dims", 1, &["'Dims'", "input"]);
    folder.fails("maps scan.mat scan.mat:KData", 1, &["'KData'", "input"]);
    folder.fails("recon scan.mat scan.mat:XData --opencliper", 1, &["Dims", "KData"]);
    folder.fails("convert scan.mat scan.mat --type c32", 1, &["holds more"]);

    // One raw file stands for the whole set, which has a file for each coil and frame.
    folder.succeeds("convert scan.mat run.raw --opencliper");
    folder.fails("recon run8x6_coil00_frame00.raw run8x6_coil01_frame02.raw", 1, &["input", "destroy"]);
}

#[cfg(feature = "hdf5")]
#[test]
fn a_file_that_an_hdf5_input_links_to_is_an_input_too() {
    let folder = Folder::new();
    folder.save("data.h5", &random_complex([6, 8], 1));
    let unlocked = hdf5::File::with_options().with_fapl(|access| access.file_locking(false)).clone();
    unlocked.create(folder.path("index.h5")).unwrap().link_external("data.h5", "/data", "kspace").unwrap();

    folder.fails("recon index.h5 data.h5", 1, &["index.h5", "destroy"]);
    folder.fails("recon index.h5 data.h5:data", 1, &["input"]);
    folder.fails("recon data.h5:/data data.h5:./data", 1, &["input"]);
    folder.succeeds("recon index.h5 data.h5:image");
}

#[test]
fn a_read_only_output_is_refused() {
    let folder = Folder::new();
    for name in ["k.npy", "out.npy", "out.mat", "out.cfl"] {
        folder.save(name, &random_complex([6, 8], 1));
    }
    for name in ["k.npy", "out.npy", "out.mat", "out.hdr"] {
        fs::set_permissions(folder.path(name), fs::Permissions::from_mode(0o444)).unwrap();
    }

    for output in ["out.npy", "out.mat:image", "out.mat --opencliper", "out.cfl", "new.npy --stats out.npy"] {
        folder.fails(&format!("recon k.npy {output}"), 1, &["read-only"]);
    }
    folder.fails("fft k.npy k.npy --axes 0", 1, &["read-only"]);
    assert_refused(io::save(folder.path("out.cfl"), &random_real([2], 1)), &["out.hdr", "read-only"]);
    folder.succeeds("recon k.npy new.npy");
}

#[test]
fn opencliper_with_a_name_keeps_the_other_arrays() {
    let folder = Folder::new();
    let kspace = random_complex([6, 8], 1);
    folder.save("k.npy", &kspace);
    folder.save("study.mat", &random_real([3], 2));
    let expected = centered_inverse_dft(wide(&kspace), &[0, 1]).reversed_axes();

    for name in ["image", "XData"] {
        folder.succeeds(&format!("recon k.npy study.mat:{name} --opencliper --method combine"));
        let image = read_array(&folder, "study.mat", name).reshape([8, 6]).unwrap();
        assert_close(&image, &expected, 2e-6, name);
    }

    assert_eq!(arrays_in(&folder, "study.mat"), ["Dims", "XData", "data", "image"]);
    let dims = io::open(folder.path("study.mat")).unwrap().read::<u32>("Dims").unwrap();
    assert_eq!(dims.to_vec().unwrap(), [2, 1, 0, 1, 1, 6, 8]);
    folder.fails("recon k.npy out.npy --opencliper", 1, &[".mat, .cfl or .raw"]);
}

#[test]
fn opencliper_streams_within_the_memory_limit() {
    let folder = Folder::new();
    let kspace = random_complex([12, 3, 10, 14], 1);
    folder.save("k.npy", &kspace);
    let time_y_x = rss(&centered_inverse_dft(wide(&kspace), &[2, 3]), 1);
    let y_x_time = time_y_x.clone().permuted_axes(&[1, 2, 0][..]);
    let x_y_time = time_y_x.reversed_axes();

    let options = "--axes time,coil,y,x --method rss --opencliper --max-memory 20K --stats stats.json";
    for (output, first_file, expected) in
        [("a.mat", "a.mat", &y_x_time), ("a.cfl", "a.cfl", &x_y_time), ("a.raw", "a14x10_frame00.raw", &x_y_time)]
    {
        folder.succeeds(&format!("recon k.npy {output} {options}"));
        assert!(folder.stat("blocks") > 2, "{output}");
        let written = ScanFile::open(folder.path(first_file)).unwrap().data().unwrap();
        assert_close(&written.read::<Complex32>().unwrap(), expected, 2e-6, output);
    }
    folder.fails("convert a.mat b.cfl --opencliper --max-memory 20K", 1, &["memory limit"]);
}

#[test]
fn a_scan_of_several_blocks_passes_through_each_of_openclipers_forms_and_back() {
    let folder = Folder::new();
    let kspace = random_complex([64, 96, 4, 7], 2);
    save_container(&folder, "scan.mat", &kspace);
    folder.fails("convert scan.mat pair.cfl --opencliper --max-memory 500K", 1, &["memory limit"]);

    let options = "--opencliper --max-memory 1200K";
    folder.succeeds(&format!("convert scan.mat pair.cfl {options}"));
    folder.succeeds(&format!("convert pair.cfl s.raw {options}"));
    folder.succeeds(&format!("convert s96x64_coil00_frame00.raw back.mat {options}"));
    assert_close(&read_array(&folder, "back.mat", "KData"), &wide(&kspace), 2e-6, "there and back");
}

#[test]
fn a_link_to_a_new_file_is_followed_and_an_array_keeps_its_name_in_place() {
    let folder = Folder::new();
    folder.save("a.npy", &random_complex([4, 6], 1));
    symlink("target.mat", folder.path("link.mat")).unwrap();
    folder.succeeds("convert a.npy link.mat:kspace");
    assert!(folder.path("link.mat").is_symlink());
    folder.succeeds("fft target.mat target.mat --axes 0 --device cpu");
    assert_eq!(arrays_in(&folder, "target.mat"), ["kspace"]);
}

#[cfg(feature = "hdf5")]
#[test]
fn a_chunk_above_the_memory_limit_is_refused() {
    let folder = Folder::new();
    folder.save("a.npy", &NDArray::<u8>::zeros([1024, 1024]).unwrap());
    folder.fails("convert a.npy b.h5 --type c64 --chunk 1024,1024 --max-memory 8M", 1, &["chunks", "32 MiB"]);
}
