//! The third step of a reconstruction: what is estimated from the data before an image is solved for.

pub(crate) mod centre;
pub(crate) mod dense;
pub(crate) mod espirit;
pub(crate) mod frame_phases;
pub(crate) mod measured;
pub(crate) mod noise;
pub(crate) mod survey;
