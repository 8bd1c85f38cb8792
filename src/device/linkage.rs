//! How a built-in kernel's operands map to bindings, and the WGSL that hides it from the kernel.

use std::fmt::Write;

use smallvec::SmallVec;

use super::{Access, Binding, GpuBuffer};

/// Which buffer each operand of a launch lies in, and how many bindings each buffer takes.
///
/// Operands may share a buffer, which wgpu lets a kernel that writes it bind only once, and a large buffer has several segments,
/// each with a binding of its own. A kernel is compiled for each linkage that it meets.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Linkage {
    /// The place in `buffers` of each operand's buffer.
    buffer_of: SmallVec<[u32; 12]>,
    buffers: SmallVec<[LinkedBuffer; 12]>,
}

/// One buffer of a launch, which several operands may share.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct LinkedBuffer {
    /// The first operand that lies in this buffer.
    first_operand: usize,
    writable: bool,
    segments: usize,
    /// The size of a segment, or 0 if there is only one, whose size must not cause another compilation.
    segment_bytes: u64,
}

impl LinkedBuffer {
    fn read_only(first_operand: usize, buffer: &GpuBuffer) -> Self {
        let segments = buffer.segments().len();
        let segment_bytes = if segments == 1 { 0 } else { buffer.segment_bytes() };
        Self { first_operand, writable: false, segments, segment_bytes }
    }
}

impl Linkage {
    /// The linkage of a launch that gives `bindings` these `operands`.
    pub fn new(bindings: &[Binding], operands: &[&GpuBuffer]) -> Self {
        let mut linkage = Self { buffer_of: SmallVec::new(), buffers: SmallVec::new() };
        for (index, (binding, &operand)) in bindings.iter().zip(operands).enumerate() {
            let known = linkage.buffers.iter().position(|buffer| std::ptr::eq(operands[buffer.first_operand], operand));
            let place = known.unwrap_or(linkage.buffers.len());
            if known.is_none() {
                linkage.buffers.push(LinkedBuffer::read_only(index, operand));
            }
            if binding.access != Access::Read {
                linkage.buffers[place].writable = true;
            }
            linkage.buffer_of.push(place as u32);
        }
        linkage
    }

    /// Says of each storage binding, in order, whether it is written.
    pub fn writable(&self) -> impl Iterator<Item = bool> {
        self.buffers.iter().flat_map(|buffer| std::iter::repeat_n(buffer.writable, buffer.segments))
    }

    /// The distinct buffers among `operands`, in the order of their bindings.
    pub fn distinct_buffers<'a>(&self, operands: &[&'a GpuBuffer]) -> impl Iterator<Item = &'a GpuBuffer> {
        self.buffers.iter().map(|buffer| operands[buffer.first_operand])
    }

    /// WGSL that declares the storage bindings, with `load_NAME(i)` and `store_NAME(i, value)` for each operand.
    pub fn wgsl(&self, bindings: &[Binding]) -> String {
        let mut code = String::new();
        self.declare_buffers(&mut code, bindings);
        for (binding, &place) in bindings.iter().zip(&self.buffer_of) {
            self.define_accessors(&mut code, binding, place as usize);
        }
        code
    }

    /// Declares a binding for each segment of each buffer, numbered from 1 on.
    fn declare_buffers(&self, code: &mut String, bindings: &[Binding]) {
        let mut slot = 0;
        for (place, buffer) in self.buffers.iter().enumerate() {
            let access = if buffer.writable { "read_write" } else { "read" };
            let binding = &bindings[buffer.first_operand];
            let element = match binding.access {
                Access::Atomic(_) => format!("atomic<{}>", binding.element),
                _ => binding.element.to_owned(),
            };
            for segment in 0..buffer.segments {
                slot += 1;
                let name = format!("buffer{place}_{segment}");
                let _ = writeln!(code, "@group(0) @binding({slot}) var<storage, {access}> {name}: array<{element}>;");
            }
        }
    }

    /// Defines the functions through which the kernel reaches one operand, which lies in the buffer at `place`.
    fn define_accessors(&self, code: &mut String, binding: &Binding, place: usize) {
        let Binding { name, element, .. } = binding;
        if let Access::Atomic(function) = binding.access {
            let update = self.on_element(place, binding, |stored| format!("old = {function}(&{stored}, value);"));
            let signature = format!("fn update_{name}(i: u32, value: {element}) -> {element}");
            let _ = writeln!(code, "{signature} {{ var old: {element}; {update} return old; }}");
            return;
        }

        let load = self.on_element(place, binding, |stored| format!("value = {stored};"));
        let _ = writeln!(code, "fn load_{name}(i: u32) -> {element} {{ var value: {element}; {load} return value; }}");
        if binding.access == Access::Write {
            let store = self.on_element(place, binding, |stored| format!("{stored} = value;"));
            let _ = writeln!(code, "fn store_{name}(i: u32, value: {element}) {{ {store} }}");
        }
    }

    /// WGSL that applies `statement` to element `i` of the buffer at `place`, in whichever segment holds it.
    fn on_element(&self, place: usize, binding: &Binding, statement: impl Fn(String) -> String) -> String {
        let buffer = &self.buffers[place];
        if buffer.segments == 1 {
            return statement(format!("buffer{place}_0[i]"));
        }

        // A segment holds a power of two elements, so the high bits of `i` pick the segment and the low bits the element.
        let per_segment = buffer.segment_bytes / binding.element_bytes;
        let mut cases = String::new();
        for segment in 0..buffer.segments {
            let label = if segment == 0 { "default".into() } else { format!("case {segment}u") };
            let body = statement(format!("buffer{place}_{segment}[i & {}u]", per_segment - 1));
            let _ = write!(cases, "{label}: {{ {body} }} ");
        }
        format!("switch i >> {}u {{ {cases}}}", per_segment.ilog2())
    }
}
