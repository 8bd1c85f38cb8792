//! Cuts an expression into the passes that a back end can run, and runs them.
//!
//! Most are one pass. What must be known before the rest can start becomes a temporary array: an inner reduction, a cast
//! that only the host can do, or a part of an expression that reads more arrays than a kernel can bind.

use std::collections::HashMap;
use std::sync::Arc;

use super::node::{Kind, Node, Op};
use super::program::{Program, ReduceProgram};
use super::{cpu, gpu};
use crate::array::{Placement, RawArray};
use crate::device::GpuBuffer;
use crate::layout::Layout;
use crate::{Device, Error, Result};

pub(super) struct Evaluation {
    device: Device,
    /// What new arrays are placed on.
    placement: Placement,
    /// Nodes that have been replaced, by address. Each entry holds its node, so that the address is not reused.
    replaced: HashMap<*const Node, (Arc<Node>, Arc<Node>)>,
}

/// One pass over memory: a program, perhaps of the result of a reduction.
struct Pass {
    program: Program,
    reduction: Option<ReduceProgram>,
    on_host: bool,
}

impl Evaluation {
    pub fn new(root: &Node, output: Option<&RawArray>) -> Result<Self> {
        root.checked_shape()?;
        let placement = Placement::of(root.arrays().chain(output))?;
        Ok(Self { device: placement.device(), placement, replaced: HashMap::new() })
    }

    /// An evaluation where the data of `array` are, so that reading it takes no transfer.
    pub fn beside(array: &RawArray) -> Self {
        let placement = Placement(array.mirror.device());
        let holder = array.mirror.current_holder().filter(|holder| placement.0.as_ref() == Some(holder));
        Self { device: holder.unwrap_or_else(Device::cpu), placement, replaced: HashMap::new() }
    }

    pub fn with_target(mut self, target: &Arc<Node>, array: &RawArray) -> Self {
        self.replaced.insert(Arc::as_ptr(target), (target.clone(), Node::array(array.clone())));
        self
    }

    pub fn into_new(mut self, root: &Arc<Node>) -> Result<RawArray> {
        let root = self.simplify(root, None)?;
        self.run_new(&root)
    }

    pub fn into_existing(mut self, root: &Arc<Node>, output: &RawArray) -> Result<()> {
        Layout::packed(root.shape(), crate::Order::RowMajor)?
            .broadcast(output.shape())
            .map_err(|_| Error::shape_mismatch("an expression and its output", root.shape(), output.shape()))?;
        let root = self.simplify(root, Some(output))?;
        self.run(&self.pass(&root, output.shape())?, output)
    }

    /// Rewrites `root` into one pass, running whatever must come before it.
    fn simplify(&mut self, root: &Arc<Node>, output: Option<&RawArray>) -> Result<Arc<Node>> {
        let fused = self.fusable_reduction(root, output);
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
            let is_inner_reduction = matches!(node.kind, Kind::Reduce(_)) && fused != Some(Arc::as_ptr(&node));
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

    /// The reduction that can run in the last pass: it has the output's shape, is not reduced again, and does not read
    /// the array that is being updated. The CPU gains nothing from that unless it is the whole expression.
    fn fusable_reduction(&self, root: &Node, output: Option<&RawArray>) -> Option<*const Node> {
        let is_reduction = |node: &Node| matches!(node.kind, Kind::Reduce(_));
        let shape = output.map_or(root.shape(), RawArray::shape);
        let outermost: Vec<&Node> = match self.device.as_gpu() {
            Some(_) => root.descendants_while(|node| !is_reduction(node)),
            None => vec![root],
        };
        let reductions: Vec<&Node> = outermost.into_iter().filter(|node| is_reduction(node)).collect();
        let below =
            |node: &Node, is_sought: &dyn Fn(&Node) -> bool| node.operands[0].descendants().into_iter().any(is_sought);
        let fusable = reductions.iter().find(|&&node| {
            node.shape() == shape
                && !below(node, &|inner| matches!(inner.kind, Kind::Target))
                && !reductions.iter().any(|other| below(other, &|inner| std::ptr::eq(inner, node)))
        });
        fusable.map(|&node| std::ptr::from_ref(node))
    }

    /// `node` over the replacements of its operands, of which some are evaluated if one kernel could not take them.
    fn rebuild(&self, node: &Arc<Node>, output: Option<&RawArray>) -> Result<Arc<Node>> {
        if matches!(node.kind, Kind::Target) {
            return Err(Error::invalid("the argument of an `update` closure is used outside of that update"));
        }
        if node.operands.is_empty() {
            return Ok(node.clone());
        }
        let mut operands: Vec<Arc<Node>> =
            node.operands.iter().filter_map(|operand| self.replacement(operand)).collect();
        loop {
            let new = Node::new(node.kind.clone(), node.dtype, operands.clone());
            let is_computed = |operand: &&mut Arc<Node>| !operand.operands.is_empty();
            let must_cut = self.is_host_cast(&new) || self.binds_too_many(&new, output);
            match operands
                .iter_mut()
                .filter(is_computed)
                .max_by_key(|operand| must_cut.then(|| operand.arrays().count()))
            {
                Some(operand) if must_cut => *operand = Node::array(self.run_new(operand)?),
                _ => return Ok(new),
            }
        }
    }

    fn binds_too_many(&self, node: &Node, output: Option<&RawArray>) -> bool {
        let Some(gpu) = self.device.as_gpu() else { return false };
        let segments =
            |len: usize, size: usize| GpuBuffer::segment_count(len.saturating_mul(size) as u64, gpu.limits());
        let mut mirrors: Vec<_> = node.arrays().map(|array| &array.mirror).collect();
        mirrors.sort_by_key(|mirror| Arc::as_ptr(mirror));
        mirrors.dedup_by_key(|mirror| Arc::as_ptr(mirror));
        let read: u64 = mirrors.iter().map(|mirror| segments(mirror.len(), mirror.dtype().size())).sum();
        let own = segments(node.shape().iter().fold(1, |len, &axis| axis.saturating_mul(len)), node.dtype.size());
        let written = output.map_or(own, |output| own.max(segments(output.mirror.len(), output.dtype().size())));
        // One more is for a reduction's partial results.
        read + written + 1 > gpu.limits().bindings.into()
    }

    /// Whether `node` only moves or converts elements of a type that the GPU lacks.
    fn is_host_cast(&self, node: &Node) -> bool {
        let is_lacking = |node: &Node| node.dtype.wgsl().is_err();
        let is_cast = matches!(node.kind, Kind::Apply(Op::Cast));
        self.device.as_gpu().is_some() && is_cast && (is_lacking(node) || is_lacking(&node.operands[0]))
    }

    fn pass(&self, root: &Node, shape: &[usize]) -> Result<Pass> {
        let reduction = root.descendants().into_iter().find_map(|node| match &node.kind {
            Kind::Reduce(reduction) => Some(ReduceProgram::new(node, reduction)),
            _ => None,
        });
        let is_host_copy = root.operands.is_empty() && root.dtype.wgsl().is_err();
        let on_host = self.device.as_gpu().is_none() || is_host_copy || self.is_host_cast(root);
        Ok(Pass { program: Program::new(root, shape)?, reduction: reduction.transpose()?, on_host })
    }

    fn run_new(&self, root: &Node) -> Result<RawArray> {
        let pass = self.pass(root, root.shape())?;
        let sequence = match &pass.reduction {
            Some(reduction) => reduction.result_fastest_first(),
            None => pass.program.fastest_first(root.shape()),
        };
        let layout = Layout::packed_in_sequence(root.shape(), &sequence)?;
        let output = RawArray::zeros(root.dtype, layout, self.placement.0.clone())?;
        self.run(&pass, &output)?;
        Ok(output)
    }

    fn run(&self, pass: &Pass, output: &RawArray) -> Result<()> {
        match (&pass.reduction, self.device.as_gpu().filter(|_| !pass.on_host)) {
            _ if output.layout.len() == 0 => Ok(()),
            (None, None) => cpu::map(&pass.program, output),
            (Some(reduction), None) => cpu::reduce(reduction, output),
            (None, Some(gpu)) => gpu::map(&self.device, gpu, &pass.program, output),
            (Some(reduction), Some(gpu)) => gpu::reduce(&self.device, gpu, reduction, &pass.program, output),
        }
    }
}
