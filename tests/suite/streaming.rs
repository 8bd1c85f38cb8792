//! The out-of-core pipeline, which reads, computes and writes a block at a time, and work in the background.

use std::fs;
use std::path::Path;

use larmor::Order::ColumnMajor;
use larmor::io::{self, Variable, Writer};
use larmor::ops::{Chain, Fft};
use larmor::stream::Pipeline;
use larmor::{ArrayRef, Complex32, Element, Error, NDArray};

use crate::support::reference::{centered_inverse_dft, rss};
use crate::support::*;

/// Slices, coils, rows and columns.
const KSPACE_SHAPE: [usize; 4] = [11, 3, 10, 8];
const SLICE_BYTES: u64 = 3 * 10 * 8 * size_of::<Complex32>() as u64;

/// Saves `array` at `path`, and opens it again without reading it.
fn saved<T: Element>(path: &Path, array: &ArrayRef<T>) -> Variable {
    io::save(path, array).unwrap();
    io::open(path).unwrap().sole_variable().unwrap()
}

#[test]
fn any_process_gives_the_in_memory_result_at_any_limit() {
    let folder = tempfile::tempdir().unwrap();
    let output_path = folder.path().join("out.cfl");
    let kspace = random_complex(KSPACE_SHAPE, 1);
    let input = saved(&folder.path().join("k.npy"), &kspace);
    let coil_images = centered_inverse_dft(wide(&kspace), &[2, 3]);

    // The FFT takes any number of slices, and the chain only one.
    let fft = Fft::inverse(&[2, 3]).centered();
    let chain = Chain::<Complex32>::new([3, 10, 8]).then(Fft::inverse(&[1, 2]).centered()).unwrap();
    let chain = chain.then_fn("rss", &[10, 8], |coils, image| image.assign(coils.rss(0))).unwrap();

    for device in both_back_ends() {
        // Blocks of one slice with the stages in turn, of three with the stages overlapped, and of all the slices.
        for (limit_in_slices, blocks) in [(2, 11), (12, 4), (22, 1)] {
            let limit = limit_in_slices * SLICE_BYTES;
            let pipeline = Pipeline::new(&input).whole_axes(&[1, 2, 3]).on(&device).max_memory(limit);

            let mut output = Writer::create(&output_path).unwrap();
            let report = pipeline.save_process::<Complex32, Complex32>(&mut output, "", &fft).unwrap();
            output.finish().unwrap();
            assert_eq!(report.blocks, blocks);
            assert_close(&io::load::<Complex32>(&output_path).unwrap(), &coil_images, 2e-6, blocks);

            let mut output = Writer::create(&output_path).unwrap();
            pipeline.save_process::<Complex32, f32>(&mut output, "", &chain).unwrap();
            output.finish().unwrap();
            assert_close(&io::load::<Complex32>(&output_path).unwrap(), &rss(&coil_images, 1), 2e-6, blocks);
        }
    }
}

#[test]
fn a_gpu_holds_a_bounded_number_of_blocks() {
    let folder = tempfile::tempdir().unwrap();
    let device = fresh_gpu();
    let array = random_real(([64, 64, 100], ColumnMajor), 1);
    let input = saved(&folder.path().join("a.npy"), &array);

    let eight_slices = 8 * 64 * 64 * 4;
    let pipeline = Pipeline::new(&input).whole_axes(&[0, 1]).on(&device).max_memory(eight_slices);
    let (doubled, report) = pipeline.collect(|_, block: NDArray<f32>| (&block * 2.0).eval()).unwrap();
    assert_eq!(wide(&doubled), wide(&array).mapv(|value| value * 2.0));

    let counters = device.counters();
    assert_eq!(report.blocks, 50);
    assert_eq!(counters.uploads, 50);
    assert_eq!(counters.downloads, 50);
    assert!(counters.peak_bytes <= eight_slices, "{counters:?}");
}

/// Streams k-space to a file in `folder` through `compute`, which gets each block with the number of its first slice.
fn try_to_save(
    pipeline: &Pipeline,
    folder: &Path,
    compute: impl Fn(usize, NDArray<Complex32>) -> larmor::Result<NDArray<Complex32>>,
) -> larmor::Result<()> {
    let mut output = Writer::create(folder.join("out.npy")).unwrap();
    pipeline.save(&mut output, "", |block, array| compute(block.start[0], array))?;
    Ok(())
}

#[test]
fn a_failure_in_any_stage_stops_the_others_and_leaves_no_file() {
    let temporary = tempfile::tempdir().unwrap();
    let folder = temporary.path();
    let input = saved(&folder.join("k.npy"), &random_complex(KSPACE_SHAPE, 1));
    let pipeline = Pipeline::new(&input).whole_axes(&[1, 2, 3]).max_memory(4 * SLICE_BYTES);
    let unchanged = |_, array| Ok(array);

    // Computing fails, or its results do not fit together.
    let failing_midway = |slice, array| if slice == 5 { Err(Error::invalid("ours")) } else { Ok(array) };
    assert_refused(try_to_save(&pipeline, folder, failing_midway), &["ours"]);
    let growing = |slice: usize, _| NDArray::zeros([1, 1, 1, slice + 1]);
    assert_refused(try_to_save(&pipeline, folder, growing), &["two blocks"]);
    let without_slices = |_, _| NDArray::zeros([5]);
    assert_refused(try_to_save(&pipeline, folder, without_slices), &["[5]", "does not keep"]);

    // Not even one slice fits the limit.
    let cramped = pipeline.clone().max_memory(3000);
    assert_refused(try_to_save(&cramped, folder, unchanged), &["[1, 3, 10, 8]", "3840 bytes", "3000"]);

    // Reading fails, for the type or because the file has been cut.
    assert_refused(pipeline.for_each::<f32>(|_, _| Ok(())), &["complex"]);
    fs::File::options().write(true).open(folder.join("k.npy")).unwrap().set_len(9000).unwrap();
    assert_refused(try_to_save(&pipeline, folder, unchanged), &["k.npy", "truncated"]);

    assert_eq!(fs::read_dir(folder).unwrap().count(), 1);
}

#[test]
fn background_work_hands_over_results_and_errors() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("a.npy");
    let array = io::save_in_background(&path, random_real([4, 3], 1)).wait().unwrap();
    assert_eq!(wide(&io::load_in_background::<f64>(&path).wait().unwrap()), wide(&array));
    assert_refused(io::load_in_background::<u8>(&path).wait(), &["f32", "u8"]);
    assert_refused(io::save_in_background(folder.path().join("none/a.npy"), array).wait(), &["none/a.npy"]);

    // The test ends although this is dropped while its thread waits to hand over more.
    assert_eq!(io::prefetch(0.., 2).take(3).collect::<Vec<u32>>(), [0, 1, 2]);
}

#[test]
fn arrays_are_copied_without_naming_their_type() {
    let folder = tempfile::tempdir().unwrap();
    let array = NDArray::from_fn([9, 50], |i| (i[0] * 99 + i[1]) as i16).unwrap();
    let input = saved(&folder.path().join("a.npy"), &array);

    let output_path = folder.path().join("b.mat");
    let mut output = Writer::create(&output_path).unwrap();
    output.write_any("whole", &input.read_any().unwrap(), &Default::default()).unwrap();
    let report = Pipeline::new(&input).max_memory(800).copy(&mut output, "streamed").unwrap();
    assert!(report.blocks > 1);
    output.finish().unwrap();

    for name in ["whole", "streamed"] {
        assert_eq!(wide(&io::open(&output_path).unwrap().read::<i16>(name).unwrap()), wide(&array));
    }
}
