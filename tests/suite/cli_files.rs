//! `info`, `convert`, `compare`, `show`, streaming and `batch`.

use std::fs;

use larmor::{Complex32, NDArray, Order};

use crate::mat::Builder;
use crate::support::program::{Folder, succeeded};
use crate::support::reference::{dft, rss};
use crate::support::*;

#[test]
fn info_lists_arrays_and_escapes_their_names() {
    let (folder, builder) = (Folder::new(), Builder { big_endian: true });
    let variables =
        ["plain", "evil\x1b[2J\u{9b}"].map(|name| builder.matrix(name, 6, &[2, 3], &[builder.doubles(&[1.0; 6])]));
    fs::write(folder.path("a.mat"), builder.file(&variables)).unwrap();
    let [(text, _), (json, _)] = ["info a.mat", "info --json a.mat"].map(|command| folder.succeeds(command));
    assert!(text.contains("f64  2 x 3  column-major, big-endian") && text.contains(r"evil\u{1b}[2J"), "{text}");
    assert!(!(text + &json).contains(['\x1b', '\u{9b}']));
    let listed: serde_json::Value = serde_json::from_str(&json).unwrap();
    assert_eq!(
        (&listed["arrays"][1]["name"], &listed["arrays"][1]["shape"]),
        (&"evil\x1b[2J\u{9b}".into(), &[2, 3].into())
    );
    assert!(!folder.succeeds("info a.mat:plain").0.contains("evil"));
    folder.fails("info a.mat:other", 1, &["'other'", "plain"]);
}

#[test]
fn convert_reads_raw_data_casts_and_adds_to_a_file() {
    let folder = Folder::new();
    fs::write(folder.path("a.bin"), [vec![7; 3], (1..=6i16).flat_map(i16::to_be_bytes).collect(), vec![0]].concat())
        .unwrap();
    let raw = "--shape 2,3 --raw-type i16 --order f --endian big --offset 3";
    folder.fails(&format!("convert a.bin b.mat {raw}"), 1, &["too long", "12 bytes", "13"]);
    folder.fails("convert a.bin b.mat", 1, &["no known format", "shape"]);
    folder.succeeds(&format!("convert a.bin b.mat:first {raw} --allow-longer"));
    folder.succeeds("convert b.mat b.mat:second --type c32");
    let file = larmor::io::open(folder.path("b.mat")).unwrap();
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
    let (report, _) = folder.succeeds("compare more.cfl truth.npy --tolerance 0.26");
    assert!(report.starts_with("NRMSE 0.25000") && report.contains("PSNR") && report.contains("SSIM  0.9"), "{report}");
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
    folder.save(
        "cine.npy",
        &NDArray::from_fn(([6, 5, 2, 3], Order::ColumnMajor), |i| (100 * i[3] + 55 * i[2]) as u8).unwrap(),
    );
    folder.succeeds("show cine.npy cine.gif --fps 20 --percentile 100");
    let mut decoder = gif::Decoder::new(fs::File::open(folder.path("cine.gif")).unwrap()).unwrap();
    let frames = std::iter::from_fn(|| {
        decoder
            .read_next_frame()
            .unwrap()
            .map(|frame| (frame.width, frame.height, frame.delay, frame.buffer[0], frame.buffer[5]))
    });
    assert_eq!(frames.collect::<Vec<_>>(), [(10, 6, 5, 0, 55), (10, 6, 5, 100, 155), (10, 6, 5, 200, 255)]);
    folder.fails("show cine.npy cine.gif --frame-axis 1", 1, &["axis 1"]);
}

#[test]
fn streamed_commands_give_the_in_memory_result() {
    let folder = Folder::new();
    let (kspace, maps) = (random_complex([9, 3, 20, 14], 1), random_complex([9, 3, 20, 14], 2));
    folder.save("k.npy", &kspace);
    folder.save("maps.npy", &maps);
    let coils = dft(wide(&kspace), &[2, 3], true, true);
    let combined = (&coils * wide(&maps).mapv(|map| map.conj())).sum_axis(larmor::ndarray::Axis(1));
    let cases = [
        ("convert k.npy out.mat", wide(&kspace)),
        ("fft k.npy out.cfl --axes 2,3 --inverse --centered", coils.clone()),
        ("recon k.npy out.nii.gz --axes slice,coil,y,x", rss(&coils, 1).reversed_axes()),
        ("recon k.npy out.npy --axes slice,coil,y,x --maps maps.npy --device gpu", combined),
    ];
    for (command, expected) in cases {
        folder.succeeds(&format!("{command} --max-memory 50K --stats stats.json"));
        assert!(folder.json("stats.json")["blocks"].as_u64().unwrap() > 2, "{command}");
        assert_close(&folder.load::<Complex32>(command.split(' ').nth(2).unwrap()), &expected, 2e-6, command);
    }
    for (name, limit) in [("a.png", "50K"), ("b.png", "1G")] {
        folder.succeeds(&format!("recon k.npy {name} --axes slice,coil,y,x --max-memory {limit}"));
    }
    assert_eq!(folder.picture("a.png"), folder.picture("b.png"));
    folder.fails("fft k.npy out.npy --axes 2,3 --max-memory 2K", 1, &["[1, 1, 20, 14]", "2240 bytes"]);
    folder.fails("fft k.npy out.npy --axes 2,3 --max-memory lots", 2, &["512M"]);
}

fn study(count: u64) -> Folder {
    let folder = Folder::new();
    fs::create_dir(folder.path("in")).unwrap();
    (0..count).for_each(|seed| folder.save(&format!("in/scan.{seed}.cfl"), &random_complex([8, 6, 1, 2], seed)));
    folder
}

fn names_in(folder: &Folder, inner: &str) -> Vec<String> {
    let mut names: Vec<String> = fs::read_dir(folder.path(inner))
        .unwrap()
        .map(|entry| entry.unwrap().file_name().into_string().unwrap())
        .collect();
    names.sort();
    names
}

#[test]
fn batch_goes_on_past_a_bad_file_and_skips_what_is_finished() {
    let folder = study(3);
    fs::write(folder.path("in/bad.npy"), "not an array").unwrap();
    let output = folder.command("batch in in/out --method rss --device gpu --stats stats.json").output().unwrap();
    let message = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.code() == Some(1) && message.contains("bad.npy") && message.contains("3 done"), "{message}");
    assert_eq!(names_in(&folder, "in/out"), ["scan.0.npy", "scan.1.npy", "scan.2.npy"]);
    let expected = rss(&dft(wide(&random_complex([8, 6, 1, 2], 2)), &[0, 1], true, true), 3);
    assert_close(&folder.load::<f32>("in/out/scan.2.npy"), &expected, 2e-6, "batch");
    folder.succeeds("recon in/scan.0.cfl one.npy --method rss --device gpu --stats one.json");
    assert_eq!(folder.json("stats.json")["compilations"], folder.json("one.json")["compilations"]);

    fs::remove_file(folder.path("in/bad.npy")).unwrap();
    fs::remove_file(folder.path("in/out/scan.1.npy")).unwrap();
    assert!(folder.succeeds("batch in in/out --method rss --recursive").1.contains("1 done, 2 there already"));
    folder.fails("batch in in --format cfl", 1, &["replaced by an output"]);
    folder.fails("batch in/scan.0.cfl in/out/scan.0.npy in/out --overwrite", 1, &["scan.0.npy is an input"]);
    folder.fails("batch in in/out --maps in/out/scan.0.npy --overwrite", 1, &["scan.0.npy is an input"]);
    folder.succeeds("batch in in --format nii --method rss --shard 0/2");
    assert!(folder.succeeds("batch in in --format nii --method rss").1.contains("1 done, 2 there already"));
    (0..3).for_each(|number| fs::remove_file(folder.path(&format!("in/scan.{number}.nii"))).unwrap());
    folder.save("in/scan.1.nii.gz", &random_complex([8, 6], 1));
    folder.fails("batch in again", 1, &["scan.1.cfl", "scan.1.nii.gz", "scan.1.npy"]);
    folder.fails("batch in/*.h5 again", 1, &["no file matches"]);
}

#[test]
fn each_launcher_gives_its_shard() {
    let folder = study(6);
    let cases = [
        ("", "--shard 1/3", "1 4"),
        ("OMPI_COMM_WORLD_RANK=2 OMPI_COMM_WORLD_SIZE=3 SLURM_PROCID=0 SLURM_STEP_NUM_TASKS=2", "", "2 5"),
        ("PMI_RANK=0 PMI_SIZE=2", "", "0 2 4"),
        ("SLURM_PROCID=3 SLURM_STEP_NUM_TASKS=4 SLURM_LOCALID=1 SLURM_STEP_TASKS_PER_NODE=2(x2)", "", "3"),
        ("SLURM_PROCID=0 SLURM_NTASKS=4", "", "0 1 2 3 4 5"),
        (
            "SLURM_ARRAY_TASK_ID=3 SLURM_ARRAY_TASK_MIN=1 SLURM_ARRAY_TASK_MAX=5 SLURM_ARRAY_TASK_STEP=2 SLURM_ARRAY_TASK_COUNT=3",
            "",
            "1 4",
        ),
        ("SLURM_ARRAY_TASK_ID=2 SLURM_ARRAY_TASK_COUNT=3 PMI_RANK=1 PMI_SIZE=2", "", "5"),
        ("PMI_RANK=7 PMI_SIZE=8", "", ""),
    ];
    for (number, (variables, option, expected)) in cases.into_iter().enumerate() {
        let mut command = folder.command(format!("batch in out{number} --method rss --device cpu {option}").trim());
        succeeded(command.envs(variables.split_whitespace().map(|pair| pair.split_once('=').unwrap())));
        assert_eq!(
            names_in(&folder, &format!("out{number}")).iter().map(|name| &name[5..6]).collect::<Vec<_>>().join(" "),
            expected,
            "{variables}"
        );
    }
    let uneven = ["ID=7", "MIN=1", "MAX=7", "COUNT=3"]
        .map(|pair| pair.split_once('=').map(|(name, value)| (format!("SLURM_ARRAY_TASK_{name}"), value)).unwrap());
    assert!(
        String::from_utf8_lossy(&folder.command("batch in out").envs(uneven).output().unwrap().stderr)
            .contains("even range")
    );
}

/// A limit on the size of files stands in for a full disk. Unless its signal is ignored, it kills the program instead.
#[cfg(target_os = "linux")]
#[test]
fn a_full_disk_or_a_kill_leaves_the_earlier_file() {
    let folder = Folder::new();
    folder.save("large.npy", &random_complex([300, 300], 1));
    folder.save("small.npy", &random_complex([3, 2], 1));
    let hdf5 = ["out.h5", "out.h5:more", "out.h5 --deflate 1"].into_iter().filter(|_| cfg!(feature = "hdf5"));
    for output in ["out.npy", "out.cfl", "out.mat", "out.mat:more", "out.nii.gz"].into_iter().chain(hdf5) {
        let name = output.split([':', ' ']).next().unwrap();
        folder.succeeds(&format!("convert small.npy {name}"));
        let before = folder.contents();
        let limited = |trap: &str| {
            let command = folder.command(&format!("convert large.npy {output}"));
            let mut shell = std::process::Command::new("sh");
            shell
                .args(["-c", &format!("{trap} ulimit -c 0; ulimit -f 100; exec \"$@\""), "sh"])
                .arg(command.get_program())
                .args(command.get_args());
            shell.current_dir(folder.path("")).output().unwrap()
        };
        let full = limited("trap '' XFSZ;");
        let message = String::from_utf8_lossy(&full.stderr);
        assert!(
            full.status.code() == Some(1) && message.contains("File too large") && message.lines().count() == 1,
            "{output}: {full:?}"
        );
        assert!(folder.contents() == before, "{output}");
        assert_eq!(limited("").status.code(), None, "{output}");
        assert!(before.iter().all(|(name, bytes)| folder.contents()[name] == *bytes), "{output}");
        // The next save of that name clears away what the kill left.
        folder.succeeds(&format!("convert small.npy {name}"));
        assert!(folder.contents().keys().eq(before.keys()), "{output}");
    }
}
