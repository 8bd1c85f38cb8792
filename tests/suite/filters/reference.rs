//! Filters by their definitions, in double precision.

use larmor::Complex64;
use larmor::ndarray::{ArrayD, Dimension, IxDyn, indices};
use larmor::ops::{Border, Filter};

use crate::support::{BORDERS, fold};

/// The settings of a filter. They make larmor's, and compute what that should give.
#[derive(Clone, Debug)]
pub struct Settings {
    pub axes: Vec<usize>,
    pub border: Border,
    /// What stands for the zeros of that border.
    pub constant: f64,
    pub origin: Vec<isize>,
}

impl Settings {
    pub fn along(axes: &[usize], border: Border) -> Self {
        Self { axes: axes.to_vec(), border, constant: 0.0, origin: vec![0; axes.len()] }
    }

    /// Some of `rank` axes in any order, with any border.
    pub fn random(random: &mut fastrand::Rng, rank: usize) -> Self {
        let mut axes: Vec<usize> = (0..rank).collect();
        random.shuffle(&mut axes);
        axes.truncate(random.usize(1..=rank.min(3)));
        let settings = Self::along(&axes, BORDERS[random.usize(..BORDERS.len())]);
        Self { constant: [0.0, 3.0][random.usize(..2)], ..settings }
    }

    /// Chooses sizes for a window of about `most_taps` at most, and perhaps an origin within it.
    pub fn random_window(&mut self, random: &mut fastrand::Rng, most_taps: usize) -> Vec<usize> {
        let longest = (most_taps as f64).powf(1.0 / self.axes.len() as f64).round() as usize;
        let sizes: Vec<usize> = self.axes.iter().map(|_| random.usize(1..=longest)).collect();
        if random.bool() {
            self.origin = sizes.iter().map(|&size| random.usize(..size) as isize - (size / 2) as isize).collect();
        }
        sizes
    }

    pub fn filter(&self) -> Filter {
        let filter = Filter::along(&self.axes).origin(&self.origin);
        if self.border == Border::Zero { filter.constant(self.constant) } else { filter.border(self.border) }
    }

    /// Applies `combine` to the elements under each window of `sizes`, in row-major order. A `direction` of -1 turns the window around.
    pub fn slide(
        &self,
        image: &ArrayD<Complex64>,
        sizes: &[usize],
        direction: isize,
        combine: &dyn Fn(&mut [Complex64]) -> Complex64,
    ) -> ArrayD<Complex64> {
        let taps: Vec<IxDyn> = indices(sizes).into_iter().collect();
        ArrayD::from_shape_fn(image.shape(), |centre: IxDyn| {
            let mut index = centre.slice().to_vec();
            let mut window = Vec::new();
            for tap in &taps {
                let mut is_inside = true;
                for (number, &axis) in self.axes.iter().enumerate() {
                    let from_centre = tap[number] as isize - (sizes[number] / 2) as isize - self.origin[number];
                    match fold(self.border, centre[axis] as isize + direction * from_centre, image.shape()[axis]) {
                        Some(inside) => index[axis] = inside,
                        None => is_inside = false,
                    }
                }
                window.push(if is_inside { image[&index[..]] } else { self.constant.into() });
            }
            combine(&mut window)
        })
    }

    pub fn convolve(&self, image: &ArrayD<Complex64>, kernel: &ArrayD<Complex64>) -> ArrayD<Complex64> {
        let weights: Vec<Complex64> = kernel.iter().copied().collect();
        self.slide(image, kernel.shape(), -1, &|window| window.iter().zip(&weights).map(|(x, w)| x * w).sum())
    }

    pub fn correlate(&self, image: &ArrayD<Complex64>, kernel: &ArrayD<Complex64>) -> ArrayD<Complex64> {
        let weights: Vec<Complex64> = kernel.iter().map(Complex64::conj).collect();
        self.slide(image, kernel.shape(), 1, &|window| window.iter().zip(&weights).map(|(x, w)| x * w).sum())
    }

    /// Convolves along one `axis` alone, about the centre of `weights`.
    pub fn convolve_line(&self, image: &ArrayD<Complex64>, axis: usize, weights: &[f64]) -> ArrayD<Complex64> {
        let kernel = ArrayD::from_shape_fn(&[weights.len()][..], |index| weights[index[0]].into());
        Self { constant: self.constant, ..Self::along(&[axis], self.border) }.convolve(image, &kernel)
    }

    /// The element that comes at `place` when each window of a real image is sorted.
    pub fn rank(&self, image: &ArrayD<Complex64>, sizes: &[usize], place: usize) -> ArrayD<Complex64> {
        self.slide(image, sizes, 1, &|window| {
            window.sort_by(|a, b| a.re.total_cmp(&b.re));
            window[place]
        })
    }
}

/// A Gaussian's derivative of an `order` up to 3, sampled out to `truncate` standard deviations.
pub fn gaussian_weights(sigma: f64, order: usize, truncate: f64) -> Vec<f64> {
    let radius = (truncate * sigma).round() as i32;
    let places = || (-radius..=radius).map(|x| f64::from(x) / sigma);
    let bell = |u: f64| (-u * u / 2.0).exp();
    let total: f64 = places().map(bell).sum();
    let polynomial = |u: f64| [1.0, -u, u * u - 1.0, 3.0 * u - u * u * u][order];
    places().map(|u| polynomial(u) * bell(u) / total / sigma.powi(order as i32)).collect()
}
