//! Opening a file of any format, and reading its variables in whole or in part.

mod computed;
mod file;
mod images;
mod lookup;
mod raw;
mod read;
mod variable;

pub use file::{File, open, open_with};
pub use images::assemble_images;
pub use raw::Raw;
pub use variable::{Class, Variable};
