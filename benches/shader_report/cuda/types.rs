//! WGSL's types in C++. Vectors and arrays keep their elements in a field `at`, so that both are copied as values.

use std::fmt::Write;

use naga::proc::TypeResolution;
use naga::{ArraySize, Handle, Module, Scalar, Type, TypeInner};

use super::unsupported;
use crate::Result;

pub fn type_name(ty: Handle<Type>) -> String {
    format!("Type{}", ty.index())
}

/// The name of an expression's type, which need not be among the module's.
pub fn resolved_name(ty: &TypeResolution) -> Result<String> {
    match ty {
        TypeResolution::Handle(handle) => Ok(type_name(*handle)),
        TypeResolution::Value(inner) => spell(inner),
    }
}

pub fn scalar_name(scalar: Scalar) -> Result<&'static str> {
    match scalar {
        Scalar::BOOL => Ok("bool"),
        Scalar::F32 => Ok("float"),
        Scalar::I32 => Ok("int"),
        Scalar::U32 => Ok("unsigned"),
        other => Err(unsupported(other)),
    }
}

pub fn declare_all(module: &Module) -> Result<String> {
    let mut code = String::new();
    for (handle, ty) in module.types.iter() {
        if let TypeInner::Struct { members, .. } = &ty.inner {
            write!(code, "struct {} {{", type_name(handle))?;
            for (index, member) in members.iter().enumerate() {
                write!(code, " {} member{index};", type_name(member.ty))?;
            }
            code += " };\n";
        } else {
            writeln!(code, "using {} = {};", type_name(handle), spell(&ty.inner)?)?;
        }
    }
    Ok(code)
}

fn spell(ty: &TypeInner) -> Result<String> {
    Ok(match *ty {
        TypeInner::Scalar(scalar) | TypeInner::Atomic(scalar) => scalar_name(scalar)?.into(),
        TypeInner::Vector { size, scalar } => format!("Vector<{}, {}>", scalar_name(scalar)?, u8::from(size)),
        TypeInner::Array { base, size: ArraySize::Constant(len), .. } => format!("Array<{}, {len}>", type_name(base)),
        // A storage buffer is passed as a pointer to this.
        TypeInner::Array { base, size: ArraySize::Dynamic, .. } => type_name(base),
        TypeInner::Pointer { base, .. } => format!("{}&", type_name(base)),
        _ => return Err(unsupported(ty)),
    })
}
