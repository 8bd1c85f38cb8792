//! What owned arrays and views have in common.

use std::marker::PhantomData;

use super::host_memory::Access;
use super::{Coverage, Element, HostView, HostViewMut, RawRef, SyncSource};
use crate::layout::Extents;
use crate::{Device, Error, Order, Result};

/// An array of this size is downloaded as quickly as one of its elements, and the host then has the others too.
const MOST_BYTES_READ_WHOLE: usize = 1 << 10;

/// A borrowed array: what `[T]` is to `Vec<T>`.
///
/// [`NDArray`](crate::NDArray), [`View`](crate::View) and [`ViewMut`](crate::ViewMut) all dereference to it, so a function that takes
/// `&ArrayRef<T>` or `&mut ArrayRef<T>` takes any of them. Most methods of arrays are here.
#[repr(transparent)]
pub struct ArrayRef<T> {
    element: PhantomData<T>,
    raw: RawRef,
}

impl RawRef {
    /// The array with its element type. Panics if that is not `T`.
    pub fn typed<T: Element>(&self) -> &ArrayRef<T> {
        assert_eq!(self.dtype(), T::DTYPE);
        // SAFETY: the type was just checked.
        unsafe { ArrayRef::from_raw_ref(self) }
    }

    /// The array with its element type, for writing. Panics if that is not `T`.
    pub fn typed_mut<T: Element>(&mut self) -> &mut ArrayRef<T> {
        assert_eq!(self.dtype(), T::DTYPE);
        // SAFETY: the type was just checked.
        unsafe { ArrayRef::from_raw_mut(self) }
    }
}

impl<T: Element> ArrayRef<T> {
    /// Gives `raw` its element type, without a check.
    ///
    /// # Safety
    /// The elements of `raw` are of type `T`.
    pub(super) unsafe fn from_raw_ref(raw: &RawRef) -> &Self {
        // SAFETY: `Self` is a transparent wrapper of `RawRef`.
        unsafe { &*(std::ptr::from_ref(raw) as *const Self) }
    }

    /// Gives `raw` its element type for writing, without a check.
    ///
    /// # Safety
    /// The elements of `raw` are of type `T`.
    pub(super) unsafe fn from_raw_mut(raw: &mut RawRef) -> &mut Self {
        // SAFETY: `Self` is a transparent wrapper of `RawRef`.
        unsafe { &mut *(std::ptr::from_mut(raw) as *mut Self) }
    }

    /// The array without its element type, as a kernel's input.
    pub(crate) fn raw(&self) -> &RawRef {
        &self.raw
    }

    /// The array without its element type, as a kernel's output.
    pub(crate) fn raw_mut(&mut self) -> &mut RawRef {
        &mut self.raw
    }

    /// The length of each axis.
    pub fn shape(&self) -> &[usize] {
        self.raw.shape()
    }

    /// The distance in elements between neighbours along each axis.
    pub fn strides(&self) -> &[isize] {
        self.raw.layout().strides()
    }

    /// The number of axes.
    pub fn rank(&self) -> usize {
        self.shape().len()
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        self.raw.layout().len()
    }

    /// Whether an axis has length 0.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Whether the elements lie without gaps in `order`.
    pub fn is_packed(&self, order: Order) -> bool {
        self.raw.layout().is_packed(order)
    }

    /// The device that the array was placed on, by [`on`](crate::NDArray::on) or as the result of an operation there.
    pub fn device(&self) -> Option<Device> {
        self.raw.mirror().device()
    }

    /// Whether the memory belongs to [another owner](crate::NDArray::from_owner), who gave it only for reading. Writing to such an
    /// array is an error.
    pub fn is_read_only(&self) -> bool {
        self.raw.mirror().access() == Access::ReadOnly
    }

    /// The array's device, if that is a GPU.
    pub(super) fn gpu(&self) -> Option<Device> {
        self.device().filter(|device| device.as_gpu().is_some())
    }

    /// The elements on the host, downloaded first if the host's copy is stale.
    ///
    /// ```
    /// let a = larmor::NDArray::from_vec([2, 2], vec![1, 2, 3, 4])?;
    /// assert_eq!(a.host()?[[1, 0]], 3);
    /// # Ok::<(), larmor::Error>(())
    /// ```
    ///
    /// No write can make the view stale while it lives:
    ///
    /// ```compile_fail,E0502
    /// # use larmor::{Complex32, NDArray, ops::Fft};
    /// let mut a = NDArray::<Complex32>::zeros([4])?;
    /// let host = a.host()?;
    /// Fft::forward(&[0]).apply_in_place(&mut a)?;
    /// println!("{}", host[[0]]);
    /// # Ok::<(), larmor::Error>(())
    /// ```
    ///
    /// # Errors
    /// If the host has no memory for the elements, or the download fails.
    pub fn host(&self) -> Result<HostView<'_, T>> {
        let start = self.raw.mirror().host()?;
        // SAFETY: the mirror holds that many `T`, and neither writes nor frees them while `self` is borrowed.
        let storage = unsafe { std::slice::from_raw_parts(start.cast(), self.raw.mirror().len()) };
        Ok(HostView::new(storage, self.raw.layout()))
    }

    /// The elements on the host, for writing. The device's copies become stale.
    ///
    /// # Errors
    /// If the array is [read-only](Self::is_read_only), the host has no memory for the elements, or the download fails.
    pub fn host_mut(&mut self) -> Result<HostViewMut<'_, T>> {
        let start = self.raw.host_for_writing(Coverage::Keep)?;
        // SAFETY: the mirror holds that many `T`, which nothing else can reach while `self` is borrowed exclusively.
        let storage = unsafe { std::slice::from_raw_parts_mut(start.cast(), self.raw.mirror().len()) };
        Ok(HostViewMut::new(storage, self.raw.layout()))
    }

    /// A copy of the elements in row-major order of their indices, whatever their order in memory.
    ///
    /// # Errors
    /// If the host has no memory for the elements, or the download fails.
    pub fn to_vec(&self) -> Result<Vec<T>> {
        self.host()?.collect_in(Order::RowMajor)
    }

    /// The one element of a scalar, such as a reduction over all axes gives, or of a view that has only one. It is read as
    /// [`get`](Self::get) reads it.
    ///
    /// # Errors
    /// If the array has more or fewer than one element, or the download fails.
    pub fn item(&self) -> Result<T> {
        if self.len() != 1 {
            return Err(Error::shape_mismatch("item", self.shape(), &[]));
        }
        self.element_at(self.raw.layout().offset())
    }

    /// The element at `index`, such as `[2, 0]`.
    ///
    /// If only a GPU has it, this waits for the GPU and downloads that element alone, or all of an array of up to 1 KiB. To read many
    /// elements, index the [`host`](Self::host) view.
    ///
    /// # Errors
    /// Unless `index` has one entry for each axis and each is inside its axis. Also if the download fails.
    pub fn get(&self, index: impl Extents) -> Result<T> {
        self.element_at(self.raw.layout().checked_position(index.extents())?)
    }

    /// The element at this `position` in the storage.
    fn element_at(&self, position: usize) -> Result<T> {
        let mirror = self.raw.mirror();
        if mirror.bytes() > MOST_BYTES_READ_WHOLE
            && !mirror.is_on_host()
            && let Some(holder) = mirror.current_holder()
        {
            let buffer = mirror.buffer(&holder)?;
            let mut element = T::default();
            let bytes = bytemuck::bytes_of_mut(&mut element);
            holder.gpu_for("a download")?.download_element(&buffer, position * size_of::<T>(), bytes)?;
            return Ok(element);
        }
        let (storage, _) = self.host()?.parts();
        Ok(storage[position])
    }

    /// Brings the buffer on the array's GPU up to date now, rather than at its first use. Does nothing on the CPU.
    ///
    /// # Errors
    /// If the array is too large for the GPU, or the upload fails.
    pub fn upload(&self) -> Result<()> {
        if let Some(gpu) = self.gpu() {
            self.raw.mirror().buffer(&gpu)?;
        }
        Ok(())
    }

    /// Brings the host up to date from `source`.
    ///
    /// # Errors
    /// If that copy is stale or absent, the host has no memory for the elements, or the download fails.
    pub fn sync_from(&self, source: SyncSource) -> Result<()> {
        self.raw.mirror().sync_host_from(source)
    }
}

impl<T: Element> AsRef<Self> for ArrayRef<T> {
    fn as_ref(&self) -> &Self {
        self
    }
}
