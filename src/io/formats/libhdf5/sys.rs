//! The calls that the `hdf5` crate has no safe form of: data of a type known only at run time, and raw chunks.

use std::ffi::{CStr, c_char, c_uint, c_void};

use hdf5::plist::DatasetCreate;
use hdf5::sync::sync;
use hdf5::{Container, Dataset, Dataspace, Datatype, h5check};
use hdf5_sys::h5::{H5free_memory, herr_t, hsize_t};
use hdf5_sys::h5i::{H5I_type_t, hid_t};
use hdf5_sys::h5p::H5P_DEFAULT;
use hdf5_sys::{h5a, h5d, h5p, h5s, h5z};

use crate::io::common::{FileResult, Selection, refuse};

unsafe extern "C" {
    // It finds one chunk by the index, where `H5Dget_chunk_info_by_coord` of 1.10 visits all.
    fn H5Dget_chunk_storage_size(dataset: hid_t, offset: *const hsize_t, bytes: *mut hsize_t) -> herr_t;
}

const FILTER_NAME_BYTES: usize = 256;
const PATH_BYTES: usize = 4096;

/// A step that a dataset's chunks go through on their way to the file, such as compression.
pub(super) struct Filter {
    pub id: i32,
    pub name: String,
    /// The first of its parameters.
    pub parameter: u32,
    /// Whether this libhdf5 can undo it.
    pub is_available: bool,
}

/// `indices` as libhdf5's type for sizes.
fn wide(indices: impl IntoIterator<Item = usize>) -> Vec<hsize_t> {
    indices.into_iter().map(|index| index as hsize_t).collect()
}

/// The spaces of `selection` in memory and in the file, after a check that `bytes` is its size.
fn spaces(dataset: &Dataset, selection: &Selection, datatype: &Datatype, bytes: usize) -> FileResult<[Dataspace; 2]> {
    let in_file = dataset.space()?;
    let spans = &selection.0;
    let shape = selection.shape();
    assert_eq!((in_file.ndim(), bytes), (spans.len(), shape.iter().product::<usize>() * datatype.size()));
    if !spans.is_empty() {
        let start = wide(spans.iter().map(|span| span.start));
        let step = wide(spans.iter().map(|span| span.step));
        let count = wide(shape.iter().copied());
        sync(|| {
            // SAFETY: each list has an entry for each axis.
            h5check(unsafe {
                h5s::H5Sselect_hyperslab(
                    in_file.id(),
                    h5s::H5S_seloper_t::H5S_SELECT_SET,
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

/// Reads `selection` of `dataset` into `target`, as `datatype`.
pub(super) fn read_selection(
    dataset: &Dataset,
    selection: &Selection,
    datatype: &Datatype,
    target: &mut [u8],
) -> FileResult<()> {
    let [in_memory, in_file] = spaces(dataset, selection, datatype, target.len())?;
    let target = target.as_mut_ptr().cast();
    sync(|| {
        // SAFETY: the target has the selection's size.
        h5check(unsafe { h5d::H5Dread(dataset.id(), datatype.id(), in_memory.id(), in_file.id(), H5P_DEFAULT, target) })
    })?;
    Ok(())
}

/// Writes the elements in `source`, which are of `datatype`, to `selection` of `dataset`.
pub(super) fn write_selection(
    dataset: &Dataset,
    selection: &Selection,
    datatype: &Datatype,
    source: &[u8],
) -> FileResult<()> {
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
pub(super) fn virtual_sources(dataset: &Dataset) -> FileResult<Vec<String>> {
    let properties = dataset.dcpl()?;
    let mut count = 0;
    // SAFETY: it writes one count.
    sync(|| h5check(unsafe { h5p::H5Pget_virtual_count(properties.id(), &mut count) }))?;

    let mut sources = Vec::new();
    let mut name = [0u8; PATH_BYTES];
    for index in 0..count {
        let target = name.as_mut_ptr().cast();
        // SAFETY: it writes no more than the length that it is given, which spares a last 0.
        sync(|| h5check(unsafe { h5p::H5Pget_virtual_filename(properties.id(), index, target, PATH_BYTES - 1) }))?;
        sources.push(CStr::from_bytes_until_nul(&name).expect("the last byte is 0").to_string_lossy().into_owned());
    }
    Ok(sources)
}

/// Reads all of a dataset or an attribute, as `datatype`.
pub(super) fn read_all(container: &Container, datatype: &Datatype) -> FileResult<Vec<u8>> {
    let bytes = container.get_shape()?.into_iter().try_fold(datatype.size(), usize::checked_mul);
    let mut all = Vec::new();
    let Some(bytes) = bytes.filter(|&bytes| all.try_reserve_exact(bytes).is_ok()) else {
        refuse!("there is no memory for a value of shape {:?}", container.shape());
    };
    all.resize(bytes, 0);

    let id = container.id();
    let datatype = datatype.id();
    let target = all.as_mut_ptr().cast();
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

/// Writes all the elements of `attribute` from `source`, which are of `datatype`.
pub(super) fn write_attribute(attribute: &hdf5::Attribute, datatype: &Datatype, source: &[u8]) -> FileResult<()> {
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
/// `string` is null, or libhdf5 allocated it and nothing else has it.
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
pub(super) fn filters(dataset: &Dataset) -> FileResult<Vec<Filter>> {
    let properties = dataset.dcpl()?;
    sync(|| {
        // SAFETY: it only counts.
        let count = h5check(unsafe { h5p::H5Pget_nfilters(properties.id()) })?;
        (0..count as c_uint).map(|place| filter_at(&properties, place)).collect()
    })
}

/// Filter number `place` of a dataset that was created with `properties`.
fn filter_at(properties: &DatasetCreate, place: c_uint) -> FileResult<Filter> {
    let mut flags = 0;
    let mut parameter_count = 1;
    let mut parameter = 0;
    let mut name = [0u8; FILTER_NAME_BYTES];
    let target = name.as_mut_ptr().cast();
    let id = sync(|| {
        // SAFETY: each buffer is passed with its length.
        h5check(unsafe {
            h5p::H5Pget_filter2(
                properties.id(),
                place,
                &mut flags,
                &mut parameter_count,
                &mut parameter,
                FILTER_NAME_BYTES - 1,
                target,
                std::ptr::null_mut(),
            )
        })
    })?;

    let name = CStr::from_bytes_until_nul(&name).unwrap_or_default().to_string_lossy().into_owned();
    // SAFETY: it takes only a number.
    let is_available = sync(|| unsafe { h5z::H5Zfilter_avail(id) }) > 0;
    Ok(Filter { id, name, parameter, is_available })
}

/// Whether chunks at the dataset's edges pass the filters by.
pub(super) fn has_unfiltered_edges(dataset: &Dataset) -> FileResult<bool> {
    let properties = dataset.dcpl()?;
    let mut options = 0;
    // SAFETY: it writes one number.
    sync(|| h5check(unsafe { h5p::H5Pget_chunk_opts(properties.id(), &mut options) }))?;
    Ok(options != 0)
}

/// A chunk as its file has it.
pub(super) struct StoredChunk {
    pub bytes: Vec<u8>,
    /// A bit for each of the dataset's filters that this chunk has not been through.
    pub skipped_filters: u32,
}

// `H5Dread_chunk` has one more parameter from version 2 of libhdf5 on.
type ReadChunk1 = unsafe extern "C" fn(hid_t, hid_t, *const hsize_t, *mut u32, *mut c_void) -> herr_t;
/// The signature of HDF5's `H5Dread_chunk2`.
type ReadChunk2 = unsafe extern "C" fn(hid_t, hid_t, *const hsize_t, *mut u32, *mut c_void, *mut usize) -> herr_t;

/// Reads the chunk at the index `start`, which is damaged if it has more than `most_bytes`. It is `None` if it was never
/// written, or cannot be found.
pub(super) fn read_chunk(dataset: &Dataset, start: &[usize], most_bytes: u64) -> FileResult<Option<StoredChunk>> {
    assert_eq!(start.len(), dataset.ndim());
    let id = dataset.id();
    let start = wide(start.iter().copied());
    let mut len = 0;
    // SAFETY: `start` has an entry for each axis.
    if sync(|| unsafe { H5Dget_chunk_storage_size(id, start.as_ptr(), &mut len) }) < 0 || len == 0 {
        return Ok(None);
    }
    if len > most_bytes {
        refuse!("it is damaged: a chunk claims {len} bytes");
    }

    let mut bytes = vec![0u8; len as usize];
    let mut room = bytes.len();
    let mut skipped_filters = 0;
    let target = bytes.as_mut_ptr().cast();
    let function = h5d::H5Dread_chunk as *const ();
    sync(|| {
        // SAFETY: the target has the chunk's stored size, and the function has the parameters of the version that is linked.
        h5check(unsafe {
            if hdf5::HDF5_VERSION.major == 1 {
                let read = std::mem::transmute::<*const (), ReadChunk1>(function);
                read(id, H5P_DEFAULT, start.as_ptr(), &mut skipped_filters, target)
            } else {
                let read = std::mem::transmute::<*const (), ReadChunk2>(function);
                read(id, H5P_DEFAULT, start.as_ptr(), &mut skipped_filters, target, &mut room)
            }
        })
    })?;
    Ok(Some(StoredChunk { bytes, skipped_filters }))
}

/// Stores the chunk at the index `start`, which has been through every filter.
pub(super) fn write_chunk(dataset: &Dataset, start: &[usize], stored: &[u8]) -> FileResult<()> {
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
