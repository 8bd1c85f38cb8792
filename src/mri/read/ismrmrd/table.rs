//! Reading ISMRMRD's tables. libhdf5 finds each member by its name, however the records are packed.

use std::mem::offset_of;
use std::path::Path;

use hdf5::types::{CompoundField, CompoundType, TypeDescriptor, VarLenArray};
use hdf5::{Dataset, H5Type};

use super::records::{Head, ImageHead, Timing};
use crate::mri::read::readouts::RowVisitor;
use crate::{Error, Result};

const ROWS_PER_READ: usize = 256;

/// A row of which only the header is read.
#[derive(H5Type)]
#[repr(C)]
struct WithHead {
    head: Head,
}

/// A row of which only the header is read, with its timing.
#[derive(H5Type)]
#[repr(C)]
struct WithTimedHead {
    head: TimedHead,
}

/// A row of which only the samples are read.
#[derive(H5Type)]
#[repr(C)]
struct WithData {
    data: VarLenArray<f32>,
}

/// A row of which only the trajectory is read.
#[derive(H5Type)]
#[repr(C)]
struct WithTrajectory {
    traj: VarLenArray<f32>,
}

/// The two parts of a readout's header. To libhdf5 it is one record with the members of both, so that one pass reads them.
#[repr(C)]
struct TimedHead {
    head: Head,
    timing: Timing,
}

// SAFETY: the descriptor has the size of the type, and lists each member of its two parts at the offset that it has in the type.
unsafe impl H5Type for TimedHead {
    fn type_descriptor() -> TypeDescriptor {
        let parts =
            [(Head::type_descriptor(), offset_of!(Self, head)), (Timing::type_descriptor(), offset_of!(Self, timing))];
        let mut fields = Vec::new();
        for (part, start) in parts {
            for member in members(&part) {
                fields.push(CompoundField::new(&member.name, member.ty.clone(), start + member.offset, fields.len()));
            }
        }
        TypeDescriptor::Compound(CompoundType { fields, size: size_of::<Self>() })
    }
}

/// A dataset with a record for each readout, or for each image.
pub(super) struct Table(Dataset);

impl Table {
    /// Opens the dataset `name` of the file at `path`.
    pub fn open(path: &Path, name: &str) -> Result<Self> {
        let dataset = crate::io::open_hdf5(path).and_then(|file| file.dataset(name)).map_err(damaged)?;
        // Rows that were never written take no room, so a small file could claim any number.
        if dataset.ndim() != 1 || dataset.size() as u64 > path.metadata().map_or(0, |found| found.len()) {
            return Err(Error::invalid(format!(
                "its table {name} has the shape {:?}, which is no list that it can hold",
                dataset.shape()
            )));
        }
        Ok(Self(dataset))
    }

    /// What `decode` makes of each readout's header. The timing is 0 if the table lacks it, or has it in another form.
    pub fn heads<T>(&self, decode: fn(&Head, &Timing) -> T) -> Result<Vec<T>> {
        self.all(|row: &WithTimedHead| decode(&row.head.head, &row.head.timing))
            .or_else(|_| self.all(|row: &WithHead| decode(&row.head, &Timing::default())))
    }

    /// Reads each image's header.
    pub fn image_heads(&self) -> Result<Vec<ImageHead>> {
        self.all(|&head| head)
    }

    /// Gives `visit` the samples of each of `rows`, which ascend.
    pub fn samples(&self, rows: &[usize], visit: RowVisitor) -> Result<()> {
        self.each(rows, &mut |place, row: &WithData| visit(place, &row.data))
    }

    /// Gives `visit` the trajectory of each of `rows`, which ascend.
    pub fn trajectories(&self, rows: &[usize], visit: RowVisitor) -> Result<()> {
        self.each(rows, &mut |place, row: &WithTrajectory| visit(place, &row.traj))
    }

    /// What `convert` makes of every row.
    fn all<Row: H5Type, T>(&self, convert: impl Fn(&Row) -> T) -> Result<Vec<T>> {
        let mut all = Vec::new();
        self.each(&Vec::from_iter(0..self.0.size()), &mut |_, row| {
            all.push(convert(row));
            Ok(())
        })?;
        all.shrink_to_fit();
        Ok(all)
    }

    /// Gives `visit` each of `rows` with its place among them. Neighbours are read together.
    fn each<Row: H5Type>(&self, rows: &[usize], visit: &mut dyn FnMut(usize, &Row) -> Result<()>) -> Result<()> {
        let found = self.0.dtype().and_then(|datatype| datatype.to_descriptor()).map_err(damaged)?;
        // libhdf5 would leave a member that the file lacks unset.
        if let Some(name) = missing_member(&Row::type_descriptor(), &found) {
            return Err(Error::invalid(format!("its table has no member '{name}', so it is not ISMRMRD's")));
        }

        let mut place = 0;
        for run in rows.chunk_by(|a, b| a + 1 == *b).flat_map(|run| run.chunks(ROWS_PER_READ)) {
            for row in &self.0.read_slice_1d::<Row, _>(run[0]..run[0] + run.len()).map_err(damaged)? {
                visit(place, row)?;
                place += 1;
            }
        }
        Ok(())
    }
}

/// Turns HDF5's `error` into one line that says that the table cannot be read.
fn damaged(error: hdf5::Error) -> Error {
    Error::invalid(format!("its table cannot be read: {}", error.to_string().replace('\n', " ")))
}

/// The members of a record. Any other type has none.
fn members(descriptor: &TypeDescriptor) -> &[CompoundField] {
    match descriptor {
        TypeDescriptor::Compound(record) => &record.fields,
        _ => &[],
    }
}

/// The name of the first member of `wanted`, at any depth, that `found` lacks.
fn missing_member(wanted: &TypeDescriptor, found: &TypeDescriptor) -> Option<String> {
    for member in members(wanted) {
        let Some(namesake) = members(found).iter().find(|other| other.name == member.name) else {
            return Some(member.name.clone());
        };
        if let Some(name) = missing_member(&member.ty, &namesake.ty) {
            return Some(name);
        }
    }
    None
}
