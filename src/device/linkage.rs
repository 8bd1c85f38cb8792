//! How a built-in kernel's operands map to bindings, and the WGSL that hides it from the kernel.

use std::fmt::Write;

use smallvec::SmallVec;

use super::{Access, Binding, GpuBuffer};

/// Operands may share a buffer, which wgpu lets a kernel that writes it bind only once, and a buffer may span several
/// bindings. A kernel is compiled for each such arrangement that it meets.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Linkage {
    /// For each operand, its place in `buffers`.
    buffer_of: SmallVec<[u32; 12]>,
    buffers: SmallVec<[LinkedBuffer; 12]>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct LinkedBuffer {
    first_operand: usize,
    writable: bool,
    segments: usize,
    /// 0 for a single segment, whose size must not cause another compilation.
    segment_bytes: u64,
}

impl Linkage {
    pub fn new(bindings: &[Binding], operands: &[&GpuBuffer]) -> Self {
        let mut linkage = Self { buffer_of: SmallVec::new(), buffers: SmallVec::new() };
        for (index, (binding, &operand)) in bindings.iter().zip(operands).enumerate() {
            let known = linkage.buffers.iter().position(|each| std::ptr::eq(operands[each.first_operand], operand));
            let place = known.unwrap_or_else(|| {
                let segments = operand.segments().len();
                let segment_bytes = if segments == 1 { 0 } else { operand.segment_bytes() };
                linkage.buffers.push(LinkedBuffer { first_operand: index, writable: false, segments, segment_bytes });
                linkage.buffers.len() - 1
            });
            linkage.buffers[place].writable |= binding.access != Access::Read;
            linkage.buffer_of.push(place as u32);
        }
        linkage
    }

    /// For each storage binding in order, whether it is written.
    pub fn writable(&self) -> impl Iterator<Item = bool> {
        self.buffers.iter().flat_map(|buffer| std::iter::repeat_n(buffer.writable, buffer.segments))
    }

    /// The distinct buffers among `operands`, in the order of their bindings.
    pub fn distinct<'a>(&self, operands: &[&'a GpuBuffer]) -> impl Iterator<Item = &'a GpuBuffer> {
        self.buffers.iter().map(|buffer| operands[buffer.first_operand])
    }

    /// Declares the storage bindings, from 1 on, with `load_NAME(i)` and `store_NAME(i, value)` for each operand.
    pub fn wgsl(&self, bindings: &[Binding]) -> String {
        let mut code = String::new();
        let mut slot = 0;
        for (place, buffer) in self.buffers.iter().enumerate() {
            let access = if buffer.writable { "read_write" } else { "read" };
            let Binding { element, access: how, .. } = &bindings[buffer.first_operand];
            let element =
                if matches!(how, Access::Atomic(_)) { format!("atomic<{element}>") } else { element.to_string() };
            for segment in 0..buffer.segments {
                slot += 1;
                let name = format!("buffer{place}_{segment}");
                let _ = writeln!(code, "@group(0) @binding({slot}) var<storage, {access}> {name}: array<{element}>;");
            }
        }
        for (binding, &place) in bindings.iter().zip(&self.buffer_of) {
            let place = place as usize;
            let Binding { name, element, .. } = binding;
            if let Access::Atomic(function) = binding.access {
                let update = self.access(place, binding, |element| format!("old = {function}(&{element}, value);"));
                let signature = format!("fn update_{name}(i: u32, value: {element}) -> {element}");
                let _ = writeln!(code, "{signature} {{ var old: {element}; {update} return old; }}");
                continue;
            }
            let load = self.access(place, binding, |element| format!("value = {element};"));
            let _ =
                writeln!(code, "fn load_{name}(i: u32) -> {element} {{ var value: {element}; {load} return value; }}");
            if binding.access == Access::Write {
                let store = self.access(place, binding, |element| format!("{element} = value;"));
                let _ = writeln!(code, "fn store_{name}(i: u32, value: {element}) {{ {store} }}");
            }
        }
        code
    }

    /// Applies `statement` to element `i` of a buffer, in whichever segment holds it.
    fn access(&self, place: usize, binding: &Binding, statement: impl Fn(String) -> String) -> String {
        let buffer = &self.buffers[place];
        if buffer.segments == 1 {
            return statement(format!("buffer{place}_0[i]"));
        }
        let per_segment = buffer.segment_bytes / binding.element_bytes;
        let cases: String = (0..buffer.segments)
            .map(|segment| {
                let label = if segment == 0 { "default".into() } else { format!("case {segment}u") };
                format!("{label}: {{ {} }} ", statement(format!("buffer{place}_{segment}[i & {}u]", per_segment - 1)))
            })
            .collect();
        format!("switch i >> {}u {{ {cases}}}", per_segment.ilog2())
    }
}
