use larmor::Order::ColumnMajor;
use larmor::io::{self, Variable, Writer};
use larmor::ops::{Chain, Fft};
use larmor::stream::Pipeline;
use larmor::{Complex32, Error, NDArray};

use crate::support::reference::{dft, rss};
use crate::support::*;

const SLICE_BYTES: u64 = 3 * 10 * 8 * 8;

fn scan(folder: &tempfile::TempDir) -> (NDArray<Complex32>, Variable) {
    let array = random_complex([11, 3, 10, 8], 1);
    io::save(folder.path().join("k.npy"), &array).unwrap();
    (array, io::open(folder.path().join("k.npy")).unwrap().sole_variable().unwrap())
}

#[test]
fn any_process_gives_the_in_memory_result_at_any_limit() {
    let folder = tempfile::tempdir().unwrap();
    let ((array, input), path) = (scan(&folder), folder.path().join("out.cfl"));
    let coils = dft(wide(&array), &[2, 3], true, true);
    let chain = Chain::<Complex32>::new([3, 10, 8]).then(Fft::inverse(&[1, 2]).centered()).unwrap();
    let chain = chain.then_fn("rss", &[10, 8], |coils, image| image.assign(coils.rss(&[0]))).unwrap();
    // One slice with the stages in turn, three with them overlapped, and all at once.
    for (device, (slices, blocks)) in
        both_back_ends().iter().flat_map(|device| [(2, 11), (12, 4), (22, 1)].map(|case| (device, case)))
    {
        let pipeline = Pipeline::new(&input).whole_axes(&[1, 2, 3]).on(device).max_memory(slices * SLICE_BYTES);
        let mut output = Writer::create(&path).unwrap();
        assert_eq!(
            pipeline
                .save_process::<Complex32, Complex32>(&mut output, "", &Fft::inverse(&[2, 3]).centered())
                .unwrap()
                .blocks,
            blocks
        );
        output.finish().unwrap();
        assert_close(&io::load::<Complex32>(&path).unwrap(), &coils, 2e-6, blocks);
        let mut output = Writer::create(&path).unwrap();
        pipeline.save_process::<Complex32, f32>(&mut output, "", &chain).unwrap();
        output.finish().unwrap();
        assert_close(&io::load::<Complex32>(&path).unwrap(), &rss(&coils, 1), 2e-6, blocks);
    }
}

#[test]
fn a_gpu_holds_a_bounded_number_of_blocks() {
    let (folder, device) = (tempfile::tempdir().unwrap(), fresh_gpu());
    let array = random_real(([64, 64, 100], ColumnMajor), 1);
    io::save(folder.path().join("a.npy"), &array).unwrap();
    let input = io::open(folder.path().join("a.npy")).unwrap().sole_variable().unwrap();
    let limit = 8 * 64 * 64 * 4;
    let pipeline = Pipeline::new(&input).whole_axes(&[0, 1]).on(&device).max_memory(limit);
    let (doubled, report) = pipeline.collect(|_, block: NDArray<f32>| (&block * 2.0).eval()).unwrap();
    assert_eq!(wide(&doubled), wide(&array).mapv(|value| value * 2.0));
    let counters = device.counters();
    assert_eq!((report.blocks, counters.uploads, counters.downloads), (50, 50, 50));
    assert!(counters.peak_bytes <= limit, "{counters:?}");
}

#[test]
fn a_failure_in_any_stage_stops_the_others_and_leaves_no_file() {
    let folder = tempfile::tempdir().unwrap();
    let (_, input) = scan(&folder);
    let pipeline = Pipeline::new(&input).whole_axes(&[1, 2, 3]).max_memory(4 * SLICE_BYTES);
    let attempt =
        |pipeline: &Pipeline, compute: &dyn Fn(usize, NDArray<Complex32>) -> larmor::Result<NDArray<Complex32>>| {
            pipeline.save(&mut Writer::create(folder.path().join("out.npy")).unwrap(), "", |block, array| {
                compute(block.start[0], array)
            })
        };
    assert_refused(
        attempt(&pipeline, &|slice, array| if slice == 5 { Err(Error::invalid("ours")) } else { Ok(array) }),
        &["ours"],
    );
    assert_refused(attempt(&pipeline, &|slice, _| NDArray::zeros([1, 1, 1, slice + 1])), &["two blocks"]);
    assert_refused(attempt(&pipeline, &|_, _| NDArray::zeros([5])), &["[5]", "does not keep"]);
    assert_refused(
        attempt(&pipeline.clone().max_memory(3000), &|_, array| Ok(array)),
        &["[1, 3, 10, 8]", "3840 bytes", "3000"],
    );
    assert_refused(pipeline.for_each::<f32>(|_, _| Ok(())), &["complex"]);
    std::fs::File::options().write(true).open(folder.path().join("k.npy")).unwrap().set_len(9000).unwrap();
    assert_refused(attempt(&pipeline, &|_, array| Ok(array)), &["k.npy", "truncated"]);
    assert_eq!(std::fs::read_dir(folder.path()).unwrap().count(), 1);
}

#[test]
fn background_work_hands_over_results_and_errors() {
    let folder = tempfile::tempdir().unwrap();
    let (array, path) = (random_real([4, 3], 1), folder.path().join("a.npy"));
    let array = io::save_in_background(&path, array).wait().unwrap();
    assert_eq!(wide(&io::load_in_background::<f64>(&path).wait().unwrap()), wide(&array));
    assert_refused(io::load_in_background::<u8>(&path).wait(), &["f32", "u8"]);
    assert_refused(io::save_in_background(folder.path().join("none/a.npy"), array).wait(), &["none/a.npy"]);
    // It ends although it is dropped with the thread waiting.
    assert_eq!(io::prefetch(0.., 2).take(3).collect::<Vec<u32>>(), [0, 1, 2]);
}

#[test]
fn arrays_are_copied_without_naming_their_type() {
    let (folder, array) =
        (tempfile::tempdir().unwrap(), NDArray::from_fn([9, 50], |i| (i[0] * 99 + i[1]) as i16).unwrap());
    let [from, to] = ["a.npy", "b.mat"].map(|name| folder.path().join(name));
    io::save(&from, &array).unwrap();
    let (input, mut output) = (io::open(from).unwrap().sole_variable().unwrap(), Writer::create(&to).unwrap());
    output.write_any("whole", &input.read_any().unwrap(), &Default::default()).unwrap();
    assert!(Pipeline::new(&input).max_memory(800).copy(&mut output, "streamed").unwrap().blocks > 1);
    output.finish().unwrap();
    for name in ["whole", "streamed"] {
        assert_eq!(wide(&io::open(&to).unwrap().read::<i16>(name).unwrap()), wide(&array));
    }
}
