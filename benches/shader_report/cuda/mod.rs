//! Translates a shader to CUDA C++, to be compiled and never run.
//!
//! The shader's functions become methods of a struct `Shader`, whose fields refer to its global variables. Everything
//! is inlined, so the struct itself costs nothing. None of wgpu's checks is added.

mod expressions;
mod functions;
mod types;

use std::fmt::Write;

use naga::{AddressSpace, Binding, BuiltIn, FunctionArgument, StorageAccess};

use crate::Result;
use crate::shader::Shader;
use expressions::Expressions;
use types::type_name;

/// The pieces of C++ that the shader's global variables need.
#[derive(Default)]
struct Globals {
    /// The fields of `Shader`, and what they are set to.
    fields: String,
    names: Vec<String>,
    /// The kernel's parameters, for buffers.
    parameters: Vec<String>,
    /// The kernel's own variables, for private and workgroup memory.
    variables: String,
}

pub fn translate(shader: &Shader) -> Result<String> {
    let module = &shader.module;
    let mut code = include_str!("prelude.cuh").to_owned();
    code += &types::declare_all(module)?;

    let constants = Expressions::of_module(shader);
    for (handle, constant) in module.constants.iter() {
        let value = constants.value(constant.init)?;
        writeln!(code, "__device__ constexpr {} constant{} = {value};", type_name(constant.ty), handle.index())?;
    }

    let globals = globals(shader, &constants)?;
    write!(code, "\nstruct Shader {{\n{}", globals.fields)?;
    for (handle, function) in module.functions.iter() {
        code += &functions::define(shader, &format!("function{}", handle.index()), function, &shader.info[handle])?;
    }
    code += &functions::define(shader, "entry", &shader.entry_point().function, shader.info.get_entry_point(0))?;
    code += "};\n\n";

    Ok(code + &kernel(shader, &globals)?)
}

fn globals(shader: &Shader, constants: &Expressions) -> Result<Globals> {
    let mut globals = Globals::default();
    for (handle, variable) in shader.module.global_variables.iter() {
        let name = format!("global{}", handle.index());
        let ty = type_name(variable.ty);
        let field_type = match variable.space {
            AddressSpace::Storage { access } => {
                let qualifier = if access.contains(StorageAccess::STORE) { "" } else { "const " };
                globals.parameters.push(format!("{qualifier}{ty}* __restrict__ {name}"));
                format!("{qualifier}{ty}*")
            }
            AddressSpace::Uniform => {
                globals.parameters.push(format!("const {ty} {name}"));
                format!("const {ty}&")
            }
            AddressSpace::WorkGroup => {
                writeln!(globals.variables, "__shared__ {ty} {name};")?;
                format!("{ty}&")
            }
            AddressSpace::Private => {
                writeln!(globals.variables, "{ty} {name} = {};", constants.value_or_zero(variable.init)?)?;
                format!("{ty}&")
            }
            other => return Err(unsupported(other)),
        };
        writeln!(globals.fields, "{field_type} {name};")?;
        globals.names.push(name);
    }
    Ok(globals)
}

fn kernel(shader: &Shader, globals: &Globals) -> Result<String> {
    let entry_point = shader.entry_point();
    let threads: u32 = entry_point.workgroup_size.iter().product();
    let mut arguments = Vec::new();
    for argument in &entry_point.function.arguments {
        arguments.push(built_in(argument, entry_point.workgroup_size)?);
    }

    let mut code = String::new();
    let parameters = globals.parameters.join(", ");
    writeln!(code, "extern \"C\" __global__ void __launch_bounds__({threads}) kernel({parameters}) {{")?;
    code += &globals.variables;
    writeln!(code, "Shader{{{}}}.entry({});\n}}", globals.names.join(", "), arguments.join(", "))?;
    Ok(code)
}

fn built_in(argument: &FunctionArgument, workgroup_size: [u32; 3]) -> Result<String> {
    let Some(Binding::BuiltIn(built_in)) = argument.binding else {
        return Err(unsupported(argument));
    };
    let [width, height, depth] = workgroup_size;
    let x = "threadIdx.x";
    let y = if height > 1 { "threadIdx.y" } else { "0u" };
    let z = if depth > 1 { "threadIdx.z" } else { "0u" };
    Ok(match built_in {
        BuiltIn::WorkGroupId => "{blockIdx.x, blockIdx.y, blockIdx.z}".into(),
        BuiltIn::NumWorkGroups => "{gridDim.x, gridDim.y, gridDim.z}".into(),
        BuiltIn::LocalInvocationId => format!("{{{x}, {y}, {z}}}"),
        BuiltIn::LocalInvocationIndex => format!("({z} * {height} + {y}) * {width} + {x}"),
        BuiltIn::GlobalInvocationId => {
            format!("{{blockIdx.x * {width} + {x}, blockIdx.y * {height} + {y}, blockIdx.z * {depth} + {z}}}")
        }
        other => return Err(unsupported(other)),
    })
}

fn unsupported(what: impl std::fmt::Debug) -> Box<dyn std::error::Error> {
    format!("there is no translation to CUDA of {what:?}").into()
}
