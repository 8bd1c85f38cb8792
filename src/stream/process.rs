//! Running a [`Process`] on blocks, whichever shapes it takes.

use super::overlap::Report;
use super::pipeline::Pipeline;
use super::placement;
use crate::io::Writer;
use crate::layout::{Block, Blocks, Layout, axis_flags};
use crate::ops::Process;
use crate::{ArrayRef, Element, Error, NDArray, Result};

impl Pipeline {
    /// Joins what `process` makes of each block into the array `name` of `output`, as [`save`](Self::save) does.
    ///
    /// A process that takes only one shape, as a [`Chain`](crate::ops::Chain) does, is launched for each independent piece:
    /// the whole axes, either alone or with the others at length 1.
    ///
    /// # Errors
    /// If `process` takes the shape neither of a block nor of a piece, if a launch fails, or for any reason that
    /// [`save`](Self::save) fails.
    pub fn save_process<I: Element, O: Element>(
        &self,
        output: &mut Writer,
        name: &str,
        process: &dyn Process<I, O>,
    ) -> Result<Report> {
        let is_whole = axis_flags(self.input.shape(), &self.whole)?;
        self.save(output, name, |_, input: NDArray<I>| match process.output_shape(input.shape()) {
            Ok(shape) => {
                let mut result = self.zeros_for(&shape, &input)?;
                process.launch(&input, &mut result)?;
                Ok(result)
            }
            Err(refusal) => self.by_pieces(process, &input, &is_whole, refusal),
        })
    }

    /// An array of `shape` for the result of `input`: on its device, and in the file's order.
    fn zeros_for<I: Element, O: Element>(&self, shape: &[usize], input: &ArrayRef<I>) -> Result<NDArray<O>> {
        NDArray::zeros_in(Layout::packed(shape, self.input.entry().order)?, input.device())
    }

    /// Launches `process` on each independent piece of `input`. If it takes no such piece, its `refusal` of the block
    /// is the error.
    fn by_pieces<I: Element, O: Element>(
        &self,
        process: &dyn Process<I, O>,
        input: &ArrayRef<I>,
        is_whole: &[bool],
        refusal: Error,
    ) -> Result<NDArray<O>> {
        let order = self.input.entry().order;
        let pieces = Blocks::keeping((input.shape(), order), &vec![1; input.rank()], &self.whole, 0)?;
        let Some(shapes) = PieceShapes::taken_by(process, pieces.extent(), is_whole) else { return Err(refusal) };

        let mut result: Option<NDArray<O>> = None;
        for piece in pieces {
            let place = placement::place(&shapes.origins, input.shape(), &piece, &shapes.result)?;
            let result = match &mut result {
                Some(result) => result,
                None => result.insert(self.zeros_for(&place.whole_shape, input)?),
            };
            let from = input.view().block(&piece)?.reshape((&shapes.process_input[..], order))?;
            let to = result.view_mut().block(&Block { start: place.start, shape: shapes.result.clone() })?;
            let mut to = to.reshape((&shapes.process_output[..], order))?;
            process.launch(&from, &mut to)?;
        }
        result.ok_or(refusal)
    }
}

/// The shapes with which a process is launched on one independent piece.
struct PieceShapes {
    process_input: Vec<usize>,
    process_output: Vec<usize>,
    /// The process's output as a part of the block's result, which has the independent axes too.
    result: Vec<usize>,
    /// The independent axis of the input that each axis of the result is, if any.
    origins: Vec<Option<usize>>,
}

impl PieceShapes {
    /// The shapes for a `process` that takes a `piece`, either as it is or without its independent axes.
    fn taken_by<I: Element, O: Element>(
        process: &dyn Process<I, O>,
        piece: &[usize],
        is_whole: &[bool],
    ) -> Option<Self> {
        if let Ok(output) = process.output_shape(piece) {
            let origins = placement::usual_origins(is_whole, output.len());
            return Some(Self {
                process_input: piece.to_vec(),
                process_output: output.clone(),
                result: output,
                origins,
            });
        }

        let process_input: Vec<usize> =
            (0..piece.len()).filter(|&axis| is_whole[axis]).map(|axis| piece[axis]).collect();
        let process_output = process.output_shape(&process_input).ok()?;
        let independent_axes = piece.len() - process_input.len();
        let origins = placement::usual_origins(is_whole, process_output.len() + independent_axes);
        let mut result = process_output.clone();
        for (axis, origin) in origins.iter().enumerate() {
            if origin.is_some() {
                result.insert(axis, 1);
            }
        }
        Some(Self { process_input, process_output, result, origins })
    }
}
