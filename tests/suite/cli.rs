//! The program's basic commands, how it reports faults, and how it finds a device.

use std::fs;

use larmor::device::Kind;
use larmor::{Complex32, Complex64, NDArray};

use crate::mat::Builder;
use crate::support::program::{Folder, succeeded};
use crate::support::reference::{centered_inverse_dft, dft, rss};
use crate::support::*;

#[test]
fn recon_uploads_the_data_once_and_downloads_only_the_image() {
    let folder = Folder::new();
    let kspace = random_complex([3, 20, 14], 1);
    folder.save("k.npy", &kspace);
    let expected = rss(&centered_inverse_dft(wide(&kspace), &[1, 2]), 0);

    let recon = "recon --axes coil,y,x k.npy image.npy --method rss --stats stats.json";
    for device in ["cpu", "gpu"] {
        folder.succeeds(&format!("{recon} --device {device}"));
        assert_close(&folder.load::<f32>("image.npy"), &expected, 2e-6, device);
    }

    assert_eq!(folder.stat("uploads"), 1);
    assert_eq!(folder.stat("bytes_uploaded"), 3 * 20 * 14 * 8);
    assert_eq!(folder.stat("downloads"), 1);
    assert_eq!(folder.stat("bytes_downloaded"), 20 * 14 * 4);
    assert_eq!(folder.stat("dispatches"), 4);
    for stage in ["read", "compute", "write"] {
        assert!(folder.json("stats.json")["seconds"][stage].is_f64(), "{stage}");
    }
}

#[test]
fn a_phantom_reconstructs_to_its_truth_in_both_formats() {
    let folder = Folder::new();
    let cases: [(&str, &str, &[usize]); 2] =
        [("cfl", "", &[30, 25, 1, 1, 1, 1, 1, 1, 1, 1, 2]), ("npy", " --axes time,coil,x,y", &[2, 30, 25])];
    for (format, axes, shape) in cases {
        let outputs = format!("k.{format} --maps m.{format} --truth t.{format}");
        let hint = folder.messages_of(&format!("phantom {outputs} --size 30,25 --coils 3 --frames 2"));
        assert_mentions(&hint, &[axes]);

        let report = folder.messages_of(&format!("recon k.{format} image.{format} --maps m.{format}{axes}"));
        assert_mentions(&report, &["combine"]);
        let image = folder.load::<Complex32>(&format!("image.{format}"));
        assert_eq!(image.shape(), shape);
        assert_close(&image, &folder.load_wide(&format!("t.{format}")), 2e-6, format);
    }

    folder.succeeds("recon k image.png --method rss");
    folder.succeeds("show t.npy truth.png");
    let (width, height, image) = folder.picture("image.png");
    let (_, _, truth) = folder.picture("truth.png");
    assert_eq!([width, height], [50, 30]);
    assert!(image.iter().zip(&truth).all(|(found, expected)| found.abs_diff(*expected) <= 1));
    assert!(image.contains(&255));
}

#[test]
fn fft_keeps_double_precision_unless_told() {
    let folder = Folder::new();
    let data = wide(&random_complex([5, 6], 1));
    folder.save("a.npy", &NDArray::from(data.clone()));

    folder.succeeds("fft a.npy b.npy --axes 1 --inverse --centered");
    assert_close(&folder.load::<Complex64>("b.npy"), &centered_inverse_dft(data.clone(), &[1]), 1e-14, "double");

    folder.fails("fft a.npy c.npy --axes 1 --device gpu", 1, &["c64", "--single"]);
    let messages = folder.messages_of("fft a.npy c.cfl --axes 0,1 --norm ortho --single --device gpu");
    assert_close(&folder.load::<Complex32>("c.cfl"), &dft(data.clone(), &[0, 1], false, false), 2e-6, "single");
    let is_software = gpu().adapter().unwrap().kind == Kind::Software;
    assert_eq!(messages.contains("software adapter"), is_software);

    folder.succeeds("fft c c.cfl --axes 0,1,2 --inverse --norm ortho");
    assert_close(&folder.load::<Complex32>("c.cfl"), &data, 2e-6, "BART's dropped axis, onto the input");
}

/// The bytes of a MAT file with a matrix of six ones for each of `variables`, which are names and shapes.
pub fn mat_file_of_ones(builder: Builder, variables: &[(&str, [u32; 2])]) -> Vec<u8> {
    const DOUBLE_CLASS: u32 = 6;
    let ones = [builder.doubles(&[1.0; 6])];
    let matrices: Vec<Vec<u8>> =
        variables.iter().map(|(name, shape)| builder.matrix(name, DOUBLE_CLASS, shape, &ones)).collect();
    builder.file(&matrices)
}

#[test]
fn a_name_picks_an_array_unless_a_path_has_the_colon() {
    let folder = Folder::new();
    let builder = Builder { big_endian: false };
    fs::write(folder.path("two.mat"), mat_file_of_ones(builder, &[("wide", [2, 3]), ("tall", [3, 2])])).unwrap();

    folder.fails("show two.mat a.png", 1, &["wide", "tall"]);
    folder.fails("show two.mat:deep a.png", 1, &["'deep'", "wide"]);
    folder.fails("show none.mat:deep a.png", 1, &["none.mat: "]);
    folder.succeeds("show two.mat:tall a.png");
    assert_eq!(folder.picture("a.png"), (2, 3, vec![255; 6]));

    if cfg!(unix) {
        fs::write(folder.path("two.mat:tall"), mat_file_of_ones(builder, &[("row", [1, 6])])).unwrap();
        folder.succeeds("show two.mat:tall a.png");
        let (width, _, _) = folder.picture("a.png");
        assert_eq!(width, 6);
    }
}

/// A folder with sound k-space in `k.npy`, and an `out.npy` that a failed command must leave as it is.
fn folder_with_earlier_output() -> Folder {
    let folder = Folder::new();
    folder.save("k.npy", &random_complex([3, 20, 14], 1));
    fs::write(folder.path("out.npy"), "earlier").unwrap();
    folder
}

#[test]
fn each_fault_of_an_input_is_one_line_and_changes_no_file() {
    let folder = folder_with_earlier_output();
    let recon = "recon --axes coil,y,x";
    folder.fails(&format!("{recon} missing.npy out.npy"), 1, &["missing.npy", "os error 2"]);

    let whole_file = fs::read(folder.path("k.npy")).unwrap();
    fs::write(folder.path("short.npy"), &whole_file[..1000]).unwrap();
    folder.fails(&format!("{recon} short.npy out.npy"), 1, &["short.npy", "too short", "6720", "872"]);

    folder.save("maps.npy", &random_complex([3, 14, 20], 2));
    let with_turned_maps = format!("{recon} k.npy out.npy --maps maps.npy --device gpu");
    folder.fails(&with_turned_maps, 1, &["maps", "[3, 14, 20]", "[3, 20, 14]"]);

    let mut kspace = folder.load::<Complex32>("k.npy");
    kspace.view_mut().step(1, 2).unwrap().assign(Complex32::ZERO).unwrap();
    folder.save("half.npy", &kspace);
    folder.fails(&format!("{recon} half.npy out.npy"), 1, &["fully sampled centre", "give the maps"]);

    kspace.host_mut().unwrap()[[1, 2, 3]].im = f32::NAN;
    folder.save("nan.npy", &kspace);
    folder.fails(&format!("{recon} nan.npy out.npy --method rss"), 1, &["NaN"]);
    folder.fails(&format!("{recon} nan.npy out.npy --method rss --device gpu"), 1, &["NaN"]);

    folder.save("huge.npy", &NDArray::full([2], 1e300).unwrap());
    folder.fails("fft huge.npy out --axes 0", 1, &["2e300", "single precision"]);
}

#[test]
fn each_fault_of_the_axes_is_one_line_and_changes_no_file() {
    let folder = folder_with_earlier_output();
    folder.fails("recon k.npy out.npy", 1, &["[3, 20, 14]", "--axes coil,y,x"]);
    folder.fails("recon k.npy out.npy --axes y,x", 1, &["[3, 20, 14]", "coil,y,x"]);
    folder.fails("recon k.npy out.npy --axes coil,time,_", 1, &["none of x, y and z"]);
    folder.fails("recon k.npy out.npy --axes coil,shot,sample", 1, &["non-Cartesian", "--traj"]);
    folder.fails("recon k.npy out.npy --axes coil,x,x", 2, &["'x'", "twice"]);
    folder.fails("recon k.npy out.npy --axes coils,y,x", 2, &["'coils'", "x y z coil"]);
    folder.fails("fft k.npy out.npy --axes -1", 2, &["numbers from 0"]);
    folder.fails("fft k.npy out.npy --axes 3", 1, &["no axis 3"]);

    folder.save("brain.npy", &random_complex([8, 80, 64], 3));
    folder.fails("recon brain.npy out.npy --axes x,y,coil", 1, &["64 coils", "--axes coil,y,x"]);
}

#[test]
fn each_fault_of_an_option_or_an_output_is_one_line_and_changes_no_file() {
    let folder = folder_with_earlier_output();
    let recon = "recon k.npy out.npy --axes coil,y,x";
    folder.fails(&format!("{recon} --device gpu:99"), 1, &["gpu:99", "gpu:0"]);
    folder.fails(&format!("{recon} --device tpu"), 2, &["tpu"]);
    folder.fails("show k.npy out.png --percentile 200", 2, &["percentile"]);
    folder.fails("phantom out.npy --size 100000,100000,100000", 1, &["out of memory"]);

    folder.fails(&format!("{recon} --stats none/stats.json"), 1, &["no folder none"]);
    folder.fails(&format!("{recon} --stats ./out.npy"), 1, &["two outputs"]);
    folder.fails("phantom same.cfl --size 8 --truth same.hdr", 1, &["two outputs"]);
    folder.fails("recon k.npy out.txt --axes coil,y,x", 1, &["out.txt", "extension"]);
    fs::create_dir(folder.path("taken.hdr")).unwrap();
    folder.fails("phantom out.npy --size 8 --maps taken.cfl", 1, &["taken.hdr"]);
}

#[test]
fn devices_lists_the_adapters_quietly() {
    let (listing, messages) = succeeded(Folder::new().command("devices").env_remove("XDG_RUNTIME_DIR"));
    assert_mentions(&listing, &[&gpu().to_string(), "binding", "auto picks"]);
    assert_eq!(messages, "");
}

#[cfg(target_os = "linux")]
#[test]
fn without_a_driver_everything_runs_on_the_cpu_in_silence() {
    use crate::support::program::failed;

    let folder = Folder::new();
    let without_driver = |arguments: &str| {
        let mut command = folder.command(arguments);
        command.env("VK_DRIVER_FILES", "/no/driver.json").env("VK_ICD_FILENAMES", "/no/driver.json");
        command
    };

    let (listing, messages) = succeeded(&mut without_driver("devices"));
    assert_eq!(listing.lines().nth(1), Some("auto picks cpu"));
    assert_eq!(messages, "");

    for arguments in ["phantom k.cfl --size 16", "recon k.cfl a.png --method rss --stats stats.json"] {
        let (output, messages) = succeeded(&mut without_driver(arguments));
        assert_eq!(output + &messages, "", "{arguments}");
    }
    assert_eq!(folder.json("stats.json")["device"], "cpu");

    let refusal = failed(without_driver("recon k.cfl b.png").env("LARMOR_DEVICE", "gpu"), 1);
    assert_mentions(&refusal, &["no GPU driver"]);
}
