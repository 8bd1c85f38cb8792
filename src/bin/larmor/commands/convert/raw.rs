//! The arguments that describe a file without a header.

use larmor::io::{Format, Raw, SaveOptions};
use larmor::{DType, Error, Order, Result};

#[derive(clap::Args)]
#[command(next_help_heading = "Raw files")]
pub struct RawArguments {
    /// The input has no header, and this shape
    #[arg(long, value_name = "64,64", value_delimiter = ',', requires = "raw_type")]
    shape: Option<Vec<usize>>,
    /// Its element type
    #[arg(long, value_name = "TYPE", requires = "shape")]
    raw_type: Option<DType>,
    /// Whether the last index (c) or the first (f) runs fastest, in a raw input or output [default: c]
    #[arg(long, ignore_case = true)]
    order: Option<IndexOrder>,
    /// The byte order of a raw input or output [default: little]
    #[arg(long)]
    endian: Option<Endian>,
    /// The bytes before the input's first element
    #[arg(long, value_name = "BYTES", requires = "shape")]
    offset: Option<u64>,
    /// Let the input go on after its last element
    #[arg(long, requires = "shape")]
    allow_longer: bool,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum IndexOrder {
    C,
    F,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Endian {
    Little,
    Big,
}

impl RawArguments {
    fn order(&self) -> Order {
        if self.order == Some(IndexOrder::F) { Order::ColumnMajor } else { Order::RowMajor }
    }

    fn is_big_endian(&self) -> bool {
        self.endian == Some(Endian::Big)
    }

    /// Whether any of them is given.
    pub fn are_given(&self) -> bool {
        self.shape.is_some() || self.order.is_some() || self.endian.is_some()
    }

    /// What they say of the input, if that is raw.
    pub fn description(&self) -> Option<Raw> {
        let raw = Raw::new(self.raw_type?, (self.shape.as_ref()?, self.order())).big_endian(self.is_big_endian());
        Some(raw.offset(self.offset.unwrap_or(0)).allow_longer(self.allow_longer))
    }

    /// `options` with the layout that they give a raw output, if the output's `format` is that.
    pub fn apply_to(&self, options: SaveOptions, format: Format) -> Result<SaveOptions> {
        if format == Format::Raw {
            return Ok(options.order(self.order()).big_endian(self.is_big_endian()));
        }
        if self.shape.is_none() && (self.order.is_some() || self.endian.is_some()) {
            return Err(Error::invalid(
                "--order and --endian are for a raw output, or a raw input with --shape and --raw-type",
            ));
        }
        Ok(options)
    }
}
