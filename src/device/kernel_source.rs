//! The description of a built-in kernel: its operands, its parameters and the body of its WGSL.

use std::borrow::Cow;
use std::fmt::Write;

use wgpu::{BindingType, TextureSampleType, TextureViewDimension};

/// All that a built-in kernel is compiled from.
#[derive(Debug, PartialEq, Eq, Hash)]
pub(crate) struct KernelSource {
    /// The kernel's family, such as `fft`.
    pub label: &'static str,
    pub bindings: Vec<Binding>,
    pub handles: Vec<Handle>,
    /// The names of its parameters.
    pub fields: Vec<Field>,
    /// The threads in a workgroup.
    pub threads: usize,
    /// WGSL that defines `fn run(group: u32, thread: u32)`. Its workgroup memory is not zeroed.
    pub body: String,
}

/// One operand of a kernel, which reaches it as `load_NAME(i)` and `store_NAME(i, value)`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Binding {
    pub name: Cow<'static, str>,
    /// The element's type in WGSL.
    pub element: &'static str,
    pub element_bytes: u64,
    pub access: Access,
}

/// What a kernel may do with an operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Access {
    /// The kernel has `load_NAME`.
    Read,
    /// The kernel has `load_NAME` and `store_NAME`.
    Write,
    /// The kernel has only `update_NAME(i, value)`, which applies this atomic function and returns the old value.
    Atomic(&'static str),
}

/// A texture or sampler of a kernel.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Handle {
    pub name: &'static str,
    pub binding_type: BindingType,
}

/// What one `u32` among a kernel's parameters is called.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Field {
    /// `params.NAME`.
    Named(&'static str),
    /// `params.NAME_start`.
    StartOf(&'static str),
    /// `params.wordN`, for its place `N` among the parameters.
    Numbered,
}

impl KernelSource {
    /// The kernel's whole code. `operand_code` declares its `buffer_count` storage bindings, which follow the parameters' binding 0.
    pub(super) fn wgsl(&self, operand_code: &str, buffer_count: usize) -> String {
        let mut code = format!("const WORKGROUP_SIZE = {}u;\n", self.threads);

        code.push_str("struct Params {\nfirst_group: u32,\ngroup_count: u32,\n");
        for (place, field) in self.fields.iter().enumerate() {
            let _ = match field {
                Field::Named(name) => writeln!(code, "{name}: u32,"),
                Field::StartOf(name) => writeln!(code, "{name}_start: u32,"),
                Field::Numbered => writeln!(code, "word{place}: u32,"),
            };
        }
        code.push_str("}\n");

        for (handle, slot) in self.handles.iter().zip(buffer_count + 1..) {
            let _ = writeln!(code, "@group(0) @binding({slot}) var {}: {};", handle.name, handle.wgsl_type());
        }
        code.push_str(operand_code);
        code.push_str(include_str!("../../shaders/entry.wgsl"));
        code.push_str(&self.body);
        code
    }
}

impl Handle {
    fn wgsl_type(&self) -> String {
        match self.binding_type {
            BindingType::Texture { sample_type, view_dimension, .. } => {
                let channel = match sample_type {
                    TextureSampleType::Uint => "u32",
                    TextureSampleType::Sint => "i32",
                    _ => "f32",
                };
                format!("texture_{}<{channel}>", type_suffix(view_dimension))
            }
            BindingType::StorageTexture { format, view_dimension, .. } => {
                let format = format!("{format:?}").to_lowercase();
                format!("texture_storage_{}<{format}, write>", type_suffix(view_dimension))
            }
            _ => "sampler".into(),
        }
    }
}

/// How the name of a WGSL texture type ends, as in `texture_2d`.
fn type_suffix(dimension: TextureViewDimension) -> &'static str {
    match dimension {
        TextureViewDimension::D1 => "1d",
        TextureViewDimension::D2Array => "2d_array",
        TextureViewDimension::D3 => "3d",
        _ => "2d",
    }
}
