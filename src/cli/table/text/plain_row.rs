//! The quick way through a row that has no quotes or padding: each number is read as its cell is found.

use std::ops::Range;

use super::dialect::Dialect;
use super::digits::leading_number;
use super::split::{Separator, cell_end, is_line_end};
use crate::cli::table::columns::Picks;
use crate::cli::table::layout::Layout;

pub struct PlainRows<'a> {
    dialect: &'a Dialect,
    picks: &'a Picks,
    /// For each column, its place among the numbers.
    slots: Vec<Option<usize>>,
}

impl<'a> PlainRows<'a> {
    /// `None` for a table whose rows all need the general parser.
    pub fn new(dialect: &'a Dialect, layout: &'a Layout) -> Option<Self> {
        let (picks, separator) = (&layout.picks, dialect.syntax.separator);
        let slots = picks.slots(dialect.width);
        let is_plain = slots.iter().flatten().count() == picks.numbers.len()
            && layout.masks.is_empty()
            && separator != Separator::Space
            && separator.byte() != dialect.decimal.byte();
        is_plain.then_some(Self { dialect, picks, slots })
    }

    /// Fills the `cells` and `numbers` of the row that starts at `at`, and returns where its line ends. `None` if the line
    /// is anything but such a row, with a number in it.
    #[inline]
    pub fn read(
        &self,
        bytes: &[u8],
        mut at: usize,
        cells: &mut [Range<usize>],
        numbers: &mut [f64],
    ) -> Option<usize> {
        let (separator, decimal) = (self.dialect.syntax.separator, self.dialect.decimal);
        let (mut has_number, mut next_byte) = (false, separator.byte());
        for (&slot, cell) in self.slots.iter().zip(cells) {
            if next_byte != separator.byte() {
                return None;
            }
            let quick = slot.and_then(|slot| Some((slot, leading_number(&bytes[at..], decimal.byte())?)));
            let end = match quick {
                Some((slot, (number, length))) if separator.ends_cell(bytes[at + length]) => {
                    numbers[slot] = if self.picks.missing.has_number(number) { f64::NAN } else { number };
                    has_number = true;
                    at + length
                }
                _ if matches!(bytes.get(at)?, b'"' | b' ') => return None,
                _ => {
                    let end = cell_end(bytes, at, separator);
                    if let Some(slot) = slot {
                        numbers[slot] = self.picks.parse(slot, decimal, &bytes[at..end]).ok()?;
                        has_number |= !numbers[slot].is_nan();
                    }
                    end
                }
            };
            (*cell, next_byte, at) = (at..end, *bytes.get(end)?, end + 1);
        }
        (has_number && is_line_end(next_byte)).then_some(at - 1)
    }
}
