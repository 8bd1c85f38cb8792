//! The model of NLINV: each coil's image is the product of one image and that coil's smooth sensitivity.
//!
//! The unknowns lie in one vector: first the image's pixels, and then the sensitivities' coefficients.

use super::smooth::SmoothBasis;
use crate::linop::{Linop, NonlinearOperator};
use crate::{ArrayRef, Complex32, Device, NDArray, Result, View};

/// The non-linear operator from the unknowns to coil images, as coils × the coarse grid.
pub(super) struct ImageTimesCoils {
    pub basis: SmoothBasis,
    grid: [usize; 3],
    coils: usize,
}

impl ImageTimesCoils {
    pub fn new(grid: [usize; 3], coils: usize, device: &Device) -> Result<Self> {
        Ok(Self { basis: SmoothBasis::new(grid, grid, device)?, grid, coils })
    }

    /// How many pixels the image has.
    pub fn pixels(&self) -> usize {
        self.grid.iter().product()
    }

    /// How many unknowns there are.
    pub fn unknowns(&self) -> usize {
        self.pixels() + self.coils * self.basis.cosines().iter().product::<usize>()
    }

    /// The image among the unknowns `x`.
    pub fn image<'x>(&self, x: &'x ArrayRef<Complex32>) -> Result<View<'x, Complex32>> {
        x.view().slice(0, ..self.pixels())?.reshape(self.grid)
    }

    /// The sensitivities' coefficients among the unknowns `x`, as coils × cosines.
    pub fn coefficients<'x>(&self, x: &'x ArrayRef<Complex32>) -> Result<View<'x, Complex32>> {
        x.view().slice(0, self.pixels()..)?.reshape(crate::shape![self.coils, self.basis.cosines()])
    }

    /// Overwrites the unknowns `x` with an `image` and `coefficients`.
    pub fn pack(
        &self,
        image: &ArrayRef<Complex32>,
        coefficients: &ArrayRef<Complex32>,
        x: &mut ArrayRef<Complex32>,
    ) -> Result<()> {
        x.view_mut().slice(0, ..self.pixels())?.reshape(self.grid)?.assign(image)?;
        x.view_mut().slice(0, self.pixels()..)?.reshape(coefficients.shape())?.assign(coefficients)
    }

    /// The sensitivities that the unknowns `x` stand for.
    fn sensitivities(&self, x: &ArrayRef<Complex32>) -> Result<NDArray<Complex32>> {
        self.basis.expand(&self.coefficients(x)?)
    }
}

impl NonlinearOperator for ImageTimesCoils {
    fn value(&self, x: &ArrayRef<Complex32>) -> Result<NDArray<Complex32>> {
        (&self.sensitivities(x)? * &self.image(x)?).eval()
    }

    /// The product rule: a change of the image times the sensitivities, plus the image times a change of the sensitivities.
    fn derivative<'a>(&'a self, x: &'a ArrayRef<Complex32>) -> Result<Linop<'a>> {
        let image = self.image(x)?;
        let sensitivities = self.sensitivities(x)?;
        let conjugate_image = image.conj().eval()?;
        let conjugate_sensitivities = sensitivities.conj().eval()?;
        let output_shape = sensitivities.shape().to_vec();

        let forward = move |change: &ArrayRef<Complex32>, coil_images: &mut ArrayRef<Complex32>| {
            coil_images.assign(&sensitivities * &self.image(change)? + &self.sensitivities(change)? * &image)
        };
        let adjoint = move |coil_images: &ArrayRef<Complex32>, change: &mut ArrayRef<Complex32>| {
            let of_image = (coil_images * &conjugate_sensitivities).sum(0).eval()?;
            let of_coefficients = self.basis.project((coil_images * &conjugate_image).eval()?)?;
            self.pack(&of_image, &of_coefficients, change)
        };
        Ok(Linop::custom(x.shape(), &output_shape, forward, adjoint))
    }
}
