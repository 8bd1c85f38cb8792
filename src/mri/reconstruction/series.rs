//! Which axis of a scan is the series that is solved jointly, and the subspace that its signals may be held to.

use super::Reconstruction;
use crate::linop::Linop;
use crate::mri::solve::algorithm::refusal;
use crate::mri::{Acquisition, Algorithm, Axis, AxisNames, Basis, Image, ImageLayout, Method, Scan};
use crate::{Error, Result};

impl Reconstruction {
    /// Chooses the axis whose images are solved jointly: [`Axis::Echo`], `Time`, `Rep` or `Set`. They share their coil maps, virtual coils
    /// and weights, and a regulariser for series runs along them. The others of those four axes then hold independent pieces.
    ///
    /// By default it is time. With a [basis](Self::basis) it is the axis that is as long as that, and with a low-rank regulariser it is
    /// the echoes of a scan that has one frame. Steps of your own find the series under the name `time`, and any frames under the name
    /// of `axis`. The image has the scan's own names.
    ///
    /// ```
    /// use larmor::mri::{Axis, Reconstruction};
    /// let across_echoes = Reconstruction::default().series(Axis::Echo);
    /// ```
    pub fn series(mut self, axis: Axis) -> Self {
        self.solving.series = Some(axis);
        self
    }

    /// Solves for the coefficients of `basis` rather than for each echo or frame, by compressed sensing or SENSE. The image has
    /// [`Axis::Coefficient`] in place of the [series](Self::series).
    ///
    /// Regularisers and penalties act on the coefficients of the nearest orthonormal basis, so the series does not depend on how the
    /// curves are scaled. `tv-time` acts on the series. The default is `llr`.
    pub fn basis(mut self, basis: Basis) -> Self {
        self.solving.basis = Some(basis);
        self
    }

    /// Whether the image is the series that the coefficients of the [basis](Self::basis) stand for. By default it is the coefficients.
    pub fn expand_basis(mut self, expands_basis: bool) -> Self {
        self.solving.expands_basis = expands_basis;
        self
    }

    /// Settles the series of `scan`, whose k-space has `shape`, unless that has been done.
    pub(crate) fn settle_series<V, M>(&self, scan: &mut Scan<V, M>, shape: &[usize]) -> Result<()> {
        if self.solving.expands_basis && self.solving.basis.is_none() {
            return Err(Error::invalid("there is no basis to expand"));
        }
        scan.internal.basis = self.solving.basis.clone();
        if scan.internal.series.is_some() {
            return Ok(());
        }

        let data = ImageLayout { axes: scan.axes.clone(), shape: shape.to_vec() };
        let series = self.series_of(&data)?;
        let is_left_to_scan = self.solving.series.is_none() && self.solving.basis.is_none();
        if series != Axis::Time && data.len_of(Axis::Time) > 1 {
            scan.remarks.push(format!("the {} are the series, so each frame is solved by itself", series.plural()));
        } else if is_left_to_scan && self.has_low_rank() && data.len_of(Axis::Echo) > 1 {
            scan.remarks.push(match series {
                Axis::Echo => "the echoes are solved jointly".into(),
                _ => "the frames are the series, so each echo is solved by itself".into(),
            });
        }
        scan.make_series(series);
        Ok(())
    }

    /// Whether the user has asked for `llr` or `glr`.
    fn has_low_rank(&self) -> bool {
        self.solving.regularisers.iter().any(|regulariser| regulariser.is_low_rank())
    }

    /// The axis that is the series of k-space with the layout `data`.
    fn series_of(&self, data: &ImageLayout) -> Result<Axis> {
        let chosen = self.solving.series;
        if let Some(axis) = chosen {
            if !Axis::SERIES.contains(&axis) {
                return Err(Error::invalid(format!(
                    "the series is along echo, time, rep or set, and not along {axis}"
                )));
            }
            if axis != Axis::Time && data.len_of(axis) == 1 {
                let fault = format!("the series is to be along {axis}, and {} have one index there", described(data));
                return Err(Error::invalid(fault));
            }
        }
        if let Some(basis) = &self.solving.basis {
            return axis_of_basis(basis, data, chosen);
        }
        let has_only_echoes = data.len_of(Axis::Echo) > 1 && data.len_of(Axis::Time) == 1;
        Ok(chosen.unwrap_or(if has_only_echoes && self.has_low_rank() { Axis::Echo } else { Axis::Time }))
    }

    /// Refuses a basis that `algorithm` would leave unused, or that does not go with `scan` or the other settings.
    pub(super) fn check_basis(&self, algorithm: &dyn Algorithm, scan: &Acquisition) -> Result<()> {
        if self.solving.basis.is_none() {
            return Ok(());
        }
        if !matches!(self.chosen_method(), Some(Method::CompressedSensing | Method::Sense)) {
            return Err(refusal(algorithm, "takes no basis; cs and sense do"));
        }
        if self.fills_missing_side() {
            return Err(Error::invalid("homodyne and pocs fill single images, and not the coefficients of a basis"));
        }
        if scan.maps.as_ref().is_some_and(|maps| scan.image_axes().len_of(Axis::Time, maps.shape()) > 1) {
            let series = scan.series_axis().plural();
            return Err(Error::invalid(format!(
                "a basis needs the same coil maps for all {series}, and these maps have some for each; estimate them with the basis"
            )));
        }
        Ok(())
    }

    /// The layout of the image for `coil_images` with true names, of which `series` is the series. It has coefficients in place of that,
    /// if those are what is made.
    pub(crate) fn with_coefficients(&self, coil_images: ImageLayout, series: Axis) -> ImageLayout {
        let Some(basis) = self.solving.basis.as_ref().filter(|_| !self.solving.expands_basis) else {
            return coil_images;
        };
        let ImageLayout { axes, shape } = coil_images.with_len(series, basis.coefficients());
        ImageLayout { axes: renamed_as_coefficients(&axes, series), shape }
    }

    /// The `image` that the user wants, from one that has a solver's coefficients along the axis `series`.
    pub(super) fn with_given_basis(&self, mut image: Image, series: Axis) -> Result<Image> {
        let Some(basis) = &self.solving.basis else { return Ok(image) };
        let axis = image.axes.position(series).expect("the basis fits the series");
        let mut matrix = basis.orthonormal();
        if !self.solving.expands_basis {
            matrix = basis.orthonormal_to_given();
            image.axes = renamed_as_coefficients(&image.axes, series);
        }
        image.values = Linop::matrix(image.values.shape(), axis, matrix)?.apply(&image.values)?;
        Ok(image)
    }
}

/// The one axis of k-space with the layout `data` that is as long as `basis`, and is the `chosen` one if there is any.
fn axis_of_basis(basis: &Basis, data: &ImageLayout, chosen: Option<Axis>) -> Result<Axis> {
    let candidates = Axis::SERIES.into_iter().filter(|&axis| chosen.is_none_or(|chosen| chosen == axis));
    let long: Vec<Axis> = candidates.filter(|&axis| data.len_of(axis) > 1).collect();
    let fitting: Vec<Axis> = long.iter().copied().filter(|&axis| data.len_of(axis) == basis.frames()).collect();
    let counted = |axes: &[Axis]| {
        let counts: Vec<String> = axes.iter().map(|&axis| format!("{} {}", data.len_of(axis), axis.plural())).collect();
        counts.join(" and ")
    };
    let fault = match fitting[..] {
        _ if data.axes.position(Axis::Coefficient).is_some() => "coefficients already".into(),
        [axis] => return Ok(axis),
        [] if long.is_empty() => "no series".into(),
        [] => counted(&long),
        _ => format!("{}; say which is the series", counted(&fitting)),
    };
    Err(Error::invalid(format!(
        "the basis has {} curves of {} echoes or frames, and {} have {fault}",
        basis.coefficients(),
        basis.frames(),
        described(data)
    )))
}

/// What a message calls k-space with the layout `data`.
fn described(data: &ImageLayout) -> String {
    format!("data of shape {:?} with axes {}", data.shape, data.axes)
}

/// `axes` with that of the coefficients in place of `series`.
fn renamed_as_coefficients(axes: &AxisNames, series: Axis) -> AxisNames {
    let rename = |&name: &Axis| if name == series { Axis::Coefficient } else { name };
    let names: Vec<Axis> = axes.as_slice().iter().map(rename).collect();
    AxisNames::new(&names).expect("k-space with a basis has no coefficients")
}
