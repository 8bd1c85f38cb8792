//! Writing DICOM: the one scale, images in memory, and a folder that appears whole and destroys nothing.
//!
//! `tests/peers/test_dicom.py` has other programs check the geometry and the files' validity.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs;
use std::ops::ControlFlow;
use std::path::Path;
use std::sync::Arc;

use dicom_dictionary_std::tags;
use dicom_object::{DefaultDicomObject, Tag};
use larmor::io::{Drafts, Geometry};
use larmor::job::{Job, Product, Runner};
use larmor::mri::{Acquisition, Image, Method, Phantom, Reconstruction};
use larmor::{Complex32, Error, NDArray};

use crate::support::ismrmrd::{self, Header};
use crate::support::program::{Folder, failed};
use crate::support::scanner::{kspace, lines};
use crate::support::{all_devices, assert_refused};

const SIZE: [usize; 3] = [16, 12, 1];
const SLICES: u16 = 3;
const PATIENT: &str = "<subjectInformation><patientName>Doe^Zoë</patientName></subjectInformation>";

/// Saves a scan of a patient, with axial slices that are 7 mm apart. The middle one has the last counter, and is the brightest.
fn save_scan(path: &Path) {
    let kspace = kspace(SIZE);
    let mut readouts = Vec::new();
    for (slice, height) in (0..SLICES).zip([0.0, 14.0, 7.0]) {
        readouts.extend(lines(&kspace, 0..SIZE[1], |readout, _| {
            readout.head.idx.slice = slice;
            readout.head.position = [0.0, 0.0, height];
            for sample in &mut readout.samples {
                *sample *= f32::from(slice + 1);
            }
        }));
    }
    let xml = Header::new(SIZE).xml().replacen("<encoding>", &format!("{PATIENT}<encoding>"), 1);
    ismrmrd::write(path, |file| ismrmrd::add_scan(file, "dataset", &xml, &readouts));
}

fn folder_with_scan() -> Folder {
    let folder = Folder::new();
    save_scan(&folder.path("scan.h5"));
    folder
}

/// Each file's name and content.
fn contents(folder: &Path) -> BTreeMap<OsString, Vec<u8>> {
    let entries = fs::read_dir(folder).unwrap().map(Result::unwrap);
    entries.map(|entry| (entry.file_name(), fs::read(entry.path()).unwrap())).collect()
}

/// The DICOM files in `folder`, in the sequence of their names.
fn read_series(folder: &Path) -> Vec<DefaultDicomObject> {
    contents(folder).keys().map(|name| dicom_object::open_file(folder.join(name)).unwrap()).collect()
}

fn text(file: &DefaultDicomObject, tag: Tag) -> String {
    file.element(tag).unwrap().to_str().unwrap().into_owned()
}

fn stored(file: &DefaultDicomObject) -> Vec<u16> {
    file.element(tags::PIXEL_DATA).unwrap().to_multi_int().unwrap()
}

fn slope(file: &DefaultDicomObject) -> f64 {
    let path = (tags::REAL_WORLD_VALUE_MAPPING_SEQUENCE, tags::REAL_WORLD_VALUE_SLOPE);
    file.value_at(path).unwrap().to_float64().unwrap()
}

#[test]
fn a_series_has_one_scale_whether_it_is_streamed_or_whole() {
    let folder = folder_with_scan();
    let series = folder.path("series");
    let job = Job::new(folder.path("scan.h5"), &series).dicom(true);
    let coil_images = crate::support::scanner::coil_images(SIZE);
    let root_sum_of_squares =
        |x: usize, y: usize| (0..4).map(|coil| coil_images[[x, y, 0, coil]].norm_sqr()).sum::<f64>().sqrt();

    for device in all_devices() {
        for (limit, is_streamed) in [(1 << 30, false), (40 << 10, true)] {
            let mut runner = Runner::on(&device).max_memory(limit);
            job.run_with(&mut runner, |_| Ok(ControlFlow::Continue(()))).unwrap();
            assert!(!is_streamed || runner.blocks() == usize::from(SLICES));

            let files = read_series(&series);
            assert_eq!(files.len(), usize::from(SLICES));
            assert_eq!(stored(&files[1]).into_iter().max(), Some(32767));
            for (file, gain) in files.iter().zip([1.0, 3.0, 2.0]) {
                assert_eq!(slope(file), slope(&files[0]));
                assert_eq!(text(file, tags::WINDOW_WIDTH), text(&files[0], tags::WINDOW_WIDTH));
                for (pixel, number) in stored(file).into_iter().enumerate() {
                    let expected = gain * root_sum_of_squares(pixel % SIZE[0], pixel / SIZE[0]) / slope(file);
                    assert!((f64::from(number) - expected).abs() < 0.55, "{device}: {number} is not {expected}");
                }
            }
        }
    }
}

#[test]
fn an_image_in_memory_keeps_its_scans_planes_and_metadata() {
    let folder = folder_with_scan();
    let series = folder.path("series");
    let mut image = Reconstruction::default().run(Acquisition::load(folder.path("scan.h5")).unwrap()).unwrap();
    let positions =
        || read_series(&series).iter().map(|file| text(file, tags::IMAGE_POSITION_PATIENT)).collect::<Vec<_>>();

    assert!(image.save_dicom(&series).unwrap().is_empty());
    assert_eq!(positions(), [r"-16\-12\0", r"-16\-12\7", r"-16\-12\14"]);
    assert_eq!(text(&read_series(&series)[0], tags::PATIENT_NAME), "Doe^Zoë");

    // The user's own geometry replaces the scan's.
    let affine = [[-1.0, 0.0, 0.0, 5.0], [0.0, -1.0, 0.0, 6.0], [0.0, 0.0, 3.0, 7.0]];
    image.geometry = Some(Geometry::new(&[1.0, 1.0, 3.0]).with_affine(affine));
    image.metadata = Arc::new(image.metadata.anonymised());
    image.save_dicom(&series).unwrap();
    assert_eq!(positions(), [r"-5\-6\7", r"-5\-6\10", r"-5\-6\13"]);
    assert_eq!(text(&read_series(&series)[0], tags::PATIENT_NAME), "");
}

#[test]
fn images_that_dicom_cannot_hold_are_refused_or_remarked_on() {
    let folder = Folder::new();
    let series = folder.path("series");
    let image_of = |values: NDArray<Complex32>| Image::new(values, "x,y".parse().unwrap()).unwrap();
    assert_refused(image_of(NDArray::zeros([1 << 16, 2]).unwrap()).save_dicom(&series), &["65535"]);

    let values = [f32::NAN, 2.0, f32::INFINITY, 0.5].map(Complex32::from);
    let mut image = image_of(NDArray::from_vec([2, 2], values.to_vec()).unwrap());
    let sheared = [[1.0, 0.5, 0.0, 0.0], [0.0, 1.0, 0.0, 0.0], [0.0, 0.0, 1.0, 0.0]];
    image.geometry = Some(Geometry::new(&[1.0, 1.0]).with_affine(sheared));
    assert_refused(image.save_dicom(&series), &["shears"]);
    assert!(folder.contents().is_empty());

    image.geometry = None;
    let remarks = image.save_dicom(&series).unwrap().join("\n");
    assert!(remarks.contains("no voxel size") && remarks.contains("2 values are NaN"), "{remarks}");
    assert_eq!(stored(&read_series(&series)[0]), [0, 0, 32767, 8192]);
}

#[test]
fn each_set_of_maps_has_its_images_and_a_phase_needs_a_method_that_keeps_it() {
    let folder = Folder::new();
    let scan = Phantom::new(&[32, 32]).unwrap().coils(4).simulate().unwrap().acquisition;
    folder.save("kspace.npy", &scan.kspace);
    let command = format!("recon kspace.npy series --dicom --complex --device cpu --axes {}", scan.axes);

    folder.succeeds(&format!("{command} --method combine --sets 2"));
    let names: Vec<OsString> = contents(&folder.path("series")).into_keys().collect();
    assert_eq!(names, ["0001.dcm", "0002.dcm", "phase-0001.dcm", "phase-0002.dcm"]);
    assert!(text(&read_series(&folder.path("series"))[1], tags::IMAGE_COMMENTS).ends_with("set of maps 2 of 2"));

    assert!(folder.messages_of(&command).contains("no phase"));
    assert_eq!(contents(&folder.path("series")).len(), 1, "nothing is left of the earlier series");
}

#[test]
fn a_failure_leaves_the_earlier_series_as_it_was() {
    let folder = folder_with_scan();
    let series = folder.path("series");
    let direct = Reconstruction::default().method(Method::Rss);
    let job = Job::new(folder.path("scan.h5"), &series).reconstruction(direct).dicom(true);
    let runner = &mut Runner::on(&larmor::Device::cpu()).max_memory(40 << 10);
    job.run_with(runner, |_| Ok(ControlFlow::Continue(()))).unwrap();
    let earlier = contents(&series);

    let cancel_last = |status: &larmor::mri::Status| match status.piece {
        2 => Err(Error::Cancelled),
        _ => Ok(ControlFlow::Continue(())),
    };
    assert_refused(job.run_with(runner, cancel_last), &["cancelled"]);
    assert_refused(job.clone().product(Product::Maps).run(), &["maps", "DICOM"]);

    // A file that comes while the job runs is not lost either.
    let mut drafts = Drafts::default();
    job.draft(runner, &mut drafts, |_| Ok(ControlFlow::Continue(()))).unwrap();
    fs::write(series.join("notes.txt"), "mine").unwrap();
    assert_refused(drafts.publish(), &["notes.txt"]);
    fs::remove_file(series.join("notes.txt")).unwrap();

    assert!(contents(&series) == earlier);
    assert_eq!(Vec::from_iter(folder.contents().into_keys()), ["scan.h5", "series"]);
}

#[test]
fn only_an_empty_folder_or_an_earlier_series_is_replaced() {
    let folder = folder_with_scan();
    let series = folder.path("series");
    fs::create_dir(&series).unwrap();
    folder.succeeds("recon scan.h5 series/ --dicom --device cpu");

    let own = fs::read(series.join("0001.dcm")).unwrap();
    let mut foreign = dicom_object::open_file(series.join("0001.dcm")).unwrap();
    foreign.update_meta(|meta| meta.implementation_class_uid = "1.2.34".into());
    let mut foreign_bytes = Vec::new();
    foreign.write_all(&mut foreign_bytes).unwrap();
    for (name, bytes) in [("kept.dcm", own), ("0009.dcm", foreign_bytes), ("0010.dcm", Vec::new())] {
        fs::write(series.join(name), bytes).unwrap();
        let before = contents(&series);
        folder.fails("recon scan.h5 series --dicom", 1, &[name, "another folder"]);
        assert!(contents(&series) == before);
        fs::remove_file(series.join(name)).unwrap();
    }

    folder.fails("recon scan.h5 scan.h5 --dicom", 1, &["not a folder"]);
    folder.fails("recon scan.h5 . --dicom", 1, &["working folder"]);
    folder.fails("recon scan.h5 absent/series --dicom", 1, &["no folder absent"]);
    folder.fails("recon scan.h5 series --dicom --device cpu --stats series/stats.json", 1, &["two outputs"]);
    folder.fails("convert scan.h5 series --dicom", 1, &["recon --dicom"]);
    folder.fails("recon scan.h5 image.dcm", 1, &["name a folder", "--dicom"]);
    assert_eq!(contents(&series).len(), usize::from(SLICES));
}

#[test]
fn a_folder_may_have_the_stem_of_its_input() {
    let folder = Folder::new();
    folder.save("scan.cfl", &NDArray::full([4, 4], Complex32::ONE).unwrap());
    folder.succeeds("recon scan.cfl scan --dicom --device cpu");
    assert_eq!(contents(&folder.path("scan")).len(), 1);
}

#[cfg(unix)]
#[test]
fn a_link_to_the_folder_and_its_permissions_are_kept() {
    use std::os::unix::fs::{PermissionsExt, symlink};
    let folder = folder_with_scan();
    let private = folder.path("private");
    fs::create_dir(&private).unwrap();
    fs::set_permissions(&private, fs::Permissions::from_mode(0o700)).unwrap();
    symlink("private", folder.path("series")).unwrap();

    folder.succeeds("recon scan.h5 series --dicom --device cpu");
    assert!(folder.path("series").is_symlink());
    assert_eq!(contents(&private).len(), usize::from(SLICES));
    assert_eq!(private.metadata().unwrap().permissions().mode() & 0o777, 0o700);
}

#[cfg(target_os = "linux")]
#[test]
fn an_interrupted_or_killed_run_leaves_no_draft_for_good() {
    let folder = Folder::new();
    folder.save("many.npy", &NDArray::full([4, 4, 20_000], Complex32::ONE).unwrap());
    folder.save("one.npy", &NDArray::full([4, 4], Complex32::ONE).unwrap());
    folder.succeeds("recon one.npy series --dicom --device cpu");
    let names = || Vec::from_iter(folder.contents().into_keys());
    let has_drafted_file = |name: &OsString| folder.path("").join(name).join("00002.dcm").exists();

    for signal in [libc::SIGTERM, libc::SIGKILL] {
        let earlier = contents(&folder.path("series"));
        let mut child = folder.command("recon many.npy series --dicom --device cpu --axes x,y,z").spawn().unwrap();
        while !names().iter().any(has_drafted_file) {
            assert!(child.try_wait().unwrap().is_none(), "it ended before it could be interrupted");
            std::thread::sleep(std::time::Duration::from_millis(1));
        }
        // SAFETY: the call takes only numbers, and the child has not been waited for.
        unsafe { libc::kill(child.id() as i32, signal) };
        assert!(!child.wait().unwrap().success());
        assert!(contents(&folder.path("series")) == earlier);

        if signal == libc::SIGKILL {
            folder.succeeds("recon one.npy series --dicom --device cpu");
        }
        assert_eq!(names(), ["many.npy", "one.npy", "series"]);
    }
}

#[test]
fn a_batch_writes_a_folder_for_each_scan_and_takes_none_for_an_input() {
    let folder = folder_with_scan();
    save_scan(&folder.path("other.2.h5"));
    let command = "batch . out --dicom --recursive --device cpu";
    assert!(folder.messages_of(command).contains("2 done"));
    assert_eq!(read_series(&folder.path("out/other.2")).len(), usize::from(SLICES));
    assert!(folder.messages_of(command).contains("0 done, 2 there already, 0 failed"));

    assert!(folder.messages_of(&format!("{command} --overwrite --anonymise --stats stats.json")).contains("2 done"));
    assert_eq!(text(&read_series(&folder.path("out/scan"))[0], tags::PATIENT_NAME), "");
    assert!(failed(&mut folder.command("batch scan.h5 out --dicom --format nii"), 2).contains("--dicom"));
}

#[test]
fn a_batch_passes_on_the_remarks_of_an_input_that_fails() {
    let folder = folder_with_scan();
    let messages = failed(&mut folder.command("batch scan.h5 out --axes x,y --method mc --device cpu"), 1);
    assert!(messages.contains("scan.h5: the file names its own axes"), "{messages}");
}
