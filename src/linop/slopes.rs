//! The operators of total generalised variation, which has slopes as unknowns beside the image.
//!
//! The image `x` and its slopes `w`, one for each axis of the variation, lie one after another along an axis of one array: the joint
//! array. A solver takes that as it takes any image.

use super::differences::{Neighbours, neighbours};
use super::{Array, Linop, Operator};
use crate::{Complex32, Result, View, ViewMut};

/// Where an image and its slopes lie in their joint array.
#[derive(Clone)]
pub(crate) struct JointLayout {
    image_shape: Vec<usize>,
    joint_shape: Vec<usize>,
    /// The axes that have a slope.
    axes: Vec<usize>,
    /// The axis that the parts lie along.
    along: usize,
}

impl JointLayout {
    /// The layout for `image` and its slopes along `axes`, which are one or more of its own.
    pub fn new(image: &Array, axes: &[usize]) -> Self {
        // Along the slowest axis, each part stays in one stretch of memory.
        let along = *axes.iter().max_by_key(|&&axis| image.strides()[axis]).expect("there is an axis");
        let mut joint_shape = image.shape().to_vec();
        joint_shape[along] *= 1 + axes.len();
        Self { image_shape: image.shape().to_vec(), joint_shape, axes: axes.to_vec(), along }
    }

    /// The operator that takes the image `x` from the joint array.
    pub fn image(&self) -> Linop<'static> {
        Linop::built_in(ImagePart(self.clone()))
    }

    /// The operator `∇x − w`. Its result has a new first axis, with an entry for each slope.
    pub fn first_order(&self) -> Linop<'static> {
        let output_shape = [&[self.axes.len()], &self.image_shape[..]].concat();
        Linop::built_in(FirstOrder { layout: self.clone(), output_shape })
    }

    /// The symmetrised gradient of the slopes, `(∇w + ∇wᵀ) / 2`. Its result has a new first axis, with an entry for each pair of
    /// slopes. The Euclidean norm along that is the matrix's Frobenius norm.
    pub fn second_order(&self) -> Linop<'static> {
        let mut pairs = Vec::new();
        for first in 0..self.axes.len() {
            for second in first..self.axes.len() {
                pairs.push([first, second]);
            }
        }
        let output_shape = [&[pairs.len()], &self.image_shape[..]].concat();
        Linop::built_in(SecondOrder { layout: self.clone(), pairs, output_shape })
    }

    /// One part of `joint`: 0 is the image, and the slopes follow.
    fn part<'v>(&self, joint: &'v Array, number: usize) -> Result<View<'v, Complex32>> {
        let len = self.image_shape[self.along];
        joint.view().slice(self.along, number * len..(number + 1) * len)
    }

    /// One part of `joint`, for writing: 0 is the image, and the slopes follow.
    fn part_mut<'v>(&self, joint: &'v mut Array, number: usize) -> Result<ViewMut<'v, Complex32>> {
        let len = self.image_shape[self.along];
        joint.view_mut().slice(self.along, number * len..(number + 1) * len)
    }
}

/// Adds `factor (values[i] − values[i − 1])` along `axis` to `sum`, wrapping around.
fn add_differences(values: &Array, axis: usize, factor: f32, sum: &mut Array) -> Result<()> {
    for Neighbours { later, earlier } in neighbours(values.shape()[axis]) {
        let difference = values.view().slice(axis, later.clone())? - values.view().slice(axis, earlier)?;
        sum.view_mut().slice(axis, later)?.update(|sum| sum + difference * factor)?;
    }
    Ok(())
}

/// Adds `factor (values[i] − values[i + 1])` along `axis` to `sum`, wrapping around. That is the adjoint of [`add_differences`].
fn add_adjoint_differences(values: &Array, axis: usize, factor: f32, sum: &mut Array) -> Result<()> {
    for Neighbours { later, earlier } in neighbours(values.shape()[axis]) {
        let difference = values.view().slice(axis, earlier.clone())? - values.view().slice(axis, later)?;
        sum.view_mut().slice(axis, earlier)?.update(|sum| sum + difference * factor)?;
    }
    Ok(())
}

/// The operator of [`JointLayout::image`].
struct ImagePart(JointLayout);

impl Operator for ImagePart {
    fn input_shape(&self) -> &[usize] {
        &self.0.joint_shape
    }

    fn output_shape(&self) -> &[usize] {
        &self.0.image_shape
    }

    fn forward(&self, joint: &Array, image: &mut Array) -> Result<()> {
        image.assign(&self.0.part(joint, 0)?)
    }

    fn adjoint(&self, image: &Array, joint: &mut Array) -> Result<()> {
        joint.assign(Complex32::ZERO)?;
        self.0.part_mut(joint, 0)?.assign(image)
    }

    fn name(&self) -> &str {
        "image part"
    }

    fn norm_bound(&self) -> Option<f32> {
        Some(1.0)
    }
}

/// The operator of [`JointLayout::first_order`].
struct FirstOrder {
    layout: JointLayout,
    output_shape: Vec<usize>,
}

impl Operator for FirstOrder {
    fn input_shape(&self) -> &[usize] {
        &self.layout.joint_shape
    }

    fn output_shape(&self) -> &[usize] {
        &self.output_shape
    }

    fn forward(&self, joint: &Array, misfits: &mut Array) -> Result<()> {
        let image = self.layout.part(joint, 0)?;
        for (slope, &axis) in self.layout.axes.iter().enumerate() {
            let mut misfit = misfits.view_mut().index_axis(0, slope)?;
            misfit.assign(-self.layout.part(joint, 1 + slope)?)?;
            add_differences(&image, axis, 1.0, &mut misfit)?;
        }
        Ok(())
    }

    fn adjoint(&self, misfits: &Array, joint: &mut Array) -> Result<()> {
        self.layout.part_mut(joint, 0)?.assign(Complex32::ZERO)?;
        for (slope, &axis) in self.layout.axes.iter().enumerate() {
            let misfit = misfits.view().index_axis(0, slope)?;
            self.layout.part_mut(joint, 1 + slope)?.assign(-&misfit)?;
            add_adjoint_differences(&misfit, axis, 1.0, &mut self.layout.part_mut(joint, 0)?)?;
        }
        Ok(())
    }

    fn name(&self) -> &str {
        "differences less slopes"
    }

    fn norm_bound(&self) -> Option<f32> {
        Some((4.0 * self.layout.axes.len() as f32 + 1.0).sqrt())
    }
}

/// The operator of [`JointLayout::second_order`].
struct SecondOrder {
    layout: JointLayout,
    /// The two slopes of each entry of the result.
    pairs: Vec<[usize; 2]>,
    output_shape: Vec<usize>,
}

/// One term of an entry of the symmetrised gradient: `factor` times the differences of a `slope` along an `axis`.
struct Term {
    slope: usize,
    axis: usize,
    factor: f32,
}

impl SecondOrder {
    /// The terms of the entry for the slopes `first` and `second`.
    fn terms(&self, [first, second]: [usize; 2]) -> Vec<Term> {
        let axes = &self.layout.axes;
        if first == second {
            return vec![Term { slope: first, axis: axes[first], factor: 1.0 }];
        }
        // The entry stands for two equal ones of the matrix, so it is √2 times the mean of its terms.
        let factor = std::f32::consts::FRAC_1_SQRT_2;
        vec![Term { slope: first, axis: axes[second], factor }, Term { slope: second, axis: axes[first], factor }]
    }
}

impl Operator for SecondOrder {
    fn input_shape(&self) -> &[usize] {
        &self.layout.joint_shape
    }

    fn output_shape(&self) -> &[usize] {
        &self.output_shape
    }

    fn forward(&self, joint: &Array, curvatures: &mut Array) -> Result<()> {
        curvatures.assign(Complex32::ZERO)?;
        for (entry, &pair) in self.pairs.iter().enumerate() {
            let mut curvature = curvatures.view_mut().index_axis(0, entry)?;
            for Term { slope, axis, factor } in self.terms(pair) {
                add_differences(&self.layout.part(joint, 1 + slope)?, axis, factor, &mut curvature)?;
            }
        }
        Ok(())
    }

    fn adjoint(&self, curvatures: &Array, joint: &mut Array) -> Result<()> {
        joint.assign(Complex32::ZERO)?;
        for (entry, &pair) in self.pairs.iter().enumerate() {
            let curvature = curvatures.view().index_axis(0, entry)?;
            for Term { slope, axis, factor } in self.terms(pair) {
                add_adjoint_differences(&curvature, axis, factor, &mut self.layout.part_mut(joint, 1 + slope)?)?;
            }
        }
        Ok(())
    }

    fn name(&self) -> &str {
        "symmetrised gradient"
    }

    fn norm_bound(&self) -> Option<f32> {
        Some(2.0 * (self.layout.axes.len() as f32).sqrt())
    }
}
