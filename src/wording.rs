//! The figures and phrases that the report and the command share. A number gets no more digits than mean something.

/// `value`, to the decimal place of the leading digit of `unit`.
pub fn with_unit(value: f64, unit: f64) -> String {
    if !value.is_finite() {
        return if value.is_nan() { "–" } else { "∞" }.into();
    }
    if value == 0.0 {
        return "0".into();
    }
    let size = exponent(value);
    let place = if unit.is_normal() { exponent(unit).max(size - 15) } else { size - 3 };
    let text = if (-5..=6).contains(&place.max(size)) {
        format!("{value:.*}", (-place).max(0) as usize)
    } else {
        format!("{value:.*e}", (size - place).max(0) as usize)
    };
    let is_zero = text.bytes().all(|byte| b"-0.".contains(&byte));
    text.replace('-', if is_zero { "" } else { "−" })
}

/// `value`, to three significant digits.
pub fn rounded(value: f64) -> String {
    with_unit(value, value / 100.0)
}

/// A share between 0 and 1, as a percentage that does not round to all or nothing.
pub fn percent(share: f64) -> String {
    let decimals = usize::from(!(0.0995..0.99).contains(&share.abs()));
    format!("{:.decimals$}%", 100.0 * share).replace('-', "−")
}

/// A count with its thousands marked.
pub fn count(n: u64) -> String {
    match n / 1000 {
        0 => n.to_string(),
        thousands => format!("{},{:03}", count(thousands), n % 1000),
    }
}

/// Such as "1 row" or "2,500 rows".
pub fn counted(n: u64, noun: &str) -> String {
    format!("{} {noun}{}", count(n), if n == 1 { "" } else { "s" })
}

/// `text`, cut to at most `limit` characters.
pub fn shortened(text: &str, limit: usize) -> String {
    match text.chars().nth(limit) {
        Some(_) => text.chars().take(limit.saturating_sub(1)).chain(['…']).collect(),
        None => text.into(),
    }
}

/// `text` with an escape, such as `\n`, for each character that could drive a terminal, turn the direction of what
/// follows, or make XML invalid.
pub fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for c in text.chars() {
        if c.is_control()
            || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{fffe}' | '\u{ffff}')
        {
            shown.extend(c.escape_default());
        } else {
            shown.push(c);
        }
    }
    shown
}

/// The rows that a fit leaves out, such as "2 missing, 1 exact (se 0)"; `None` if there are none.
pub fn left_out(missing: u64, exact: u64, uninformative: u64) -> Option<String> {
    let kinds = [(missing, "missing"), (exact, "exact (se 0)"), (uninformative, "with no weight in the fit")];
    let present = kinds.into_iter().filter(|(rows, _)| *rows > 0);
    present
        .map(|(rows, kind)| format!("{} {kind}", count(rows)))
        .reduce(|list, next| format!("{list}, {next}"))
}

/// Stein's estimate of the squared error, as a sentence without its full stop.
pub fn stein_estimate(error: f64) -> String {
    let remark = if error < 0.0 { " (below zero by chance, or because the noise is overstated)" } else { "" };
    format!(
        "Stein's estimate of what is left, which does not rely on the prior, is {}{remark}",
        rounded(error)
    )
}

/// The power of ten of the leading digit. The nudge keeps 0.1 − ε, as sums give it, at −1.
fn exponent(value: f64) -> i32 {
    (value.abs().log10() + 1e-9).floor() as i32
}

/// The false sign rate at which summaries and reports count discoveries.
pub const DISCOVERY_RATE: f64 = 0.05;
/// Counting discoveries costs an lfsr for each cell. Unless lfsr is asked for anyway, it is done for at most this
/// many value columns.
pub const MOST_COUNTED_COLUMNS: usize = 32;

/// From each column's name and count; `None` if there are no columns. `name` says how to show a name.
pub fn discoveries(counts: &[(&str, u64)], name: impl Fn(&str) -> String) -> Option<String> {
    const NAMED_COLUMNS: usize = 6;
    let at_rate = format!("at a {}% false sign rate", 100.0 * DISCOVERY_RATE);
    Some(match counts {
        [] => return None,
        [(_, 1)] => format!("1 row is a discovery {at_rate}"),
        [(_, rows)] => format!("{} rows are discoveries {at_rate}", count(*rows)),
        _ => {
            let (named, others) = counts.split_at(counts.len().min(NAMED_COLUMNS));
            let mut parts: Vec<_> =
                named.iter().map(|(column, rows)| format!("{} in {}", count(*rows), name(column))).collect();
            if !others.is_empty() {
                let rows = count(others.iter().map(|other| other.1).sum());
                parts.push(format!("and {rows} in {}", counted(others.len() as u64, "more column")));
            }
            format!("the discoveries {at_rate} number {}", parts.join(", "))
        }
    })
}

/// What a fit's shares of zeros say, unless they are negligible.
pub fn zeros(shares: &[f64]) -> Option<String> {
    let share = shares.iter().sum::<f64>() / shares.len() as f64;
    (share >= 0.005).then(|| {
        format!(
            "about {} of the true values are 0, and others may be too small to tell from it",
            percent(share)
        )
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn digits_follow_the_unit() {
        assert_eq!(with_unit(145.0321, 0.47), "145.0");
        assert_eq!(with_unit(-0.012345, 0.002), "−0.012");
        assert_eq!(with_unit(1.2345e-20, 1e-22), "1.23e−20");
        assert_eq!(with_unit(-0.001, 0.01), "0.00");
        assert_eq!(with_unit(2.5, 0.0), "2.500");
        assert_eq!([0, 999, 1_000, 12_003_040].map(count), ["0", "999", "1,000", "12,003,040"]);
        assert_eq!(rounded(1234.5), "1234");
        assert_eq!([0.5, 0.051, 0.996].map(percent), ["50%", "5.1%", "99.6%"]);
    }
}
