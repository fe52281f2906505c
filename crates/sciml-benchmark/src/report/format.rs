//! The formatting of numbers in the report.

use metrics::Estimate;
use sciml_report::Cell;

/// Three significant digits.
pub fn format_number(value: f64) -> String {
    if value.is_finite() { format!("{:.3}", Cell::Number(value)) } else { "diverged".into() }
}

pub fn format_percentage(fraction: f64) -> String {
    format!("{:.*}%", usize::from(fraction > 0.0 && fraction < 0.1), 100.0 * fraction)
}

/// A mean with its standard error as a percentage of it, which is quicker to read than a second number.
pub fn format_estimate(estimate: Estimate) -> String {
    match estimate.standard_error.filter(|_| estimate.mean > 0.0) {
        Some(error) => {
            format!("{} ±{:.0}%", format_number(estimate.mean), 100.0 * error / estimate.mean)
        }
        None => format_number(estimate.mean),
    }
}

pub fn format_duration(seconds: f64) -> String {
    match seconds {
        ..1e-4 => format!("{} µs", format_number(1e6 * seconds)),
        ..1.0 => format!("{} ms", format_number(1e3 * seconds)),
        _ => format!("{} s", format_number(seconds)),
    }
}

pub fn to_cell_or_dash(text: Option<String>) -> Cell {
    text.unwrap_or("–".into()).into()
}
