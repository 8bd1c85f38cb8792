//! Copying one piece out of a scan as a scan of its own, and joining such pieces again.
//!
//! A piece is a slice, an echo or the like, with all of its coils and frames.

use crate::mri::scan::copy_of_part;
use crate::mri::scan::description::{Cut, PartOf};
use crate::mri::{Acquisition, ImageLayout};
use crate::{Element, Error, NDArray, Order, Result};

impl Acquisition {
    /// How many slices, echoes or the like there are.
    pub(crate) fn piece_count(&self) -> usize {
        self.axes.independent().into_iter().map(|axis| self.kspace.shape()[axis]).product()
    }

    /// Where the piece with `number` is, on each axis along which there are several.
    pub(crate) fn cuts_of_piece(&self, mut number: usize) -> Vec<Cut> {
        let shape = self.kspace.shape();
        let mut cuts = Vec::new();
        for axis in self.axes.independent().into_iter().rev().filter(|&axis| shape[axis] > 1) {
            let index = number % shape[axis];
            cuts.push(Cut { axis, range: index..index + 1 });
            number /= shape[axis];
        }
        cuts
    }

    /// A copy of the piece with `number`. The scan has been checked, and its coil images have `layout`.
    pub(crate) fn copy_of_piece(&self, number: usize, layout: &ImageLayout) -> Result<Self> {
        let cuts = self.cuts_of_piece(number);
        let kspace = copy_of_part(Some(&self.kspace), &cuts)?.expect("there is k-space");
        let mut piece = self.described_alike(kspace)?;
        piece.maps = copy_of_part(self.maps.as_ref(), &self.cuts_of_images(&cuts))?;
        piece.mask = copy_of_part(self.mask.as_ref(), &cuts)?;
        piece.trajectory = copy_of_part(self.trajectory.as_ref(), &cuts)?;
        piece.density = copy_of_part(self.density.as_ref(), &cuts)?;
        piece.calibration = copy_of_part(self.calibration.as_ref(), &cuts)?;
        if piece.trajectory.is_some() {
            piece.settle_size(layout);
        }

        let shape = self.kspace.shape();
        let all_of_it = PartOf { start: vec![0; shape.len()], whole_shape: shape.to_vec() };
        let part_of = piece.internal.part_of.get_or_insert(all_of_it);
        for cut in &cuts {
            part_of.start[cut.axis] += cut.range.start;
        }
        Ok(piece)
    }
}

/// A scan that is being put together from the changed pieces of another, in their sequence.
pub(crate) struct Joiner<'a> {
    original: &'a Acquisition,
    joined: Option<Acquisition>,
}

impl<'a> Joiner<'a> {
    pub fn new(original: &'a Acquisition) -> Self {
        Self { original, joined: None }
    }

    /// Puts `piece`, which has been checked, where the original has the piece with `number`.
    pub fn add(&mut self, number: usize, mut piece: Acquisition) -> Result<()> {
        let cuts = self.original.cuts_of_piece(number);
        let lengths: Vec<usize> = cuts.iter().map(|cut| self.original.kspace.shape()[cut.axis]).collect();
        let place = Place { cuts, lengths };
        let Some(joined) = &mut self.joined else {
            piece.kspace = place.repeated_for_all_pieces(&piece.kspace)?;
            piece.internal.part_of = self.original.internal.part_of.clone();
            self.joined = Some(piece);
            return Ok(());
        };

        place.put("k-space", &mut joined.kspace, &piece.kspace)?;
        place.merge("masks", &mut joined.mask, &piece.mask)?;
        place.merge("trajectories", &mut joined.trajectory, &piece.trajectory)?;
        place.merge("density weights", &mut joined.density, &piece.density)?;
        place.merge("calibration data", &mut joined.calibration, &piece.calibration)?;
        let place_in_maps = Place { cuts: piece.cuts_of_images(&place.cuts), lengths: place.lengths };
        place_in_maps.merge("maps", &mut joined.maps, &piece.maps)?;
        if piece.units != joined.units {
            return Err(pieces_differ_in("trajectories"));
        }
        for remark in piece.remarks {
            if !joined.remarks.contains(&remark) {
                joined.remarks.push(remark);
            }
        }
        Ok(())
    }

    /// The scan, once all of its pieces have been added.
    pub fn finish(self) -> Acquisition {
        self.joined.expect("a scan has a piece")
    }
}

/// Where one piece is in an array that has them all.
pub(crate) struct Place {
    pub cuts: Vec<Cut>,
    /// How many pieces there are along the axis of each cut.
    pub lengths: Vec<usize>,
}

impl Place {
    /// A new array, in which every piece is a copy of `piece`.
    pub fn repeated_for_all_pieces<T: Element>(&self, piece: &NDArray<T>) -> Result<NDArray<T>> {
        let mut shape = piece.shape().to_vec();
        for (cut, &len) in self.cuts.iter().zip(&self.lengths) {
            shape[cut.axis] = len;
        }
        let order = if piece.is_packed(Order::RowMajor) { Order::RowMajor } else { Order::ColumnMajor };
        piece.view().broadcast(&shape)?.to_order(order)
    }

    /// Copies `piece` to this place in `whole`. An error calls such arrays `what`.
    pub fn put<T: Element>(&self, what: &str, whole: &mut NDArray<T>, piece: &NDArray<T>) -> Result<()> {
        let mut part = whole.view_mut();
        for cut in &self.cuts {
            part = part.slice(cut.axis, cut.range.clone())?;
        }
        if part.shape() != piece.shape() {
            return Err(pieces_differ_in(what));
        }
        part.assign(piece)
    }

    /// Adds a piece's array to that of the earlier pieces. While all are equal, one stands for them, as it may in a scan.
    fn merge<T: Element>(&self, what: &str, whole: &mut Option<NDArray<T>>, piece: &Option<NDArray<T>>) -> Result<()> {
        let (whole, piece) = match (whole, piece) {
            (Some(whole), Some(piece)) => (whole, piece),
            (None, None) => return Ok(()),
            _ => return Err(pieces_differ_in(what)),
        };
        let is_shared = self.cuts.iter().all(|cut| whole.shape()[cut.axis] == 1);
        if is_shared {
            if whole.shape() == piece.shape() && whole.not_equal(piece).max(..).item()? == 0 {
                return Ok(());
            }
            *whole = self.repeated_for_all_pieces(whole)?;
        }
        self.put(what, whole, piece)
    }
}

/// The error for corrected pieces that cannot be joined, because their arrays called `what` differ.
fn pieces_differ_in(what: &str) -> Error {
    Error::invalid(format!("a correction must leave all pieces with {what} of one shape and kind, or all without"))
}
