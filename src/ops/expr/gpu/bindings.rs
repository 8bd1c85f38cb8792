//! Counting the buffer bindings that a pass needs, of which a kernel has only a few. A large array takes several.

use crate::array::RawRef;
use crate::device::{Gpu, GpuBuffer};
use crate::ops::expr::fusion::Pass;

/// The bindings that `arrays` take. Views of one array share theirs.
pub(in crate::ops::expr) fn binding_count<'a>(gpu: &Gpu, arrays: impl Iterator<Item = &'a RawRef>) -> u64 {
    let mut mirrors: Vec<_> = arrays.map(RawRef::mirror).collect();
    mirrors.sort_by_key(|mirror| std::ptr::from_ref(*mirror));
    mirrors.dedup_by_key(|mirror| std::ptr::from_ref(*mirror));
    mirrors.iter().map(|mirror| GpuBuffer::segment_count(mirror.bytes() as u64, gpu.limits())).sum()
}

/// Whether the GPU has enough bindings for `pass`, even if that needs one for partial results.
pub(in crate::ops::expr) fn fits_bindings(gpu: &Gpu, pass: &Pass) -> bool {
    let for_partials = u64::from(matches!(pass, Pass::Reduce { .. }));
    most_bindings(gpu, pass) + for_partials <= gpu.limits().bindings.into()
}

/// The bindings of the kernel of `pass` that has the most, without any for partial results.
pub(super) fn most_bindings(gpu: &Gpu, pass: &Pass) -> u64 {
    match pass {
        Pass::Map { program, outputs } => binding_count(gpu, program.arrays(outputs)),
        Pass::Reduce { reductions, epilogue, outputs } => {
            let for_terms = binding_count(gpu, reductions.terms.arrays(&reductions.stores));
            let for_epilogue = binding_count(gpu, epilogue.arrays(outputs));
            for_terms.max(for_epilogue)
        }
    }
}
