//! A buffer as the CPU side of a user's kernel sees it when it asks for *records*: a slice of a Rust type that stands for the
//! buffer's vectors or structs.

use std::any::type_name;

use bytemuck::Pod;

use super::{CpuLaunch, threads};
use crate::array::{Coverage, RawRef};
use crate::ops::custom::interface::{Role, Slot};
use crate::{Error, Result};

impl<'a> CpuLaunch<'a> {
    /// The read-only buffer `name` as a slice, which has the same indices as the buffer has in WGSL.
    ///
    /// `R` stands for the buffer's element, such as `[f32; 4]` for a `vec4<f32>`, or a `#[repr(C)]` struct with WGSL's padding
    /// that derives `Pod` from the bytemuck crate. Only its size can be checked.
    ///
    /// # Errors
    /// If the kernel declares no read-only buffer of that name, `R` has another size than the buffer's element or is aligned more
    /// strictly than the array's memory, or the array is a view of a part.
    pub fn read_records<R: Pod>(&self, name: &str) -> Result<&'a [R]> {
        let (slot, array) = self.readable(name)?;
        self.check_records(slot, array, size_of::<R>(), type_name::<R>())?;
        // SAFETY: the storage has that many bytes, which are neither written nor freed while the array is borrowed.
        let bytes = unsafe { std::slice::from_raw_parts(array.mirror().host()?, array.mirror().bytes()) };
        bytemuck::try_cast_slice(bytes).map_err(|_| self.misaligned(slot, type_name::<R>()))
    }

    /// Takes the writable buffer `name` as a slice, as [`read_records`](Self::read_records) gives a read-only one. It can be taken
    /// once in a launch.
    ///
    /// # Errors
    /// If the kernel declares no writable buffer of that name, it has been taken already, `R` has another size than the buffer's
    /// element or is aligned more strictly than the array's memory, or the array is a view of a part.
    pub fn write_records<R: Pod>(&self, name: &str) -> Result<&'a mut [R]> {
        let (slot, array) = self.take(name, None)?;
        self.records_of(slot, array)
    }

    /// Calls `visit` with the number and the value of every element of the writable buffer `name`, on all threads and in no
    /// particular order. `R` is as for [`read_records`](Self::read_records).
    ///
    /// # Errors
    /// If [`write_records`](Self::write_records) would fail.
    pub fn for_each_record<R: Pod + Send>(&self, name: &str, visit: impl Fn(usize, &mut R) + Sync) -> Result<()> {
        let (slot, mut array) = self.lock(name, None)?;
        let array = array.as_mut().expect("a locked array has not been taken");
        threads::for_each_record(self.records_of(slot, array)?, visit);
        Ok(())
    }

    fn records_of<'r, R: Pod>(&self, slot: &Slot, array: &'r mut RawRef) -> Result<&'r mut [R]> {
        self.check_records(slot, array, size_of::<R>(), type_name::<R>())?;
        let len = array.mirror().bytes();
        // SAFETY: the storage has that many bytes, which nothing else can reach while the array is borrowed exclusively.
        let bytes = unsafe { std::slice::from_raw_parts_mut(array.host_for_writing(Coverage::Keep)?, len) };
        bytemuck::try_cast_slice_mut(bytes).map_err(|_| self.misaligned(slot, type_name::<R>()))
    }

    /// Refuses to take `array` as a slice of the Rust type `name`, which has `bytes`, unless the buffer `slot` is just that.
    fn check_records(&self, slot: &Slot, array: &RawRef, bytes: usize, name: &str) -> Result<()> {
        let (declared_bytes, declared) = match &slot.role {
            Role::Buffer { dtype, .. } => (dtype.size(), format!("WGSL's {dtype} takes {} bytes", dtype.size())),
            Role::Records { record, .. } => (record.bytes, record.to_string()),
            _ => return Err(self.error(slot, "is a texture, so the CPU side takes it as an array")),
        };
        if bytes != declared_bytes {
            return Err(self.error(slot, &format!("is asked for as {name}, which has {bytes} bytes, but {declared}")));
        }
        if !array.is_whole() || !array.mirror().bytes().is_multiple_of(bytes) {
            let reason = format!("is given a part of an array, or of a {name}, so the CPU side takes it as an array");
            return Err(self.error(slot, &reason));
        }
        Ok(())
    }

    fn misaligned(&self, slot: &Slot, name: &str) -> Error {
        self.error(slot, &format!("is given memory that is not aligned for {name}"))
    }
}
