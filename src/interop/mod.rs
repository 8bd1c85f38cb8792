//! Where the types of other crates meet larmor's.
//!
//! These crates make breaking releases, so name them through the re-exports [`larmor::ndarray`](crate::ndarray) and
//! [`larmor::wgpu`](crate::wgpu). Any other library's memory becomes an array through [`NDArray::from_owner`](crate::NDArray::from_owner)
//! and the constructors beside it.
//!
//! ```
//! use larmor::{NDArray, ndarray};
//! let a = NDArray::from(ndarray::array![[1.0f32, 2.0], [3.0, 4.0]]);
//! assert_eq!(ndarray::ArrayViewD::from(a.host()?).sum(), 10.0);
//! let squares = ndarray::ArrayD::try_from((&a * &a).eval()?)?;
//! assert_eq!(squares[[1, 0]], 9.0);
//! # Ok::<(), larmor::Error>(())
//! ```

mod ndarrays;
mod wgpus;

pub use wgpus::{adopt_device, lend_buffer, lend_buffer_mut, lend_texture, lend_texture_mut, wgpu_device};
