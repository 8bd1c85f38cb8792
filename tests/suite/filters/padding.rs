//! Padding.

use larmor::ndarray::{ArrayD, IxDyn};
use larmor::ops::Border;
use larmor::{ArrayRef, Complex32, Complex64, NDArray};

use super::small_shape;
use crate::support::*;
use crate::views::random_view;

fn padded_by_definition(
    image: &ArrayD<Complex64>,
    widths: &[[usize; 2]],
    border: Border,
    constant: Complex64,
) -> ArrayD<Complex64> {
    let shape: Vec<usize> =
        image.shape().iter().zip(widths).map(|(len, [before, after])| before + len + after).collect();
    ArrayD::from_shape_fn(shape, |index: IxDyn| {
        let source = |axis: usize| fold(border, index[axis] as isize - widths[axis][0] as isize, image.shape()[axis]);
        let inside: Option<Vec<usize>> = (0..image.ndim()).map(source).collect();
        inside.map_or(constant, |inside| image[&inside[..]])
    })
}

fn check_padding<T: Wide>(image: &ArrayRef<T>, widths: &[[usize; 2]], border: Border, constant: T, case: &str) {
    let padded = if border == Border::Zero { image.pad_constant(widths, constant) } else { image.pad(widths, border) };
    let expected = padded_by_definition(&wide(image), widths, border, constant.wide());
    assert_eq!(wide(&padded.unwrap()), expected, "{case}: {:?} by {widths:?}, {border:?}", image.shape());
}

#[test]
fn random_views_are_padded_by_every_border() {
    for (seed, device) in seeded_devices(100, 6) {
        let mut random = fastrand::Rng::with_seed(seed);
        let array = random_complex(small_shape(&mut random), seed).on(&device);
        let view = if random.bool() { random_view(&mut random, &array) } else { array.view() };
        let widest = [900, 12, 3, 2][view.rank() - 1];
        let mut width = || random.usize(..=widest) * random.usize(..2);
        let widths: Vec<[usize; 2]> = view.shape().iter().map(|_| [width(), width()]).collect();
        let border = BORDERS[seed as usize % BORDERS.len()];
        check_padding(&view, &widths, border, Complex32::new(2.0, -3.0), &format!("seed {seed} on {device}"));
    }
}

#[test]
fn widths_may_be_many_times_their_axis() {
    for device in both_back_ends() {
        for border in BORDERS {
            for shape in [[3, 2], [1, 4]] {
                let image = NDArray::from_fn(shape, |i| (10 * i[0] + i[1]) as i32 - 5).unwrap().on(&device);
                check_padding(&image, &[[9, 11], [10, 13]], border, -7, "integers");
            }
        }
    }
    let bytes = NDArray::from_fn([5, 4, 3], |i| (20 * i[0] + 4 * i[1] + i[2]) as u8).unwrap();
    check_padding(&bytes, &[[1, 2], [6, 5], [0, 0]], Border::Mirror, 0, "colours");
    let large = NDArray::from_fn([150, 700], |i| (1000 * i[0] + i[1]) as u64).unwrap();
    check_padding(&large, &[[70, 1], [3, 80]], Border::Reflect, 0, "several tiles");
}

#[test]
fn empty_arrays_and_scalars_are_padded_as_in_numpy() {
    for device in both_back_ends() {
        let empty = NDArray::<i32>::zeros([0, 2]).unwrap().on(&device);
        assert_eq!(empty.pad_constant(&[[1, 0]], 7).unwrap().to_vec().unwrap(), [7; 3]);
        assert_eq!(empty.pad(&[[0, 0], [1, 1]], Border::Wrap).unwrap().shape(), [0, 4]);
        assert_refused(empty.pad(&[[1, 0]], Border::Wrap), &["axis 0", "empty"]);
        let scalar = NDArray::from_vec([], vec![4]).unwrap().on(&device);
        assert_eq!(scalar.pad(&[[2, 2]], Border::Wrap).unwrap().item().unwrap(), 4);
    }
    let a = NDArray::full([2, 2, 2], 1u64).unwrap();
    assert_eq!(a.pad_constant(&[[1, 0]], u64::MAX - 1).unwrap().host().unwrap()[[0, 0, 0]], u64::MAX - 1);
    assert_refused(a.pad(&[[1, 1], [1, 1]], Border::Zero), &["2 pairs of widths", "3 axes"]);
    assert_refused(a.pad(&[[usize::MAX, 1]], Border::Zero), &["axis 0", "does not fit"]);
}
