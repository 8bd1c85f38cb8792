//! The plane of phase encodes that a sampling pattern chooses from.

/// The encodes of two phase-encoding axes, `y` and `z`. They are numbered from 0, with `y` fastest.
#[derive(Clone, Copy)]
pub(super) struct Plane {
    pub ny: usize,
    pub nz: usize,
}

impl Plane {
    /// How many encodes there are.
    pub fn len(self) -> usize {
        self.ny * self.nz
    }

    /// The indices along `y` and `z` of the encode with `number`.
    pub fn indices(self, number: usize) -> [usize; 2] {
        [number % self.ny, number / self.ny]
    }

    /// How far the middle of an encode is from the centre of k-space, in lines along `y` and `z`. The centre is taken to lie between
    /// two lines, so that a region around it has as many on either side.
    pub fn offsets(self, number: usize) -> [f64; 2] {
        let [y, z] = self.indices(number);
        [y as f64 + 0.5 - (self.ny / 2) as f64, z as f64 + 0.5 - (self.nz / 2) as f64]
    }

    /// Whether an encode is in the ACS region, the fully sampled square about the centre that has `acs_lines` a side.
    pub fn is_in_acs(self, number: usize, acs_lines: usize) -> bool {
        let half = acs_lines as f64 / 2.0;
        self.offsets(number).iter().all(|&offset| -half < offset && offset <= half)
    }
}
