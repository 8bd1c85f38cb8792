//! Turning arrays into grey levels: windows, parts of complex numbers, and tiles.

use larmor::picture::{Part, Picture};
use larmor::{Complex32, NDArray, Order};

use crate::support::*;

/// Returns the grey levels that `picture` gives to a row of `elements`.
fn pixels<T: larmor::Element>(picture: Picture, elements: &[T]) -> Vec<u8> {
    picture.render(&NDArray::from_vec(elements.len(), elements.to_vec()).unwrap()).unwrap().to_vec().unwrap()
}

#[test]
fn each_part_has_its_window() {
    let values = [Complex32::new(0.0, 1.0), Complex32::new(-4.0, 0.0), Complex32::new(2.0, 0.0)];
    let shown = |part| pixels(Picture::default().part(part), &values);
    assert_eq!(shown(Part::Magnitude), [64, 255, 128]);
    assert_eq!(shown(Part::Phase), [191, 255, 128]);
    assert_eq!(shown(Part::Real), [128, 0, 191]);
    assert_eq!(shown(Part::Imag), [255, 0, 0]);
    assert_eq!(shown(Part::Log), [0, 255, 128]);
}

#[test]
fn outliers_dots_and_nan_do_not_spoil_the_window() {
    let mut values = vec![2.0f32; 1000];
    values[..4].copy_from_slice(&[1e9, f32::NAN, f32::INFINITY, 0.5]);
    assert_eq!(pixels(Picture::default(), &values)[..5], [255, 0, 255, 64, 255]);

    values.fill(0.0);
    assert_eq!(pixels(Picture::default(), &values), [0; 1000]);

    values[..2].copy_from_slice(&[1e-20, 4e-20]);
    assert_eq!(pixels(Picture::default(), &values)[..3], [64, 255, 0]);
}

#[test]
fn further_axes_become_tiles_wherever_they_are() {
    // The greatest value is 255, so the window changes nothing.
    let value = |tile: usize, row: usize, column: usize| (100 * tile + 10 * row + column + 132) as u8;
    let tiles_first = NDArray::from_fn([2, 3, 4], |i| value(i[0], i[1], i[2])).unwrap();
    let tiles_last = NDArray::from_fn(([3, 4, 2], Order::ColumnMajor), |i| value(i[2], i[0], i[1])).unwrap();
    let expected = NDArray::from_fn([3, 8], |i| value(i[1] / 4, i[0], i[1] % 4)).unwrap().to_vec().unwrap();
    for array in [tiles_first, tiles_last] {
        assert_eq!(Picture::default().percentile(100.0).render(&array).unwrap().to_vec().unwrap(), expected);
    }
}

#[test]
fn bad_requests_are_named() {
    let array = random_real([3, 4], 1);
    assert_eq!(Picture::default().plane(1, 0).render(&array).unwrap().shape(), [4, 3]);
    assert_refused(Picture::default().plane(0, 2).render(&array), &["no axis 2"]);
    assert_refused(Picture::default().percentile(0.0).render(&array), &["percentile"]);
    assert_refused(Picture::default().render(&random_real([3, 0], 1)), &["empty"]);
}
