//! The sizes that bound a table's reading.

pub const MAX_COLUMNS: usize = 100_000;
pub const MAX_LINE_BYTES: usize = 16 << 20;
/// The most rows that one thread parses or formats at a time.
pub const BLOCK_ROWS: usize = 4096;
