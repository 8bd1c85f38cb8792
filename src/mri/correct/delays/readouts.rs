//! Reading the central samples of a few spokes, without reading the rest of a large scan.

use std::ops::Range;

use super::estimate::Estimator;
use super::groups::Index;
use super::spokes::Vector;
use crate::mri::Axis;
use crate::mri::scan::description::Cut;
use crate::{Complex64, Error, Result};

/// The samples within this many steps of a spoke's middle are used.
pub(super) const REACH: f64 = 7.25;
/// At most this many numbers are read at once, which is 16 MB.
const MOST_READ: usize = 1 << 21;

/// The central samples of one spoke.
pub(super) struct Readout {
    /// The spoke's nominal point that is nearest to the centre of k-space.
    pub nearest: Vector,
    pub step: Vector,
    pub samples: Vec<Sample>,
}

/// What all the coils measured at one position.
pub(super) struct Sample {
    /// How many steps it is from its spoke's nearest point.
    pub steps: f64,
    pub coils: Vec<Complex64>,
}

impl Estimator<'_> {
    /// Reads the spokes at `indices`. Neighbours are read together, since a compressed file is slow to begin.
    pub(super) fn read_spokes(&self, indices: &[Index]) -> Result<Vec<Readout>> {
        let mut readouts = Vec::new();
        let mut rest = indices;
        while let Some(first) = rest.first() {
            let mut block = self.block_of(first);
            let mut count = 1;
            while count < rest.len() {
                let next = self.block_of(&rest[count]);
                let both: Vec<Range<usize>> =
                    block.iter().zip(next).map(|(a, b)| a.start.min(b.start)..a.end.max(b.end)).collect();
                if both.iter().map(Range::len).product::<usize>() > MOST_READ {
                    break;
                }
                block = both;
                count += 1;
            }
            readouts.extend(self.read_block(&block, &rest[..count])?);
            rest = &rest[count..];
        }
        Ok(readouts)
    }

    /// The part of each axis that holds all the coils' central samples of the spoke at `index`.
    fn block_of(&self, index: &[usize]) -> Vec<Range<usize>> {
        let spoke = self.spoke(index);
        let first = ((spoke.middle - REACH).ceil() as usize).max(spoke.samples.start);
        let end = ((spoke.middle + REACH) as usize + 1).min(spoke.samples.end);
        let range = |(axis, name): (usize, &Axis)| match name {
            Axis::Sample => first..end,
            Axis::Coil => 0..self.shape[axis],
            _ => index[axis]..index[axis] + 1,
        };
        self.axes.as_slice().iter().enumerate().map(range).collect()
    }

    /// Reads `block`, and picks the spokes at `indices` from it. A sample that is 0 in all the coils was not taken.
    fn read_block(&self, block: &[Range<usize>], indices: &[Index]) -> Result<Vec<Readout>> {
        let cuts: Vec<Cut> = block.iter().cloned().enumerate().map(|(axis, range)| Cut { axis, range }).collect();
        let kspace = (self.read)(&cuts)?;
        let kspace = kspace.host()?;
        let sample_axis = self.axes.position(Axis::Sample).expect("spokes have samples");
        let coil_axis = self.axes.position(Axis::Coil);

        let mut readouts = Vec::new();
        for index in indices {
            let spoke = self.spoke(index);
            let mut samples = Vec::new();
            for number in self.block_of(index)[sample_axis].clone() {
                let mut place = index.clone();
                place[sample_axis] = number;
                let mut within: Index = place.iter().zip(block).map(|(place, range)| place - range.start).collect();
                let mut coils = Vec::new();
                for coil in 0..self.axes.len_of(Axis::Coil, self.shape) {
                    if let Some(axis) = coil_axis {
                        within[axis] = coil;
                    }
                    let value = kspace.get(&within).expect("it is within the block");
                    coils.push(Complex64::new(value.re.into(), value.im.into()));
                }
                if !coils.iter().all(|value| value.is_finite()) {
                    return Err(Error::invalid("the data hold NaN, infinity, or values beyond single precision"));
                }
                if coils.iter().any(|&value| value != Complex64::ZERO) {
                    samples.push(Sample { steps: number as f64 - spoke.middle, coils });
                }
            }
            readouts.push(Readout { nearest: spoke.nearest, step: spoke.step, samples });
        }
        Ok(readouts)
    }
}
