//! The fourth step of a reconstruction: from corrected k-space to an image.

pub(crate) mod direct;
pub(crate) mod iterative;
pub(crate) mod method;
pub(crate) mod motion;
pub(crate) mod report;
pub(crate) mod weights;
