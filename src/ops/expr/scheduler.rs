//! Cuts expressions into the passes over memory that a back end can run, and runs them.
//!
//! Most are one pass. What must be known before the rest can start becomes a temporary array: an inner reduction, a cast
//! that only the host can do, or a part of an expression that reads more arrays than a kernel can bind.

use std::collections::HashMap;
use std::slice;
use std::sync::Arc;

use super::fusion::{self, Pass};
use super::listing::Listing;
use super::node::{Kind, Node};
use super::op::Op;
use super::output::as_output;
use super::{cpu, gpu};
use crate::array::{Placement, RawArray, RawCell, RawRef};
use crate::device::GpuBuffer;
use crate::layout::Layout;
use crate::{Device, Error, Order, Result};

/// The state of one evaluation.
pub(super) struct Scheduler {
    /// Where the passes run.
    device: Device,
    /// What new arrays are placed on.
    placement: Placement,
    /// What stands for each node that has been dealt with, by that node's address.
    replacements: HashMap<*const Node, Replacement>,
}

/// A node of an expression, and the one that is used in its place.
struct Replacement {
    /// The node that is replaced. It is held so that its address is not reused.
    _old: Arc<Node>,
    new: Arc<Node>,
}

impl Scheduler {
    pub fn new(device: Device, placement: Placement) -> Self {
        Self { device, placement, replacements: HashMap::new() }
    }

    /// Has `new` stand for `old` wherever that occurs.
    pub fn replace(&mut self, old: Arc<Node>, new: Arc<Node>) {
        self.replacements.insert(Arc::as_ptr(&old), Replacement { _old: old, new });
    }

    /// What stands for `node`, if it has been dealt with.
    fn replacement(&self, node: &Node) -> Option<&Arc<Node>> {
        self.replacements.get(&std::ptr::from_ref(node)).map(|replacement| &replacement.new)
    }

    /// Evaluates `value` into a new array.
    pub fn evaluate(mut self, value: &Arc<Node>) -> Result<RawArray> {
        // Nothing can read an output that does not exist yet.
        let fused = fusion::fusable_reductions(slice::from_ref(value), &[value.shape()], &|_, _| false);
        let last_pass = self.run_earlier_passes(value, None, &fused)?;
        self.run_into_new(&last_pass)
    }

    /// Writes each of `values` to its output, as if all were computed first.
    pub fn assign(mut self, values: &[Arc<Node>], outputs: &[RawCell]) -> Result<()> {
        for (value, output) in values.iter().zip(outputs) {
            check_broadcasts(value.shape(), output.shape())?;
        }

        let shapes: Vec<&[usize]> = outputs.iter().map(|output| output.shape()).collect();
        let fused =
            fusion::fusable_reductions(values, &shapes, &|leaf, place| self.reads_storage(leaf, &outputs[place]));
        let mut remaining = Vec::new();
        for (value, output) in values.iter().zip(outputs) {
            remaining.push(self.run_earlier_passes(value, Some(output), &fused)?);
        }

        if remaining.len() == 1 {
            return self.run(&remaining[0], outputs[0]);
        }
        match Pass::new(&remaining, outputs)? {
            Some(pass) if self.can_run_together(&pass, &remaining) => self.run_pass(&pass, &remaining, outputs),
            _ => self.assign_one_by_one(&remaining, outputs),
        }
    }

    /// Whether `leaf`, or what stands for it, reads the storage of `array`.
    fn reads_storage(&self, leaf: &Node, array: &RawRef) -> bool {
        let leaf = match self.replacement(leaf) {
            Some(new) => &**new,
            None => leaf,
        };
        matches!(&leaf.kind, Kind::Array(own) if own.shares_storage(array))
    }

    /// Whether the device can run `pass`, which computes all of `values`.
    fn can_run_together(&self, pass: &Pass, values: &[Arc<Node>]) -> bool {
        let Some(gpu) = self.device.as_gpu() else { return true };
        !values.iter().any(|value| self.is_host_work(value)) && gpu::fits_bindings(gpu, pass)
    }

    /// Gives each value passes of its own. One whose output a later value reads waits in a temporary array until all are done.
    fn assign_one_by_one(&self, values: &[Arc<Node>], outputs: &[RawCell]) -> Result<()> {
        let mut held_back = Vec::new();
        for (place, (value, &output)) in values.iter().zip(outputs).enumerate() {
            let scheduler = Self::new(self.device.clone(), self.placement.clone());
            let mut later_inputs = values[place + 1..].iter().flat_map(|later| later.arrays());
            if later_inputs.any(|input| input.shares_storage(&output)) {
                let layout = output.layout().packed_like(output.shape())?;
                let mut temporary = RawArray::zeros(value.dtype, layout, self.placement.0.clone())?;
                scheduler.assign(slice::from_ref(value), &[as_output(&mut temporary)])?;
                held_back.push((temporary, output));
            } else {
                scheduler.assign(slice::from_ref(value), &[output])?;
            }
        }

        for (temporary, output) in held_back {
            self.run(&Node::array(temporary), output)?;
        }
        Ok(())
    }

    /// Runs whatever must come before the last pass of `root`, and returns the expression that is left for that pass.
    ///
    /// The `fused` reductions are left in it. `output` is what it will be written to, unless that is a new array.
    fn run_earlier_passes(
        &mut self,
        root: &Arc<Node>,
        output: Option<&RawRef>,
        fused: &[*const Node],
    ) -> Result<Arc<Node>> {
        let mut pending = vec![root.clone()];
        while let Some(node) = pending.pop() {
            if self.replacement(&node).is_some() {
                continue;
            }
            // A node waits until its operands have been dealt with.
            if let Some(operand) = node.operands.iter().find(|operand| self.replacement(operand).is_none()).cloned() {
                pending.push(node);
                pending.push(operand);
                continue;
            }

            let mut new = self.rebuild(&node, output)?;
            let is_inner_reduction = node.is_reduction() && !fused.contains(&Arc::as_ptr(&node));
            let is_inner_host_cast = !Arc::ptr_eq(&node, root) && self.is_host_cast(&new);
            if is_inner_reduction || is_inner_host_cast {
                new = Node::array(self.run_into_new(&new)?);
            }
            self.replace(node, new);
        }
        Ok(self.replacement(root).expect("the loop ends with it").clone())
    }

    /// Builds `node` again over the replacements of its operands, of which some are evaluated if one kernel could not take them.
    fn rebuild(&self, node: &Arc<Node>, output: Option<&RawRef>) -> Result<Arc<Node>> {
        if node.operands.is_empty() {
            return Ok(node.clone());
        }
        let mut operands: Vec<Arc<Node>> =
            node.operands.iter().filter_map(|operand| self.replacement(operand).cloned()).collect();
        loop {
            let new = Node::new(node.kind.clone(), node.dtype, operands.iter().cloned());
            if !self.is_host_cast(&new) && !self.binds_too_many(&new, output) {
                return Ok(new);
            }

            // Evaluating the operand that reads the most arrays frees the most bindings.
            let not_leaves = operands.iter_mut().filter(|operand| !operand.operands.is_empty());
            let Some(largest) = not_leaves.max_by_key(|operand| operand.arrays().count()) else { return Ok(new) };
            *largest = Node::array(self.run_into_new(largest)?);
        }
    }

    /// Whether a kernel that writes `node`, to a new array or to `output`, could need more bindings than the GPU has.
    fn binds_too_many(&self, node: &Node, output: Option<&RawRef>) -> bool {
        let Some(gpu) = self.device.as_gpu() else { return false };
        let for_reading = gpu::binding_count(gpu, node.arrays());

        let len = node.shape().iter().fold(1, |len, &axis| axis.saturating_mul(len));
        let mut for_writing = GpuBuffer::segment_count(node.dtype.size().saturating_mul(len) as u64, gpu.limits());
        if let Some(output) = output {
            for_writing = for_writing.max(GpuBuffer::segment_count(output.mirror().bytes() as u64, gpu.limits()));
        }

        // One more is for a reduction's partial results.
        for_reading + for_writing + 1 > gpu.limits().bindings.into()
    }

    /// Whether `node` converts to or from a type that the GPU lacks.
    fn is_host_cast(&self, node: &Node) -> bool {
        let is_cast = matches!(node.kind, Kind::Apply(Op::Cast));
        self.device.as_gpu().is_some() && is_cast && (has_host_type(node) || has_host_type(&node.operands[0]))
    }

    /// Whether `root` only moves or converts elements of a type that the GPU lacks.
    fn is_host_work(&self, root: &Node) -> bool {
        let is_host_copy = root.operands.is_empty() && has_host_type(root);
        is_host_copy || self.is_host_cast(root)
    }

    /// Runs `root`, which is one pass, into a new array.
    fn run_into_new(&self, root: &Arc<Node>) -> Result<RawArray> {
        let layout = fusion::layout_for(root)?;
        // A like expression then need not work the layout out again.
        if let Some(gpu) = self.device.as_gpu() {
            gpu.launches().insert(&Listing::of_value(root)?.signature, Arc::new(layout.clone()));
        }

        let mut output = RawArray::zeros(root.dtype, layout, self.placement.0.clone())?;
        self.run(root, as_output(&mut output))?;
        Ok(output)
    }

    /// Runs `root`, which is one pass, into `output`.
    pub fn run(&self, root: &Arc<Node>, output: RawCell) -> Result<()> {
        let values = slice::from_ref(root);
        let pass = Pass::new(values, &[output])?.expect("its earlier passes have run");
        self.run_pass(&pass, values, &[output])
    }

    /// Hands `pass`, which writes `values` to `outputs`, to a back end.
    fn run_pass(&self, pass: &Pass, values: &[Arc<Node>], outputs: &[RawCell]) -> Result<()> {
        if outputs.iter().all(|output| output.layout().len() == 0) {
            return Ok(());
        }
        if self.device.as_gpu().is_none() || values.iter().any(|value| self.is_host_work(value)) {
            return cpu::run(pass);
        }
        gpu::run(&self.device, pass, &Listing::new(values, outputs, &[])?)
    }
}

/// Whether the type of `node` is one that GPUs lack.
fn has_host_type(node: &Node) -> bool {
    node.dtype.wgsl().is_err()
}

/// Refuses a `value` whose shape does not broadcast to that of its `output`.
fn check_broadcasts(value: &[usize], output: &[usize]) -> Result<()> {
    if Layout::packed(value, Order::RowMajor)?.broadcast(output).is_err() {
        return Err(Error::shape_mismatch("an expression and its output", value, output));
    }
    Ok(())
}
