//! Tables on disk, in any format and of any size. Nothing here knows what the numbers mean.

mod chunk;
mod columns;
mod compression;
mod feather;
mod folder;
mod foreign;
mod guard;
mod labels;
mod layout;
mod limits;
pub mod names;
mod npy;
mod number_writer;
mod open;
mod output_name;
mod parquet;
mod parsed;
mod scan;
mod skipped;
mod source;
mod text;
mod typed;
mod workbook;
mod write;

pub use self::chunk::Chunk;
pub use self::columns::Picks;
pub use self::layout::Layout;
pub use self::number_writer::NumberWriter;
pub use self::open::Table;
pub use self::output_name::is_npy;
pub use self::skipped::Skipped;
pub use self::source::Passes;
pub use self::text::dialect::TextHints;
pub use self::text::number::{Missing, parse_either};
pub use self::write::{Encoder, Sink, create};
