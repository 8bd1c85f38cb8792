//! naga's functions and their statements in C++.

use std::fmt::Write;

use naga::valid::FunctionInfo;
use naga::{AtomicFunction, Block, Expression, Function, Handle, Statement, SwitchCase, SwitchValue};

use super::expressions::Expressions;
use super::types::type_name;
use super::unsupported;
use crate::Result;
use crate::shader::Shader;

pub fn define(shader: &Shader, name: &str, function: &Function, info: &FunctionInfo) -> Result<String> {
    let result = match &function.result {
        Some(result) => type_name(result.ty),
        None => "void".into(),
    };
    let mut parameters = Vec::new();
    for (index, argument) in function.arguments.iter().enumerate() {
        parameters.push(format!("{} argument{index}", type_name(argument.ty)));
    }

    let mut code = format!("\n// {}\n", function.name.as_deref().unwrap_or_default());
    writeln!(code, "INLINE {result} {name}({}) {{", parameters.join(", "))?;
    let expressions = Expressions::of_function(shader, function, info);
    for (handle, variable) in function.local_variables.iter() {
        let value = expressions.value_or_zero(variable.init)?;
        writeln!(code, "{} local{} = {value};", type_name(variable.ty), handle.index())?;
    }

    let mut body = Body { code, expressions, loop_count: 0, current_loop: 0 };
    body.block(&function.body)?;
    Ok(body.code + "}\n")
}

struct Body<'a> {
    code: String,
    expressions: Expressions<'a>,
    /// Loops are numbered, so that each has its own label for `continue`.
    loop_count: usize,
    current_loop: usize,
}

impl Body<'_> {
    fn line(&mut self, line: &str) {
        self.code += line;
        self.code += "\n";
    }

    fn value(&self, handle: Handle<Expression>) -> Result<String> {
        self.expressions.value(handle)
    }

    /// Evaluates `value` here, and keeps it if it is the result of an expression.
    fn evaluate(&mut self, value: &str, result: Option<Handle<Expression>>) -> Result<()> {
        let line = match result {
            Some(result) => self.expressions.store(result, value)?,
            None => format!("{value};"),
        };
        self.line(&line);
        Ok(())
    }

    fn block(&mut self, block: &Block) -> Result<()> {
        for statement in block {
            self.statement(statement)?;
        }
        Ok(())
    }

    fn statement(&mut self, statement: &Statement) -> Result<()> {
        match *statement {
            Statement::Emit(ref range) => {
                for handle in range.clone() {
                    if !self.expressions.is_pointer(handle) {
                        self.evaluate(&self.value(handle)?, Some(handle))?;
                    }
                }
            }
            Statement::Store { pointer, value } => {
                self.line(&format!("{} = {};", self.value(pointer)?, self.value(value)?));
            }
            Statement::Call { function, ref arguments, result } => {
                let call = format!("function{}({})", function.index(), self.expressions.list(arguments)?);
                self.evaluate(&call, result)?;
            }
            Statement::Atomic { pointer, fun, value, result } => {
                let call = format!("{}(&{}, {})", atomic_name(fun)?, self.value(pointer)?, self.value(value)?);
                self.evaluate(&call, result)?;
            }
            Statement::Block(ref block) => self.block(block)?,
            Statement::If { condition, ref accept, ref reject } => {
                self.line(&format!("if ({}) {{", self.value(condition)?));
                self.block(accept)?;
                self.line("} else {");
                self.block(reject)?;
                self.line("}");
            }
            Statement::Switch { selector, ref cases } => self.switch(selector, cases)?,
            Statement::Loop { ref body, ref continuing, break_if } => self.repeat(body, continuing, break_if)?,
            Statement::Break => self.line("break;"),
            Statement::Continue => self.line(&format!("goto continuing{};", self.current_loop)),
            Statement::Return { value: Some(value) } => self.line(&format!("return {};", self.value(value)?)),
            Statement::Return { value: None } => self.line("return;"),
            Statement::ControlBarrier(_) => self.line("__syncthreads();"),
            Statement::MemoryBarrier(_) => self.line("__threadfence_block();"),
            Statement::WorkGroupUniformLoad { pointer, result } => {
                self.line("__syncthreads();");
                self.evaluate(&self.value(pointer)?, Some(result))?;
                self.line("__syncthreads();");
            }
            _ => return Err(unsupported(statement)),
        }
        Ok(())
    }

    fn switch(&mut self, selector: Handle<Expression>, cases: &[SwitchCase]) -> Result<()> {
        self.line(&format!("switch ({}) {{", self.value(selector)?));
        for case in cases {
            match case.value {
                SwitchValue::I32(value) => self.line(&format!("case {value}:")),
                SwitchValue::U32(value) => self.line(&format!("case {value}u:")),
                SwitchValue::Default => self.line("default:"),
            }
            self.block(&case.body)?;
            if !case.fall_through {
                self.line("break;");
            }
        }
        self.line("}");
        Ok(())
    }

    fn repeat(&mut self, body: &Block, continuing: &Block, break_if: Option<Handle<Expression>>) -> Result<()> {
        let outer_loop = self.current_loop;
        self.loop_count += 1;
        self.current_loop = self.loop_count;

        self.line("while (true) {");
        self.block(body)?;
        self.line(&format!("continuing{}:;", self.current_loop));
        self.block(continuing)?;
        if let Some(condition) = break_if {
            self.line(&format!("if ({}) break;", self.value(condition)?));
        }
        self.line("}");

        self.current_loop = outer_loop;
        Ok(())
    }
}

fn atomic_name(function: AtomicFunction) -> Result<&'static str> {
    Ok(match function {
        AtomicFunction::Add => "atomicAdd",
        AtomicFunction::Subtract => "atomicSub",
        AtomicFunction::And => "atomicAnd",
        AtomicFunction::ExclusiveOr => "atomicXor",
        AtomicFunction::InclusiveOr => "atomicOr",
        AtomicFunction::Min => "atomicMin",
        AtomicFunction::Max => "atomicMax",
        AtomicFunction::Exchange { compare: None } => "atomicExch",
        AtomicFunction::Exchange { compare: Some(_) } => return Err(unsupported(function)),
    })
}
