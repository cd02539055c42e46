//! One pass over a table, in bounded memory. While a chunk is worked on, the next is read and the last is written.

use anyhow::{Context, Result, ensure};
use indicatif::ProgressBar;

use super::chunk::{Block, Chunk};
use super::columns::Picks;
use super::layout::{Layout, position};
use super::limits::BLOCK_ROWS;
use super::open::{Format, Part, Table};
use super::text::blocks::BlockReader;
use super::text::number::{Missing, parse_either};
use super::typed::batch::Batches;
use super::write::{Encoded, Sink};

/// Blocks in a chunk: enough to keep many cores busy.
const CHUNK_BLOCKS: usize = 32;
/// The most input in a chunk, whatever the rows' length.
const CHUNK_BYTES: usize = 16 << 20;
/// The most numbers, read and computed, that a block should hold.
const BLOCK_NUMBERS: usize = 1 << 15;
/// Summarising has a cost for each chunk, so it gets this many rows at once, if they fit in so many numbers.
const SUMMARY_ROWS: usize = 1 << 17;
const SUMMARY_NUMBERS: usize = 1 << 22;

enum FileReader {
    Text(BlockReader),
    Typed(Batches),
}

/// Reads a table's files one after another.
struct Reader<'a> {
    parts: &'a mut [Part],
    layout: &'a Layout,
    progress: &'a ProgressBar,
    /// The columns that are needed.
    needed: Vec<bool>,
    block_rows: usize,
    /// The file that is being read, or is next.
    index: usize,
    file: Option<FileReader>,
}

impl Reader<'_> {
    /// Refills `blocks` with a chunk's rows, and leaves it empty at the end.
    fn read(&mut self, blocks: &mut Vec<Block>) -> Result<()> {
        let (mut count, mut rows_read, mut bytes_read) = (0, 0, 0);
        while rows_read < self.block_rows * CHUNK_BLOCKS
            && bytes_read < CHUNK_BYTES
            && self.index < self.parts.len()
        {
            if count == blocks.len() {
                blocks.push(Block::default());
            }
            match self
                .read_block(&mut blocks[count])
                .with_context(|| self.layout.files[self.index].clone())?
            {
                Some((rows, bytes)) => {
                    (count, rows_read, bytes_read) = (count + 1, rows_read + rows, bytes_read + bytes)
                }
                None => (self.index, self.file) = (self.index + 1, None),
            }
        }
        blocks.truncate(count);
        Ok(())
    }

    /// About how many rows and bytes the block holds; `None` at the file's end.
    fn read_block(&mut self, block: &mut Block) -> Result<Option<(usize, usize)>> {
        block.starts_file_at = None;
        let file = match &mut self.file {
            Some(file) => file,
            None => {
                let (file, line) = self.open()?;
                block.starts_file_at = Some(position(self.index, line));
                self.file.insert(file)
            }
        };
        Ok(match file {
            FileReader::Text(text) => {
                text.read(&mut block.text.bytes)?.map(|rows| (rows, block.text.bytes.len()))
            }
            FileReader::Typed(batches) => {
                block.batch = batches.next().transpose()?;
                let size = block.batch.as_ref().map(|batch| (batch.rows, batch.bytes()));
                size.inspect(|(rows, _)| self.progress.inc(*rows as u64))
            }
        })
    }

    /// A reader at the file's first row, and that row's line.
    fn open(&mut self) -> Result<(FileReader, u64)> {
        let Part { source, format } = &mut self.parts[self.index];
        Ok(match format {
            Format::Text(text) => (FileReader::Text(text.blocks(source, self.block_rows)?), text.first_line),
            Format::Parquet(file) => {
                (FileReader::Typed(file.clone().batches(&self.needed, self.block_rows)?), 1)
            }
            Format::Npy(npy) => {
                (FileReader::Typed(npy.batches(source.handle()?.open()?, &self.needed, self.block_rows)), 1)
            }
        })
    }
}

impl Table {
    /// Shows `visit` the picked columns of every row.
    pub fn scan_numbers(&mut self, mut visit: impl FnMut(&Chunk) -> Result<()> + Send) -> Result<()> {
        let least_rows = SUMMARY_ROWS.min(SUMMARY_NUMBERS / self.layout.picks.numbers.len());
        self.scan(Some(least_rows), 0, None, |chunk, _, _| visit(chunk))
    }

    /// Shows `visit` every row, with its blocks. What it encodes, with `results` more columns, goes to `sink`.
    pub fn scan_rows(
        &mut self,
        results: usize,
        sink: Option<&mut Sink>,
        visit: impl FnMut(&Chunk, &[Block], &mut Vec<Encoded>) -> Result<()> + Send,
    ) -> Result<()> {
        self.scan(None, results, sink, visit)
    }

    /// Reads on until a column has cells, and says whether most of those are numbers. A pipe that can be read only
    /// once is taken to hold numbers. Any fault is left for the next pass to report.
    pub fn holds_numbers(&mut self, column: usize, missing: &Missing) -> bool {
        let mut lead = 0;
        if self.parts.iter().all(|part| part.source.length().is_some()) {
            let picks =
                std::mem::replace(&mut self.layout.picks, Picks { labels: vec![column], ..Picks::default() });
            let vote = |cell: &String| match parse_either(cell.as_bytes()) {
                Some(number) => i64::from(!number.is_nan()),
                None => -i64::from(!missing.has_word(cell.as_bytes())),
            };
            let _stopped = self.scan_rows(1, None, |chunk, _, _| {
                lead = chunk.labels(0).0.iter().map(vote).sum();
                ensure!(lead == 0, "enough has been read");
                Ok(())
            });
            self.layout.picks = picks;
        }
        lead >= 0
    }

    /// With `least_rows`, only the picked columns are needed, and a chunk outlives its blocks.
    fn scan(
        &mut self,
        least_rows: Option<usize>,
        results: usize,
        mut sink: Option<&mut Sink>,
        mut visit: impl FnMut(&Chunk, &[Block], &mut Vec<Encoded>) -> Result<()> + Send,
    ) -> Result<()> {
        let block_rows = (BLOCK_NUMBERS / (self.layout.picks.numbers.len() + results)).clamp(8, BLOCK_ROWS);
        let mut needed = self.layout.needed_columns();
        if sink.as_ref().is_some_and(|sink| sink.needs_all_columns()) {
            needed.fill(true);
        } else if let (None, Some(column)) = (least_rows, self.layout.id_column) {
            needed[column] = true;
        }
        self.restart_progress();
        let Self { parts, layout, progress, .. } = self;
        let mut reader = Reader { parts, layout, progress, needed, block_rows, index: 0, file: None };
        let mut read = |blocks: &mut Vec<Block>| reader.read(blocks);
        let mut write = |encoded: &mut [Encoded]| sink.as_mut().map_or(Ok(()), |sink| sink.write(encoded));
        let mut chunk = Chunk::new(layout);

        let mut run = || {
            let (mut blocks, mut next_blocks) = (Vec::new(), Vec::new());
            let (mut encoded, mut last_encoded) = (Vec::new(), Vec::new());
            read(&mut blocks)?;
            while !blocks.is_empty() {
                let work = || {
                    chunk.extend(&mut blocks)?;
                    if chunk.rows() >= least_rows.unwrap_or(1) {
                        visit(&chunk, &blocks, &mut encoded)?;
                        chunk.advance();
                    }
                    Ok(())
                };
                let (worked, (written, fetched)) =
                    rayon::join(work, || rayon::join(|| write(&mut last_encoded), || read(&mut next_blocks)));
                written.and(worked).and(fetched)?;
                std::mem::swap(&mut blocks, &mut next_blocks);
                std::mem::swap(&mut encoded, &mut last_encoded);
            }
            if chunk.rows() > 0 {
                visit(&chunk, &[], &mut encoded)?;
                chunk.advance();
            }
            write(&mut last_encoded)
        };
        let outcome = run();
        // A change explains any other fault, so it comes first.
        for (part, file) in parts.iter().zip(&layout.files) {
            part.source.ensure_unchanged().with_context(|| file.clone())?;
        }
        outcome?;
        self.skipped = chunk.skipped;
        for part in &*parts {
            if let Format::Text(text) = &part.format {
                self.skipped.add(&text.skipped, 0);
            }
        }
        let (rows, name) = (chunk.first_row, &layout.name);
        ensure!(rows > 0, "{name}: the table has no rows");
        ensure!(*self.rows.get_or_insert(rows) == rows, "{name}: the file changed while it was being read");
        Ok(())
    }

    /// Text is counted in bytes, and the other formats in rows.
    fn restart_progress(&self) {
        let length = |part: &Part| match &part.format {
            Format::Text(_) => part.source.length(),
            Format::Parquet(file) => Some(file.rows()),
            Format::Npy(file) => Some(file.rows),
        };
        self.progress.reset();
        if let Some(total) = self.parts.iter().try_fold(0, |sum: u64, part| sum.checked_add(length(part)?)) {
            self.progress.set_length(total);
        }
    }
}
