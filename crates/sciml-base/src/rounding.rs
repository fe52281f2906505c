//! Decimal rounding for display.

/// The `f64` nearest to `value` rounded to `digit_count` significant decimal digits, at least one.
pub fn round_to_significant_digits(value: f64, digit_count: usize) -> f64 {
    format!("{value:.*e}", digit_count.saturating_sub(1)).parse().unwrap_or(value)
}
