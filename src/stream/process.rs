//! Running a [`Process`] on blocks, whichever shapes it takes.

use super::{Pipeline, Report, placement};
use crate::io::Writer;
use crate::layout::{Block, Blocks, Layout, axis_flags};
use crate::ops::Process;
use crate::{ArrayRef, Element, Error, NDArray, Result};

impl Pipeline {
    /// [`save`](Self::save) with `process` as the computation.
    ///
    /// A process that takes only one shape, as a [`Chain`](crate::ops::Chain) does, is launched for each independent piece:
    /// the whole axes, either alone or with the others at length 1.
    pub fn save_process<I: Element, O: Element>(
        &self,
        output: &mut Writer,
        name: &str,
        process: &dyn Process<I, O>,
    ) -> Result<Report> {
        let is_whole = axis_flags(self.input.shape(), &self.whole)?;
        self.save(output, name, |_, input: NDArray<I>| match process.output_shape(input.shape()) {
            Ok(shape) => {
                let mut result = NDArray::zeros_in(Layout::packed(&shape, self.input.entry().order)?, input.device())?;
                process.launch(&input, &mut result)?;
                Ok(result)
            }
            Err(refusal) => self.by_pieces(process, &input, &is_whole, refusal),
        })
    }

    fn by_pieces<I: Element, O: Element>(
        &self,
        process: &dyn Process<I, O>,
        input: &ArrayRef<I>,
        is_whole: &[bool],
        refusal: Error,
    ) -> Result<NDArray<O>> {
        let (shape, order) = (input.shape(), self.input.entry().order);
        let pieces = Blocks::keeping((shape, order), &vec![1; shape.len()], &self.whole, 0)?;
        let independent = || (0..shape.len()).filter(|&axis| !is_whole[axis]);
        let bare: Vec<usize> = (0..shape.len()).filter(|&axis| is_whole[axis]).map(|axis| shape[axis]).collect();
        let (own_input, own_output, rank) = match (process.output_shape(pieces.extent()), process.output_shape(&bare)) {
            (Ok(output), _) => (pieces.extent().to_vec(), output.clone(), output.len()),
            (_, Ok(output)) => (bare, output.clone(), output.len() + independent().count()),
            _ => return Err(refusal),
        };
        let axes = placement::usual_axes(is_whole, rank);
        let mut piece_shape = own_output.clone();
        (0..rank)
            .filter(|&axis| rank > own_output.len() && axes[axis].is_some())
            .for_each(|axis| piece_shape.insert(axis, 1));
        let mut result: Option<NDArray<O>> = None;
        for piece in pieces {
            let [start, joined] = placement::place(&axes, shape, &piece, &piece_shape)?;
            let result = match &mut result {
                Some(result) => result,
                None => result.insert(NDArray::zeros_in(Layout::packed(&joined, order)?, input.device())?),
            };
            let from = input.view().block(&piece)?.reshape((&own_input[..], order))?;
            let place = result.view_mut().block(&Block { start, shape: piece_shape.clone() })?;
            let mut to = place.reshape((&own_output[..], order))?;
            process.launch(&from, &mut to)?;
        }
        result.ok_or(refusal)
    }
}
