//! The arguments that several commands share.

pub mod array_path;
pub mod computing;
pub mod espirit;
pub mod field_map;
pub mod further;
pub mod reconstruction;
pub mod relaxation;
pub mod scan;
pub mod series;
pub mod values;
