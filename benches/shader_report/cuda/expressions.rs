//! naga's expressions in C++. A pointer becomes the place that it points to, and vectors are computed by component.

use std::collections::HashSet;

use naga::proc::TypeResolution;
use naga::valid::FunctionInfo;
use naga::{Arena, ArraySize, BinaryOperator, Expression, Function, Handle, Literal, Module, TypeInner, UnaryOperator};

use super::types::{resolved_name, scalar_name};
use super::unsupported;
use crate::Result;
use crate::shader::Shader;

/// The expressions of one function, or the constant ones of the module.
pub struct Expressions<'a> {
    module: &'a Module,
    arena: &'a Arena<Expression>,
    types: Vec<&'a TypeResolution>,
    /// Those that have a variable so far. The others are written out wherever they are used.
    stored: HashSet<Handle<Expression>>,
}

impl<'a> Expressions<'a> {
    pub fn of_module(shader: &'a Shader) -> Self {
        let arena = &shader.module.global_expressions;
        let types = arena.iter().map(|(handle, _)| &shader.info[handle]).collect();
        Self { module: &shader.module, arena, types, stored: HashSet::new() }
    }

    pub fn of_function(shader: &'a Shader, function: &'a Function, info: &'a FunctionInfo) -> Self {
        let arena = &function.expressions;
        let types = arena.iter().map(|(handle, _)| &info[handle].ty).collect();
        Self { module: &shader.module, arena, types, stored: HashSet::new() }
    }

    pub fn is_pointer(&self, handle: Handle<Expression>) -> bool {
        self.ty(handle).pointer_space().is_some()
    }

    /// The statements that keep `value` in a variable, which stands for the expression from then on.
    pub fn store(&mut self, handle: Handle<Expression>, value: &str) -> Result<String> {
        self.stored.insert(handle);
        let name = self.value(handle)?;
        // C++ lets a `goto` pass a declaration only if it has no initialiser.
        Ok(format!("{} {name}; {name} = {value};", self.type_name(handle)?))
    }

    pub fn value_or_zero(&self, handle: Option<Handle<Expression>>) -> Result<String> {
        match handle {
            Some(handle) => self.value(handle),
            None => Ok("{}".into()),
        }
    }

    /// The values with commas between them.
    pub fn list(&self, handles: &[Handle<Expression>]) -> Result<String> {
        let values: Result<Vec<String>> = handles.iter().map(|&handle| self.value(handle)).collect();
        Ok(values?.join(", "))
    }

    pub fn value(&self, handle: Handle<Expression>) -> Result<String> {
        if self.stored.contains(&handle) {
            return Ok(format!("value{}", handle.index()));
        }
        Ok(match self.arena[handle] {
            Expression::Literal(value) => literal(value)?,
            Expression::ZeroValue(_) => format!("{}{{}}", self.type_name(handle)?),
            Expression::Constant(constant) => format!("constant{}", constant.index()),
            Expression::GlobalVariable(variable) => format!("global{}", variable.index()),
            Expression::LocalVariable(variable) => format!("local{}", variable.index()),
            Expression::FunctionArgument(index) => format!("argument{index}"),
            Expression::Load { pointer } => self.value(pointer)?,
            Expression::Access { base, index } => self.element(base, &self.value(index)?)?,
            Expression::AccessIndex { base, index } => self.element(base, &index.to_string())?,
            Expression::Compose { ref components, .. } => self.compose(handle, components)?,
            Expression::Bitcast { expr, .. } => format!("Bitcast<{}>({})", self.type_name(handle)?, self.value(expr)?),
            _ => self.by_component(handle)?,
        })
    }

    fn ty(&self, handle: Handle<Expression>) -> &TypeInner {
        self.types[handle.index()].inner_with(&self.module.types)
    }

    fn type_name(&self, handle: Handle<Expression>) -> Result<String> {
        resolved_name(self.types[handle.index()])
    }

    fn vector_len(&self, handle: Handle<Expression>) -> Option<u8> {
        match *self.ty(handle) {
            TypeInner::Vector { size, .. } => Some(size.into()),
            _ => None,
        }
    }

    fn element(&self, base: Handle<Expression>, index: &str) -> Result<String> {
        let container = match self.ty(base) {
            TypeInner::Pointer { base: target, .. } => &self.module.types[*target].inner,
            other => other,
        };
        let base = self.value(base)?;
        Ok(match container {
            TypeInner::Struct { .. } => format!("{base}.member{index}"),
            TypeInner::Array { size: ArraySize::Dynamic, .. } => format!("{base}[{index}]"),
            _ => format!("{base}.at[{index}]"),
        })
    }

    fn compose(&self, handle: Handle<Expression>, parts: &[Handle<Expression>]) -> Result<String> {
        let ty = self.type_name(handle)?;
        if self.vector_len(handle).is_none() {
            return Ok(format!("{ty}{{{}}}", self.list(parts)?));
        }

        // A vector may be made of shorter ones.
        let mut scalars = Vec::new();
        for &part in parts {
            for index in 0..self.vector_len(part).unwrap_or(1) {
                scalars.push(self.operand(part, Some(index))?);
            }
        }
        Ok(format!("{ty}{{{}}}", scalars.join(", ")))
    }

    fn by_component(&self, handle: Handle<Expression>) -> Result<String> {
        let Some(len) = self.vector_len(handle) else {
            return self.operation(handle, None);
        };
        let components: Result<Vec<String>> = (0..len).map(|index| self.operation(handle, Some(index))).collect();
        Ok(format!("{}{{{}}}", self.type_name(handle)?, components?.join(", ")))
    }

    /// One component of an operation's result, or with `None` a result that is a scalar.
    fn operation(&self, handle: Handle<Expression>, component: Option<u8>) -> Result<String> {
        let operand = |handle| self.operand(handle, component);
        let formula = match self.arena[handle] {
            Expression::Splat { value, .. } => operand(value)?,
            Expression::Swizzle { vector, pattern, .. } => {
                self.operand(vector, component.map(|index| pattern[usize::from(index)] as u8))?
            }
            Expression::As { expr, .. } => operand(expr)?,
            Expression::Unary { op, expr } => unary(op, &operand(expr)?),
            Expression::Binary { op, left, right } => binary(op, &operand(left)?, &operand(right)?),
            Expression::Select { condition, accept, reject } => {
                format!("{} ? {} : {}", operand(condition)?, operand(accept)?, operand(reject)?)
            }
            Expression::Relational { fun, argument } => format!("{fun:?}({})", operand(argument)?),
            Expression::Math { fun, arg, arg1, arg2, arg3 } => {
                let arguments = [Some(arg), arg1, arg2, arg3].into_iter().flatten();
                let arguments: Result<Vec<String>> = arguments.map(operand).collect();
                format!("{fun:?}({})", arguments?.join(", "))
            }
            ref other => return Err(unsupported(other)),
        };

        // The cast is the whole of a conversion, and undoes C++'s promotion of `bool` to `int`.
        let scalar = self.ty(handle).scalar().ok_or_else(|| unsupported(self.ty(handle)))?;
        Ok(format!("{}({formula})", scalar_name(scalar)?))
    }

    /// One component of a vector, or the whole of it with `None`. A scalar is the same for every component.
    fn operand(&self, handle: Handle<Expression>, component: Option<u8>) -> Result<String> {
        match component {
            Some(index) if self.vector_len(handle).is_some() => self.element(handle, &index.to_string()),
            _ => self.value(handle),
        }
    }
}

fn literal(value: Literal) -> Result<String> {
    Ok(match value {
        Literal::Bool(value) => value.to_string(),
        Literal::F32(value) => format!("({value:e}f)"),
        Literal::I32(value) => format!("int({value})"),
        Literal::U32(value) => format!("{value}u"),
        other => return Err(unsupported(other)),
    })
}

fn unary(operator: UnaryOperator, operand: &str) -> String {
    match operator {
        UnaryOperator::Negate => format!("-{operand}"),
        UnaryOperator::LogicalNot => format!("!{operand}"),
        UnaryOperator::BitwiseNot => format!("~{operand}"),
    }
}

fn binary(operator: BinaryOperator, left: &str, right: &str) -> String {
    let symbol = match operator {
        BinaryOperator::Modulo => return format!("Modulo({left}, {right})"),
        BinaryOperator::Add => "+",
        BinaryOperator::Subtract => "-",
        BinaryOperator::Multiply => "*",
        BinaryOperator::Divide => "/",
        BinaryOperator::Equal => "==",
        BinaryOperator::NotEqual => "!=",
        BinaryOperator::Less => "<",
        BinaryOperator::LessEqual => "<=",
        BinaryOperator::Greater => ">",
        BinaryOperator::GreaterEqual => ">=",
        BinaryOperator::And => "&",
        BinaryOperator::ExclusiveOr => "^",
        BinaryOperator::InclusiveOr => "|",
        BinaryOperator::LogicalAnd => "&&",
        BinaryOperator::LogicalOr => "||",
        BinaryOperator::ShiftLeft => "<<",
        BinaryOperator::ShiftRight => ">>",
    };
    format!("{left} {symbol} {right}")
}
