//! The commands on any array file: `info`, `convert`, `compare` and `show`, and streaming within a memory limit.

use std::fs;

use larmor::{Complex32, NDArray, Order, io};
use serde_json::json;

use crate::cli::mat_file_of_ones;
use crate::mat::Builder;
use crate::support::program::Folder;
use crate::support::reference::{centered_inverse_dft, combine_coils, rss};
use crate::support::*;

#[test]
fn info_lists_arrays_and_escapes_their_names() {
    let folder = Folder::new();
    // Printed as it is, this name would clear the terminal.
    let evil = "evil\x1b[2J\u{9b}";
    let bytes = mat_file_of_ones(Builder { big_endian: true }, &[("plain", [2, 3]), (evil, [2, 3])]);
    fs::write(folder.path("a.mat"), bytes).unwrap();

    let text = folder.output_of("info a.mat");
    let json = folder.output_of("info --json a.mat");
    assert_mentions(&text, &["f64  2 x 3  column-major, big-endian", r"evil\u{1b}[2J"]);
    for printed in [&text, &json] {
        assert!(!printed.contains(['\x1b', '\u{9b}']), "{printed:?}");
    }
    let listed: serde_json::Value = serde_json::from_str(&json).unwrap();
    assert_eq!(listed["arrays"][1]["name"], evil);
    assert_eq!(listed["arrays"][1]["shape"], json!([2, 3]));

    assert!(!folder.output_of("info a.mat:plain").contains("evil"));
    folder.fails("info a.mat:other", 1, &["'other'", "plain"]);
}

#[test]
fn convert_reads_raw_data_casts_and_adds_to_a_file() {
    let folder = Folder::new();
    let header = vec![7; 3];
    let numbers = (1..=6i16).flat_map(i16::to_be_bytes).collect();
    let spare_byte = vec![0];
    fs::write(folder.path("a.bin"), [header, numbers, spare_byte].concat()).unwrap();
    let raw = "--shape 2,3 --raw-type i16 --order f --endian big --offset 3";
    folder.fails(&format!("convert a.bin b.mat {raw}"), 1, &["too long", "12 bytes", "13"]);
    folder.fails("convert a.bin b.mat", 1, &["no known format", "shape"]);

    folder.succeeds(&format!("convert a.bin b.mat:first {raw} --allow-longer"));
    folder.succeeds("convert b.mat b.mat:second --type c32");
    let file = io::open(folder.path("b.mat")).unwrap();
    assert_eq!(file.read::<i16>("first").unwrap().to_vec().unwrap(), [1, 3, 5, 2, 4, 6]);
    assert_eq!(file.read::<Complex32>("second").unwrap().host().unwrap()[[1, 2]].re, 6.0);

    folder.succeeds("convert b.mat:first c.raw --type u8");
    assert_eq!(fs::read(folder.path("c.raw")).unwrap(), [1, 3, 5, 2, 4, 6]);
    folder.succeeds("convert b.mat:first c.png --type u8");
    assert_eq!(folder.picture("c.png"), (3, 2, vec![1, 3, 5, 2, 4, 6]));

    folder.save("wide.npy", &NDArray::from_vec(2, vec![300.0, 1e300]).unwrap());
    folder.fails("convert wide.npy d.npy --type u8", 1, &["300", "u8"]);
    folder.fails("convert wide.npy d.npy --type f32", 1, &["too large", "f32"]);
    folder.fails("convert b.mat:second d.npy --type f32", 1, &["c32", "f32"]);
    folder.fails("convert wide.npy d.npy:name", 1, &["without a name"]);
    folder.fails("convert wide.npy b.mat:1st", 1, &["'1st'", "MATLAB"]);
    folder.fails("convert wide.npy d.npy --deflate 3", 1, &["no compression"]);
    folder.fails("convert wide.npy d.npy --type float", 2, &["c32"]);
}

#[test]
fn compare_measures_against_the_second_and_sets_the_status() {
    let folder = Folder::new();
    let truth = random_complex([9, 8], 1);
    folder.save("truth.npy", &truth);
    folder.save("more.cfl", &(&truth * 1.25).eval().unwrap().insert_axis(0).unwrap());

    let report = folder.output_of("compare more.cfl truth.npy --tolerance 0.26");
    assert!(report.starts_with("NRMSE 0.25000"), "{report}");
    assert_mentions(&report, &["PSNR", "SSIM  0.9"]);
    folder.fails("compare more.cfl truth.npy --tolerance 0.24", 1, &["tolerance"]);
    folder.succeeds("compare more.cfl truth.npy --scale --tolerance 1e-6");
    folder.succeeds("compare truth.npy truth.npy --tolerance 0");

    folder.save("turned.npy", &truth.view().transpose().unwrap());
    folder.fails("compare turned.npy truth.npy", 1, &["[8, 9]", "[9, 8]"]);
    folder.save("nan.npy", &NDArray::full([9, 8], f32::NAN).unwrap());
    folder.fails("compare nan.npy truth.npy --tolerance 9", 1, &["NaN"]);
}

#[test]
fn a_gif_has_a_frame_for_each_index_of_the_slowest_axis() {
    let folder = Folder::new();
    // Three frames of two slices, each of one grey. A frame shows its slices side by side.
    let cine = NDArray::from_fn(([6, 5, 2, 3], Order::ColumnMajor), |i| (100 * i[3] + 55 * i[2]) as u8).unwrap();
    folder.save("cine.npy", &cine);
    folder.succeeds("show cine.npy cine.gif --fps 20 --percentile 100");

    let mut decoder = gif::Decoder::new(fs::File::open(folder.path("cine.gif")).unwrap()).unwrap();
    let mut greys = Vec::new();
    while let Some(frame) = decoder.read_next_frame().unwrap() {
        assert_eq!([frame.width, frame.height], [10, 6]);
        assert_eq!(frame.delay, 5, "hundredths of a second");
        greys.push([frame.buffer[0], frame.buffer[5]]);
    }
    assert_eq!(greys, [[0, 55], [100, 155], [200, 255]]);

    folder.fails("show cine.npy cine.gif --frame-axis 1", 1, &["axis 1"]);
}

#[test]
fn streamed_commands_give_the_in_memory_result() {
    let folder = Folder::new();
    let kspace = random_complex([9, 3, 20, 14], 1);
    let maps = random_complex([9, 3, 20, 14], 2);
    folder.save("k.npy", &kspace);
    folder.save("maps.npy", &maps);

    let coil_images = centered_inverse_dft(wide(&kspace), &[2, 3]);
    let combined = combine_coils(&coil_images, &wide(&maps), 1);
    let cases = [
        ("convert k.npy", "out.mat", wide(&kspace)),
        ("fft k.npy --axes 2,3 --inverse --centered", "out.cfl", coil_images.clone()),
        ("recon k.npy --axes slice,coil,y,x", "out.nii.gz", rss(&coil_images, 1).reversed_axes()),
        ("recon k.npy --axes slice,coil,y,x --maps maps.npy --device gpu", "out.npy", combined),
    ];
    for (command, output, expected) in cases {
        folder.succeeds(&format!("{command} {output} --max-memory 50K --stats stats.json"));
        assert!(folder.stat("blocks") > 2, "{command}");
        assert_close(&folder.load::<Complex32>(output), &expected, 2e-6, command);
    }

    folder.succeeds("recon k.npy streamed.png --axes slice,coil,y,x --max-memory 50K");
    folder.succeeds("recon k.npy whole.png --axes slice,coil,y,x --max-memory 1G");
    assert_eq!(folder.picture("streamed.png"), folder.picture("whole.png"));

    folder.fails("fft k.npy out.npy --axes 2,3 --max-memory 2K", 1, &["[1, 1, 20, 14]", "2240 bytes"]);
    folder.fails("fft k.npy out.npy --axes 2,3 --max-memory lots", 2, &["512M"]);
}

/// A limit on the size of files stands in for a full disk. Unless its signal is ignored, it kills the program instead.
#[cfg(target_os = "linux")]
#[test]
fn a_full_disk_or_a_kill_leaves_the_earlier_file() {
    use crate::support::program::failed;

    const KILLING_LIMIT: &str = "ulimit -c 0; ulimit -f 100";
    let folder = Folder::new();
    folder.save("large.npy", &random_complex([300, 300], 1));
    folder.save("small.npy", &random_complex([3, 2], 1));
    let mut outputs = vec!["out.npy", "out.cfl", "out.mat", "out.mat:more", "out.nii.gz"];
    if cfg!(feature = "hdf5") {
        outputs.extend(["out.h5", "out.h5:more", "out.h5 --deflate 1"]);
    }

    for output in outputs {
        let file = output.split([':', ' ']).next().unwrap();
        let save_small = format!("convert small.npy {file}");
        let save_large = format!("convert large.npy {output}");
        folder.succeeds(&save_small);
        let before = folder.contents();

        let full_disk = format!("trap '' XFSZ; {KILLING_LIMIT}");
        let message = failed(&mut folder.command_in_shell(&full_disk, &save_large), 1);
        assert_mentions(&message, &["File too large"]);
        assert_eq!(message.lines().count(), 1, "{output}: {message}");
        assert!(folder.contents() == before, "{output}");

        let killed = folder.command_in_shell(KILLING_LIMIT, &save_large).output().unwrap();
        assert_eq!(killed.status.code(), None, "{output}");
        let after_kill = folder.contents();
        assert!(before.iter().all(|(name, bytes)| after_kill[name] == *bytes), "{output}");

        // The next save of that name clears away what the kill left.
        folder.succeeds(&save_small);
        assert!(folder.contents().keys().eq(before.keys()), "{output}");
    }
}
