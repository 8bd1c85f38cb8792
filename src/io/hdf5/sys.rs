//! The calls that the `hdf5` crate has no safe form of: data of a type known only at run time, and raw chunks.

use std::ffi::{CStr, c_char, c_uint, c_void};

use hdf5::sync::sync;
use hdf5::{Container, Dataset, Dataspace, Datatype, h5check};
use hdf5_sys::h5::{H5free_memory, herr_t, hsize_t};
use hdf5_sys::h5i::{H5I_type_t, hid_t};
use hdf5_sys::h5p::H5P_DEFAULT;
use hdf5_sys::{h5a, h5d, h5p, h5s, h5z};

use crate::io::fault::{Parsed, refuse};
use crate::io::selection::Selection;

unsafe extern "C" {
    // It finds one chunk by the index, where `H5Dget_chunk_info_by_coord` of 1.10 visits all.
    fn H5Dget_chunk_storage_size(dataset: hid_t, offset: *const hsize_t, bytes: *mut hsize_t) -> herr_t;
}

const FILTER_NAME_BYTES: usize = 256;
const PATH_BYTES: usize = 4096;

pub(super) struct Filter {
    pub id: i32,
    pub name: String,
    /// The first of its parameters.
    pub parameter: u32,
    pub is_available: bool,
}

fn wide(indices: impl IntoIterator<Item = usize>) -> Vec<hsize_t> {
    indices.into_iter().map(|index| index as hsize_t).collect()
}

/// The spaces of `selection` in memory and in the file, after a check that `bytes` is its size.
fn spaces(dataset: &Dataset, selection: &Selection, datatype: &Datatype, bytes: usize) -> Parsed<[Dataspace; 2]> {
    let (in_file, spans, shape) = (dataset.space()?, &selection.0, selection.shape());
    assert_eq!((in_file.ndim(), bytes), (spans.len(), shape.iter().product::<usize>() * datatype.size()));
    if !spans.is_empty() {
        let (start, step) = (wide(spans.iter().map(|span| span.start)), wide(spans.iter().map(|span| span.step)));
        let (count, set) = (wide(shape.iter().copied()), h5s::H5S_seloper_t::H5S_SELECT_SET);
        sync(|| {
            // SAFETY: each list has an entry for each axis.
            h5check(unsafe {
                h5s::H5Sselect_hyperslab(
                    in_file.id(),
                    set,
                    start.as_ptr(),
                    step.as_ptr(),
                    count.as_ptr(),
                    std::ptr::null(),
                )
            })
        })?;
    }
    Ok([Dataspace::try_new(&shape[..])?, in_file])
}

pub(super) fn read_selection(
    dataset: &Dataset,
    selection: &Selection,
    datatype: &Datatype,
    target: &mut [u8],
) -> Parsed<()> {
    let [in_memory, in_file] = spaces(dataset, selection, datatype, target.len())?;
    let target = target.as_mut_ptr().cast();
    sync(|| {
        // SAFETY: the target has the selection's size.
        h5check(unsafe { h5d::H5Dread(dataset.id(), datatype.id(), in_memory.id(), in_file.id(), H5P_DEFAULT, target) })
    })?;
    Ok(())
}

pub(super) fn write_selection(
    dataset: &Dataset,
    selection: &Selection,
    datatype: &Datatype,
    source: &[u8],
) -> Parsed<()> {
    let [in_memory, in_file] = spaces(dataset, selection, datatype, source.len())?;
    let source = source.as_ptr().cast();
    sync(|| {
        // SAFETY: the source has the selection's size, and the types that are written hold no pointers.
        h5check(unsafe {
            h5d::H5Dwrite(dataset.id(), datatype.id(), in_memory.id(), in_file.id(), H5P_DEFAULT, source)
        })
    })?;
    Ok(())
}

/// The files that a virtual dataset draws on. The crate's own list is empty whenever it cannot describe a selection.
pub(super) fn virtual_sources(dataset: &Dataset) -> Parsed<Vec<String>> {
    let (properties, mut count, mut name) = (dataset.dcpl()?, 0, [0u8; PATH_BYTES]);
    // SAFETY: it writes one count.
    sync(|| h5check(unsafe { h5p::H5Pget_virtual_count(properties.id(), &mut count) }))?;
    let source = |index| {
        let target = name.as_mut_ptr().cast();
        // SAFETY: it writes no more than the length that it is given, which spares a last 0.
        sync(|| h5check(unsafe { h5p::H5Pget_virtual_filename(properties.id(), index, target, PATH_BYTES - 1) }))?;
        Ok(CStr::from_bytes_until_nul(&name).expect("the last byte is 0").to_string_lossy().into_owned())
    };
    (0..count).map(source).collect()
}

/// All of a dataset or an attribute, as `datatype`.
pub(super) fn read_all(container: &Container, datatype: &Datatype) -> Parsed<Vec<u8>> {
    let bytes = container.get_shape()?.into_iter().try_fold(datatype.size(), usize::checked_mul);
    let mut all = Vec::new();
    let Some(bytes) = bytes.filter(|&bytes| all.try_reserve_exact(bytes).is_ok()) else {
        refuse!("there is no memory for a value of shape {:?}", container.shape());
    };
    all.resize(bytes, 0);
    let (id, datatype, target) = (container.id(), datatype.id(), all.as_mut_ptr().cast());
    if bytes > 0 {
        sync(|| {
            // SAFETY: the target has room for every element.
            h5check(unsafe {
                match container.id_type() {
                    H5I_type_t::H5I_ATTR => h5a::H5Aread(id, datatype, target),
                    _ => h5d::H5Dread(id, datatype, h5s::H5S_ALL, h5s::H5S_ALL, H5P_DEFAULT, target),
                }
            })
        })?;
    }
    Ok(all)
}

pub(super) fn write_attribute(attribute: &hdf5::Attribute, datatype: &Datatype, source: &[u8]) -> Parsed<()> {
    assert_eq!(source.len(), attribute.size() * datatype.size());
    if !source.is_empty() {
        // SAFETY: the source has every element, and the types that are written hold no pointers.
        sync(|| h5check(unsafe { h5a::H5Awrite(attribute.id(), datatype.id(), source.as_ptr().cast()) }))?;
    }
    Ok(())
}

/// Copies and frees a string.
///
/// # Safety
/// It is null, or libhdf5 allocated it and nothing else has it.
pub(super) unsafe fn take_string(string: *mut c_char) -> String {
    if string.is_null() {
        return String::new();
    }
    // SAFETY: the library ends its strings with a zero, and the caller vouches for the rest.
    unsafe {
        let copy = CStr::from_ptr(string).to_string_lossy().into_owned();
        sync(|| H5free_memory(string.cast()));
        copy
    }
}

/// A dataset's filters, in the sequence that they were applied.
pub(super) fn filters(dataset: &Dataset) -> Parsed<Vec<Filter>> {
    let properties = dataset.dcpl()?;
    // SAFETY: each buffer is passed with its length.
    sync(|| unsafe {
        (0..h5check(h5p::H5Pget_nfilters(properties.id()))? as c_uint)
            .map(|place| {
                let (mut flags, mut count, mut parameter, mut name) = (0, 1, 0, [0u8; FILTER_NAME_BYTES]);
                let (text, no_config) = (name.as_mut_ptr().cast(), std::ptr::null_mut());
                let id = h5p::H5Pget_filter2(
                    properties.id(),
                    place,
                    &mut flags,
                    &mut count,
                    &mut parameter,
                    name.len() - 1,
                    text,
                    no_config,
                );
                let name = CStr::from_bytes_until_nul(&name).unwrap_or_default().to_string_lossy().into_owned();
                Ok(Filter { id: h5check(id)?, name, parameter, is_available: h5z::H5Zfilter_avail(id) > 0 })
            })
            .collect()
    })
}

/// Whether chunks at the dataset's edges pass the filters by.
pub(super) fn has_unfiltered_edges(dataset: &Dataset) -> Parsed<bool> {
    let (properties, mut options) = (dataset.dcpl()?, 0);
    // SAFETY: it writes one number.
    sync(|| h5check(unsafe { h5p::H5Pget_chunk_opts(properties.id(), &mut options) }))?;
    Ok(options != 0)
}

/// The stored bytes of the chunk at the index `start`, and a bit for each filter that was left out. `None` if it was never
/// written, or cannot be found.
pub(super) fn read_chunk(dataset: &Dataset, start: &[usize], most_bytes: u64) -> Parsed<Option<(Vec<u8>, u32)>> {
    type Before2 = unsafe extern "C" fn(hid_t, hid_t, *const hsize_t, *mut u32, *mut c_void) -> herr_t;
    type Since2 = unsafe extern "C" fn(hid_t, hid_t, *const hsize_t, *mut u32, *mut c_void, *mut usize) -> herr_t;
    assert_eq!(start.len(), dataset.ndim());
    let (start, mut bytes, mut skipped) = (wide(start.iter().copied()), 0, 0);
    // SAFETY: `start` has an entry for each axis.
    if sync(|| unsafe { H5Dget_chunk_storage_size(dataset.id(), start.as_ptr(), &mut bytes) }) < 0 || bytes == 0 {
        return Ok(None);
    }
    if bytes > most_bytes {
        refuse!("it is damaged: a chunk claims {bytes} bytes");
    }
    let (mut stored, read) = (vec![0u8; bytes as usize], h5d::H5Dread_chunk as *const ());
    let (id, target, mut room) = (dataset.id(), stored.as_mut_ptr().cast(), stored.len());
    sync(|| {
        // SAFETY: the target has the chunk's stored size, and the function has the parameters of the version that is linked.
        h5check(unsafe {
            match hdf5::HDF5_VERSION.major {
                1 => std::mem::transmute::<*const (), Before2>(read)(
                    id,
                    H5P_DEFAULT,
                    start.as_ptr(),
                    &mut skipped,
                    target,
                ),
                _ => std::mem::transmute::<*const (), Since2>(read)(
                    id,
                    H5P_DEFAULT,
                    start.as_ptr(),
                    &mut skipped,
                    target,
                    &mut room,
                ),
            }
        })
    })?;
    Ok(Some((stored, skipped)))
}

/// Stores the chunk at the index `start`, which has been through every filter.
pub(super) fn write_chunk(dataset: &Dataset, start: &[usize], stored: &[u8]) -> Parsed<()> {
    assert_eq!(start.len(), dataset.ndim());
    let start = wide(start.iter().copied());
    sync(|| {
        // SAFETY: `start` has an entry for each axis, and the bytes are passed with their length.
        h5check(unsafe {
            h5d::H5Dwrite_chunk(dataset.id(), H5P_DEFAULT, 0, start.as_ptr(), stored.len(), stored.as_ptr().cast())
        })
    })?;
    Ok(())
}
