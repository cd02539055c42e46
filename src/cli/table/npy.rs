//! NumPy's `.npy` files, in and out, a part at a time.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail, ensure};
use arrow_array::types::{self, ArrowPrimitiveType};
use arrow_array::{ArrayRef, PrimitiveArray};
use arrow_schema::DataType;
use ndarray_npy::npy::header::Header;

use super::limits::MAX_COLUMNS;
use super::source::read_failure;
use super::typed::batch::{Batch, Batches};

/// NumPy itself reads no longer header.
const MAX_HEADER_BYTES: u64 = 10_000;

/// Makes a column from the item at one place in each row of so many. They are big-endian if the flag is set.
type Decode = fn(&[u8], (usize, usize), bool) -> ArrayRef;

#[derive(Clone)]
pub struct NpyFile {
    pub width: usize,
    pub rows: u64,
    start: u64,
    item_bytes: usize,
    is_big_endian: bool,
    is_by_column: bool,
    decode: Decode,
}

impl NpyFile {
    pub fn open(file: &File) -> Result<Self> {
        let mut head = Vec::new();
        file.take(MAX_HEADER_BYTES).read_to_end(&mut head)?;
        // The header's parser takes very long over nested brackets, and a plain array's header has none.
        let description = head.iter().skip(10).take_while(|&&byte| byte != b'\n');
        ensure!(
            description.filter(|byte| b"([{".contains(byte)).count() <= 2,
            "a structured array cannot be read; save a plain array of floats"
        );
        let mut rest = &head[..];
        let header =
            Header::from_reader(&mut rest).map_err(|_| anyhow!("the .npy header is cut off or damaged"))?;
        let (rows, width) = match header.shape[..] {
            [rows] => (rows as u64, 1),
            [rows, width] => (rows as u64, width),
            _ => bail!("the array has shape {:?}, where (n,) or (n, k) is needed", header.shape),
        };
        ensure!(
            (1..=MAX_COLUMNS).contains(&width),
            "the array has {width} columns; the limits are 1 and {MAX_COLUMNS}"
        );

        let dtype = header.type_descriptor.as_string().map_or("", String::as_str);
        let (item_bytes, decode) =
            (dtype.strip_prefix(['<', '>', '|']).and_then(decoder)).with_context(|| {
                format!("the array has type {dtype:?}; save it as float64, float32 or integers")
            })?;
        let start = (head.len() - rest.len()) as u64;
        let stated = u128::from(start) + u128::from(rows) * (width * item_bytes) as u128;
        let length = file.metadata()?.len();
        ensure!(
            stated == length.into(),
            "the file is cut off or damaged: it has {length} bytes, and its shape needs {stated}"
        );

        Ok(Self {
            width,
            rows,
            start,
            item_bytes,
            is_big_endian: dtype.starts_with('>'),
            is_by_column: header.layout.is_fortran(),
            decode,
        })
    }

    pub fn data_type(&self) -> DataType {
        (self.decode)(&[], (0, 1), false).data_type().clone()
    }

    /// Batches of at most `rows` rows, with the columns that are `needed`.
    pub fn batches(&self, mut file: File, needed: &[bool], rows: usize) -> Batches {
        const BATCH_BYTES: usize = 1 << 20;
        let (array, needed, mut bytes) = (self.clone(), needed.to_vec(), Vec::new());
        let rows = rows.min(BATCH_BYTES.div_ceil(self.item_bytes * self.width));
        Box::new((0..self.rows).step_by(rows).map(move |first| {
            let rows = (array.rows - first).min(rows as u64) as usize;
            let columns = array.read(&mut file, (first, rows), &needed, &mut bytes)?;
            Ok(Batch { rows, columns, meanings: Arc::default() })
        }))
    }

    fn read(
        &self,
        file: &mut File,
        (first, rows): (u64, usize),
        needed: &[bool],
        bytes: &mut Vec<u8>,
    ) -> Result<Vec<Option<ArrayRef>>> {
        let (width, mut columns) = (self.width, vec![None; self.width]);
        let mut fetch = |item: u64, items: usize, bytes: &mut Vec<u8>| {
            bytes.resize(items * self.item_bytes, 0);
            file.seek(SeekFrom::Start(self.start + item * self.item_bytes as u64))?;
            file.read_exact(bytes).map_err(read_failure)
        };
        if !self.is_by_column {
            fetch(first * width as u64, rows * width, bytes)?;
        }
        for (at, column) in columns.iter_mut().enumerate().filter(|(at, _)| needed[*at]) {
            if self.is_by_column {
                fetch(at as u64 * self.rows + first, rows, bytes)?;
            }
            let place = if self.is_by_column { (0, 1) } else { (at, width) };
            *column = Some((self.decode)(bytes, place, self.is_big_endian));
        }
        Ok(columns)
    }
}

/// The item size and the decoder for a type such as `f8`.
fn decoder(code: &str) -> Option<(usize, Decode)> {
    macro_rules! of {
        ($arrow:ident, $native:ty) => {
            (size_of::<$native>(), |bytes, place, is_big_endian| {
                column::<types::$arrow, _>(bytes, place, is_big_endian, <$native>::from_le_bytes)
            })
        };
    }
    Some(match code {
        "f8" => of!(Float64Type, f64),
        "f4" => of!(Float32Type, f32),
        "i8" => of!(Int64Type, i64),
        "i4" => of!(Int32Type, i32),
        "i2" => of!(Int16Type, i16),
        "i1" => of!(Int8Type, i8),
        "u8" => of!(UInt64Type, u64),
        "u4" => of!(UInt32Type, u32),
        "u2" => of!(UInt16Type, u16),
        "u1" => of!(UInt8Type, u8),
        _ => return None,
    })
}

fn column<T: ArrowPrimitiveType, const N: usize>(
    bytes: &[u8],
    (at, width): (usize, usize),
    is_big_endian: bool,
    from_le_bytes: impl Fn([u8; N]) -> T::Native,
) -> ArrayRef {
    let items = bytes.as_chunks::<N>().0.chunks_exact(width).map(|row| {
        let mut item = row[at];
        if is_big_endian {
            item.reverse();
        }
        from_le_bytes(item)
    });
    Arc::new(PrimitiveArray::<T>::new(Vec::from_iter(items).into(), None))
}

/// The header of a float64 array. Its length is fixed, so that it can be rewritten once the rows are counted.
pub fn header(rows: u64, width: usize) -> Vec<u8> {
    const DESCRIPTION_BYTES: u16 = 118;
    let description = format!("{{'descr': '<f8', 'fortran_order': False, 'shape': ({rows}, {width}), }}");
    let padded = format!("{description:0$}\n", usize::from(DESCRIPTION_BYTES) - 1);
    [b"\x93NUMPY\x01\x00", &DESCRIPTION_BYTES.to_le_bytes()[..], padded.as_bytes()].concat()
}
