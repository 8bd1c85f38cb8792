//! The short ways to write things: `+=`, owned operands, masks as factors, literals in a choice, and reading one element.

use larmor::ops::{self, Expr, Fft, Operand};
use larmor::{ArrayRef, Complex32, Element, Error, Inexact, NDArray, TextureKind, s};

use crate::support::*;

fn values<T: Element>(expr: Expr<T>) -> Vec<T> {
    expr.eval().unwrap().to_vec().unwrap()
}

fn scale_in_generic_code<T: Inexact>(x: &mut ArrayRef<T>, by: T::Real) -> NDArray<T> {
    *x *= by;
    (x.copy().unwrap() / by).eval().unwrap()
}

#[test]
fn compound_operators_take_any_operand_in_place() {
    for device in all_devices() {
        let b = random_real([30, 70], 2);
        let mut a = random_complex([30, 70], 1).on(&device);
        let mut expected = wide(&a);

        a += &b;
        a -= Complex32::I;
        a *= b.greater(0.0);
        a /= b.copy().unwrap() + 2.0;
        expected = (expected + wide(&b) - larmor::Complex64::I) * wide(&b).mapv(|b| f64::from(b.re > 0.0) / (b + 2.0));
        assert_close(&a, &expected, 1e-6, &device);

        let mut row = a.at_mut(s![-1, ..;2]).unwrap();
        row += 1.0;
        expected.slice_mut(larmor::ndarray::s![-1, ..;2]).mapv_inplace(|x| x + 1.0);
        assert_close(&scale_in_generic_code(&mut a, 2.0), &expected, 1e-6, &device);
        assert!(a.take_error().is_none());
    }
}

#[test]
fn a_failed_compound_operator_is_reported_by_every_later_use() {
    for device in both_back_ends() {
        let mut a = NDArray::full([4, 64], Complex32::ONE).unwrap().on(&device);
        a += 1.0;
        let line = line!() + 1;
        *a.at_mut(s![0]).unwrap() -= NDArray::<f32>::zeros(3).unwrap();
        a *= 5.0;

        let parts = ["`-=`", &format!("conveniences.rs:{line}"), "[64]", "[3]"];
        assert_refused(a.to_vec(), &parts);
        assert_refused(a.get([3, 0]), &parts);
        assert_refused(a.sum(..).item(), &parts);
        assert_refused(a.copy(), &parts);
        assert_refused(a.host_mut(), &parts);
        assert_refused(a.fft(&[0]), &parts);
        assert_refused(Fft::forward(&[1]).apply_in_place(&mut a), &parts);
        assert_refused(ops::Wavelet::haar(&[1]).forward_in_place(&mut a), &parts);
        assert_refused(a.at_mut(s![1]).unwrap().assign(Complex32::ZERO), &parts);
        assert_mentions(&a.to_string(), &parts);
        if device.adapter().is_some() {
            assert_refused(a.upload_texture(TextureKind::D2), &parts);
        }

        let Some(Error::EarlierUpdate { cause, .. }) = a.take_error() else { panic!("the error is lost") };
        assert!(matches!(*cause, Error::ShapeMismatch { .. }));
        assert_eq!(a.to_vec().unwrap(), [Complex32::from(2.0); 256]);

        // Overwriting everything leaves nothing that depends on the failure.
        a /= ops::linspace(0.0f32, 1.0, 3);
        assert_refused(a.to_vec(), &["`/=`"]);
        a.assign(Complex32::I).unwrap();
        assert_eq!(a.to_vec().unwrap(), [Complex32::I; 256]);
    }

    let mut read_only = NDArray::<f32>::from_owner(2, std::sync::Arc::<[f32]>::from([1.0, 2.0])).unwrap();
    read_only += 1.0;
    assert_refused(read_only.into_vec(larmor::Order::RowMajor), &["`+=`", "read"]);
}

#[test]
fn owned_arrays_stand_anywhere() {
    let new = |first: f32| NDArray::from_vec(2, vec![first, 4.0]).unwrap();
    let kept = new(3.0);
    assert_eq!(values(new(1.0) + new(2.0)), [3.0, 8.0]);
    assert_eq!(values(new(1.0) * 2.0 - &kept), [-1.0, 4.0]);
    assert_eq!(values(new(1.0) - &kept), [-2.0, 0.0]);
    assert_eq!(values(new(6.0) / kept.abs()), [2.0, 1.0]);
    assert_eq!(values(&kept - new(1.0)), [2.0, 0.0]);
    assert_eq!(values(8.0f32 / new(1.0)), [8.0, 2.0]);
    assert_eq!(values(-new(1.0)), [-1.0, -4.0]);
    assert_eq!(values(kept.maximum(new(5.0))), [5.0, 4.0]);
    assert_eq!(values(new(1.0) * Complex32::I), [Complex32::I, 4.0 * Complex32::I]);
}

#[test]
fn an_expression_knows_its_shape_and_takes_axes_in_every_form() {
    let a = NDArray::<f32>::zeros([2, 3, 4]).unwrap();
    assert_eq!(a.sum(1).shape().unwrap(), [2, 4]);
    assert_eq!(a.mean([0, 2]).shape().unwrap(), [3]);
    assert_eq!(a.max(ops::Axes::keep(vec![2])).shape().unwrap(), [2, 3, 1]);
    assert_refused((&a + a.sum(2)).shape(), &["[2, 3, 4]", "[2, 3]"]);
}

fn choose_in_generic_code<'a, U: Element>(mask: &Expr<'a, u32>, chosen: impl Operand<'a, U, Element = U>) -> Vec<U> {
    values(mask.select(chosen, U::default()))
}

#[test]
fn masks_multiply_and_choose_between_literals() {
    for device in both_back_ends() {
        let x = NDArray::from_vec(3, vec![-1.5f32, 0.0, 2.5]).unwrap().on(&device);
        let mask = x.greater(0.0);
        assert_eq!(values(&mask * &x), [0.0, 0.0, 2.5]);
        assert_eq!(values((&x * Complex32::I) * &mask), [Complex32::ZERO, Complex32::ZERO, 2.5 * Complex32::I]);

        assert_eq!(values(mask.select(1, -1)), [-1, -1, 1]);
        assert_eq!(values(mask.select(1.0f32, 0.0)), [0.0, 0.0, 1.0]);
        assert_eq!(values(mask.select(&x, 7.0)), [7.0, 7.0, 2.5]);
        assert_eq!(values(mask.select(1.0, 0.5).cast::<f32>()), [0.5, 0.5, 1.0]);
        assert_eq!(choose_in_generic_code(&mask, &x), [0.0, 0.0, 2.5]);
        let mut chosen = NDArray::<f32>::zeros_like(&x).unwrap();
        chosen.assign(mask.select(1.0, 0.0)).unwrap();
        assert_eq!(chosen.to_vec().unwrap(), [0.0, 0.0, 1.0]);
    }
    let doubles = ops::index(2, 0).select(0.1, 0.0).eval().unwrap();
    assert_eq!(wide(&doubles)[[1]].re, 0.1);
}

#[test]
fn a_gpu_says_how_to_write_a_literal_in_single_precision() {
    let x = NDArray::full(3, 2.0f32).unwrap().on(&gpu());
    assert_refused(x.greater(0.0).select(1.0, 0.0).eval(), &["cannot compute with f64", "write `1.0f32`"]);
    assert_refused((&x + ops::linspace(0.0, 1.0, 3)).eval(), &["write `1.0f32`"]);

    let bytes = NDArray::full(3, 2u8).unwrap().on(&gpu());
    let message = (&bytes + 1).eval().unwrap_err().to_string();
    assert!(message.contains("cannot compute with u8") && !message.contains("literal"), "{message}");
}

#[test]
fn one_element_comes_from_a_gpu_alone() {
    // The array has several segments, and the element is not in the first.
    let gpu = open_gpu(larmor::device::Options::default().binding_bytes(10_000));
    let array = ops::arange(0.0f32, 3000.0, 1.0).with_imag(-1.0).eval_on(&gpu).unwrap().reshape([30, 100]).unwrap();
    assert_eq!(array.get([21, 7]).unwrap(), Complex32::new(2107.0, -1.0));
    assert_eq!(array.at(s![-1, -1]).unwrap().item().unwrap(), Complex32::new(2999.0, -1.0));
    assert_eq!(array.view().flip(1).unwrap().get([0, 0]).unwrap(), Complex32::new(99.0, -1.0));
    assert_eq!((gpu.counters().downloads, gpu.counters().bytes_downloaded), (3, 24));

    // Once the host has everything, nothing more is downloaded.
    array.host().unwrap();
    assert_eq!(array.get([0, 1]).unwrap(), Complex32::new(1.0, -1.0));
    assert_eq!(gpu.counters().downloads, 4);
    assert_refused(array.get([30, 0]), &["index 30", "axis 0"]);
    assert_refused(array.get(5), &["[5]", "[30, 100]"]);
}
