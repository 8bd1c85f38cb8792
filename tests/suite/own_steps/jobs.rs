//! Reconstructions from file to file, with steps of a user's own.

use std::ops::ControlFlow;
use std::path::PathBuf;

use larmor::job::{ArrayPath, Job, Output, Runner};
use larmor::mri::{Acquisition, ImageLayout, Method, Reconstruction, Status};
use larmor::ops::concatenate;
use larmor::solve::Penalty;
use larmor::stream::Pipeline;
use larmor::{Complex32, Device, Error, NDArray, Result, io};
use tempfile::TempDir;

use super::algorithms::OwnTotalVariation;
use super::{OutOfPatience, SLICES, assert_out_of_patience, unlike_slices};
use crate::support::*;

/// How many slices the scan in a [`Files`] has.
const ALL_SLICES: usize = 3 * SLICES;
/// A memory limit that holds only some of those.
const TIGHT_LIMIT: u64 = 500_000;

/// A folder with the k-space and the maps of a scan.
struct Files {
    folder: TempDir,
    scan: Acquisition,
}

impl Files {
    fn new() -> Self {
        let mut scan = unlike_slices(true);
        // The brightest slices come last, so that no early block has the scan's peak.
        let brighter = |factor: f32| (&scan.kspace * factor).eval().unwrap();
        scan.kspace = concatenate(&[brighter(1.0), brighter(3.0), brighter(9.0)], 0).unwrap();
        scan.maps = Some(concatenate(&[scan.maps.as_ref().unwrap(); 3], 0).unwrap());
        let files = Self { folder: tempfile::tempdir().unwrap(), scan };
        io::save(files.path("kspace.npy"), &files.scan.kspace).unwrap();
        io::save(files.path("maps.npy"), files.scan.maps.as_ref().unwrap()).unwrap();
        files
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    fn job(&self, output: &str, settings: &Reconstruction) -> Job {
        let job = Job::new(self.path("kspace.npy"), self.path(output)).axes(self.scan.axes.clone());
        job.maps(self.path("maps.npy")).reconstruction(settings.clone())
    }

    fn names(&self) -> Vec<String> {
        let entries = std::fs::read_dir(self.folder.path()).unwrap();
        let mut names: Vec<String> = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }
}

fn go_on(_: &Status) -> Result<ControlFlow<()>> {
    Ok(ControlFlow::Continue(()))
}

fn on_cpu() -> Runner {
    Runner::on(&Device::cpu())
}

/// Evens out the slices' brightness a little, by a factor that depends on each as a whole.
fn compress_brightness(mut scan: Acquisition) -> Result<Acquisition> {
    let factor = scan.kspace.norm().item()?.sqrt().recip();
    scan.kspace.update(|kspace| kspace * factor)?;
    scan.remarks.push("evened out".into());
    Ok(scan)
}

fn falling_threshold(_: &ImageLayout) -> Result<Penalty<'static>> {
    Ok(Penalty::stateful(0.05, |image, threshold, iteration| {
        image.update(|image| image.soft_threshold(threshold / (1 + iteration) as f32))
    }))
}

#[test]
fn own_steps_give_the_same_image_in_memory_and_streamed() {
    let files = Files::new();
    let corrected = Reconstruction::default().correction(compress_brightness);
    let cases = [
        ("the default method", corrected.clone()),
        ("a penalty", corrected.clone().penalty(falling_threshold).iterations(8)),
        ("an algorithm", corrected.algorithm(OwnTotalVariation)),
    ];
    for (name, settings) in cases {
        let in_memory = settings.run(files.scan.copy().unwrap()).unwrap();
        let expected = wide(&in_memory.values.view().index_axis(4, 0).unwrap());
        for limit in [1 << 30, TIGHT_LIMIT] {
            let mut runner = on_cpu().max_memory(limit);
            let mut heard_of = [false; ALL_SLICES];
            let watcher = |status: &Status| {
                assert_eq!(status.pieces, ALL_SLICES);
                heard_of[status.piece] = true;
                go_on(status)
            };
            let outcome = files.job("image.npy", &settings).run_with(&mut runner, watcher).unwrap();

            assert_eq!(runner.blocks() > 2, limit == TIGHT_LIMIT, "{name}: {} blocks", runner.blocks());
            assert_close(&io::load::<Complex32>(files.path("image.npy")).unwrap(), &expected, 1e-6, name);
            assert_eq!(heard_of, [true; ALL_SLICES]);
            assert_eq!(outcome.remarks.iter().filter(|remark| *remark == "evened out").count(), 1, "{name}");
            assert_eq!(outcome.reports.len(), ALL_SLICES);
            assert_eq!(outcome.place_of(outcome.reports[ALL_SLICES - 1].piece), [("slice", ALL_SLICES - 1)]);
        }
    }
}

#[test]
fn a_cancelled_job_leaves_the_earlier_output_as_it_was() {
    let files = Files::new();
    std::fs::write(files.path("image.npy"), "earlier").unwrap();
    for method in [Method::Combine, Method::Sense] {
        let job = files.job("image.npy", &Reconstruction::default().method(method));
        let cancel_halfway = |status: &Status| if status.piece < 6 { go_on(status) } else { Err(Error::Cancelled) };
        let outcome = job.run_with(&mut on_cpu().max_memory(TIGHT_LIMIT), cancel_halfway);
        assert!(matches!(outcome, Err(Error::Cancelled)), "{method}: {outcome:?}");
        assert_eq!(std::fs::read(files.path("image.npy")).unwrap(), b"earlier");
        assert_eq!(files.names(), ["image.npy", "kspace.npy", "maps.npy"]);
    }
}

#[test]
fn a_job_never_writes_over_its_inputs() {
    let files = Files::new();
    for input in ["kspace.npy", "maps.npy"] {
        let before = std::fs::read(files.path(input)).unwrap();
        assert_refused(
            files.job(input, &Reconstruction::default()).run_with(&mut on_cpu(), go_on),
            &[input, "would destroy"],
        );
        assert_eq!(std::fs::read(files.path(input)).unwrap(), before);
    }
}

#[test]
fn messages_name_the_settings_as_the_caller_does() {
    let files = Files::new();
    let job = Job::new(files.path("kspace.npy"), files.path("image.nii"));
    assert_refused(job.run_with(&mut on_cpu(), go_on), &["likely `axes`", "give `trajectory`"]);
    let job = job.axes(files.scan.axes.clone()).voxel_size(&[1.0, -1.0]).spelling(str::to_uppercase);
    assert_refused(job.run_with(&mut on_cpu(), go_on), &["VOXEL_SIZE is two to four numbers above 0"]);
}

#[test]
fn many_jobs_go_on_past_a_failure_but_not_past_the_watchers_error() {
    let files = Files::new();
    let settings = Reconstruction::default().correction(compress_brightness).method(Method::Sense).iterations(2);
    let missing = Job::new(files.path("missing.npy"), files.path("b.npy"));
    let jobs = vec![files.job("a.npy", &settings), missing, files.job("c.npy", &settings)];

    let mut ended = Vec::new();
    let fail = |_: &Status| Err(Error::other(OutOfPatience));
    assert_out_of_patience(Job::run_all(jobs.clone(), &mut on_cpu(), fail, |number, _| ended.push((number, false))));
    assert_eq!(files.names(), ["kspace.npy", "maps.npy"]);

    Job::run_all(jobs, &mut on_cpu(), go_on, |number, outcome| ended.push((number, outcome.is_ok()))).unwrap();
    assert_eq!(ended, [(0, true), (1, false), (2, true)]);
    assert_eq!(files.names(), ["a.npy", "c.npy", "kspace.npy", "maps.npy"]);
}

#[test]
fn work_that_is_too_large_for_the_gpu_moves_to_the_cpu_only_if_it_may_and_says_so() {
    let files = Files::new();
    let small_gpu = open_gpu(larmor::device::Options::default().memory_budget(20_000));
    let job = files.job("image.npy", &Reconstruction::default().method(Method::Combine));
    assert_refused(job.run_with(&mut Runner::on(&small_gpu), go_on), &["memory"]);

    let mut runner = Runner::on(&small_gpu).or_cpu(true);
    let outcome = job.run_with(&mut runner, go_on).unwrap();
    assert_eq!(runner.device(), &Device::cpu());
    assert!(outcome.remarks.iter().any(|remark| remark.contains("goes to the CPU")), "{:?}", outcome.remarks);
}

#[test]
fn a_runner_takes_any_computation_from_file_to_file() {
    let files = Files::new();
    let input = ArrayPath::from(files.path("kspace.npy")).open(&mut Vec::new()).unwrap();
    let output = Output::new(ArrayPath::named(files.path("both.mat"), "conjugate")).unwrap();
    let mut runner = on_cpu().max_memory(100_000);
    let conjugate = |_: Option<&_>, block: NDArray<Complex32>| block.conj().eval();
    runner.save(&input, &Pipeline::new(&input), &output, conjugate).unwrap().finish().unwrap();

    assert!(runner.blocks() > 3);
    let saved = io::open(files.path("both.mat")).unwrap().read::<Complex32>("conjugate").unwrap();
    assert_close(&saved, &wide(&files.scan.kspace).mapv(|sample| sample.conj()), 0.0, "conjugate");
}
