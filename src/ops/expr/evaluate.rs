//! Cuts expressions into the passes that a back end can run, and runs them.
//!
//! Most are one pass. What must be known before the rest can start becomes a temporary array: an inner reduction, a cast
//! that only the host can do, or a part of an expression that is very long or reads more arrays than a kernel can bind.

use std::collections::HashMap;
use std::slice;
use std::sync::Arc;

use super::fusion::{self, Pass};
use super::listing::{Listing, Target};
use super::node::{Kind, Node, Op};
use super::output::as_output;
use super::{cpu, gpu, shorten};
use crate::array::{Placement, RawArray, RawCell, RawRef};
use crate::device::GpuBuffer;
use crate::layout::Layout;
use crate::{Device, Error, Result};

/// Writes each of `values` to its output, as if all were computed first.
pub(super) fn assign(values: &[Arc<Node>], outputs: &[RawCell], targets: &[Target]) -> Result<()> {
    for value in values {
        value.checked_shape()?;
    }
    if values.iter().any(|value| shorten::is_needed(value)) {
        return assign(&shortened(values, outputs, targets)?, outputs, &[]);
    }
    let listing = Listing::new(values, outputs, targets)?;
    let placement = Placement::of(listing.arrays.iter().copied())?;
    if let Some(device) = &placement.0
        && gpu::launch_if_known(device, &listing)?
    {
        return Ok(());
    }
    let mut evaluation = Evaluation::new(placement.device(), placement);
    for (target, array) in targets {
        // SAFETY: the evaluation, which alone has the node, ends with this function.
        let old_value = unsafe { Node::borrowing(array.view()) };
        evaluation.replaced.insert(Arc::as_ptr(target), (Arc::clone(target), old_value));
    }
    evaluation.assign(values, outputs)
}

/// Evaluates `value` into a new array, whose memory order follows the operands'.
pub(super) fn evaluate(value: &Arc<Node>) -> Result<RawArray> {
    value.checked_shape()?;
    if shorten::is_needed(value) {
        return evaluate(&shortened(slice::from_ref(value), &[], &[])?[0]);
    }
    let listing = Listing::new(slice::from_ref(value), &[], &[])?;
    evaluate_listed(value, &listing, Placement::of(listing.arrays.iter().copied())?)
}

fn evaluate_listed(value: &Arc<Node>, listing: &Listing, placement: Placement) -> Result<RawArray> {
    let device = placement.device();
    if let Some(layout) = device.as_gpu().and_then(|gpu| gpu.launches().get::<Layout>(&listing.signature)) {
        let mut output = RawArray::zeros(value.dtype, Layout::clone(&layout), placement.0)?;
        assign(slice::from_ref(value), &[as_output(&mut output)], &[])?;
        return Ok(output);
    }
    let mut evaluation = Evaluation::new(device, placement);
    let fused = fusion::fusable_reductions(slice::from_ref(value), &[value.shape()], &|_, _| false);
    let value = evaluation.simplify(value, None, &fused)?;
    evaluation.run_new(&value)
}

/// `values` with their earlier parts evaluated, all on the device that the whole is for.
fn shortened(values: &[Arc<Node>], outputs: &[RawCell], targets: &[Target]) -> Result<Vec<Arc<Node>>> {
    let inputs = values.iter().flat_map(|value| value.arrays());
    let updated = targets.iter().map(|(_, array)| array.array());
    let placement = Placement::of(inputs.chain(updated).chain(outputs.iter().map(|output| output.array())))?;
    shorten::shorten(values, targets, &|part| {
        let listing = Listing::new(slice::from_ref(part), &[], &[])?;
        evaluate_listed(part, &listing, placement.clone())
    })
}

/// Copies `array` to `copy` where its data are, so that reading it takes no transfer.
pub(super) fn copy(array: &RawRef, copy: &mut RawRef) -> Result<()> {
    let placement = Placement(array.mirror().device());
    let holder = array.mirror().current_holder().filter(|holder| placement.0.as_ref() == Some(holder));
    // SAFETY: the node is dropped at the end of this function.
    let value = unsafe { Node::borrowing(array.view()) };
    Evaluation::new(holder.unwrap_or_else(Device::cpu), placement).run(&value, as_output(copy))
}

struct Evaluation {
    device: Device,
    /// What new arrays are placed on.
    placement: Placement,
    /// Nodes that have been replaced, by address. Each entry holds its node, so that the address is not reused.
    replaced: HashMap<*const Node, (Arc<Node>, Arc<Node>)>,
}

impl Evaluation {
    fn new(device: Device, placement: Placement) -> Self {
        Self { device, placement, replaced: HashMap::new() }
    }

    fn assign(mut self, values: &[Arc<Node>], outputs: &[RawCell]) -> Result<()> {
        for (value, output) in values.iter().zip(outputs) {
            Layout::packed(value.shape(), crate::Order::RowMajor)?
                .broadcast(output.shape())
                .map_err(|_| Error::shape_mismatch("an expression and its output", value.shape(), output.shape()))?;
        }
        let shapes: Vec<&[usize]> = outputs.iter().map(|output| output.shape()).collect();
        let fused = fusion::fusable_reductions(values, &shapes, &|leaf, place| self.is_view_of(leaf, &outputs[place]));
        let mut simplified = Vec::new();
        for (value, output) in values.iter().zip(outputs) {
            simplified.push(self.simplify(value, Some(output), &fused)?);
        }

        if let ([value], [output]) = (&simplified[..], outputs) {
            return self.run(value, *output);
        }
        match Pass::new(&simplified, outputs)? {
            Some(pass) if self.can_run_together(&pass, &simplified) => self.run_pass(&pass, &simplified, outputs),
            _ => self.assign_one_by_one(&simplified, outputs),
        }
    }

    /// Whether `leaf` reads the storage of `array`.
    fn is_view_of(&self, leaf: &Node, array: &RawRef) -> bool {
        let leaf = self.replaced.get(&std::ptr::from_ref(leaf)).map_or(leaf, |(_, new)| new);
        matches!(&leaf.kind, Kind::Array(own) if own.shares_storage(array))
    }

    fn can_run_together(&self, pass: &Pass, values: &[Arc<Node>]) -> bool {
        let Some(gpu) = self.device.as_gpu() else { return true };
        !values.iter().any(|value| self.is_host_work(value)) && gpu::fits_bindings(gpu, pass)
    }

    fn assign_one_by_one(&self, values: &[Arc<Node>], outputs: &[RawCell]) -> Result<()> {
        let afresh = || Self::new(self.device.clone(), self.placement.clone());
        let mut held_back = Vec::new();
        for (place, (value, &output)) in values.iter().zip(outputs).enumerate() {
            let mut later_inputs = values[place + 1..].iter().flat_map(|later| later.arrays());
            if later_inputs.any(|input| input.shares_storage(&output)) {
                let layout = output.layout().packed_like(output.shape())?;
                let mut temporary = RawArray::zeros(value.dtype, layout, self.placement.0.clone())?;
                afresh().assign(slice::from_ref(value), &[as_output(&mut temporary)])?;
                held_back.push((temporary, output));
            } else {
                afresh().assign(slice::from_ref(value), &[output])?;
            }
        }
        for (temporary, output) in held_back {
            self.run(&Node::array(temporary), output)?;
        }
        Ok(())
    }

    /// Rewrites `root` into one pass with the `fused` reductions, running whatever must come before it.
    fn simplify(&mut self, root: &Arc<Node>, output: Option<&RawRef>, fused: &[*const Node]) -> Result<Arc<Node>> {
        let mut pending = vec![root.clone()];
        while let Some(node) = pending.pop() {
            if self.replacement(&node).is_some() {
                continue;
            }
            if let Some(operand) = node.operands.iter().find(|operand| self.replacement(operand).is_none()).cloned() {
                pending.extend([node, operand]);
                continue;
            }
            let mut new = self.rebuild(&node, output)?;
            let is_inner_reduction = node.is_reduction() && !fused.contains(&Arc::as_ptr(&node));
            let is_inner_host_cast = !Arc::ptr_eq(&node, root) && self.is_host_cast(&new);
            if is_inner_reduction || is_inner_host_cast {
                new = Node::array(self.run_new(&new)?);
            }
            self.replaced.insert(Arc::as_ptr(&node), (node, new));
        }
        Ok(self.replacement(root).expect("the loop ends with it"))
    }

    fn replacement(&self, node: &Arc<Node>) -> Option<Arc<Node>> {
        self.replaced.get(&Arc::as_ptr(node)).map(|(_, new)| new.clone())
    }

    /// `node` over the replacements of its operands, of which some are evaluated if one kernel could not take them.
    fn rebuild(&self, node: &Arc<Node>, output: Option<&RawRef>) -> Result<Arc<Node>> {
        if node.operands.is_empty() {
            return Ok(node.clone());
        }
        let mut operands: Vec<Arc<Node>> =
            node.operands.iter().filter_map(|operand| self.replacement(operand)).collect();
        loop {
            let new = Node::new(node.kind.clone(), node.dtype, operands.iter().cloned());
            if !self.is_host_cast(&new) && !self.binds_too_many(&new, output) {
                return Ok(new);
            }
            let computed = operands.iter_mut().filter(|operand| !operand.operands.is_empty());
            match computed.max_by_key(|operand| operand.arrays().count()) {
                Some(operand) => *operand = Node::array(self.run_new(operand)?),
                None => return Ok(new),
            }
        }
    }

    fn binds_too_many(&self, node: &Node, output: Option<&RawRef>) -> bool {
        let Some(gpu) = self.device.as_gpu() else { return false };
        let segments =
            |len: usize, size: usize| GpuBuffer::segment_count(len.saturating_mul(size) as u64, gpu.limits());
        let read = gpu::binding_count(gpu, node.arrays());
        let own = segments(node.shape().iter().fold(1, |len, &axis| axis.saturating_mul(len)), node.dtype.size());
        let written = output.map_or(own, |output| own.max(segments(output.mirror().len(), output.dtype().size())));
        // One more is for a reduction's partial results.
        read + written + 1 > gpu.limits().bindings.into()
    }

    /// Whether `node` converts elements of a type that the GPU lacks.
    fn is_host_cast(&self, node: &Node) -> bool {
        let is_lacking = |node: &Node| node.dtype.wgsl().is_err();
        let is_cast = matches!(node.kind, Kind::Apply(Op::Cast));
        self.device.as_gpu().is_some() && is_cast && (is_lacking(node) || is_lacking(&node.operands[0]))
    }

    /// Whether `root` only moves or converts elements of a type that the GPU lacks.
    fn is_host_work(&self, root: &Node) -> bool {
        root.operands.is_empty() && root.dtype.wgsl().is_err() || self.is_host_cast(root)
    }

    /// Runs a simplified `root` into a new array.
    fn run_new(&self, root: &Arc<Node>) -> Result<RawArray> {
        let layout = fusion::layout_for(root)?;
        if let Some(gpu) = self.device.as_gpu() {
            let listing = Listing::new(slice::from_ref(root), &[], &[])?;
            gpu.launches().insert(&listing.signature, Arc::new(layout.clone()));
        }
        let mut output = RawArray::zeros(root.dtype, layout, self.placement.0.clone())?;
        self.run(root, as_output(&mut output))?;
        Ok(output)
    }

    /// Runs a simplified `root` into `output`.
    fn run(&self, root: &Arc<Node>, output: RawCell) -> Result<()> {
        let values = slice::from_ref(root);
        let pass = Pass::new(values, &[output])?.expect("one simplified expression is one pass");
        self.run_pass(&pass, values, &[output])
    }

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
