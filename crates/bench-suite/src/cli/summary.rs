//! A job's output: results on standard output, notes on standard error.

use std::{fmt::Display, io::Write};

use serde_json::{Map, Value};

/// The table shows this many entries of a list.
const MAX_LISTED_ENTRIES: usize = 10;

/// Named results, in order.
#[derive(Default)]
pub struct Summary {
    headline: Option<String>,
    values: Map<String, Value>,
    json_only: Map<String, Value>,
    table_only: Map<String, Value>,
}

impl Summary {
    /// Adds a result to the table and the JSON.
    pub fn with_value(mut self, name: &str, value: impl Into<Value>) -> Self {
        self.values.insert(name.into(), value.into());
        self
    }

    /// Adds a result to both, if there is one.
    pub fn with_optional_value(self, name: &str, value: Option<impl Into<Value>>) -> Self {
        value.into_iter().fold(self, |summary, value| summary.with_value(name, value))
    }

    pub fn with_json_value(mut self, name: &str, value: impl Into<Value>) -> Self {
        self.json_only.insert(name.into(), value.into());
        self
    }

    /// Adds a result to the top of the table.
    pub fn with_table_value(mut self, name: &str, value: impl Into<Value>) -> Self {
        self.table_only.insert(name.into(), value.into());
        self
    }

    /// Sets the text above the table.
    pub fn with_headline(self, text: impl Display) -> Self {
        Self { headline: Some(text.to_string()), ..self }
    }

    pub fn into_json(mut self) -> String {
        self.values.append(&mut self.json_only);
        Value::Object(self.values).to_string()
    }

    pub fn into_table(mut self) -> String {
        self.table_only.append(&mut self.values);
        let width = self.table_only.keys().map(String::len).max().unwrap_or(0);
        let rows = self
            .table_only
            .iter()
            .map(|(name, value)| format!("{name:width$}  {}", format_value(value)));
        self.headline.map(|text| text + "\n").into_iter().chain(rows).collect::<Vec<_>>().join("\n")
    }
}

fn format_value(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Array(entries) if entries.is_empty() => "none".into(),
        Value::Array(entries) => {
            let listed = Vec::from_iter(entries.iter().take(MAX_LISTED_ENTRIES).map(format_value))
                .join(", ");
            match entries.len() {
                ..=MAX_LISTED_ENTRIES => listed,
                count => format!("{listed}, … ({count} in all)"),
            }
        }
        _ => match value.as_f64().filter(|_| value.is_f64()) {
            Some(number) if number == 0.0 || (1e-3..1e6).contains(&number.abs()) => {
                format!("{number:.6}")
            }
            Some(number) => format!("{number:.5e}"),
            None => value.to_string(),
        },
    }
}

/// A choice as it is spelt on the command line.
#[allow(dead_code, reason = "the launcher writes no command line")]
pub fn format_choice(choice: impl clap::ValueEnum) -> String {
    choice.to_possible_value().map(|value| value.get_name().to_owned()).unwrap_or_default()
}

pub fn print_note(text: impl Display) {
    // Standard error may be closed.
    let _ = writeln!(std::io::stderr(), "note: {text}");
}
