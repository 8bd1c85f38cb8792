//! Where evaluation starts: checks expressions, finds their device, and takes the short way if a GPU has run their like before.

use std::slice;
use std::sync::Arc;

use smallvec::SmallVec;

use super::listing::{Listing, Target};
use super::node::Node;
use super::output::as_output;
use super::scheduler::Scheduler;
use super::{gpu, shorten, upper_bound};
use crate::array::{Placement, RawArray, RawCell, RawRef};
use crate::layout::Layout;
use crate::{Device, Result};

/// Writes each of `values` to its output, as if all were computed first. `targets` are the arrays that are updated in place.
pub(super) fn assign(values: &[Arc<Node>], outputs: &[RawCell], targets: &[Target]) -> Result<()> {
    for value in values {
        value.checked_shape()?;
    }
    for output in outputs {
        output.check_writable()?;
    }
    if values.iter().any(|value| shorten::is_needed(value)) {
        return assign(&shortened(values, outputs, targets, None)?, outputs, &[]);
    }

    let bounds: SmallVec<[Option<u32>; 8]> = values.iter().map(|value| upper_bound::of(value)).collect();
    assign_short(values, outputs, targets)?;
    for (output, bound) in outputs.iter().zip(bounds) {
        if let Some(bound) = bound {
            output.remember_upper_bound(bound);
        }
    }
    Ok(())
}

/// Writes each of the checked and short `values` to its output.
fn assign_short(values: &[Arc<Node>], outputs: &[RawCell], targets: &[Target]) -> Result<()> {
    let listing = Listing::new(values, outputs, targets)?;
    let placement = listing.placement()?;
    if let Some(device) = &placement.0
        && gpu::launch_if_known(device, &listing)?
    {
        return Ok(());
    }

    let mut scheduler = Scheduler::new(placement.device(), placement);
    for target in targets {
        // SAFETY: the scheduler, which alone has the node, ends with this function.
        let old_value = unsafe { Node::borrowing(target.array.view()) };
        scheduler.replace(target.node.clone(), old_value);
    }
    scheduler.assign(values, outputs)
}

/// Evaluates `value` into a new array, whose memory order follows the operands'. A `device` counts as that of one more operand.
pub(super) fn evaluate(value: &Arc<Node>, device: Option<&Device>) -> Result<RawArray> {
    value.checked_shape()?;
    if shorten::is_needed(value) {
        return evaluate(&shortened(slice::from_ref(value), &[], &[], device)?[0], device);
    }

    let listing = Listing::of_value(value)?;
    evaluate_listed(value, &listing, listing.placement()?.with(device.cloned())?)
}

/// Evaluates a checked and short `value`, whose listing this is, into a new array with this `placement`.
fn evaluate_listed(value: &Arc<Node>, listing: &Listing, placement: Placement) -> Result<RawArray> {
    let device = placement.device();
    // A GPU remembers the layout that it chose for the result of a like expression.
    if let Some(gpu) = device.as_gpu()
        && let Some(layout) = gpu.launches().get::<Layout>(&listing.signature)
    {
        let mut output = RawArray::zeros(value.dtype, Layout::clone(&layout), placement.0)?;
        assign(slice::from_ref(value), &[as_output(&mut output)], &[])?;
        return Ok(output);
    }

    let output = Scheduler::new(device, placement).evaluate(value)?;
    if let Some(bound) = upper_bound::of(value) {
        output.remember_upper_bound(bound);
    }
    Ok(output)
}

/// Evaluates the earlier parts of very long `values`, all on the device that the whole is for, and returns what is left to do.
fn shortened(
    values: &[Arc<Node>],
    outputs: &[RawCell],
    targets: &[Target],
    device: Option<&Device>,
) -> Result<Vec<Arc<Node>>> {
    let read = values.iter().flat_map(|value| value.arrays());
    let updated = targets.iter().map(|target| target.array.array());
    let written = outputs.iter().map(|output| output.array());
    let placement = Placement::of(read.chain(updated).chain(written))?.with(device.cloned())?;

    shorten::shorten(values, targets, &|part| evaluate_listed(part, &Listing::of_value(part)?, placement.clone()))
}

/// Writes `array` to `output`, cast to the type of that.
pub(crate) fn convert(array: &RawRef, output: &mut RawRef) -> Result<()> {
    // SAFETY: the node is dropped at the end of this function.
    let value = unsafe { Node::borrowing(array.view()) }.cast(output.dtype());
    assign(&[value], &[as_output(output)], &[])
}

/// Copies `array` to `copy` where its data are, so that reading it takes no transfer.
pub(super) fn copy(array: &RawRef, copy: &mut RawRef) -> Result<()> {
    let placement = Placement(array.mirror().device());
    let device = match array.mirror().current_holder() {
        Some(holder) if placement.0.as_ref() == Some(&holder) => holder,
        _ => Device::cpu(),
    };
    // SAFETY: the node is dropped at the end of this function.
    let value = unsafe { Node::borrowing(array.view()) };
    Scheduler::new(device, placement).run(&value, as_output(copy))?;
    copy.inherit_upper_bound(array);
    Ok(())
}
