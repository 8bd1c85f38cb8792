//! What has been given for one launch of a user's kernel, and its pairing by name with the *slots* that the kernel declares.

use std::any::TypeId;
use std::fmt::Display;

use super::Kernel;
use super::interface::{Role, Slot};
use crate::array::RawRef;
use crate::layout::Layout;
use crate::ops::Sampler;
use crate::{Error, SyncSource};

/// All that the caller has given for one launch of `kernel`.
pub(super) struct Arguments<'a> {
    pub kernel: &'a Kernel,
    /// Each argument, with the name of the slot that it is for.
    pub named: Vec<(&'a str, Argument<'a>)>,
    pub parameters: Option<GivenParameters>,
}

/// What the caller has given for one slot.
pub(super) enum Argument<'a> {
    Read(&'a RawRef),
    /// An array to read as a texture of four channels.
    ReadRgba(&'a RawRef),
    Write(&'a mut RawRef),
    Sampler(Sampler),
    /// Where the arrays of a pack lie.
    Layouts(Vec<Layout>),
}

/// The value for the kernel's uniform.
pub(super) struct GivenParameters {
    pub bytes: Vec<u8>,
    /// The name of the value's type, as `std::any::type_name` gives it.
    pub rust_type: &'static str,
    pub type_id: TypeId,
}

impl Argument<'_> {
    /// The array, if the argument is one.
    pub fn array(&self) -> Option<&RawRef> {
        match self {
            Self::Read(array) | Self::ReadRgba(array) => Some(array),
            Self::Write(array) => Some(array),
            Self::Sampler(_) | Self::Layouts(_) => None,
        }
    }
}

impl<'a> Arguments<'a> {
    /// The argument for the slot called `name`.
    pub fn get(&self, name: &str) -> Option<&Argument<'a>> {
        let (_, argument) = self.named.iter().find(|(given, _)| *given == name)?;
        Some(argument)
    }

    /// Each slot that has an argument, with that argument, in the order of the declarations.
    pub fn by_slot(&self) -> impl Iterator<Item = (&Slot, &Argument<'a>)> {
        self.kernel.interface.slots.iter().filter_map(|slot| Some((slot, self.get(&slot.name)?)))
    }

    /// Each slot that is given an array, with that array.
    pub fn arrays(&self) -> impl Iterator<Item = (&Slot, &RawRef)> {
        self.by_slot().filter_map(|(slot, argument)| Some((slot, argument.array()?)))
    }

    /// Makes the copy that the kernel wrote the only current one, in each array that it may write.
    pub fn mark_written(&mut self) {
        for slot in self.kernel.interface.slots.iter().filter(|slot| slot.role.writes()) {
            let given = self.named.iter_mut().find(|(name, _)| *name == slot.name);
            if let Some((_, Argument::Write(array))) = given {
                let is_texture = matches!(slot.role, Role::Texture { .. });
                array.written_on_device(if is_texture { SyncSource::Texture } else { SyncSource::Buffer });
            }
        }
    }

    /// An error that points at the declaration of `slot`. Its message is the slot's name and then `reason`.
    pub fn slot_error(&self, slot: &Slot, reason: impl Display) -> Error {
        self.kernel.code.error([slot.span], format!("'{}' {reason}", slot.name))
    }

    /// An error that points at the kernel's entry point.
    pub fn entry_error(&self, reason: impl Into<String>) -> Error {
        self.kernel.code.error([self.kernel.interface.entry], reason)
    }
}
