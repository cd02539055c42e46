//! Numbers as text.

use super::quotes::bare;
use crate::cli::messages::quoting::shown;
use crate::cli::table::workbook::UNCOMPUTED;

/// Compared in any case. `NaN` needs no entry, as it parses.
const MISSING: [&str; 12] = ["", "NA", "N/A", "#NA", "#N/A", "<NA>", "null", "None", ".", "-", "--", "\\N"];
const TYPOGRAPHIC_MINUS: &[u8] = "\u{2212}".as_bytes();

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
#[repr(u8)]
pub enum Decimal {
    #[value(alias = ".")]
    Point = b'.',
    #[value(alias = ",")]
    Comma = b',',
}

impl Decimal {
    pub fn byte(self) -> u8 {
        self as u8
    }

    fn other(self) -> Self {
        match self {
            Self::Point => Self::Comma,
            Self::Comma => Self::Point,
        }
    }

    /// NaN for a missing value; `None` if the cell is neither that nor a number.
    #[inline]
    pub fn parse(self, cell: &[u8]) -> Option<f64> {
        match self {
            Self::Point => fast_float2::parse(cell).ok().or_else(|| self.parse_unusual(cell)),
            Self::Comma => self.parse_unusual(cell),
        }
    }

    fn parse_unusual(self, cell: &[u8]) -> Option<f64> {
        let cell = bare(cell);
        let (sign, digits) = match cell.strip_prefix(TYPOGRAPHIC_MINUS) {
            Some(digits) => (-1.0, digits),
            None => (1.0, cell),
        };
        let plain = |digits: &[u8]| match self {
            Self::Point => fast_float2::parse::<f64, _>(digits).ok(),
            Self::Comma => with_marks_swapped(digits),
        };
        // Fortran's 1.5D+03. With neither a mark nor a sign, as in 1D3, it is more likely a name.
        let fortran = || {
            let at = digits.iter().position(|byte| b"dD".contains(byte))?;
            let is_evident = digits.contains(&self.byte()) || matches!(digits.get(at + 1), Some(b'+' | b'-'));
            is_evident.then(|| plain(&[&digits[..at], b"e", &digits[at + 1..]].concat()))?
        };
        // Stata has .a to .z, and SAS .A to .Z and ._
        let is_missing = || {
            matches!(cell, [b'.', b'a'..=b'z' | b'A'..=b'Z' | b'_'])
                || MISSING.iter().any(|spelling| cell.eq_ignore_ascii_case(spelling.as_bytes()))
        };
        plain(digits)
            .or_else(fortran)
            .map(|number| sign * number)
            .or_else(|| is_missing().then_some(f64::NAN))
    }

    /// The log₁₀ of the `number` that `cell` was parsed to. If that has underflowed, the cell still tells.
    pub fn log10(self, number: f64, cell: &[u8]) -> Result<f64, String> {
        let from_parts = || {
            let (digits, exponent) =
                bare(cell).split_at(bare(cell).iter().position(|byte| b"eEdD".contains(byte))?);
            Some((self.parse(digits)?, self.parse(&exponent[1..])?))
        };
        let (digits, exponent) =
            (number.abs() < f64::MIN_POSITIVE).then(from_parts).flatten().unwrap_or((number, 0.0));
        if digits < 0.0 { Err(format!("{number:?} is negative")) } else { Ok(digits.log10() + exponent) }
    }

    /// Why `parse` refused the cell.
    pub fn complaint(self, cell: &[u8]) -> String {
        let cell = bare(cell);
        let text = String::from_utf8_lossy(cell);
        let advice = if self.other().parse(cell).is_some() {
            match self {
                Self::Point => {
                    "; if its comma is the decimal mark, give --decimal comma, and if it marks thousands, remove it"
                }
                Self::Comma => {
                    "; this file is being read with decimal commas (see --decimal), and thousands separators must be removed"
                }
            }
        } else if text == UNCOMPUTED {
            "; it is a formula whose result was not saved, so open the workbook in Excel and save it"
        } else if is_grouped_number(cell) {
            "; save the file without thousands separators"
        } else {
            "; if it marks a missing value, name it with --missing"
        };
        format!("{} is not a number{advice}", shown(&text))
    }

    /// Whether the cell is a number with this mark in it, and if so, whether the mark could be one of thousands.
    pub fn sighting(self, cell: &[u8]) -> Option<Sighting> {
        let cell = bare(cell);
        let mark = cell.iter().position(|&byte| byte == self.byte())?;
        self.parse(cell).filter(|number| !number.is_nan())?;
        let digits = |part: &[u8]| part.iter().filter(|byte| byte.is_ascii_digit()).count();
        let (whole, fraction) = (&cell[..mark], &cell[mark + 1..]);
        let leads_with_zero =
            whole.iter().find(|byte| byte.is_ascii_digit()).is_none_or(|&byte| byte == b'0');
        let is_grouped =
            !leads_with_zero && digits(whole) <= 3 && fraction.len() == 3 && digits(fraction) == 3;
        Some(if is_grouped { Sighting::MaybeThousands } else { Sighting::Decimal })
    }
}

/// Appends the shortest text that reads back as `number`, which must not be NaN.
#[inline]
pub fn format(number: impl zmij::Float, out: &mut Vec<u8>) {
    out.extend_from_slice(zmij::Buffer::new().format(number).as_bytes());
}

/// More spellings of a missing value.
#[derive(Default)]
pub struct Missing {
    words: Vec<String>,
    numbers: Vec<f64>,
}

impl Missing {
    pub fn new(words: &[String]) -> Self {
        let numbers = words.iter().filter_map(|word| parse_either(word.as_bytes()));
        // A column of 32-bit floats holds −999.9 rounded so.
        let numbers = numbers.flat_map(|number| {
            [number, Some(number as f32).filter(|x| x.is_normal()).map_or(number, f64::from)]
        });
        Self { numbers: numbers.collect(), words: words.iter().map(|word| word.trim().into()).collect() }
    }

    pub fn has_word(&self, cell: &[u8]) -> bool {
        self.words.iter().any(|word| bare(cell).eq_ignore_ascii_case(word.as_bytes()))
    }

    #[inline]
    pub fn has_numbers(&self) -> bool {
        !self.numbers.is_empty()
    }

    #[inline]
    pub fn has_number(&self, number: f64) -> bool {
        self.has_numbers() && self.numbers.contains(&number)
    }
}

#[derive(PartialEq)]
pub enum Sighting {
    Decimal,
    MaybeThousands,
}

pub fn swap_marks(text: &mut [u8]) {
    for byte in text {
        *byte = match *byte {
            b',' => b'.',
            b'.' => b',',
            other => other,
        };
    }
}

fn with_marks_swapped(digits: &[u8]) -> Option<f64> {
    let parse = |copy: &mut [u8]| {
        copy.copy_from_slice(digits);
        swap_marks(copy);
        fast_float2::parse(copy).ok()
    };
    match [0; 64].get_mut(..digits.len()) {
        Some(on_stack) => parse(on_stack),
        None => parse(&mut vec![0; digits.len()]),
    }
}

/// Whether the cell is digits with marks of any kind among them, such as `1,234.5` or `1 234,5`. We refuse to
/// read those, but they show that a column is meant to hold numbers.
pub fn is_grouped_number(cell: &[u8]) -> bool {
    let text = String::from_utf8_lossy(bare(cell));
    let is_mark = |c: char| c.is_whitespace() || ",.'\u{fffd}".contains(c);
    let mut groups = text.strip_prefix(['-', '+']).unwrap_or(&text).split(is_mark).peekable();
    let is_digits = |group: &str| !group.is_empty() && group.bytes().all(|byte| byte.is_ascii_digit());
    groups.next().is_some_and(|first| is_digits(first) && first.len() <= 3)
        && groups.peek().is_some_and(|second| second.len() == 3)
        && groups.all(is_digits)
}

/// A number or a missing value, with either decimal mark.
pub fn parse_either(cell: &[u8]) -> Option<f64> {
    Decimal::Point.parse(cell).or_else(|| Decimal::Comma.parse(cell))
}
