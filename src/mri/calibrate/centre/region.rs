//! The central region of one piece's k-space, and the two things that are read from it.
//!
//! One is the image's peak, by which the data are scaled. The other is the ACS (autocalibration signal) region: the fully sampled box
//! that coil maps are estimated from.
//!
//! A piece is a slice, an echo or the like, with all of its coils and frames.

use std::ops::Range;

use crate::mri::calibrate::grid::flat_index;
use crate::{Complex32, Error, NDArray, Result};

/// The share of the pixels that are darker than what counts as the image's peak.
const PEAK_QUANTILE: f64 = 0.99;
/// Most of the energy is within this many points of the middle of k-space.
const CORE_RADIUS: usize = 2;

/// A box of grid points, as its range of indices along x, y and z.
type GridBox = [Range<usize>; 3];

/// The centre of one piece's k-space, on a Cartesian grid.
pub(crate) struct Centre {
    /// Coils × x × y × z, on the host.
    pub data: NDArray<Complex32>,
    /// Whether each grid point was sampled, in row-major order.
    is_known: Vec<bool>,
}

impl Centre {
    pub(super) fn new(data: NDArray<Complex32>, is_known: Vec<bool>) -> Self {
        Self { data, is_known }
    }

    /// 1 at each grid point that was sampled, and 0 at the others.
    pub fn mask(&self) -> Result<NDArray<u32>> {
        NDArray::from_vec(self.extent(), self.is_known.iter().copied().map(u32::from).collect())
    }

    /// The brightness of the bright parts of the whole image, which has `size`. It is the 99th percentile of the root sum of squares
    /// of the centre's own, blurred coil images.
    pub fn peak(&self, size: [usize; 3]) -> Result<f32> {
        let mut pixels = self.data.ifft_centered(&[1, 2, 3])?.rss(0).eval()?.to_vec()?;
        let rank = (PEAK_QUANTILE * pixels.len() as f64) as usize;
        let (_, &mut brightness, _) = pixels.select_nth_unstable_by(rank, f32::total_cmp);

        // The transform is unitary, so the whole image spreads the same energy over more pixels.
        let share_of_pixels = pixels.len() as f32 / size.iter().product::<usize>() as f32;
        Ok(brightness * (share_of_pixels / self.known_share_of_core()).sqrt())
    }

    /// The sampled share of the few points that hold most of the energy. Where lines are skipped even there, aliasing dims the image.
    fn known_share_of_core(&self) -> f32 {
        let core = self.extent().map(|len| (len / 2).saturating_sub(CORE_RADIUS)..len.min(len / 2 + CORE_RADIUS));
        self.count_known(&core).max(1) as f32 / volume(&core) as f32
    }

    /// The ACS region, as coils × x × y × z: the fully sampled box that grows from the middle.
    ///
    /// It is an error if that has fewer than `least` points along an axis on which the centre has so many.
    pub fn calibration_region(&self, least: usize) -> Result<NDArray<Complex32>> {
        let extent = self.extent();
        let middle = extent.map(|len| len / 2..len / 2 + 1);
        if !self.is_fully_sampled(&middle) {
            return Err(Error::invalid(
                "coil maps need a fully sampled centre of k-space, and the centre itself is 0 or was not sampled; give the maps",
            ));
        }

        let acs = self.grow(middle);
        let found = acs.each_ref().map(|range| range.len());
        if (0..3).any(|axis| found[axis] < least.min(extent[axis])) {
            return Err(Error::invalid(format!(
                "coil maps need a fully sampled centre of k-space of at least {least} points on each axis, and it is only {} x {} x {} \
                 (x, y, z); give the maps, or check that the centre is in the middle",
                found[0], found[1], found[2]
            )));
        }

        let [xs, ys, zs] = acs;
        self.data.view().slice(1, xs)?.slice(2, ys)?.slice(3, zs)?.copy()
    }

    /// Moves the six faces of `region` outwards in turn, a point at a time, for as long as it stays fully sampled.
    fn grow(&self, mut region: GridBox) -> GridBox {
        let extent = self.extent();
        loop {
            let before = region.clone();
            for axis in 0..3 {
                let lowered = region[axis].start.saturating_sub(1)..region[axis].end;
                self.widen_if_sampled(&mut region, axis, lowered);
            }
            for axis in 0..3 {
                let raised = region[axis].start..extent[axis].min(region[axis].end + 1);
                self.widen_if_sampled(&mut region, axis, raised);
            }
            if region == before {
                return region;
            }
        }
    }

    /// Gives `region` the `wider` range on `axis`, if it is then still fully sampled.
    fn widen_if_sampled(&self, region: &mut GridBox, axis: usize, wider: Range<usize>) {
        let mut grown = region.clone();
        grown[axis] = wider;
        if grown != *region && self.is_fully_sampled(&grown) {
            *region = grown;
        }
    }

    fn is_fully_sampled(&self, region: &GridBox) -> bool {
        self.count_known(region) == volume(region)
    }

    /// How many points of `region` were sampled.
    fn count_known(&self, region: &GridBox) -> usize {
        let extent = self.extent();
        let [xs, ys, zs] = region;
        let mut count = 0;
        for x in xs.clone() {
            for y in ys.clone() {
                for z in zs.clone() {
                    count += usize::from(self.is_known[flat_index([x, y, z], extent)]);
                }
            }
        }
        count
    }

    /// The number of points along x, y and z.
    fn extent(&self) -> [usize; 3] {
        [1, 2, 3].map(|axis| self.data.shape()[axis])
    }
}

/// How many points `region` has.
fn volume(region: &GridBox) -> usize {
    region.iter().map(|range| range.len()).product()
}
