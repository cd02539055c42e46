//! A quick reader for the commonest numbers, such as `-12.345`. It finds a number's end as it goes, eight bytes at a
//! time. Whatever it declines is left to the general parser.

const ONES: u64 = u64::MAX / 0xff;
/// As many digits as a `u64` always holds.
const MOST_DIGITS: usize = 19;
/// The bytes that are looked at: a sign, a decimal mark, and three words of digits.
const WINDOW: usize = 26;

/// A power of ten, and its reciprocal as `mantissa` × 2^(−63 − `bits`), rounded down to 64 bits.
#[derive(Clone, Copy)]
struct Power {
    value: u64,
    mantissa: u64,
    bits: u32,
}

const POWERS: [Power; MOST_DIGITS + 1] = {
    let (mut powers, mut exponent) = ([Power { value: 0, mantissa: 0, bits: 0 }; _], 0);
    while exponent < powers.len() {
        let value = 10_u64.pow(exponent as u32);
        let bits = u64::BITS - (value - 1).leading_zeros();
        powers[exponent] = Power { value, mantissa: ((1_u128 << (63 + bits)) / value as u128) as u64, bits };
        exponent += 1;
    }
    powers
};

/// The number that `text` starts with, correctly rounded, and its length. The caller must check that a cell ends there.
#[inline(always)]
pub fn leading_number(text: &[u8], mark: u8) -> Option<(f64, usize)> {
    let window: &[u8; WINDOW] = text.first_chunk()?;
    let word =
        |at: usize| window[at..].first_chunk().map_or(0, |bytes| u64::from_le_bytes(*bytes) ^ (ONES * 0x30));
    let sign = usize::from(window[0] == b'-');
    let first = word(sign);
    let places = digits_in(first);
    if !(1..8).contains(&places) {
        return None;
    }
    if window[sign + places] != mark {
        return Some((with_sign(value_of(first, places) as f64, sign), sign + places));
    }
    // The decimals move up by a byte, over the mark.
    let before_mark = (1 << (8 * places)) - 1;
    let words = [first & before_mark | word(sign + 1) & !before_mark, word(sign + 9), word(sign + 17)];
    let (mut integer, mut digits) = (0_u64, 0);
    for word in words {
        let count = digits_in(word);
        if count < 8 {
            integer = integer.wrapping_mul(POWERS[count].value).wrapping_add(value_of(word, count));
            digits += count;
            break;
        }
        (integer, digits) =
            (integer.wrapping_mul(POWERS[8].value).wrapping_add(value_of(word, 8)), digits + 8);
    }
    if digits > MOST_DIGITS + usize::from(window[sign] == b'0') {
        return None;
    }
    Some((with_sign(quotient(integer, POWERS[digits - places])?, sign), sign + digits + 1))
}

/// How many of the word's first bytes are 0 to 9.
#[inline(always)]
fn digits_in(word: u64) -> usize {
    // A carry goes only to later bytes, from one that is no digit.
    let others = (word | word.wrapping_add(ONES * (0x80 - 10))) & (ONES * 0x80);
    others.trailing_zeros() as usize / 8
}

/// The integer of the word's first `count` digits. Each step joins neighbours: into pairs, fours, and then all eight.
#[inline(always)]
fn value_of(word: u64, count: usize) -> u64 {
    let half_shift = 32 - 4 * count;
    let digits = word << half_shift << half_shift;
    let pairs = (digits.wrapping_mul(10 << 8 | 1) >> 8) & 0x00ff_00ff_00ff_00ff;
    let fours = (pairs.wrapping_mul(100 << 16 | 1) >> 16) & 0x0000_ffff_0000_ffff;
    fours.wrapping_mul(10_000 << 32 | 1) >> 32
}

/// `integer / power`, by the first step of the Eisel–Lemire method. `None` if that is too near a tie to round.
#[inline(always)]
fn quotient(integer: u64, power: Power) -> Option<f64> {
    if integer == 0 {
        return Some(0.0);
    }
    let shift = integer.leading_zeros();
    // The exact product lies between this and 2 more.
    let product = ((u128::from(integer << shift) * u128::from(power.mantissa)) >> 65) as i64;
    let scale = f64::from_bits(u64::from(1023 + 2 - shift - power.bits) << 52);
    (product as f64 == (product + 2) as f64).then_some(product as f64 * scale)
}

#[inline(always)]
fn with_sign(size: f64, sign: usize) -> f64 {
    f64::from_bits(size.to_bits() | (sign as u64) << 63)
}

#[cfg(test)]
mod tests {
    use rand::prelude::*;

    use super::*;

    /// Whether `number` was read. If so, it must be as the standard library reads it.
    fn is_read(number: &str, next: u8) -> bool {
        let text = [number.as_bytes(), &[next], &[b'7'; WINDOW]].concat();
        let Some((found, length)) = leading_number(&text, b'.') else { return false };
        assert_eq!(
            (found.to_bits(), length),
            (number.parse::<f64>().unwrap().to_bits(), number.len()),
            "{number}"
        );
        true
    }

    #[test]
    fn agrees_with_the_standard_library_at_every_length() {
        let mut rng = rand::rngs::Xoshiro256PlusPlus::seed_from_u64(1);
        for (places, decimals) in (1..10).flat_map(|places| (0..27).map(move |decimals| (places, decimals))) {
            let mut read = 0;
            for round in 0..2_000 {
                let alphabet = [&b"0123456789"[..], b"09", b"0005", b"9"][round % 4];
                let mut digits = |count| {
                    String::from_iter((0..count).map(|_| char::from(*alphabet.choose(&mut rng).unwrap())))
                };
                let (whole, fraction) = (digits(places), digits(decimals));
                let (sign, mark) =
                    (["", "-"][round % 3 % 2], if decimals + round % 5 > 0 { "." } else { "" });
                let next = *b",\n/:e\0\xb0\xb9\xff".choose(&mut rng).unwrap();
                read += usize::from(is_read(&format!("{sign}{whole}{mark}{fraction}"), next));
            }
            assert!(read > 1_400 || places > 7 || places + decimals > MOST_DIGITS, "{places}.{decimals}");
        }
    }

    #[test]
    fn rounds_correctly_beside_a_tie() {
        let mut rng = rand::rngs::Xoshiro256PlusPlus::seed_from_u64(2);
        for _ in 0..20_000 {
            // A float from 1 to 2 is a multiple of 2⁻⁵², so this is half way between two, in units of 10⁻¹⁸.
            let tie = ((rng.random_range(1_u128 << 52..1 << 53) * 2 + 1) * 10_u128.pow(18)) >> 53;
            for digits in (tie - 1..tie + 3).map(|near| near.to_string()) {
                is_read(&format!("{}.{}", &digits[..1], &digits[1..]), b',');
            }
        }
    }
}
