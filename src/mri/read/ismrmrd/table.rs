//! Reading ISMRMRD's tables. libhdf5 finds each member by its name, however the records are packed.

use std::path::Path;

use hdf5::types::{TypeDescriptor, VarLenArray};
use hdf5::{Dataset, H5Type};

use super::records::{Head, ImageHead};
use crate::{Error, Result};

const ROWS_PER_READ: usize = 256;

#[derive(H5Type)]
#[repr(C)]
struct WithHead {
    head: Head,
}

#[derive(H5Type)]
#[repr(C)]
struct WithData {
    data: VarLenArray<f32>,
}

#[derive(H5Type)]
#[repr(C)]
struct WithTrajectory {
    traj: VarLenArray<f32>,
}

pub(super) struct Table(Dataset);

/// Is given the place of a row among those that were asked for, and its numbers.
pub(super) type Visitor<'a> = &'a mut dyn FnMut(usize, &[f32]) -> Result<()>;

fn damaged(error: hdf5::Error) -> Error {
    Error::invalid(format!("its table cannot be read: {}", error.to_string().replace('\n', " ")))
}

/// libhdf5 would leave a member that the file lacks unset.
fn missing_member(wanted: &TypeDescriptor, found: &TypeDescriptor) -> Option<String> {
    let TypeDescriptor::Compound(wanted) = wanted else { return None };
    let members = if let TypeDescriptor::Compound(found) = found { &found.fields[..] } else { &[] };
    wanted.fields.iter().find_map(|field| match members.iter().find(|member| member.name == field.name) {
        Some(member) => missing_member(&field.ty, &member.ty),
        None => Some(field.name.clone()),
    })
}

impl Table {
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

    pub fn heads(&self) -> Result<Vec<Head>> {
        self.all(|row: &WithHead| row.head)
    }

    pub fn image_heads(&self) -> Result<Vec<ImageHead>> {
        self.all(|&head| head)
    }

    /// The samples of `rows`, which ascend: channel after channel, with real and imaginary parts side by side.
    pub fn samples(&self, rows: &[usize], visit: Visitor) -> Result<()> {
        self.each(rows, &mut |place, row: &WithData| visit(place, &row.data))
    }

    /// Their trajectories, point after point.
    pub fn trajectories(&self, rows: &[usize], visit: Visitor) -> Result<()> {
        self.each(rows, &mut |place, row: &WithTrajectory| visit(place, &row.traj))
    }

    fn all<R: H5Type, T>(&self, pick: impl Fn(&R) -> T) -> Result<Vec<T>> {
        let mut all = Vec::new();
        self.each(&Vec::from_iter(0..self.0.size()), &mut |_, row| {
            all.push(pick(row));
            Ok(())
        })?;
        Ok(all)
    }

    fn each<R: H5Type>(&self, rows: &[usize], visit: &mut dyn FnMut(usize, &R) -> Result<()>) -> Result<()> {
        let found = self.0.dtype().and_then(|datatype| datatype.to_descriptor()).map_err(damaged)?;
        if let Some(name) = missing_member(&R::type_descriptor(), &found) {
            return Err(Error::invalid(format!("its table has no member '{name}', so it is not ISMRMRD's")));
        }
        let mut places = 0..;
        for run in rows.chunk_by(|a, b| a + 1 == *b).flat_map(|run| run.chunks(ROWS_PER_READ)) {
            let read = self.0.read_slice_1d::<R, _>(run[0]..run[0] + run.len()).map_err(damaged)?;
            read.iter().zip(&mut places).try_for_each(|(row, place)| visit(place, row))?;
        }
        Ok(())
    }
}
