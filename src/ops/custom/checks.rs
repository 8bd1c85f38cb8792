//! Checks a launch's arguments against the *slots* that a user's kernel declares, before anything is moved or queued.

use super::arguments::{Argument, Arguments, GivenParameters};
use super::interface::{Role, Slot};
use super::layouts::LayoutUse;
use crate::array::RawRef;
use crate::layout::Layout;
use crate::{DType, Error, Result};

impl Arguments<'_> {
    /// Fails unless each slot has one argument, which suits it, and there are no others.
    pub fn check(&self) -> Result<()> {
        self.check_names()?;
        for (slot, argument) in self.by_slot() {
            self.check_argument(slot, argument)?;
        }
        for (slot, array) in self.arrays() {
            self.check_layout(slot, array)?;
        }
        Ok(())
    }

    /// Checks that slots and arguments pair up, and that the parameters suit the uniform.
    fn check_names(&self) -> Result<()> {
        let slots = &self.kernel.interface.slots;
        for (name, _) in &self.named {
            if !slots.iter().any(|slot| slot.name == *name) {
                return Err(self.entry_error(format!("there is no binding '{name}' in this {:?}", self.kernel)));
            }
        }

        let mut unused_parameters = self.parameters.as_ref();
        for slot in slots {
            let times_given = self.named.iter().filter(|(name, _)| *name == slot.name).count();
            if times_given > 1 {
                return Err(self.slot_error(slot, "is given twice"));
            }
            if times_given == 0 {
                let Role::Parameters { bytes, scalar } = slot.role else {
                    return Err(self.slot_error(slot, "is not given"));
                };
                let Some(given) = unused_parameters.take() else {
                    return Err(self.slot_error(slot, "needs `parameters`"));
                };
                self.check_parameters(slot, bytes, scalar, given)?;
            }
        }

        if unused_parameters.is_some() {
            return Err(self.entry_error("parameters are given, but there is no uniform"));
        }
        Ok(())
    }

    /// Checks what is `given` for a uniform of `bytes`, whose numbers have the type `scalar` unless it is a struct.
    fn check_parameters(
        &self,
        slot: &Slot,
        bytes: usize,
        scalar: Option<DType>,
        given: &GivenParameters,
    ) -> Result<()> {
        if is_wrong_number(given.rust_type, scalar) {
            let reason = format!("cannot take {}; give literals a suffix, as in 2.0f32", given.rust_type);
            return Err(self.slot_error(slot, reason));
        }
        if given.bytes.len() != bytes {
            return Err(
                self.slot_error(slot, format!("has {bytes} bytes, but the parameters have {}", given.bytes.len()))
            );
        }
        Ok(())
    }

    /// Checks that `argument` is the sort of thing that `slot` is declared as, and suits it.
    fn check_argument(&self, slot: &Slot, argument: &Argument) -> Result<()> {
        let takes_array = match slot.role {
            Role::Buffer { .. } | Role::Records { .. } => !matches!(argument, Argument::ReadRgba(_)),
            Role::Texture { .. } => true,
            _ => false,
        };
        if takes_array && let Some(array) = argument.array() {
            self.check_device(slot, array)?;
            self.check_type(slot, array)?;
            if slot.role.writes() && !matches!(argument, Argument::Write(_)) {
                return Err(self.slot_error(slot, "may be written, so give it with `write`"));
            }
            if slot.role.writes() {
                array.check_writable()?;
            }
            return self.seen_layout(slot, array).map(drop);
        }

        match (&slot.role, argument) {
            (Role::Sampler, Argument::Sampler(sampler)) if !sampler.has_hardware_border() => {
                Err(self.slot_error(slot, "cannot have a zero border or a mirror border"))
            }
            (Role::Sampler, Argument::Sampler(_)) | (Role::Layouts, Argument::Layouts(_)) => Ok(()),
            _ => Err(self.slot_error(slot, "is given something of another kind than it is declared as")),
        }
    }

    /// Refuses an `array` that is on a GPU other than the kernel's device.
    fn check_device(&self, slot: &Slot, array: &RawRef) -> Result<()> {
        let Some(device) = array.mirror().device() else { return Ok(()) };
        if device.as_gpu().is_none() || device == self.kernel.device {
            return Ok(());
        }
        if self.kernel.device.as_gpu().is_none() {
            let reason = format!("is on {device}, and the kernel on the CPU; make it for that GPU, or move the array");
            return Err(self.slot_error(slot, reason));
        }
        Err(Error::DeviceMismatch { first: self.kernel.device.to_string(), second: device.to_string() })
    }

    /// Whether the kernel finds the elements of `slot` through their layout, and so copes with any strides.
    fn finds_positions(&self, slot: &Slot) -> bool {
        self.kernel.code.arrays.iter().any(|array| array.name == slot.name && array.layout_use == LayoutUse::Positions)
    }

    /// Refuses a view, or an array of another order than its fellows, if the kernel ignores its strides. Such a kernel would
    /// silently pair the wrong elements.
    fn check_layout(&self, slot: &Slot, array: &RawRef) -> Result<()> {
        if self.finds_positions(slot) || array.layout().len() == 0 {
            return Ok(());
        }
        let refuse = |fault: &str, remedy: &str| {
            let reason = format!("{fault}; {remedy}, or index it with `position(layouts.{}, i)`", slot.name);
            Err(self.slot_error(slot, reason))
        };

        if !array.is_whole() {
            let remedy = "copy it with `to_order`, in the order of any other array of its shape";
            return refuse("is given a view that is not its whole array", remedy);
        }
        let seen = self.seen_layout(slot, array)?;
        for (other_slot, other) in self.arrays() {
            if self.finds_positions(other_slot) || !other.is_whole() {
                continue;
            }
            if differ_only_in_order(array.layout(), other.layout())
                || differ_only_in_order(&seen, &self.seen_layout(other_slot, other)?)
            {
                let fault = format!("has the shape of '{}' but another memory order", other_slot.name);
                return refuse(&fault, "call `to_order(Order::RowMajor)` on both");
            }
        }
        Ok(())
    }
}

/// Whether `a` and `b` have one shape but not one layout. The strides of axes of length 1 do not matter.
fn differ_only_in_order(a: &Layout, b: &Layout) -> bool {
    a.shape() == b.shape() && a.clone().squeeze() != b.clone().squeeze()
}

/// Whether `rust_type` is a number, or an array of them, that WGSL lacks or that is not the uniform's `scalar`. Unsuffixed
/// literals are `i32` and `f64`, whose bits would otherwise pass for something else.
fn is_wrong_number(rust_type: &str, scalar: Option<DType>) -> bool {
    // Of an array such as `[[f32; 2]; 2]`, this leaves `f32`.
    let element = rust_type.trim_start_matches('[').split(';').next();
    match element {
        Some("f64" | "i64" | "u64" | "isize" | "usize") => true,
        Some(number @ ("f32" | "i32" | "u32")) => scalar.is_some_and(|scalar| scalar.to_string() != number),
        _ => false,
    }
}
