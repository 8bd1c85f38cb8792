//! Arrays in memory that belongs to another owner.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use larmor::ndarray::{ArrayD, ArrayViewD, s};
use larmor::ops::{Fft, Kernel, Wavelet};
use larmor::{ArrayRef, Complex32, Device, Element, NDArray, Order, TextureKind, interop};
use memmap2::{Mmap, MmapMut};

use crate::support::*;

/// The address of the element whose indices are all 0.
fn address<T: Element>(array: &ArrayRef<T>) -> *const T {
    ArrayViewD::from(array.host().unwrap()).as_ptr()
}

/// Counts how often it is dropped.
struct Counted {
    elements: [f32; 4],
    drops: Arc<AtomicUsize>,
}

impl AsMut<[f32]> for Counted {
    fn as_mut(&mut self) -> &mut [f32] {
        &mut self.elements
    }
}

impl Drop for Counted {
    fn drop(&mut self) {
        self.drops.fetch_add(1, Ordering::Relaxed);
    }
}

#[test]
fn a_shared_slice_is_read_where_it_lies() {
    let shared: Arc<[f32]> = Arc::new([1.0, 2.0, 3.0, 4.0, 5.0, 6.0]);
    for device in both_back_ends() {
        let array = NDArray::from_owner(([2, 3], Order::ColumnMajor), shared.clone()).unwrap().on(&device);
        assert_eq!(array.sum(1).eval().unwrap().to_vec().unwrap(), [9.0, 12.0]);
        assert_eq!(address(&array), shared.as_ptr());
        assert_eq!(Arc::strong_count(&shared), 2);

        assert_eq!(array.into_vec(Order::ColumnMajor).unwrap(), *shared);
        assert_eq!(Arc::strong_count(&shared), 1);
    }
    let as_ndarray = ArrayD::try_from(NDArray::from_owner([2, 3], shared.clone()).unwrap()).unwrap();
    assert_eq!(as_ndarray[[1, 0]], 4.0);
    assert_refused(NDArray::from_owner([2, 2], shared), &["has 4 elements", "6 were given"]);
}

#[test]
fn every_write_to_read_only_memory_is_refused() {
    let shared: Arc<[Complex32]> = random_complex(16, 1).to_vec().unwrap().into();
    let original = shared.to_vec();
    let other = random_complex([4, 4], 2);
    let indices = NDArray::from_vec(4, vec![3, 2, 1, 0]).unwrap();
    for device in both_back_ends() {
        let mut array = NDArray::from_owner([4, 4], shared.clone()).unwrap().on(&device);
        assert!(array.is_read_only());
        let writes = [
            array.assign(&other),
            array.view_mut().slice(0, 1..).unwrap().assign(Complex32::ONE),
            array.host_mut().map(drop),
            array.scatter(0, &indices, &other),
            Fft::forward(&[0]).apply_in_place(&mut array),
            Fft::forward(&[0]).apply_into(&other, &mut array),
            Wavelet::haar(&[0, 1]).forward_in_place(&mut array),
            interop::lend_buffer_mut(&mut array).map(drop),
            interop::lend_texture_mut(&mut array, TextureKind::D2).map(drop),
        ];
        for write in writes {
            assert_refused(write, &["read-only", "copy"]);
        }
        assert_eq!((&array * 1.0).eval().unwrap().to_vec().unwrap(), original);

        let mut copy = array.copy().unwrap();
        assert!(!copy.is_read_only());
        copy.assign(&other).unwrap();
    }
    assert_eq!(*shared, *original);
}

#[test]
fn neither_an_update_nor_an_own_kernel_writes_through_to_read_only_memory() {
    let shared: Arc<[Complex32]> = Arc::new([Complex32::ONE; 4]);
    for device in both_back_ends() {
        let mut array = NDArray::from_owner(4, shared.clone()).unwrap().on(&device);
        assert_refused(array.update(|x| x * 2.0), &["read-only"]);
    }

    let mut array = NDArray::from_owner(4, shared.clone()).unwrap();
    let input = random_complex(4, 1);
    let kernel = Kernel::new(&gpu(), crate::kernels::SCALE).unwrap();
    let launched = kernel.launch().read("input", &input).write("output", &mut array).parameters(&Complex32::I).run(4);
    assert_refused(launched, &["read-only"]);
    drop(array);
    assert_eq!(*shared, [Complex32::ONE; 4]);
}

#[test]
fn results_land_in_the_owners_memory_through_every_move() {
    let boxed: Box<[f32]> = Box::new([1.0, 2.0, 3.0]);
    let start = boxed.as_ptr();
    let mut array = NDArray::from_owner_mut(3, boxed).unwrap();
    assert!(!array.is_read_only());
    for device in [gpu(), cramped_gpu(), Device::cpu(), gpu()] {
        array = array.on(&device);
        array.update(|x| x * 2.0).unwrap();
    }
    assert_eq!(address(&array), start);
    assert_eq!(array.to_vec().unwrap(), [16.0, 32.0, 48.0]);

    array.assign(7.0).unwrap();
    let boxed: Box<[f32]> = array.into_owner().unwrap();
    assert_eq!(boxed.as_ptr(), start);
    assert_eq!(*boxed, [7.0; 3]);
}

#[test]
fn a_mapped_file_gets_a_result_that_nobody_read() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("numbers.raw");
    for device in [Device::cpu(), fresh_gpu()] {
        std::fs::write(&path, bytemuck::cast_slice(&[99u32, 1, 2, 3, 4, 99])).unwrap();
        let file = std::fs::File::options().read(true).write(true).open(&path).unwrap();
        // SAFETY: only this test has the file.
        let map = unsafe { MmapMut::map_mut(&file) }.unwrap();
        let first = map[4..].as_ptr().cast();
        let mut array = NDArray::<u32>::from_bytes_mut([2, 2], map, 4).unwrap().on(&device);
        assert_eq!(address(&array), first);
        array.update(|x| x * 10).unwrap();
        drop(array);

        // SAFETY: only this test has the file.
        let map = unsafe { Mmap::map(&file) }.unwrap();
        let first = map.as_ptr().cast();
        let whole = NDArray::<u32>::from_bytes(6, map, 0).unwrap().on(&device);
        assert_eq!(address(&whole), first);
        assert_eq!((&whole + 0).eval().unwrap().to_vec().unwrap(), [99, 10, 20, 30, 40, 99]);
        drop(whole);
        if device.adapter().is_some() {
            // One is for the dropped result and one for the sum. What was only read needs none.
            assert_eq!(device.counters().downloads, 2);
        }
    }
}

#[test]
fn the_owner_is_dropped_once_and_only_when_nothing_uses_it() {
    let drops = Arc::new(AtomicUsize::new(0));
    let owner = || Counted { elements: [1.0, 2.0, 3.0, 4.0], drops: drops.clone() };
    let drops_since = || drops.swap(0, Ordering::Relaxed);
    for device in both_back_ends() {
        let array = NDArray::from_owner_mut(4, owner()).unwrap().on(&device);
        let view = larmor::View::from(array.reshape([2, 2]).unwrap());
        let row = view.clone().index_axis(0, 1).unwrap();
        drop(view);
        assert_eq!(row.sum(..).item().unwrap(), 7.0);
        assert_eq!(drops_since(), 0);
        drop(row);
        assert_eq!(drops_since(), 1);

        let mut array = NDArray::from_owner_mut(4, owner()).unwrap().on(&device);
        array.update(|x| -x).unwrap();
        let back: Counted = array.into_owner().unwrap();
        assert_eq!(back.elements, [-1.0, -2.0, -3.0, -4.0]);
        assert_eq!(drops_since(), 0);
        drop(back);
        assert_eq!(drops_since(), 1);
    }

    assert_refused(NDArray::from_owner_mut(5, owner()), &["5 elements"]);
    assert_eq!(drops_since(), 1);
    assert_refused(NDArray::from_owner_mut(4, owner()).unwrap().into_owner::<String>(), &["no owner", "String"]);
    assert_eq!(drops_since(), 1);
    assert_refused(random_real(4, 1).into_owner::<Vec<f32>>(), &["no owner"]);
}

#[test]
fn any_strides_are_read_and_written_and_the_gaps_keep_their_values() {
    let part = s![1..;2, ..;-3, 1..4];
    for device in all_devices() {
        let mut whole = ArrayD::try_from(random_complex([6, 100, 5], 1)).unwrap();
        let mut expected = whole.clone();
        expected.slice_mut(part).mapv_inplace(|x| x + Complex32::I);

        let mut view = whole.slice_mut(part).reversed_axes();
        let before = view.mapv(Complex32::wide).into_dyn();
        let first = view.as_mut_ptr();
        // SAFETY: `whole` outlives the array, and is not used meanwhile.
        let array = unsafe { NDArray::from_raw_parts_mut(first, view.shape(), view.strides(), ()) };
        let mut array = array.unwrap().on(&device);
        assert_close(&array.fft_centered(&[1]).unwrap(), &reference::dft(before, &[1], false, true), 2e-6, "FFT");
        array.update(|x| x + Complex32::I).unwrap();
        assert_eq!(address(&array), first.cast_const());
        drop(array);
        assert_eq!(whole, expected);
    }
}

#[test]
fn strides_that_repeat_elements_can_only_be_read() {
    let mut numbers = [1.0f32, 2.0, 3.0, 4.0];
    let first = numbers.as_mut_ptr();
    for (strides, sums) in [([1, 1], [6.0, 9.0]), ([0, 1], [6.0, 6.0])] {
        for device in both_back_ends() {
            // SAFETY: `numbers` outlives the array, and is not written.
            let windows = unsafe { NDArray::from_raw_parts(first, &[2, 3], &strides, ()) }.unwrap().on(&device);
            assert_eq!(windows.sum(1).eval().unwrap().to_vec().unwrap(), sums);
            assert_eq!(windows.copy().unwrap().host().unwrap().as_slice().unwrap().len(), 6);
        }
        // SAFETY: the span lies in `numbers`, which nothing else uses.
        assert_refused(unsafe { NDArray::from_raw_parts_mut(first, &[2, 3], &strides, ()) }, &["repeat"]);
    }
}

#[test]
fn memory_that_is_misaligned_short_or_absurd_is_refused() {
    let page = || MmapMut::map_anon(64).unwrap();
    assert_refused(NDArray::<f32>::from_bytes(4, page(), 2), &["f32", "aligned to 4 bytes"]);
    assert_refused(NDArray::<f64>::from_bytes_mut(4, page(), 4), &["f64", "aligned to 8 bytes"]);
    assert_refused(NDArray::<f32>::from_bytes(16, page(), 4), &["needs 68 bytes", "there are 64"]);
    assert_refused(NDArray::<u8>::from_bytes_mut(0, page(), usize::MAX), &["there are 64"]);

    let number = 5u32;
    // SAFETY: each call is refused, makes an empty array, or makes one of `number` alone, which outlives it.
    let from_parts = |first, shape: &[usize], strides: &[isize]| unsafe {
        NDArray::<u32>::from_raw_parts(first, shape, strides, ())
    };
    assert_refused(from_parts(std::ptr::null(), &[1], &[1]), &["null"]);
    assert_refused(from_parts(&raw const number, &[1, 1], &[1]), &["differ in number"]);
    assert_refused(from_parts(&raw const number, &[3], &[isize::MIN / 4]), &["span", "isize"]);
    for device in both_back_ends() {
        let empty = from_parts(std::ptr::null(), &[3, 0], &[-7, 1]).unwrap().on(&device);
        assert_eq!(empty.sum(..).item().unwrap(), 0);
        let lone = from_parts(&raw const number, &[1], &[isize::MIN]).unwrap().on(&device);
        assert_eq!((&lone + 1).item().unwrap(), 6);
    }
}

#[test]
fn a_transfer_of_bytes_that_fill_no_whole_word_stays_inside_them() {
    let mut array = NDArray::<u8>::from_bytes_mut(5, vec![7u8; 9], 1).unwrap().on(&gpu());
    interop::lend_buffer_mut(&mut array).unwrap();
    assert_eq!(array.into_owner::<Vec<u8>>().unwrap(), [7; 9]);
}

/// Kernels on arrays that lie against memory which cannot be touched, so that a vector which reaches beyond one ends the test.
#[cfg(unix)]
mod fenced {
    use larmor::ops::{Convolution, MatMul, Nufft, Sampler, Trajectory};

    use super::*;

    /// A multiple of every system's page size.
    const PAGE: usize = 64 << 10;

    /// Where an array lies in the page between two forbidden ones.
    #[derive(Clone, Copy, Debug)]
    enum Position {
        AtStart,
        AtEnd,
        /// Aligned as one part of a complex number is, and no better.
        Odd,
    }

    fn fenced_copy(array: &ArrayRef<Complex32>, position: Position) -> NDArray<Complex32> {
        let mut map = MmapMut::map_anon(3 * PAGE).unwrap();
        let start = map.as_mut_ptr();
        for fence in [0, 2 * PAGE] {
            // SAFETY: these are pages of the map, to which there is no reference.
            assert_eq!(unsafe { libc::mprotect(start.add(fence).cast(), PAGE, libc::PROT_NONE) }, 0);
        }
        let offset = match position {
            Position::AtStart => PAGE,
            Position::AtEnd => 2 * PAGE - array.len() * size_of::<Complex32>(),
            Position::Odd => PAGE + size_of::<f32>(),
        };
        let strides = larmor::layout::packed_strides(array.shape(), Order::RowMajor).unwrap();
        // SAFETY: the elements lie in the middle page, and the array has the map.
        let copy = unsafe { NDArray::from_raw_parts_mut(start.add(offset).cast(), array.shape(), &strides, map) };
        let mut copy = copy.unwrap();
        copy.assign(array).unwrap();
        copy
    }

    type Operation = fn(&ArrayRef<Complex32>, &mut ArrayRef<Complex32>) -> larmor::Result<()>;

    /// One of each family of kernels, between arrays of the shape `[batch, n, n]`.
    const OPERATIONS: [(&str, Operation); 11] = [
        ("linear combination", |x, y| y.update(|y| y * 0.5 + x * 2.0)),
        ("function", |x, y| y.assign(x.exp() * x.abs())),
        ("transposition", |x, y| y.assign(x.view().transpose()?.flip(0)?)),
        ("reductions", |x, y| y.assign(x.sum(0) + x.sum(..))),
        ("FFT", |x, y| Fft::forward(&[0, 1, 2]).apply_into(x, y)),
        ("FFT in place", |_, y| Fft::inverse(&[2]).centered().apply_in_place(y)),
        ("convolution", |x, y| Convolution::new(x.shape(), &[1, 2], random_real(&x.shape()[1..], 3))?.apply_into(x, y)),
        ("wavelet", |_, y| Wavelet::daubechies(2, &[1, 2]).forward_in_place(y)),
        ("matrix product", |x, y| MatMul::default().apply_into(x, x, y)),
        ("warp", |x, y| y.assign(&Sampler::linear().warp(x, &[1, 2], &random_real([x.shape()[1], 1, 2], 4))?)),
        ("NUFFT", |x, y| {
            let n = x.shape()[1];
            Nufft::new(&Trajectory::radial([n, n], n, n), &[n, n])?.forward_into(x, y)
        }),
    ];

    fn check(device: &Device, shape: [usize; 3]) {
        let input = random_complex(shape, 1);
        let old_output = random_complex(shape, 2);
        for (name, operation) in OPERATIONS {
            let mut expected = old_output.copy().unwrap().on(device);
            operation(&input.copy().unwrap().on(device), &mut expected).unwrap();
            for position in [Position::AtStart, Position::AtEnd, Position::Odd] {
                let mut output = fenced_copy(&old_output, position).on(device);
                operation(&fenced_copy(&input, position).on(device), &mut output).unwrap();
                assert_eq!(output.to_vec().unwrap(), expected.to_vec().unwrap(), "{name}, {shape:?}, {position:?}");
            }
        }
    }

    #[test]
    fn kernels_need_neither_padding_nor_more_than_the_elements_alignment() {
        for shape in [[1, 3, 3], [9, 7, 7], [8, 16, 16], [11, 18, 18]] {
            check(&Device::cpu(), shape);
        }
        check(&gpu(), [3, 7, 7]);
    }
}
