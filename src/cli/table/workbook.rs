//! Excel workbooks. A sheet is read as the CSV of its cells' values, so that it follows the rules for text.

use std::collections::{BTreeMap, HashMap};
use std::fmt;
use std::fs::File;
use std::io::{BufReader, BufWriter, Seek, Write};

use anyhow::{Result, bail, ensure};
use calamine::{Data, Dimensions, ExcelDateTime, Reader, SheetType, SheetVisible, Xls, Xlsx};
use chrono::{NaiveDate, NaiveTime};
use tweedie::wording::count;
use zip::ZipArchive;

use super::guard::guarded;
use super::names::folded;
use super::text::number::Decimal;
use super::text::split::Separator;
use super::text::write::TextStyle;
use crate::cli::messages::quoting::{listed, shown};
use crate::cli::messages::usage::usage;

/// The most bytes in a workbook, once it is unpacked.
const MAX_BYTES: u64 = 512 << 20;
/// The most cells from the first row to the last one in use, in the columns that are in use.
const MAX_CELLS: u64 = 50_000_000;
const WHAT: &str = "the workbook";
const TOO_LARGE: &str = "save the sheet as CSV, which has no such limit";

/// The sheet that is read.
#[derive(Clone)]
pub struct Sheet {
    pub name: String,
    others: Vec<String>,
}

impl fmt::Display for Sheet {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&shown(&self.name))?;
        if !self.others.is_empty() {
            write!(f, " (--sheet names another: {})", listed(self.others.iter().map(String::as_str)))?;
        }
        Ok(())
    }
}

impl Sheet {
    /// The `wanted` sheet, or else the first that a user sees.
    fn choose(all: &[calamine::Sheet], wanted: Option<&str>) -> Result<Self> {
        let sheets = || all.iter().filter(|sheet| sheet.typ == SheetType::WorkSheet);
        let names = || sheets().map(|sheet| sheet.name.as_str());
        let chosen = match wanted {
            Some(wanted) => (sheets().find(|sheet| sheet.name == wanted))
                .or_else(|| sheets().find(|sheet| folded(&sheet.name) == folded(wanted))),
            None => sheets().min_by_key(|sheet| sheet.visible != SheetVisible::Visible),
        };
        let Some(name) = chosen.map(|sheet| sheet.name.clone()) else {
            let Some(wanted) = wanted else { bail!("the workbook has no sheet of cells") };
            return Err(usage(format!(
                "there is no sheet {}. The sheets are {}",
                shown(wanted),
                listed(names())
            )));
        };
        Ok(Self { others: names().filter(|&other| other != name).map(String::from).collect(), name })
    }
}

/// `.xlsx` and `.xlsm`, which are zip archives.
pub fn xlsx_to_text(mut file: File, wanted: Option<&str>, out: &mut File) -> Result<Sheet> {
    let (bytes, is_xlsx) = guarded("the workbook or zip archive", || {
        let archive = ZipArchive::new(BufReader::new(&file))?;
        Ok((
            archive.decompressed_size(),
            archive.index_for_name("_rels/.rels").is_some()
                && archive.index_for_name("xl/workbook.bin").is_none(),
        ))
    })?;
    ensure!(
        is_xlsx,
        "this is a zip archive, or a workbook such as .ods or .xlsb; unpack the archive, or save the sheet as CSV or .xlsx"
    );
    ensure_small(bytes.map_or(Ok(file.metadata()?.len()), u64::try_from).unwrap_or(u64::MAX))?;
    file.rewind()?;
    let mut book = guarded(WHAT, || Ok(Xlsx::new(BufReader::new(file))?))?;
    let sheet = Sheet::choose(book.sheets_metadata(), wanted)?;
    let mut grid = Grid::new(&guarded(WHAT, || Ok(book.merge_cells_by_sheet_name(&sheet.name)?))?);
    let mut cells = guarded(WHAT, || Ok(book.worksheet_cells_reader(&sheet.name)?))?;
    while let Some(cell) = guarded(WHAT, || Ok(cells.next_cell_with_formula_metadata()?))? {
        match cell.value.into() {
            // Programs that write formulas often leave it to Excel to compute them.
            Data::Empty if cell.formula.is_some() => grid.push(cell.pos, UNCOMPUTED)?,
            value => grid.push(cell.pos, &text(&value))?,
        }
    }
    grid.write(out).map(|()| sheet)
}

/// The text of a formula whose result was not saved.
pub const UNCOMPUTED: &str = "#UNCOMPUTED!";

/// `.xls`, from before Excel 2007.
pub fn xls_to_text(file: File, wanted: Option<&str>, out: &mut File) -> Result<Sheet> {
    ensure_small(file.metadata()?.len())?;
    let mut book = guarded(WHAT, || Ok(Xls::new(BufReader::new(file))?))?;
    let sheet = Sheet::choose(book.sheets_metadata(), wanted)?;
    let mut grid = Grid::new(&book.merge_cells_by_sheet_name(&sheet.name)?);
    let cells = guarded(WHAT, || Ok(book.worksheet_range(&sheet.name)?))?;
    let (top, left) = cells.start().unwrap_or_default();
    for (row, column, value) in cells.used_cells() {
        grid.push((top + row as u32, left + column as u32), &text(value))?;
    }
    grid.write(out).map(|()| sheet)
}

fn ensure_small(bytes: u64) -> Result<()> {
    let limit = MAX_BYTES >> 20;
    ensure!(
        bytes <= MAX_BYTES,
        "unpacked, the workbook is larger than the limit of {limit} MiB; {TOO_LARGE}"
    );
    Ok(())
}

fn text(value: &Data) -> String {
    match value {
        Data::Float(number) if (1e-5..1e16).contains(&number.abs()) || *number == 0.0 => number.to_string(),
        Data::Float(number) => format!("{number:e}"),
        Data::Bool(truth) => truth.to_string().to_uppercase(),
        Data::DateTime(moment) => time_text(moment),
        other => other.to_string(),
    }
}

/// In ISO 8601, which is never taken for a number.
fn time_text(moment: &ExcelDateTime) -> String {
    let (year, month, day, hour, minute, second, milli) = moment.to_ymd_hms_milli();
    let date = NaiveDate::from_ymd_opt(year.into(), month.into(), day.into());
    let time = NaiveTime::from_hms_milli_opt(hour.into(), minute.into(), second.into(), milli.into());
    match date.zip(time).filter(|_| moment.is_datetime() && moment.as_f64() >= 0.0) {
        Some((_, time)) if moment.as_f64() < 1.0 => time.to_string(),
        Some((date, NaiveTime::MIN)) => date.to_string(),
        Some((date, time)) => format!("{date}T{time}"),
        None => format!("PT{}S", (moment.as_f64() * 86_400_000.0).round() / 1000.0),
    }
}

/// The cells that are not empty, row by row.
struct Grid {
    /// The cells' texts, end to end, quoted where they need it.
    texts: Vec<u8>,
    /// Each cell's row, its column, and the end of its text.
    cells: Vec<(u32, u32, usize)>,
    /// The first column in use and the last.
    columns: (u32, u32),
    /// For the first cell of each merged range, the last row that it covers.
    merged: HashMap<(u32, u32), u32>,
}

impl Grid {
    fn new(merged: &[Dimensions]) -> Self {
        let merged = merged.iter().map(|range| (range.start, range.end.0)).collect();
        Self { texts: Vec::new(), cells: Vec::new(), columns: (u32::MAX, 0), merged }
    }

    fn push(&mut self, (row, column): (u32, u32), text: &str) -> Result<()> {
        if text.is_empty() {
            return Ok(());
        }
        let is_in_order = self.cells.last().is_none_or(|last| (last.0, last.1) < (row, column));
        ensure!(
            is_in_order,
            "the workbook is damaged: its cells are out of order in row {}",
            u64::from(row) + 1
        );
        self.columns = (self.columns.0.min(column), self.columns.1.max(column));
        let (rows, width) = (u64::from(row) + 1, u64::from(self.columns.1 - self.columns.0) + 1);
        ensure!(
            rows.saturating_mul(width) <= MAX_CELLS,
            "the sheet spans {} rows by {} columns, more than the limit of {} cells; delete any stray cells, or {TOO_LARGE}",
            count(rows),
            count(width),
            count(MAX_CELLS)
        );
        TextStyle { separator: Separator::Comma, decimal: Decimal::Point }
            .push_text(text.as_bytes(), &mut self.texts);
        self.cells.push((row, column, self.texts.len()));
        // A text that many cells share is stored once in the workbook.
        ensure_small(self.texts.len() as u64)
    }

    /// A line for each row. A cell that is merged over several rows is given to each of them.
    fn write(&self, out: &mut File) -> Result<()> {
        let mut out = BufWriter::new(out);
        // Excel reads a .csv as UTF-8 only if it has the mark, which the output keeps.
        out.write_all(if self.texts.is_ascii() { "" } else { "\u{feff}" }.as_bytes())?;
        let (mut cells, mut start, mut bytes) = (self.cells.iter().peekable(), 0, 0);
        // For each column, its latest text and the last row that has it.
        let mut latest = BTreeMap::<u32, (&[u8], u32)>::new();
        for row in self.cells.last().into_iter().flat_map(|last| 0..=last.0) {
            while let Some(&(_, column, end)) = cells.next_if(|cell| cell.0 == row) {
                let last_row = self.merged.get(&(row, column)).map_or(row, |&last| last.max(row));
                latest.insert(column, (&self.texts[std::mem::replace(&mut start, end)..end], last_row));
            }
            for column in self.columns.0..=self.columns.1 {
                let text = latest.get(&column).filter(|cell| row <= cell.1).map_or(&[][..], |cell| cell.0);
                bytes += text.len() as u64;
                out.write_all(text)?;
                out.write_all(if column < self.columns.1 { b"," } else { b"\n" })?;
            }
            ensure_small(bytes)?;
        }
        Ok(out.flush()?)
    }
}
