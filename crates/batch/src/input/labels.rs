//! One value has many spellings as a label: Parquet's `1.0`, `true` and `2020-01-31T00:00:00` are `1`, `True` and
//! `2020-01-31 00:00:00` in Python, and `1`, `TRUE` and `2020-01-31` in R. A model that was fitted with one
//! spelling must know the others.

use std::collections::HashMap;

/// Finds a label among a model's own, by the value that it spells.
#[derive(Debug, Default)]
pub struct Spellings(HashMap<String, Option<String>>);

impl Spellings {
    pub fn of<'a>(labels: impl Iterator<Item = &'a str>) -> Self {
        let mut by_value = HashMap::new();
        for label in labels {
            // A table that tells two spellings apart means two things by them, and a third is then neither.
            by_value.entry(canonical(label)).and_modify(|own| *own = None).or_insert(Some(label.into()));
        }
        Self(by_value)
    }

    /// The model's own spelling of `label`.
    pub fn find(&self, label: &str) -> Option<&str> {
        self.0.get(&canonical(label))?.as_deref()
    }
}

fn canonical(label: &str) -> String {
    match label.trim_ascii() {
        "True" | "TRUE" => "true".into(),
        "False" | "FALSE" => "false".into(),
        "Inf" => "inf".into(),
        "-Inf" => "-inf".into(),
        "NaN" => String::new(),
        // NumPy lists its dates as this count too.
        text => {
            nanoseconds(text).map(|count| count.to_string()).or_else(|| float(text)).unwrap_or(text.into())
        }
    }
}

fn is_digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

/// A float as a program prints it. `007`, `1.10` and `23e13` are names that only look like one.
fn float(text: &str) -> Option<String> {
    let (mantissa, exponent) = text.split_once('e').map_or((text, None), |(m, e)| (m, Some(e)));
    let unsigned = mantissa.strip_prefix('-').unwrap_or(mantissa);
    let (whole, fraction) = unsigned.split_once('.').or(exponent.map(|_| (unsigned, "0")))?;
    let is_shortest = (whole.len() == 1 || (exponent.is_none() && !whole.starts_with('0')))
        && (fraction == "0" || !fraction.ends_with('0'));
    let number: f64 = text.parse().ok().filter(|_| is_digits(whole) && is_digits(fraction) && is_shortest)?;
    // A 32-bit 0.1 is 0.10000000149011612 once it has been widened.
    let narrow = number as f32;
    Some(match number.fract() == 0.0 {
        true => format!("{:.0}", number + 0.0),
        false if f64::from(narrow) == number => narrow.to_string(),
        false => number.to_string(),
    })
}

/// Since 1970, of an ISO 8601 date with an optional time and offset. Without an offset it is taken as UTC.
fn nanoseconds(text: &str) -> Option<i128> {
    fn fields<const N: usize>(text: &str, separator: char, widths: [usize; N]) -> Option<[i128; N]> {
        let parts: [&str; N] = Vec::from_iter(text.split(separator)).try_into().ok()?;
        let is_sound = parts.iter().zip(widths).all(|(part, width)| part.len() == width && is_digits(part));
        is_sound.then(|| parts.map(|part| part.parse().expect("these are a few digits")))
    }
    let (date, time) = text.split_once(['T', ' ']).unwrap_or((text, "00:00:00"));
    let (time, offset) = time.split_at(time.find(['Z', '+', '-']).unwrap_or(time.len()));
    let (time, fraction) = time.split_once('.').unwrap_or((time, "0"));
    let [year, month, day] = fields(date, '-', [4, 2, 2])?;
    let [hours, minutes, seconds] = fields(time, ':', [2, 2, 2])?;
    let [fraction] = fields(&format!("{fraction:0<9}"), '.', [9])?;
    let minutes_ahead = match offset.split_at_checked(1) {
        None | Some(("Z", "")) => 0,
        Some((sign, size)) => {
            fields(size, ':', [2, 2]).map(|[h, m]| (60 * h + m) * if sign == "-" { -1 } else { 1 })?
        }
    };
    if !((1..=12).contains(&month) && (1..=31).contains(&day)) {
        return None;
    }
    // Days from the civil date, in years that start in March so that the leap day comes last.
    let (year, month) = if month > 2 { (year, month - 3) } else { (year - 1, month + 9) };
    let days = 365 * year + year / 4 - year / 100 + year / 400 + (153 * month + 2) / 5 + day - 719_469;
    Some((((days * 24 + hours) * 60 + minutes - minutes_ahead) * 60 + seconds) * 1_000_000_000 + fraction)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn labels_match_if_and_only_if_they_spell_one_value() {
        let values: &[&[&str]] = &[
            &["1", "1.0", " 1 "],
            &["0", "0.0", "-0.0"],
            &["100000", "1e+05", "100000.0"],
            &["1e-07", "1e-7", "0.0000001"],
            &["0.1", "0.10000000149011612"],
            &["true", "True", "TRUE"],
            &["", "NaN"],
            &["2020-03-01", "2020-03-01 00:00:00", "2020-03-01T00:00:00.000000", "1583020800000000000"],
            &["2020-03-01 00:30:00.500000+01:00", "2020-02-29T23:30:00.500Z", "2020-02-29 18:30:00.5-05:00"],
            &["007"],
            &["7"],
            &["1.1"],
            &["1.10"],
            &["23e3"],
            &["23000"],
            &["NA"],
            &["1152921504606846976"],
            &["1152921504606846977"],
            &["2020-03-01 é"],
        ];
        let own = Spellings::of(values.iter().map(|spellings| spellings[0]));
        for spellings in values {
            for spelling in *spellings {
                assert_eq!(own.find(spelling), Some(spellings[0]), "{spelling}");
            }
        }
        assert_eq!(Spellings::of(["true", "TRUE"].into_iter()).find("True"), None);
    }
}
