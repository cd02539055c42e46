//! Tables as other programs save them: no line is lost, and no cell is misread.

mod astropy;
mod feather;
mod foreign;
mod lines;
mod margins;
mod mixed_parts;
mod terminal;
mod workbooks;
