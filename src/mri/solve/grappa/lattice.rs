//! A regular pattern of lines.
//!
//! The readout is the axis along which lines are whole. It has length 1 in a plane that is undersampled both ways. The other two axes
//! are called `u` and `v` here, and are usually y and z. A line is named by its indices along those.

use std::fmt;

use super::frame::Point;

const AXIS_NAMES: [&str; 3] = ["x", "y", "z"];

/// Indices along `u` and `v`, or the steps along them from one line to another.
pub(super) type Line = [i32; 2];

/// Which of x, y and z are the readout, `u` and `v`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Directions {
    pub readout: usize,
    pub across: [usize; 2],
}

impl Directions {
    pub fn with_readout(readout: usize) -> Self {
        Self { readout, across: [[1, 2], [0, 2], [0, 1]][readout] }
    }

    /// The point with the index `sample` on `line`.
    pub fn point(self, sample: i32, line: Line) -> Point {
        let mut point = [sample; 3];
        point[self.across[0]] = line[0];
        point[self.across[1]] = line[1];
        point
    }

    /// The line that `point` is on.
    pub fn line(self, point: Point) -> Line {
        self.across.map(|axis| point[axis])
    }
}

/// The lines that a regular pattern has if it includes the line `[0, 0]`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Lattice {
    pub directions: Directions,
    /// The acceleration along `u` and along `v`.
    pub steps: [i32; 2],
    /// How far the lines move along `v` with each step along `u`, as in CAIPI.
    pub shift: i32,
}

impl Lattice {
    /// Every lattice that has one line in `acceleration`.
    pub fn all(directions: Directions, acceleration: i32) -> Vec<Self> {
        let mut all = Vec::new();
        for step_v in (1..=acceleration).filter(|step| acceleration % step == 0) {
            for shift in 0..step_v {
                all.push(Self { directions, steps: [acceleration / step_v, step_v], shift });
            }
        }
        all
    }

    pub fn acceleration(&self) -> usize {
        (self.steps[0] * self.steps[1]) as usize
    }

    /// Which of the lattice's displaced copies has `line`. There are as many as the acceleration, and number 0 is the lattice itself.
    pub fn copy_with(&self, line: Line) -> usize {
        let [step_u, step_v] = self.steps;
        let along_u = line[0].rem_euclid(step_u);
        let along_v = (line[1] - self.shift * line[0].div_euclid(step_u)).rem_euclid(step_v);
        (along_u * step_v + along_v) as usize
    }

    /// The distance along each of x, y and z after which the pattern repeats.
    pub fn periods(&self) -> Point {
        let acceleration = self.acceleration() as i32;
        let along_u = (1..acceleration).find(|&distance| self.copy_with([distance, 0]) == 0).unwrap_or(acceleration);
        self.directions.point(1, [along_u, self.steps[1]])
    }
}

/// As in "3 along y", or "2 x 2 along y and z with a CAIPI shift of 1".
impl fmt::Display for Lattice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [u, v] = self.directions.across.map(|axis| AXIS_NAMES[axis]);
        match (self.steps, self.shift) {
            ([step, 1], _) => write!(f, "{step} along {u}"),
            ([1, step], 0) => write!(f, "{step} along {v}"),
            ([step_u, step_v], 0) => write!(f, "{step_u} x {step_v} along {u} and {v}"),
            ([step_u, step_v], shift) => {
                write!(f, "{step_u} x {step_v} along {u} and {v} with a CAIPI shift of {shift}")
            }
        }
    }
}
