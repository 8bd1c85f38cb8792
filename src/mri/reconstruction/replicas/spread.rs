//! The standard deviation of each pixel over images that come one at a time, by Welford's method.

use crate::{ArrayRef, Complex32, NDArray, Result};

/// The mean and the spread of the images so far.
#[derive(Default)]
pub(super) struct Spread {
    count: usize,
    sums: Option<Sums>,
}

struct Sums {
    mean: NDArray<Complex32>,
    /// The root of the sum of the squared distances from the mean. The sum itself would overflow in some scanners' units.
    root_of_squares: NDArray<f32>,
}

impl Spread {
    /// Adds one `image`, which has the shape of the others.
    pub fn add(&mut self, image: &ArrayRef<Complex32>) -> Result<()> {
        self.count += 1;
        let Some(Sums { mean, root_of_squares }) = &mut self.sums else {
            self.sums = Some(Sums { mean: image.copy()?, root_of_squares: (image.abs() * 0.0).eval()? });
            return Ok(());
        };
        let share = (self.count as f32).recip();
        root_of_squares.update(|root| root.hypot((image - &*mean).abs() * (1.0 - share).sqrt()))?;
        mean.update(|mean| mean + (image - mean) * share)
    }

    /// The standard deviation of each pixel. There must have been two images or more.
    pub fn deviation(self) -> Result<NDArray<f32>> {
        let sums = self.sums.expect("there are replicas");
        (&sums.root_of_squares / ((self.count - 1) as f32).sqrt()).eval()
    }
}
