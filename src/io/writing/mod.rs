//! Writing a file of any format, array by array or block by block.

mod block_writer;
mod redraft;
mod relay;
mod revision;
mod writer;

pub use block_writer::BlockWriter;
pub(crate) use block_writer::UntypedBlockWriter;
pub(crate) use relay::ReadBlock;
pub use writer::Writer;
