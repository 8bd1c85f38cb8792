//! One k-space with all of its coils, arranged so that the samples around any places in it can be picked.
//!
//! An anchor is such a place, and an offset leads from it to one of those samples. The power of a point is the mean over the coils of
//! its squared magnitudes, relative to the frame's peak.

use rayon::prelude::*;

use crate::mri::scan::gaps::Span;
use crate::{ArrayRef, Complex32, Device, Error, NDArray, Result, View};

/// Indices along x, y and z, or the steps along them from one point to another.
pub(crate) type Point = [i32; 3];

/// The rows after those of the points: one stays 0, and the other takes what is written to no point.
const EXTRA_ROWS: usize = 2;

/// Where `offset` leads from `anchor`.
pub(crate) fn moved(anchor: Point, offset: Point) -> Point {
    [anchor[0] + offset[0], anchor[1] + offset[1], anchor[2] + offset[2]]
}

/// Which points of a k-space were measured, and how strong each is. It is on the host.
pub(crate) struct PowerMap {
    /// The lengths along x, y and z.
    pub size: Point,
    /// The power of each point, with x fastest. It is 0 only where nothing was measured.
    powers: Vec<f32>,
}

impl PowerMap {
    /// The number of `point`, with x fastest, unless it is outside the matrix.
    fn number_of(&self, point: Point) -> Option<usize> {
        let [x, y, z] = point;
        let [nx, ny, nz] = self.size;
        let is_inside = (0..nx).contains(&x) && (0..ny).contains(&y) && (0..nz).contains(&z);
        is_inside.then(|| (z as usize * ny as usize + y as usize) * nx as usize + x as usize)
    }

    /// The power at `point`, which is 0 outside the matrix.
    pub fn at(&self, point: Point) -> f32 {
        self.number_of(point).map_or(0.0, |number| self.powers[number])
    }

    pub fn is_measured(&self, point: Point) -> bool {
        self.at(point) > 0.0
    }

    /// Whether the points at `offsets` from `anchor` were all measured.
    pub fn has_all(&self, anchor: Point, offsets: &[Point]) -> bool {
        offsets.iter().all(|&offset| self.is_measured(moved(anchor, offset)))
    }

    /// Forgets a last line of partial Fourier that has wrapped around to index 0, or else all up to the others would seem skipped.
    pub fn forget_wrapped_lines(&mut self) {
        let mut is_sampled = self.size.map(|len| vec![false; len as usize]);
        self.each_sample(|point| {
            for axis in 0..3 {
                is_sampled[axis][point[axis] as usize] = true;
            }
        });

        let mut stride = 1;
        for flags in is_sampled {
            let len = flags.len();
            let indices: Vec<usize> = (0..len).filter(|&index| flags[index]).collect();
            if flags[0] && Span::of(&indices, len).is_some_and(|span| span.first > 0) {
                for along_axis in self.powers.chunks_mut(stride * len) {
                    along_axis[..stride].fill(0.0);
                }
            }
            stride *= len;
        }
    }

    /// Calls `visit` for each measured point, with x fastest.
    pub fn each_sample(&self, mut visit: impl FnMut(Point)) {
        let [nx, ny, _] = self.size;
        for (line, powers) in (0..).zip(self.powers.chunks(nx as usize)) {
            let y = line % ny;
            let z = line / ny;
            for (x, &power) in (0..).zip(powers) {
                if power > 0.0 {
                    visit([x, y, z]);
                }
            }
        }
    }
}

/// A copy of one k-space, on the device that it came from.
pub(crate) struct Frame {
    /// A row for each point, with x fastest, and then the [`EXTRA_ROWS`]. The coils are the columns.
    values: NDArray<Complex32>,
    /// The greatest magnitude of any sample.
    pub peak: f32,
    pub power: PowerMap,
}

impl Frame {
    /// Copies `kspace`, which is coils × x × y × z and is 0 where nothing was measured. A `mask` that broadcasts to it tells those
    /// places from samples that happen to be 0.
    pub fn new(kspace: View<Complex32>, mask: Option<View<u32>>) -> Result<Self> {
        let &[coils, nx, ny, nz] = kspace.shape() else { unreachable!("a frame has four axes") };
        let points = nx * ny * nz;
        if points > i32::MAX as usize / 2 {
            return Err(Error::invalid(format!("a matrix of {nx} x {ny} x {nz} is too large for GRAPPA")));
        }

        let mut values = NDArray::zeros([points + EXTRA_ROWS, coils])?;
        if let Some(device) = kspace.device() {
            values = values.on(&device);
        }
        let shape = [nz, ny, nx, coils];
        values.view_mut().slice(0, ..points)?.reshape(shape)?.assign(kspace.permute(&[3, 2, 1, 0])?)?;

        let copy = values.view().slice(0, ..points)?.reshape(shape)?;
        let peak = copy.norm_max().item()?;
        if !peak.is_finite() {
            return Err(Error::invalid("the data hold NaN, infinity, or values beyond single precision"));
        }
        let peak = peak.max(f32::MIN_POSITIVE);
        let is_measured = match mask {
            Some(mask) => mask.permute(&[3, 2, 1, 0])?.max(3).eval()?,
            None => copy.not_equal(Complex32::ZERO).max(3).eval()?,
        };
        let powers = (&copy / peak).abs2().mean(3).maximum(f32::MIN_POSITIVE).masked(&is_measured).eval()?.to_vec()?;
        Ok(Self { values, peak, power: PowerMap { size: [nx, ny, nz].map(|len| len as i32), powers } })
    }

    pub fn coils(&self) -> usize {
        self.values.shape()[1]
    }

    /// How many points its matrix has.
    pub fn points(&self) -> usize {
        self.power.powers.len()
    }

    /// Where its samples are kept.
    pub fn device(&self) -> Device {
        self.values.device().unwrap_or_else(Device::cpu)
    }

    /// The samples at `offsets` from each of `anchors`, as anchors × (offsets · coils). Those outside the matrix are 0.
    pub fn gather(&self, anchors: &[Point], offsets: &[Point]) -> Result<NDArray<Complex32>> {
        let row_of_zeros = self.points();
        let rows = rows_at(anchors, offsets, &|point| self.power.number_of(point).unwrap_or(row_of_zeros))?;
        self.values.gather(0, &rows)?.reshape([anchors.len(), offsets.len() * self.coils()])
    }

    /// Writes `values`, which have the shape that [`gather`](Self::gather) gives, to those of the points that are `wanted`.
    pub fn scatter(
        &mut self,
        anchors: &[Point],
        offsets: &[Point],
        values: &ArrayRef<Complex32>,
        wanted: &(dyn Fn(&PowerMap, Point) -> bool + Sync),
    ) -> Result<()> {
        let unused_row = self.points() + 1;
        let power = &self.power;
        let row_of = |point| power.number_of(point).filter(|_| wanted(power, point)).unwrap_or(unused_row);
        let rows = rows_at(anchors, offsets, &row_of)?;
        let values = values.view().reshape([anchors.len(), offsets.len(), self.coils()])?;
        self.values.scatter(0, &rows, &values)
    }

    /// The k-space, as coils × x × y × z.
    pub fn kspace(&self) -> Result<View<'_, Complex32>> {
        let [nx, ny, nz] = self.power.size.map(|len| len as usize);
        self.values.view().slice(0, ..self.points())?.reshape([nz, ny, nx, self.coils()])?.permute(&[3, 2, 1, 0])
    }
}

/// The row that `row_of` gives for the point at each of `offsets` from each of `anchors`, as anchors × offsets.
fn rows_at(anchors: &[Point], offsets: &[Point], row_of: &(impl Fn(Point) -> usize + Sync)) -> Result<NDArray<u32>> {
    /// Fewer anchors are not worth another thread.
    const ANCHORS_PER_TASK: usize = 1024;

    let mut rows = vec![0; anchors.len() * offsets.len()];
    rows.par_chunks_mut(offsets.len()).zip(anchors).with_min_len(ANCHORS_PER_TASK).for_each(|(rows, &anchor)| {
        for (row, &offset) in rows.iter_mut().zip(offsets) {
            *row = row_of(moved(anchor, offset)) as u32;
        }
    });
    NDArray::from_vec([anchors.len(), offsets.len()], rows)
}
