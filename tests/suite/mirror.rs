//! When an array's data move between the host and a GPU, as the device's counters show.

use larmor::device::Options;
use larmor::{Complex32, Device, Error, NDArray, SyncSource};

use crate::support::*;

#[derive(Debug, PartialEq)]
struct Transfers {
    uploads: u64,
    downloads: u64,
}

const NO_TRANSFERS: Transfers = Transfers { uploads: 0, downloads: 0 };

/// Fails unless `device` has counted exactly so many uploads and downloads.
#[track_caller]
fn assert_transfers(device: &Device, expected: Transfers) {
    let counters = device.counters();
    assert_eq!(Transfers { uploads: counters.uploads, downloads: counters.downloads }, expected);
}

#[test]
fn data_move_only_when_and_where_they_are_needed() {
    let gpu = fresh_gpu();
    let mut a = NDArray::full([1000], 1.0f32).unwrap().on(&gpu);
    assert_transfers(&gpu, NO_TRANSFERS);
    assert_eq!(gpu.counters().allocations, 0);

    // Computing with `a` uploads it once, and leaves the host's copy current.
    let b = (&a + 1.0).eval().unwrap();
    let c = (&a * &b).eval().unwrap();
    assert_eq!(a.host().unwrap()[[0]], 1.0);
    assert_transfers(&gpu, Transfers { uploads: 1, downloads: 0 });

    // Reading a result twice downloads it once.
    assert_eq!(c.host().unwrap()[[0]], 2.0);
    assert_eq!(c.host().unwrap()[[1]], 2.0);
    assert_transfers(&gpu, Transfers { uploads: 1, downloads: 1 });

    // Writing on the host makes the device's copy stale. Only the sum comes back.
    a.host_mut().unwrap()[[5]] = 4.0;
    assert_eq!(a.sum(..).item().unwrap(), 1003.0);
    assert_transfers(&gpu, Transfers { uploads: 2, downloads: 2 });
    assert_eq!(gpu.counters().bytes_uploaded, 8000);
    assert_eq!(gpu.counters().bytes_downloaded, 4004);
}

#[test]
fn only_a_partial_write_first_updates_its_target() {
    let gpu = fresh_gpu();
    let mut whole = NDArray::full([4], 1u32).unwrap().on(&gpu);
    whole.view_mut().flip(0).unwrap().assign(2).unwrap();
    assert_transfers(&gpu, NO_TRANSFERS);

    let mut partly = NDArray::full([4], 1u32).unwrap().on(&gpu);
    partly.view_mut().slice(0, 1..3).unwrap().assign(2).unwrap();
    assert_transfers(&gpu, Transfers { uploads: 1, downloads: 0 });

    assert_eq!(whole.to_vec().unwrap(), [2; 4]);
    assert_eq!(partly.to_vec().unwrap(), [1, 2, 2, 1]);
}

#[test]
fn zeros_need_no_transfer_even_in_a_reused_buffer() {
    let gpu = fresh_gpu();
    NDArray::<f32>::zeros([256]).unwrap().on(&gpu).assign(9.0).unwrap();
    let zeros = NDArray::<f32>::zeros([256]).unwrap().on(&gpu);
    zeros.upload().unwrap();
    assert_eq!(zeros.to_vec().unwrap(), [0.0; 256]);
    assert_transfers(&gpu, NO_TRANSFERS);
    assert_eq!(gpu.counters().allocations, 1);
    assert_eq!(zeros.sum(..).item().unwrap(), 0.0);
}

#[test]
fn an_explicit_sync_needs_a_current_source() {
    let gpu = fresh_gpu();
    let mut a = NDArray::full([4], 1i32).unwrap().on(&gpu);
    assert_refused(a.sync_from(SyncSource::Buffer), &["buffer", "absent"]);

    a.update(|x| -x).unwrap();
    a.sync_from(SyncSource::Buffer).unwrap();
    assert_transfers(&gpu, Transfers { uploads: 1, downloads: 1 });

    a.host_mut().unwrap()[[0]] = 5;
    assert_refused(a.sync_from(SyncSource::Buffer), &["buffer", "stale"]);
    assert_eq!(a.to_vec().unwrap(), [5, -1, -1, -1]);
    assert_transfers(&gpu, Transfers { uploads: 1, downloads: 1 });
}

#[test]
fn a_transfer_larger_than_the_staging_ring_counts_once() {
    let gpu = fresh_gpu();
    let len = 17_000_003;
    let mut a = NDArray::from_vec([len], (0..len as u32).collect()).unwrap().on(&gpu);
    a.update(|x| x + 1).unwrap();
    assert!(a.host().unwrap().iter().eq(1..=len as u32));
    assert_transfers(&gpu, Transfers { uploads: 1, downloads: 1 });
}

#[test]
fn repeated_work_reuses_buffers_and_kernels_in_one_submission() {
    let gpu = fresh_gpu();
    let a = random_complex([6, 20, 12], 1).on(&gpu);
    let work = |scale: f32| (a.ifft_centered(&[1, 2]).unwrap().rss(0) * scale).eval().unwrap();
    let first = work(1.0).to_vec().unwrap();

    let before = gpu.counters();
    for scale in 2..10 {
        work(scale as f32);
    }
    let last = work(16.0);
    gpu.finish().unwrap();

    // Nine rounds, of three dispatches each.
    let spent = gpu.counters().since(&before);
    assert_eq!([spent.allocations, spent.compilations, spent.uploads], [0; 3], "{spent:?}");
    assert_eq!(spent.submissions, 1);
    assert_eq!(spent.dispatches, 27);
    assert_eq!(last.to_vec().unwrap(), first.iter().map(|x| 16.0 * x).collect::<Vec<_>>());
}

#[test]
fn operands_follow_a_gpu_but_not_two() {
    let first = fresh_gpu();
    let second = fresh_gpu();
    let ones = || NDArray::full([3], 1.0f32).unwrap();
    assert_eq!((&ones() + &ones()).eval().unwrap().device(), None);

    let sum = (&ones().on(&Device::cpu()) + &ones() + &ones().on(&first)).eval().unwrap();
    assert_eq!(sum.device(), Some(first.clone()));
    assert_eq!(first.counters().dispatches, 1);

    let other = ones().on(&second);
    assert!(matches!((&sum + &other).eval(), Err(Error::DeviceMismatch { .. })));
    assert_eq!((&sum.on(&second) + &other).eval().unwrap().to_vec().unwrap(), [4.0; 3]);
    assert_transfers(&first, Transfers { uploads: 3, downloads: 1 });
    assert_transfers(&second, Transfers { uploads: 2, downloads: 1 });
}

#[test]
fn double_precision_on_a_gpu_says_to_cast_and_the_cast_works() {
    let gpu = fresh_gpu();
    let doubles = NDArray::full([4], larmor::Complex64::ONE).unwrap().on(&gpu);
    assert_refused(doubles.fft(&[0]), &["c64", "cast"]);
    assert_refused((&doubles + &doubles).eval(), &["c64", "cast"]);
    assert_transfers(&gpu, NO_TRANSFERS);

    // The host does the cast, so only single precision is uploaded.
    assert_eq!(doubles.cast::<Complex32>().sum(..).item().unwrap(), Complex32::new(4.0, 0.0));
    assert_eq!(gpu.counters().bytes_uploaded, 32);
    assert_eq!(gpu.counters().dispatches, 1);
}

#[test]
fn running_out_of_budget_loses_nothing_and_the_device_goes_on() {
    let gpu = open_gpu(Options::default().memory_budget(100_000));
    let mut a = NDArray::full([15_000], 1.0f32).unwrap().on(&gpu);
    assert_refused((&a + 1.0).eval(), &["out of memory", "60000"]);
    a.update(|x| x + 1.0).unwrap();
    assert_eq!(a.sum(..).item().unwrap(), 30_000.0);
    drop(a);
    // The pool gives way to an array of another size.
    assert_eq!(NDArray::full([24_000], 1.0f32).unwrap().on(&gpu).sum(..).item().unwrap(), 24_000.0);
    assert!((96_000..=100_000).contains(&gpu.counters().peak_bytes));
}

#[test]
fn too_many_bindings_is_an_error_with_the_limit() {
    let gpu = open_gpu(Options::default().binding_bytes(256).bindings(8));
    let mut a = NDArray::full([640], 1.0f32).unwrap().on(&gpu);
    assert_refused(a.update(|x| x + 1.0), &["bindings", "10", "8"]);
    assert_eq!(a.to_vec().unwrap(), [1.0; 640]);
}

#[test]
fn eight_threads_share_a_device_and_one_upload() {
    let gpu = fresh_gpu();
    let shared = &NDArray::full([64, 64], Complex32::ONE).unwrap().on(&gpu);
    let start = &std::sync::Barrier::new(8);
    std::thread::scope(|scope| {
        for thread in 1..=8 {
            scope.spawn(move || {
                start.wait();
                for _ in 0..10 {
                    let spectrum = (shared * thread as f32).eval().unwrap().fft(&[0, 1]).unwrap();
                    assert_eq!(spectrum.host().unwrap()[[0, 0]].re, 4096.0 * thread as f32);
                    assert_eq!(shared.host().unwrap()[[3, 3]], Complex32::ONE);
                }
            });
        }
    });
    assert_transfers(&gpu, Transfers { uploads: 1, downloads: 80 });
}

#[test]
fn a_copy_is_made_where_the_array_belongs() {
    let gpu = fresh_gpu();
    let unplaced = random_real([4], 1);
    let placed = random_real([4], 2).on(&gpu);
    assert_eq!(placed.copy().unwrap().device(), Some(gpu.clone()));
    assert_transfers(&gpu, NO_TRANSFERS);

    // An array that has only followed another to a device does not belong there.
    let sum = (&unplaced + &placed).eval().unwrap();
    assert_eq!(unplaced.copy().unwrap().device(), None);
    assert_eq!(sum.copy().unwrap().device(), Some(gpu.clone()));
    assert_transfers(&gpu, Transfers { uploads: 2, downloads: 0 });
}
