//! A sum of terms, and its text form.

use serde::{Deserialize, Serialize};

use crate::Term;

/// Coefficients are printed to this many digits; the model keeps them all.
const SIGNIFICANT_DIGITS: usize = 3;

/// One output as a sum of terms, in the data's own units.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Equation {
    /// Each term with its coefficient, simplest first.
    pub terms: Vec<(Term, f64)>,
}

impl Equation {
    /// The sum as text, such as `0.1 u_xx − u·u_x`.
    pub fn format_terms(&self, axes: &[String]) -> String {
        let mut text = String::new();
        for (term, coefficient) in &self.terms {
            text += match (text.is_empty(), *coefficient < 0.0) {
                (true, false) => "",
                (true, true) => "−",
                (false, false) => " + ",
                (false, true) => " − ",
            };
            let (magnitude, name) =
                (format_coefficient(coefficient.abs()), term.format_name(axes).replace('*', "·"));
            text += &match (magnitude.as_str(), term.0.is_empty()) {
                (_, true) => magnitude,
                ("1", _) => name,
                _ => format!("{magnitude} {name}"),
            };
        }
        if text.is_empty() { "0".into() } else { text }
    }
}

fn format_coefficient(magnitude: f64) -> String {
    let magnitude = sciml_base::round_to_significant_digits(magnitude, SIGNIFICANT_DIGITS);
    if (1e-4..1e6).contains(&magnitude) { format!("{magnitude}") } else { format!("{magnitude:e}") }
}
