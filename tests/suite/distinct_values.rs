//! Distinct values, against a loop over the sorted elements.

use std::cmp::Ordering;

use larmor::{ArrayRef, Complex32, Element, NDArray};

use crate::sorting::{awkward_real, compare};
use crate::support::*;
use crate::views::{random_shape, random_view};

fn bytes_of<T: Element>(array: &ArrayRef<T>) -> Vec<u8> {
    bytemuck::cast_slice(&array.to_vec().unwrap()).to_vec()
}

/// Checks all four functions on `array`, whose elements ascend as `ascending` says.
fn check_unique<T: Element>(array: &ArrayRef<T>, ascending: fn(&T, &T) -> Ordering) {
    let elements = array.to_vec().unwrap();
    let mut order: Vec<usize> = (0..elements.len()).collect();
    order.sort_by(|&i, &j| ascending(&elements[i], &elements[j]));

    let mut values: Vec<T> = Vec::new();
    let mut indices: Vec<u32> = Vec::new();
    let mut counts: Vec<u32> = Vec::new();
    let mut inverse = vec![0; elements.len()];
    for group in order.chunk_by(|&i, &j| elements[i] == elements[j]) {
        for &index in group {
            inverse[index] = values.len() as u32;
        }
        values.push(elements[group[0]]);
        indices.push(group[0] as u32);
        counts.push(group.len() as u32);
    }
    let values: &[u8] = bytemuck::cast_slice(&values);

    let all = array.unique_all().unwrap();
    assert_eq!(bytes_of(&all.values), values);
    assert_eq!(all.indices.to_vec().unwrap(), indices);
    assert_eq!(all.counts.to_vec().unwrap(), counts);
    assert_eq!(all.inverse_indices.to_vec().unwrap(), inverse);
    assert_eq!((all.inverse_indices.shape(), all.counts.device()), (array.shape(), array.device()));

    assert_eq!(bytes_of(&array.unique_values().unwrap()), values);
    let (found_values, found_counts) = array.unique_counts().unwrap();
    assert_eq!((&bytes_of(&found_values)[..], found_counts.to_vec().unwrap()), (values, counts));
    let (found_values, found_inverse) = array.unique_inverse().unwrap();
    assert_eq!((&bytes_of(&found_values)[..], found_inverse.to_vec().unwrap()), (values, inverse));
    assert_eq!(found_inverse.shape(), array.shape());
}

/// An awkward number, but none so tiny that a GPU may take it for 0.
fn comparable_real(random: &mut fastrand::Rng) -> f32 {
    let number = awkward_real(random);
    if number.is_subnormal() { 0.0 } else { number }
}

#[test]
fn each_nan_is_distinct_and_the_zeros_are_one_value() {
    for (seed, device) in seeded_devices(40, 2) {
        let mut random = fastrand::Rng::with_seed(seed);
        let array = NDArray::from_fn(random_shape(&mut random), |_| comparable_real(&mut random)).unwrap().on(&device);
        check_unique(&random_view(&mut random, &array), |a, b| compare(a, b, false));
    }
}

#[test]
fn complex_numbers_ascend_by_real_and_then_imaginary_part() {
    for (seed, device) in seeded_devices(5, 1) {
        let mut random = fastrand::Rng::with_seed(seed);
        let element = |_: &[usize]| Complex32::new(comparable_real(&mut random), comparable_real(&mut random));
        let array = NDArray::from_fn([30, 40], element).unwrap().on(&device);
        check_unique(&array, |a, b| compare(&a.re, &b.re, false).then(compare(&a.im, &b.im, false)));
    }
}

#[test]
fn integers_scalars_and_empty_arrays_have_distinct_values() {
    check_unique(&NDArray::from_fn([9, 50], |i| (i[0] * i[1]) as u8).unwrap(), u8::cmp);
    for device in both_back_ends() {
        for shape in [&[][..], &[0, 2]] {
            check_unique(&NDArray::full(shape, 2.0).unwrap().on(&device), f32::total_cmp);
        }
    }
}

#[test]
fn a_gpu_reads_back_only_the_number_of_distinct_values() {
    let gpu = fresh_gpu();
    let array = random_real([20, 30], 1).on(&gpu);
    let unique = array.unique_all().unwrap();
    unique.values.gather(0, &unique.inverse_indices).unwrap();
    assert_eq!(gpu.counters().downloads, 1);
}
