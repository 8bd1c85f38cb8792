//! What the CPU side of a user's kernel is given: the arguments of one launch, by name and with their types checked.

mod packs;
mod records;
mod threads;

use std::any::{TypeId, type_name};

use parking_lot::{Mutex, MutexGuard};

use super::Kernel;
use super::arguments::{Argument, Arguments, GivenParameters};
use super::interface::Slot;
use crate::array::RawRef;
use crate::layout::Layout;
use crate::ops::Sampler;
use crate::{ArrayRef, DType, Element, Error, Result};

/// One launch of a kernel, as its [CPU side](Kernel::with_cpu_side) sees it.
///
/// Arguments go by their names in the WGSL. An array is the view that the caller gave, with its own shape and indices, whether it
/// is declared as a buffer or as a texture. The declaration also decides whether it is read or written here.
///
/// | to | use |
/// | --- | --- |
/// | compute each element of an array, on all threads | [`for_each`](Self::for_each) |
/// | use expressions and other operations, or loops of your own | [`read`](Self::read) and [`write`](Self::write) |
/// | take a buffer as vectors or structs | [`for_each_record`](Self::for_each_record), [`read_records`](Self::read_records) and [`write_records`](Self::write_records) |
/// | take the arrays of a [`Pack`](crate::ops::Pack) | [`read_pack`](Self::read_pack) and [`write_pack`](Self::write_pack) |
pub struct CpuLaunch<'a> {
    kernel: &'a Kernel,
    arguments: Vec<(&'a Slot, Given<'a>)>,
    parameters: Option<GivenParameters>,
    invocations: [usize; 3],
}

/// The argument for one slot.
enum Given<'a> {
    Readable(&'a RawRef),
    Writable(Writable<'a>),
    Sampler(Sampler),
    /// The layouts of a pack's arrays, each from its own first element.
    Layouts(Vec<Layout>),
}

/// An array that may be written, until the closure takes it for good.
type Writable<'a> = Mutex<Option<&'a mut RawRef>>;

impl<'a> CpuLaunch<'a> {
    /// Sorts `arguments`, which have been checked, by what the kernel may do with them.
    pub(super) fn new(arguments: Arguments<'a>, counts: &[usize]) -> Result<Self> {
        let Arguments { kernel, named, parameters } = arguments;
        let mut arguments = Vec::new();
        for (name, argument) in named {
            let slot = kernel.interface.slots.iter().find(|slot| slot.name == name).expect("the names were checked");
            let given = match argument {
                Argument::Write(array) if slot.role.writes() => Given::Writable(Mutex::new(Some(array))),
                Argument::Write(array) => Given::Readable(array),
                Argument::Read(array) | Argument::ReadRgba(array) => Given::Readable(array),
                Argument::Sampler(sampler) => Given::Sampler(sampler),
                Argument::Layouts(layouts) => Given::Layouts(packs::without_offsets(&layouts)?),
            };
            arguments.push((slot, given));
        }

        let mut invocations = [1; 3];
        invocations[..counts.len()].copy_from_slice(counts);
        Ok(Self { kernel, arguments, parameters, invocations })
    }

    /// The invocations along x, y and z that [`run`](crate::ops::Launch::run) was given, with 1 for a dimension that it left out.
    /// They are not rounded up to whole workgroups.
    pub fn invocations(&self) -> [usize; 3] {
        self.invocations
    }

    /// The value that was given for the kernel's uniform.
    ///
    /// # Errors
    /// If the kernel has no uniform, or the value was given as another type than `P`.
    pub fn parameters<P: bytemuck::NoUninit + Send>(&self) -> Result<P> {
        let bytes = self.parameter_bytes(TypeId::of::<P>(), type_name::<P>())?;
        // SAFETY: these are the bytes of a value of this very type, which is `Copy` and `Send`.
        Ok(unsafe { bytes.as_ptr().cast::<P>().read_unaligned() })
    }

    /// The sampler `name`, which [samples](Sampler::sample) an array at coordinates in pixels.
    ///
    /// # Errors
    /// If the kernel declares no sampler of that name.
    pub fn sampler(&self, name: &str) -> Result<Sampler> {
        match self.find(name)? {
            (_, Given::Sampler(sampler)) => Ok(*sampler),
            (slot, _) => Err(self.error(slot, "is not a sampler")),
        }
    }

    /// The array `name`, which the kernel declares as read-only. [`host`](ArrayRef::host) gives its elements by their indices.
    ///
    /// # Errors
    /// If the kernel declares no read-only array of that name, or its elements are not of type `T`.
    pub fn read<T: Element>(&self, name: &str) -> Result<&'a ArrayRef<T>> {
        let (slot, array) = self.readable(name)?;
        self.check_type(slot, array, T::DTYPE)?;
        Ok(array.typed())
    }

    /// Takes the array `name`, which the kernel may write and read. It can be taken once in a launch.
    ///
    /// # Errors
    /// If the kernel declares no writable array of that name, its elements are not of type `T`, or it has been taken already.
    pub fn write<T: Element>(&self, name: &str) -> Result<&'a mut ArrayRef<T>> {
        let (_, array) = self.take(name, Some(T::DTYPE))?;
        Ok(array.typed_mut())
    }

    /// Calls `visit` with the indices and the value of every element of the writable array `name`, on all threads and in no
    /// particular order. The number of [invocations](Self::invocations) plays no part.
    ///
    /// # Errors
    /// If [`write`](Self::write) would fail, or the host has no memory for the array.
    pub fn for_each<T: Element>(&self, name: &str, visit: impl Fn(&[usize], &mut T) + Sync) -> Result<()> {
        let (_, mut array) = self.lock(name, Some(T::DTYPE))?;
        let array = array.as_mut().expect("a locked array has not been taken");
        threads::for_each_element(array.typed_mut().host_mut()?, visit);
        Ok(())
    }
}

/// Finding arguments, without their types.
impl<'a> CpuLaunch<'a> {
    fn find(&self, name: &str) -> Result<(&'a Slot, &Given<'a>)> {
        match self.arguments.iter().find(|(slot, _)| slot.name == name) {
            Some((slot, given)) => Ok((slot, given)),
            None => {
                Err(self.entry_error(format!("the CPU side asks for '{name}', which is no binding of this kernel")))
            }
        }
    }

    fn readable(&self, name: &str) -> Result<(&'a Slot, &'a RawRef)> {
        match self.find(name)? {
            (slot, Given::Readable(array)) => Ok((slot, array)),
            (slot, Given::Writable(_)) => {
                Err(self.error(slot, "may be written, so the CPU side takes it with `write`"))
            }
            (slot, _) => Err(self.error(slot, "is not an array")),
        }
    }

    /// Borrows the writable array `name`, which is then `Some`. If a `dtype` is given, the array must have it.
    fn lock(&self, name: &str, dtype: Option<DType>) -> Result<(&'a Slot, MutexGuard<'_, Option<&'a mut RawRef>>)> {
        let (slot, writable) = match self.find(name)? {
            (slot, Given::Writable(writable)) => (slot, writable),
            (slot, Given::Readable(_)) => return Err(self.error(slot, "is read-only, so the CPU side cannot write it")),
            (slot, _) => return Err(self.error(slot, "is not an array")),
        };

        let is_taken = || self.error(slot, "has been taken already by the CPU side");
        let guard = writable.try_lock().ok_or_else(is_taken)?;
        let array = guard.as_deref().ok_or_else(is_taken)?;
        if let Some(dtype) = dtype {
            self.check_type(slot, array, dtype)?;
        }
        Ok((slot, guard))
    }

    /// Takes the writable array `name` for the rest of the launch. If a `dtype` is given, the array must have it.
    fn take(&self, name: &str, dtype: Option<DType>) -> Result<(&'a Slot, &'a mut RawRef)> {
        let (slot, mut array) = self.lock(name, dtype)?;
        Ok((slot, array.take().expect("a locked array has not been taken")))
    }

    fn check_type(&self, slot: &Slot, array: &RawRef, wanted: DType) -> Result<()> {
        if array.dtype() == wanted {
            return Ok(());
        }
        Err(self.error(slot, &format!("is given an array of {}, and the CPU side asks for {wanted}", array.dtype())))
    }

    /// The bytes of the parameters, if they were given as the type `wanted`, which is called `name`.
    fn parameter_bytes(&self, wanted: TypeId, name: &str) -> Result<&[u8]> {
        match &self.parameters {
            Some(given) if given.type_id == wanted => Ok(&given.bytes),
            Some(given) => Err(self.entry_error(format!(
                "the parameters are given as {}, and the CPU side asks for {name}",
                given.rust_type
            ))),
            None => Err(self.entry_error("the CPU side asks for parameters, but there is no uniform".into())),
        }
    }

    /// An error that points at the declaration of `slot`. Its message is the slot's name and then `reason`.
    fn error(&self, slot: &Slot, reason: &str) -> Error {
        self.kernel.code.error([slot.span], format!("'{}' {reason}", slot.name))
    }

    /// An error that points at the kernel's entry point.
    fn entry_error(&self, reason: String) -> Error {
        self.kernel.code.error([self.kernel.interface.entry], reason)
    }
}

impl std::fmt::Debug for CpuLaunch<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "launch of {:?} invocations of the {:?}", self.invocations, self.kernel)
    }
}
