use std::fs;

use larmor::{Complex32, Complex64, NDArray};

use crate::mat::Builder;
use crate::support::program::{Folder, succeeded};
use crate::support::reference::{dft, rss};
use crate::support::*;

#[test]
fn recon_uploads_the_data_once_and_downloads_only_the_image() {
    let folder = Folder::new();
    let kspace = random_complex([3, 20, 14], 1);
    folder.save("k.npy", &kspace);
    let expected = rss(&dft(wide(&kspace), &[1, 2], true, true), 0);
    for device in ["cpu", "gpu"] {
        folder.succeeds(&format!(
            "recon --axes coil,y,x k.npy image.npy --method rss --device {device} --stats stats.json"
        ));
        assert_close(&folder.load::<f32>("image.npy"), &expected, 2e-6, device);
    }
    let stats = folder.json("stats.json");
    let counts = ["uploads", "bytes_uploaded", "downloads", "bytes_downloaded", "dispatches"]
        .map(|name| stats[name].as_u64().unwrap());
    assert_eq!(counts, [1, 3 * 20 * 14 * 8, 1, 20 * 14 * 4, 4]);
    assert!(["read", "compute", "write"].iter().all(|stage| stats["seconds"][stage].is_f64()));
}

#[test]
fn a_phantom_reconstructs_to_its_truth_in_both_formats() {
    let folder = Folder::new();
    let cases = [("cfl", "", &[30, 25, 1, 1, 1, 1, 1, 1, 1, 1, 2][..]), ("npy", " --axes time,coil,x,y", &[2, 30, 25])];
    for (format, axes, shape) in cases {
        let (_, hint) = folder.succeeds(&format!(
            "phantom k.{format} --size 30,25 --coils 3 --frames 2 --maps m.{format} --truth t.{format}"
        ));
        assert!(hint.contains(axes));
        let (_, report) = folder.succeeds(&format!("recon k.{format} image.{format} --maps m.{format}{axes}"));
        assert!(report.contains("combine"));
        let image = folder.load::<Complex32>(&format!("image.{format}"));
        assert_eq!(image.shape(), shape);
        assert_close(&image, &wide(&folder.load::<Complex32>(&format!("t.{format}"))), 2e-6, format);
    }
    folder.succeeds("recon k image.png --method rss");
    folder.succeeds("show t.npy truth.png");
    let ((width, height, image), (.., truth)) = (folder.picture("image.png"), folder.picture("truth.png"));
    assert_eq!((width, height), (50, 30));
    assert!(image.iter().zip(&truth).all(|(a, b)| a.abs_diff(*b) <= 1) && image.contains(&255));
}

#[test]
fn fft_keeps_double_precision_unless_told() {
    let folder = Folder::new();
    let data = wide(&random_complex([5, 6], 1));
    folder.save("a.npy", &NDArray::from(data.clone()));
    folder.succeeds("fft a.npy b.npy --axes 1 --inverse --centered");
    assert_close(&folder.load::<Complex64>("b.npy"), &dft(data.clone(), &[1], true, true), 1e-14, "double");
    folder.fails("fft a.npy c.npy --axes 1 --device gpu", 1, &["c64", "--single"]);
    let (_, notes) = folder.succeeds("fft a.npy c.cfl --axes 0,1 --norm ortho --single --device gpu");
    assert_close(&folder.load::<Complex32>("c.cfl"), &dft(data.clone(), &[0, 1], false, false), 2e-6, "single");
    assert_eq!(notes.contains("software adapter"), gpu().adapter().unwrap().kind == larmor::device::Kind::Software);
    folder.succeeds("fft c c.cfl --axes 0,1,2 --inverse --norm ortho");
    assert_close(&folder.load::<Complex32>("c.cfl"), &data, 2e-6, "BART's dropped axis, onto the input");
}

#[test]
fn a_name_picks_an_array_unless_a_path_has_the_colon() {
    let (folder, builder) = (Folder::new(), Builder { big_endian: false });
    let variable = |name, shape: [u32; 2]| builder.matrix(name, 6, &shape, &[builder.doubles(&[1.0; 6])]);
    fs::write(folder.path("two.mat"), builder.file(&[variable("wide", [2, 3]), variable("tall", [3, 2])])).unwrap();
    folder.fails("show two.mat a.png", 1, &["wide", "tall"]);
    folder.fails("show two.mat:deep a.png", 1, &["'deep'", "wide"]);
    folder.fails("show none.mat:deep a.png", 1, &["none.mat: "]);
    folder.succeeds("show two.mat:tall a.png");
    assert_eq!(folder.picture("a.png"), (2, 3, vec![255; 6]));
    if cfg!(unix) {
        fs::write(folder.path("two.mat:tall"), builder.file(&[variable("row", [1, 6])])).unwrap();
        folder.succeeds("show two.mat:tall a.png");
        assert_eq!(folder.picture("a.png").0, 6);
    }
}

#[test]
fn each_fault_is_one_line_and_changes_no_file() {
    let folder = Folder::new();
    let mut kspace = random_complex([3, 20, 14], 1);
    folder.save("k.npy", &kspace);
    folder.save("maps.npy", &random_complex([3, 14, 20], 2));
    fs::write(folder.path("short.npy"), &fs::read(folder.path("k.npy")).unwrap()[..1000]).unwrap();
    fs::write(folder.path("out.npy"), "earlier").unwrap();
    kspace.view_mut().step(1, 2).unwrap().assign(Complex32::ZERO).unwrap();
    folder.save("half.npy", &kspace);
    kspace.host_mut().unwrap()[[1, 2, 3]].im = f32::NAN;
    folder.save("nan.npy", &kspace);

    let recon = |arguments: &str, status, parts| folder.fails(&format!("recon {arguments} out.npy"), status, parts);
    recon("missing.npy --axes coil,y,x", 1, &["missing.npy", "os error 2"]);
    recon("short.npy --axes coil,y,x", 1, &["short.npy", "too short", "6720", "872"]);
    recon("k.npy --axes coil,y,x --maps maps.npy --device gpu", 1, &["maps", "[3, 14, 20]", "[3, 20, 14]"]);
    recon("k.npy", 1, &["[3, 20, 14]", "--axes coil,y,x"]);
    recon("k.npy --axes y,x", 1, &["[3, 20, 14]", "coil,y,x"]);
    recon("k.npy --axes coil,time,_", 1, &["none of x, y and z"]);
    recon("k.npy --axes coil,shot,sample", 1, &["non-Cartesian", "--traj"]);
    recon("k.npy --axes coil,x,x", 2, &["'x'", "twice"]);
    recon("k.npy --axes coils,y,x", 2, &["'coils'", "x y z coil"]);
    recon("k.npy --axes coil,y,x --device gpu:99", 1, &["gpu:99", "gpu:0"]);
    recon("k.npy --axes coil,y,x --device tpu", 2, &["tpu"]);
    recon("k.npy --axes coil,y,x --stats none/stats.json", 1, &["no folder none"]);
    recon("half.npy --axes coil,y,x", 1, &["fully sampled centre", "give the maps"]);
    recon("nan.npy --axes coil,y,x --method rss", 1, &["NaN"]);
    recon("nan.npy --axes coil,y,x --method rss --device gpu", 1, &["NaN"]);
    folder.fails("recon k.npy out.npy --axes coil,y,x --stats ./out.npy", 1, &["two outputs"]);
    folder.fails("phantom same.cfl --size 8 --truth same.hdr", 1, &["two outputs"]);
    fs::create_dir(folder.path("taken.hdr")).unwrap();
    folder.fails("phantom out.npy --size 8 --maps taken.cfl", 1, &["taken.hdr"]);
    folder.save("brain.npy", &random_complex([8, 80, 64], 3));
    recon("brain.npy --axes x,y,coil", 1, &["64 coils", "--axes coil,y,x"]);
    folder.save("huge.npy", &NDArray::full([2], 1e300).unwrap());
    folder.fails("fft huge.npy out --axes 0", 1, &["2e300", "single precision"]);
    folder.fails("fft k.npy out.npy --axes -1", 2, &["numbers from 0"]);
    folder.fails("show k.npy out.png --percentile 200", 2, &["percentile"]);
    folder.fails("recon k.npy out.txt --axes coil,y,x", 1, &["out.txt", "extension"]);
    folder.fails("fft k.npy out.npy --axes 3", 1, &["no axis 3"]);
    folder.fails("phantom out.npy --size 100000,100000,100000", 1, &["out of memory"]);
}

#[test]
fn devices_lists_the_adapters_quietly() {
    let (listing, noise) = succeeded(Folder::new().command("devices").env_remove("XDG_RUNTIME_DIR"));
    assert!(listing.contains(&gpu().to_string()) && listing.contains("binding") && listing.contains("auto picks"));
    assert_eq!(noise, "");
}

#[cfg(target_os = "linux")]
#[test]
fn without_a_driver_everything_runs_on_the_cpu_in_silence() {
    let folder = Folder::new();
    let without_driver = |arguments: &str| {
        let mut command = folder.command(arguments);
        command.env("VK_DRIVER_FILES", "/no/driver.json").env("VK_ICD_FILENAMES", "/no/driver.json");
        command
    };
    let (listing, noise) = succeeded(&mut without_driver("devices"));
    assert_eq!((listing.lines().nth(1), &noise[..]), (Some("auto picks cpu"), ""));
    for arguments in ["phantom k.cfl --size 16", "recon k.cfl a.png --method rss --stats stats.json"] {
        assert_eq!(succeeded(&mut without_driver(arguments)), Default::default());
    }
    assert_eq!(folder.json("stats.json")["device"], "cpu");
    let refusal = without_driver("recon k.cfl b.png").env("LARMOR_DEVICE", "gpu").output().unwrap();
    assert!(refusal.status.code() == Some(1) && String::from_utf8_lossy(&refusal.stderr).contains("no GPU driver"));
}
