//! Typed cells as text. Times follow ISO 8601, with instants in UTC, which needs no database of zones.

use std::fmt::Arguments;
use std::io::Write;
use std::slice::Iter;

use anyhow::{Result, bail};
use arrow_array::Array;
use arrow_array::cast::AsArray;
use arrow_array::types::*;
use arrow_schema::{DataType, TimeUnit};
use chrono::{DateTime, NaiveDate, NaiveTime, TimeDelta};

use crate::cli::table::text::number;

const SECOND: i128 = 1_000_000_000;
const DAY: i128 = 86_400 * SECOND;
/// The Julian day of 1970-01-01.
const JULIAN_EPOCH: i128 = 2_440_588;

/// What a column's integers or bytes stand for, where their type does not tell.
#[derive(Clone, Copy, PartialEq)]
pub enum Meaning {
    Plain,
    Uuid,
    /// Nanoseconds in the day, and the Julian day.
    Int96,
    /// Months, days and milliseconds.
    Interval,
    Duration(TimeUnit),
    Timestamp(TimeUnit, bool),
}

/// Appends a row's text, which for a null is empty.
pub type Printer<'a> = Box<dyn Fn(usize, &mut Vec<u8>) + 'a>;

/// `meanings` are those of the array's leaves, depth first.
pub fn printer<'a>(array: &'a dyn Array, meanings: &mut Iter<Meaning>) -> Result<Printer<'a>> {
    let print: Printer = match array.data_type() {
        DataType::List(_) => {
            let list = array.as_list::<i32>();
            sequence(*b"[]", list.value_offsets(), printer(list.values(), meanings)?)
        }
        DataType::Map(..) => {
            let map = array.as_map();
            let (key, value) = (printer(map.keys(), meanings)?, printer(map.values(), meanings)?);
            let entry = move |row, out: &mut Vec<u8>| {
                key(row, out);
                out.extend_from_slice(b": ");
                value(row, out);
            };
            sequence(*b"{}", map.value_offsets(), Box::new(entry))
        }
        DataType::Struct(fields) => {
            let members = array.as_struct().columns().iter().map(|member| printer(member, meanings));
            let members = members.collect::<Result<Vec<_>>>()?;
            Box::new(move |row, out| {
                out.push(b'{');
                for (index, (field, member)) in fields.iter().zip(&members).enumerate() {
                    put(out, format_args!("{}{}: ", if index > 0 { ", " } else { "" }, field.name()));
                    member(row, out);
                }
                out.push(b'}');
            })
        }
        _ => leaf(array, meanings.next().copied().unwrap_or(Meaning::Plain))?,
    };
    Ok(match array.nulls() {
        None => print,
        Some(nulls) => Box::new(move |row, out| {
            if nulls.is_valid(row) {
                print(row, out);
            }
        }),
    })
}

fn sequence<'a>([open, close]: [u8; 2], offsets: &'a [i32], item: Printer<'a>) -> Printer<'a> {
    Box::new(move |row, out| {
        out.push(open);
        for at in offsets[row]..offsets[row + 1] {
            out.extend_from_slice(if at > offsets[row] { b", " } else { b"" });
            item(at as usize, out);
        }
        out.push(close);
    })
}

fn leaf<'a>(array: &'a dyn Array, meaning: Meaning) -> Result<Printer<'a>> {
    macro_rules! each {
        ($type:ty, $print:expr) => {{
            let (values, print) = (array.as_primitive::<$type>().values(), $print);
            Box::new(move |row, out: &mut Vec<u8>| print(values[row].into(), out))
        }};
    }
    macro_rules! decimal {
        ($type:ty) => {
            Box::new(|row, out| out.extend(array.as_primitive::<$type>().value_as_string(row).bytes()))
        };
    }
    let signed = |number: i64, out: &mut Vec<u8>| put(out, format_args!("{number}"));
    let unsigned = |number: u64, out: &mut Vec<u8>| put(out, format_args!("{number}"));
    let single = |number: f32, out: &mut Vec<u8>| number::format(number, out);
    let time = |unit: TimeUnit| move |count: i64, out: &mut Vec<u8>| clock(nanoseconds(count, unit), out);
    let stamp = |unit: TimeUnit, is_utc: bool| {
        move |count: i64, out: &mut Vec<u8>| match count {
            // DuckDB and PostgreSQL have such times.
            _ if count.unsigned_abs() == i64::MAX as u64 => infinity(count < 0, out),
            _ => instant(nanoseconds(count, unit), is_utc, out),
        }
    };
    Ok(match (array.data_type(), meaning) {
        (DataType::Null, _) => Box::new(|_, _| ()),
        (DataType::Boolean, _) => {
            Box::new(|row, out| put(out, format_args!("{}", array.as_boolean().value(row))))
        }
        (DataType::Int64, Meaning::Duration(unit)) => {
            each!(Int64Type, move |count, out: &mut Vec<u8>| duration(nanoseconds(count, unit), out))
        }
        (DataType::Int64, Meaning::Timestamp(unit, is_utc)) => each!(Int64Type, stamp(unit, is_utc)),
        (DataType::Int8, _) => each!(Int8Type, signed),
        (DataType::Int16, _) => each!(Int16Type, signed),
        (DataType::Int32, _) => each!(Int32Type, signed),
        (DataType::Int64, _) => each!(Int64Type, signed),
        (DataType::UInt8, _) => each!(UInt8Type, unsigned),
        (DataType::UInt16, _) => each!(UInt16Type, unsigned),
        (DataType::UInt32, _) => each!(UInt32Type, unsigned),
        (DataType::UInt64, _) => each!(UInt64Type, unsigned),
        (DataType::Float16, _) => each!(Float16Type, single),
        (DataType::Float32, _) => each!(Float32Type, single),
        (DataType::Float64, _) => {
            each!(Float64Type, |number: f64, out: &mut Vec<u8>| number::format(number, out))
        }
        (DataType::Decimal32(..), _) => decimal!(Decimal32Type),
        (DataType::Decimal64(..), _) => decimal!(Decimal64Type),
        (DataType::Decimal128(..), _) => decimal!(Decimal128Type),
        (DataType::Decimal256(..), _) => decimal!(Decimal256Type),
        (DataType::Date32, _) => each!(Date32Type, date),
        (&DataType::Time32(unit @ TimeUnit::Millisecond), _) => each!(Time32MillisecondType, time(unit)),
        (&DataType::Time64(unit @ TimeUnit::Microsecond), _) => each!(Time64MicrosecondType, time(unit)),
        (&DataType::Time64(unit @ TimeUnit::Nanosecond), _) => each!(Time64NanosecondType, time(unit)),
        (DataType::Timestamp(unit, zone), _) => match unit {
            TimeUnit::Second => each!(TimestampSecondType, stamp(*unit, zone.is_some())),
            TimeUnit::Millisecond => each!(TimestampMillisecondType, stamp(*unit, zone.is_some())),
            TimeUnit::Microsecond => each!(TimestampMicrosecondType, stamp(*unit, zone.is_some())),
            TimeUnit::Nanosecond => each!(TimestampNanosecondType, stamp(*unit, zone.is_some())),
        },
        (DataType::Utf8, _) => {
            let texts = array.as_string::<i32>();
            Box::new(|row, out| out.extend_from_slice(texts.value(row).as_bytes()))
        }
        (DataType::Binary, _) => Box::new(|row, out| hexadecimal(array.as_binary::<i32>().value(row), out)),
        (DataType::FixedSizeBinary(_), _) => {
            Box::new(move |row, out| fixed_bytes(array.as_fixed_size_binary().value(row), meaning, out))
        }
        (other, _) => bail!("it holds {other}"),
    })
}

fn put(out: &mut Vec<u8>, text: Arguments) {
    out.write_fmt(text).expect("a vector takes any bytes");
}

fn hexadecimal(bytes: &[u8], out: &mut Vec<u8>) {
    out.extend(
        bytes
            .iter()
            .flat_map(|byte| [byte >> 4, byte & 15].map(|digit| b"0123456789abcdef"[usize::from(digit)])),
    );
}

fn fixed_bytes(bytes: &[u8], meaning: Meaning, out: &mut Vec<u8>) {
    match (meaning, bytes.as_chunks::<4>().0) {
        (Meaning::Uuid, [_, _, _, _]) => {
            for group in [0..4, 4..6, 6..8, 8..10, 10..16] {
                out.extend_from_slice(if group.start > 0 { b"-" } else { b"" });
                hexadecimal(&bytes[group], out);
            }
        }
        (Meaning::Int96, &[low, high, day]) => {
            let in_day = i128::from(i32::from_le_bytes(high)) << 32 | i128::from(u32::from_le_bytes(low));
            instant((i128::from(i32::from_le_bytes(day)) - JULIAN_EPOCH) * DAY + in_day, false, out);
        }
        (Meaning::Interval, &[months, days, milliseconds]) => {
            let ([months, days], start) = ([months, days].map(i32::from_le_bytes), out.len());
            for (count, unit) in [(months / 12, "year"), (months % 12, "month"), (days, "day")] {
                if count != 0 {
                    put(out, format_args!("{count} {unit}{} ", if count.abs() == 1 { "" } else { "s" }));
                }
            }
            match u32::from_le_bytes(milliseconds) {
                0 if out.len() > start => out.truncate(out.len() - 1),
                count => clock(nanoseconds(count.into(), TimeUnit::Millisecond), out),
            }
        }
        _ => hexadecimal(bytes, out),
    }
}

fn nanoseconds(count: i64, unit: TimeUnit) -> i128 {
    i128::from(count)
        * match unit {
            TimeUnit::Second => SECOND,
            TimeUnit::Millisecond => 1_000_000,
            TimeUnit::Microsecond => 1_000,
            TimeUnit::Nanosecond => 1,
        }
}

fn infinity(is_negative: bool, out: &mut Vec<u8>) {
    out.extend_from_slice(if is_negative { b"-infinity" } else { b"infinity" });
}

fn date(days: i64, out: &mut Vec<u8>) {
    match i32::try_from(days).ok().and_then(NaiveDate::from_epoch_days) {
        Some(date) => put(out, format_args!("{date}")),
        None if days.abs() == i64::from(i32::MAX) => infinity(days < 0, out),
        // The calendar ends near the year 262,000.
        None => put(out, format_args!("1970-01-01{days:+} days")),
    }
}

fn instant(nanoseconds: i128, is_utc: bool, out: &mut Vec<u8>) {
    date(nanoseconds.div_euclid(DAY) as i64, out);
    put(out, format_args!("T{}{}", time_of_day(nanoseconds), if is_utc { "Z" } else { "" }));
}

fn time_of_day(nanoseconds: i128) -> NaiveTime {
    DateTime::from_timestamp_nanos(nanoseconds.rem_euclid(DAY) as i64).time()
}

/// The hours may pass 24, as an interval's do.
fn clock(nanoseconds: i128, out: &mut Vec<u8>) {
    let time = time_of_day(nanoseconds).to_string();
    put(out, format_args!("{:02}{}", nanoseconds / (3600 * SECOND), &time["00".len()..]));
}

fn duration(nanoseconds: i128, out: &mut Vec<u8>) {
    let (seconds, part) = (nanoseconds.div_euclid(SECOND) as i64, nanoseconds.rem_euclid(SECOND) as u32);
    match TimeDelta::new(seconds, part) {
        Some(duration) => put(out, format_args!("{duration}")),
        None => put(out, format_args!("PT{seconds}S")),
    }
}
