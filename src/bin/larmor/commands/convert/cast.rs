//! Copying an array as another type, without ever wrapping or saturating a value.

use larmor::io::{Variable, Writer};
use larmor::job::{Output, Runner};
use larmor::stream::Pipeline;
use larmor::{Complex32, Complex64, DType, Element, Error, Inexact, NDArray, Result};

/// The copying of `input` to `output`, in blocks if need be.
pub struct Cast<'a> {
    pub runner: &'a mut Runner,
    pub input: &'a Variable,
    pub output: &'a Output,
}

impl Cast<'_> {
    /// Writes the input as `dtype`, and leaves the file to be finished.
    pub fn to(mut self, dtype: DType) -> Result<Writer> {
        let from = self.input.dtype();
        match dtype {
            DType::U8 => self.copy_within::<u8>(u8::MIN.into(), u8::MAX.into()),
            DType::I8 => self.copy_within::<i8>(i8::MIN.into(), i8::MAX.into()),
            DType::U16 => self.copy_within::<u16>(u16::MIN.into(), u16::MAX.into()),
            DType::I16 => self.copy_within::<i16>(i16::MIN.into(), i16::MAX.into()),
            DType::U32 => self.copy_within::<u32>(u32::MIN.into(), u32::MAX.into()),
            DType::I32 => self.copy_within::<i32>(i32::MIN.into(), i32::MAX.into()),
            DType::U64 => self.copy_within::<u64>(u64::MIN as f64, u64::MAX as f64),
            DType::I64 => self.copy_within::<i64>(i64::MIN as f64, i64::MAX as f64),
            DType::F32 if from == DType::F64 => self.round::<f64, f32>(),
            DType::C32 if matches!(from, DType::F64 | DType::C64) => self.round::<Complex64, Complex32>(),
            DType::F32 => self.copy::<f32>(),
            DType::F64 => self.copy::<f64>(),
            DType::C32 => self.copy::<Complex32>(),
            DType::C64 => self.copy::<Complex64>(),
            other => Err(Error::invalid(format!("{other} cannot be converted to"))),
        }
    }

    /// Casts each element as it is read.
    fn copy<T: Element>(&mut self) -> Result<Writer> {
        let pipeline = Pipeline::new(self.input).footprint(1.0, 1.0);
        self.runner.save(self.input, &pipeline, self.output, |_, array: NDArray<T>| Ok(array))
    }

    /// Rounds from `Double` to `Single` precision, unless a finite value would become infinite.
    fn round<Double: Inexact, Single: Inexact>(&mut self) -> Result<Writer> {
        let pipeline = Pipeline::new(self.input).footprint(1.5, 1.0);
        self.runner.save(self.input, &pipeline, self.output, |_, array: NDArray<Double>| {
            let rounded: NDArray<Single> = array.cast().eval()?;
            let overflows = array.is_finite().greater(rounded.is_finite()).sum(..).item()?;
            if overflows > 0 {
                return Err(Error::invalid(format!("the input has values that are too large for {}", Single::DTYPE)));
            }
            Ok(rounded)
        })
    }

    /// Casts to an integer type that runs from `least` to `greatest`, unless a value is outside that.
    fn copy_within<T: Element>(&mut self, least: f64, greatest: f64) -> Result<Writer> {
        let from = self.input.dtype();
        // A complex input is refused when it is read.
        if from.widens_to(T::DTYPE) || from.is_complex() || self.input.shape().contains(&0) {
            return self.copy::<T>();
        }
        let check_block = |_: &_, block: NDArray<f64>| {
            for extreme in [block.min(..).item()?, block.max(..).item()?] {
                if !(least..greatest + 1.0).contains(&extreme.trunc()) {
                    let dtype = T::DTYPE;
                    return Err(Error::invalid(format!(
                        "the input has the value {extreme}, which {dtype} cannot hold"
                    )));
                }
            }
            Ok(())
        };
        let pipeline = Pipeline::new(self.input).footprint(1.0, 1.0).cast(true).max_memory(self.runner.memory_limit());
        self.runner.stage("survey", || pipeline.for_each(check_block))?;
        self.copy::<T>()
    }
}
