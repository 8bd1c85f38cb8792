//! `larmor fit` and `larmor basis`, on what `larmor phantom` and `larmor recon` write.

use std::fs;

use larmor::{Complex32, NDArray};

use crate::support::assert_mentions;
use crate::support::program::Folder;

const T2: &str = "--model t2 --times 10,20,...,60";

/// A folder with a phantom's k-space `k.cfl`, its `maps.cfl`, its true echoes `series.cfl` and its true T2 `true.cfl`.
fn folder_with_series() -> Folder {
    let folder = Folder::new();
    folder.succeeds(&format!(
        "phantom k.cfl --size 21,16 --coils 2 {T2} --truth series.cfl --true-times true.cfl --maps maps.cfl"
    ));
    folder
}

#[test]
fn a_reconstructed_series_gives_the_phantoms_times_in_each_format() {
    let folder = Folder::new();
    let t1 = "--model t1-ir --times 50,400,1100,2500,5000";
    for (experiment, along, shape) in [(T2, "echo", "21 16 1 2 1 6 1"), (t1, "time", "21 16 1 2 1 1 1 1 1 1 5 1")] {
        let phantom =
            format!("phantom k.cfl --size 21,16 --coils 2 {experiment} --along {along} --true-times true.cfl");
        folder.succeeds(&phantom);
        assert_mentions(&fs::read_to_string(folder.path("k.hdr")).unwrap(), &[shape]);

        for (series, map) in [("s.cfl", "map.npy"), ("s.nii", "map.cfl")] {
            folder.succeeds(&format!("recon k.cfl {series}"));
            folder.succeeds(&format!("fit {series} {map} {experiment} --threshold 0.001"));
            folder.assert_files_close(map, "true.cfl", 1e-4, series);
        }
    }
    folder.succeeds(&format!("fit s.cfl map.png {t1}"));
    let (width, height, _) = folder.picture("map.png");
    assert_eq!([width, height], [16, 21]);
}

#[cfg(feature = "hdf5")]
#[test]
fn ismrmrd_images_are_fitted_and_a_scan_is_not() {
    use crate::support::ismrmrd::{self, Header};
    use crate::support::scanner::{kspace, lines};

    let kspace = kspace([12, 12, 1]);
    let mut readouts = Vec::new();
    for echo in 0..3 {
        readouts.extend(lines(&kspace, 0..12, |readout, _| {
            readout.head.idx.contrast = echo;
            for sample in &mut readout.samples {
                *sample *= (-10.0 * f32::from(echo) / 45.0).exp();
            }
        }));
    }
    let folder = Folder::new();
    let xml = Header::new([12, 12, 1]).xml();
    ismrmrd::write(&folder.path("scan.h5"), |file| ismrmrd::add_scan(file, "dataset", &xml, &readouts));

    folder.fails("fit scan.h5 map.npy --model t2 --times 10,20,30", 1, &["k-space", "recon"]);
    folder.succeeds("recon scan.h5 images.mrd");
    for (map, shape) in [("map.npy", &[12, 12][..]), ("map.nii", &[12, 12, 1])] {
        folder.succeeds(&format!("fit images.mrd {map} --model t2 --times 10,20,..."));
        let map = folder.load::<f32>(map);
        assert_eq!(map.shape(), shape);
        assert!((map.to_vec().unwrap()[6 * 12 + 6] - 45.0).abs() < 0.01);
    }
}

#[test]
fn a_phantoms_spokes_and_spirals_turn_from_echo_to_echo() {
    let folder = Folder::new();
    for sampling in ["radial", "spiral"] {
        let phantom = format!("phantom k.npy --size 16 --coils 1 --sampling {sampling} --shots 4 {T2} --traj t.npy");
        folder.succeeds(&phantom);
        let points = folder.load::<f32>("t.npy");
        let last = points.shape()[2] - 1;
        let host = points.host().unwrap();
        let end_in = |echo: usize| Complex32::new(host[[echo, 0, last, 0]], host[[echo, 0, last, 1]]);
        let turn = end_in(1) / end_in(0);
        let gap = if sampling == "radial" { 45.0 } else { 90.0 };
        assert!((turn.norm() - 1.0).abs() < 1e-5 && (turn.arg().to_degrees() / gap - 0.618).abs() < 1e-3, "{turn}");
    }
}

#[test]
fn streaming_changes_no_map_wherever_the_series_lies() {
    let folder = folder_with_series();
    let series = folder.load::<Complex32>("series.cfl").reshape(([21, 16, 6], larmor::Order::ColumnMajor)).unwrap();
    folder.save("middle.npy", &series.permute(&[0, 2, 1]).unwrap());

    for input in ["series.cfl", "middle.npy --axes x,echo,y"] {
        let fit = format!("fit {input} {T2} --device cpu");
        let whole = folder.messages_of(&format!("{fit} t2.cfl --amplitude a.nii --residual r.png"));
        let streamed = "t2s.cfl --amplitude as.nii --residual rs.png --max-memory 60K --stats stats.json";
        assert_eq!(folder.messages_of(&format!("{fit} {streamed}")), whole);
        assert!(folder.stat("blocks") > 5);
        folder.assert_files_close("t2s.cfl", "t2.cfl", 0.0, input);
        folder.assert_files_close("as.nii", "a.nii", 0.0, input);
        assert_eq!(folder.picture("rs.png"), folder.picture("r.png"));
        folder.succeeds("compare t2s.cfl true.cfl --tolerance 1e-4");
    }
}

#[test]
fn times_may_be_spelled_in_several_ways_and_give_their_unit() {
    let folder = folder_with_series();
    fs::write(folder.path("times.csv"), "\u{feff}# ms\r\n10,20, 30\r\n40\t50\r\n6e1\r\n").unwrap();
    folder.save("times.cfl", &NDArray::from_fn([1, 6], |index| 10.0 * (index[1] + 1) as f32).unwrap());
    for times in ["10,20,30,40,50,60", "10,20,...", "times.csv", "times"] {
        folder.succeeds(&format!("fit series.cfl t2.cfl --model t2 --times {times}"));
        folder.assert_files_close("t2.cfl", "true.cfl", 1e-4, times);
    }

    folder.succeeds("fit series.cfl t2.cfl --model t2 --times 0.01,0.02,...,0.06");
    folder.save("seconds.cfl", &(folder.load::<Complex32>("true.cfl") / 1000.0).eval().unwrap());
    folder.assert_files_close("t2.cfl", "seconds.cfl", 1e-4, "seconds");

    for times in ["10:10:60", "10,20,40,...", "10,20,...,65", "10,...", "10,-20", "1,2,...,1e9", "10ms,20ms"] {
        folder.fails(&format!("fit series.cfl t2.cfl --model t2 --times {times}"), 2, &["--times"]);
    }
}

#[test]
fn a_subspace_reconstruction_gives_the_phantoms_times() {
    let folder = folder_with_series();
    assert_mentions(&folder.messages_of(&format!("basis basis.cfl {T2} --coefficients 3")), &["misses"]);
    for coefficients in ["c.cfl", "c.nii"] {
        folder.succeeds(&format!(
            "recon k.cfl {coefficients} --basis basis.cfl --maps maps.cfl --method sense --device cpu"
        ));
        folder.succeeds(&format!(
            "fit {coefficients} t2.cfl --model t2 --times 10,20,... --basis basis.cfl --threshold 0.01"
        ));
        folder.assert_files_close("t2.cfl", "true.cfl", 1e-3, coefficients);
    }
    folder.fails("fit c.cfl t2.cfl --model t2 --times 10,20,...", 1, &["--basis"]);
}

#[test]
fn what_can_bias_a_fit_is_remarked_on() {
    let folder = folder_with_series();
    let is_advised_to_join = |options: &str| {
        folder.messages_of(&format!("recon k.cfl s.cfl --device cpu {options}")).contains("--series echo joins")
    };
    for options in ["--method combine", "--method cs --maps maps.cfl --iters 1"] {
        assert!(is_advised_to_join(options), "{options}");
    }
    for options in ["--method combine --series echo", "--method sense --maps maps.cfl --iters 1", "--method rss"] {
        assert!(!is_advised_to_join(options), "{options}");
    }
    assert_mentions(&folder.messages_of(&format!("fit s.cfl t2.cfl {T2}")), &["as magnitudes", "noise"]);
}

#[test]
fn maps_from_echoes_that_share_no_centre_are_warned_of() {
    let folder = folder_with_series();
    folder.succeeds(&format!("basis basis.cfl {T2} --coefficients 2"));
    let interleaved = NDArray::from_fn([1, 16, 1, 1, 1, 6], |index| f32::from((index[1] + index[5]) % 2 == 0));
    folder.save("mask.cfl", &interleaved.unwrap());
    let is_warned = |options: &str| {
        folder.messages_of(&format!("recon k.cfl s.cfl --device cpu --iters 1 {options}")).contains("share no centre")
    };
    for joined in ["--reg llr", "--basis basis.cfl"] {
        assert!(is_warned(&format!("{joined} --mask mask.cfl")), "{joined}");
        assert!(!is_warned(&format!("{joined} --mask mask.cfl --maps maps.cfl")), "{joined}");
        assert!(!is_warned(joined), "{joined}");
    }
}

#[test]
fn what_does_not_fit_or_would_be_destroyed_is_refused() {
    let folder = folder_with_series();
    folder.save("square.npy", &NDArray::<f32>::ones([6, 6, 4]).unwrap());
    folder.save("times.npy", &NDArray::from_fn([6], |index| index[0] as f32).unwrap());
    let refusals = [
        ("series.cfl out.npy --model t2 --times 10,20,30", "3 times, and 6 images"),
        ("series.cfl out.npy --model t2 --times absent.txt", "absent.txt"),
        ("series.cfl out.npy --model t2 --times square.npy", "no list of times"),
        ("series.cfl times.npy --model t2 --times times.npy", "destroy"),
        (&format!("k.cfl out.npy {T2}"), "2 coils"),
        (&format!("square.npy out.npy {T2}"), "--axes"),
        (&format!("true.cfl out.npy {T2}"), "no series"),
        (&format!("series.cfl out.npy {T2} --series time"), "along 'time'"),
        (&format!("series.cfl out.npy {T2} --inversion b.npy"), "t1-ir"),
        (&format!("series.cfl out.npy {T2} --amplitude series.hdr"), "destroy"),
        (&format!("series.cfl out.npy {T2} --residual out.npy"), "two outputs"),
        (&format!("series.cfl out.npy {T2} --residual r.npy --stats r.npy"), "two outputs"),
        (&format!("series.cfl out.npy {T2} --max-memory 10"), "memory limit"),
    ];
    for (arguments, cause) in refusals {
        folder.fails(&format!("fit {arguments}"), 1, &[cause]);
    }
}
