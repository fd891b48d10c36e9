//! Reads a number as the decimal that was written, which a double would round.

use std::cmp::Ordering;
use std::fmt;

/// A number that would need more zeros than this is written with an exponent, so that `1e999999` stays short.
const MAX_ZEROS: u64 = 308;

/// The value is `digits` times ten to the `exponent`. Equal numbers have equal fields, however they were written.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Decimal {
    is_negative: bool,
    /// These have no zero at either end, so zero itself has none.
    digits: String,
    exponent: i64,
}

impl Decimal {
    pub fn parse(text: &str) -> Option<Self> {
        let unsigned = text.strip_prefix('-').unwrap_or(text);
        let (mantissa, exponent) = unsigned.split_once(['e', 'E']).unwrap_or((unsigned, "0"));
        let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
        let written = format!("{whole}{fraction}");
        if written.is_empty() || !written.bytes().all(|byte| byte.is_ascii_digit()) {
            return None;
        }
        let exponent = i64::from(exponent.parse::<i32>().ok()?);
        let digits = written.trim_matches('0').to_owned();
        if digits.is_empty() {
            return Some(Self::default());
        }
        let trailing_zeros = written.len() - written.trim_end_matches('0').len();
        let exponent = exponent + trailing_zeros as i64 - fraction.len() as i64;
        Some(Self { is_negative: text.starts_with('-'), digits, exponent })
    }

    pub fn is_whole(&self) -> bool {
        self.exponent >= 0
    }

    /// Gives None if the numbers have too many digits to tell.
    pub fn is_multiple_of(&self, step: &Self) -> Option<bool> {
        if self.digits.is_empty() {
            return Some(true);
        }
        // The last digit is never zero, so a number that has more decimals than the step cannot be a multiple of it.
        let Ok(zeros) = usize::try_from(self.exponent - step.exponent) else { return Some(false) };
        let divisor = u128::from(step.digits.parse::<u64>().ok()?);
        // Further zeros change nothing, since a 64-bit divisor has no more than 64 factors of two or five.
        let digits = self.digits.bytes().chain(std::iter::repeat_n(b'0', zeros.min(64)));
        Some(digits.fold(0, |remainder, digit| (remainder * 10 + u128::from(digit - b'0')) % divisor) == 0)
    }

    /// Tells whether a reader that uses doubles, as JavaScript does, would write the same value back.
    pub fn fits_a_double(&self) -> bool {
        let rounded = self.to_string().parse::<f64>().ok().and_then(|double| Self::parse(&format!("{double:e}")));
        rounded.as_ref() == Some(self)
    }
}

impl Ord for Decimal {
    fn cmp(&self, other: &Self) -> Ordering {
        let size = |it: &Self| (!it.digits.is_empty(), it.digits.len() as i64 + it.exponent);
        let by_size = size(self).cmp(&size(other)).then_with(|| self.digits.cmp(&other.digits));
        other.is_negative.cmp(&self.is_negative).then(if self.is_negative { by_size.reverse() } else { by_size })
    }
}

impl PartialOrd for Decimal {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl fmt::Display for Decimal {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let Self { digits, exponent, .. } = self;
        let sign = if self.is_negative { "-" } else { "" };
        let places = exponent.unsigned_abs() as usize;
        if digits.is_empty() {
            write!(out, "0")
        } else if exponent.unsigned_abs() > MAX_ZEROS {
            write!(out, "{sign}{digits}e{exponent}")
        } else if self.is_whole() {
            write!(out, "{sign}{digits}{}", "0".repeat(places))
        } else {
            let padded = format!("{digits:0>width$}", width = places + 1);
            let (whole, fraction) = padded.split_at_checked(padded.len() - places).unwrap_or_default();
            write!(out, "{sign}{whole}.{fraction}")
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Decimal;
    use crate::json;

    fn decimal(text: &str) -> Decimal {
        Decimal::parse(text).unwrap()
    }

    #[test]
    fn has_one_spelling_for_each_value() {
        for (written, plain) in [("4711.0", "4711"), ("4.711E+3", "4711"), ("-0.0", "0"), ("-5.0e-2", "-0.05")] {
            assert_eq!(decimal(written).to_string(), plain);
        }
        assert_eq!(decimal("10e999999").to_string(), "1e1000000");
    }

    #[test]
    fn is_ordered_by_value() {
        let rising = ["-10", "-9.5", "-0.01", "0", "0.001", "0.1", "0.10000000000000000001", "9", "1e1", "11"];
        assert!(rising.map(decimal).is_sorted_by(|lower, higher| lower < higher));
    }

    #[test]
    fn finds_multiples_without_rounding() {
        for (number, step, expected) in [("19.99", "0.01", true), ("19.995", "0.01", false), ("1e90", "1024", true)] {
            assert_eq!(decimal(number).is_multiple_of(&decimal(step)), Some(expected), "{number}");
        }
        assert_eq!(decimal("1").is_multiple_of(&decimal("0")), None);
    }

    #[test]
    fn canonical_json_tells_numbers_apart_by_value_alone() {
        let canonical = |text| json::canonical(&json::foreign(text).unwrap(), &[]).to_string();
        assert_ne!(canonical("89014103211118510720"), canonical("89014103211118510721"));
        assert_ne!(canonical("0.10000000000000000001"), canonical("0.1"));
        assert_eq!(canonical("[1.0, 2.50, 1e20]"), canonical("[1, 2.5, 100000000000000000000]"));
    }
}
