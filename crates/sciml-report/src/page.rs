//! A self-contained HTML page.

use base64::{Engine, prelude::BASE64_STANDARD};
use minijinja::{AutoEscape, Environment, context};
use serde::Serialize;

use crate::{Cell, Error, Figure, Format, Table};

/// A longer cell is prose, and may wrap.
const MAX_UNWRAPPED_LENGTH: usize = 32;

/// The headings, text, tables and figures of a report, in order. All text is escaped.
///
/// ```
/// use sciml_report::{Figure, Page, Panel, Table};
///
/// let errors = ndarray::array![0.1, 0.4, 0.2];
/// let mut table = Table::new(["model", "error"]);
/// table.add_row(["a < b".into(), 0.25.into()]);
///
/// let mut page = Page::default();
/// page.add_heading("Errors").add_table(&table);
/// page.add_figure(&Figure::new([Panel::from_histogram(errors.view())]), "All runs")?;
/// assert!(page.render_html("My study")?.contains("<td>a &lt; b</td>"));
/// # Ok::<(), sciml_report::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct Page {
    blocks: Vec<Block>,
}

#[derive(Clone, Debug, Serialize)]
enum Block {
    Heading(String),
    Paragraph(String),
    Table { headings: Vec<String>, rows: Vec<Vec<FormattedCell>> },
    Image { kind: &'static str, data: String, caption: String },
    List(Vec<String>),
    Collapsed { title: String, blocks: Vec<Block> },
}

#[derive(Clone, Debug, Serialize)]
struct FormattedCell {
    text: String,
    strong: bool,
    long: bool,
}

impl Page {
    fn add_block(&mut self, block: Block) -> &mut Self {
        self.blocks.push(block);
        self
    }

    /// Starts a section.
    pub fn add_heading(&mut self, text: &str) -> &mut Self {
        self.add_block(Block::Heading(text.into()))
    }

    /// Adds a paragraph.
    pub fn add_paragraph(&mut self, text: &str) -> &mut Self {
        self.add_block(Block::Paragraph(text.into()))
    }

    /// Adds a table, with its numbers rounded.
    pub fn add_table(&mut self, table: &Table) -> &mut Self {
        let format_cell = |cell: &Cell| {
            let (text, strong) = (cell.to_string(), matches!(cell, Cell::Strong(_)));
            FormattedCell { long: text.chars().count() > MAX_UNWRAPPED_LENGTH, text, strong }
        };
        let rows = table.rows.iter().map(|row| row.iter().map(format_cell).collect());
        self.add_block(Block::Table { headings: table.headings.clone(), rows: rows.collect() })
    }

    /// Draws a figure into the page.
    pub fn add_figure(&mut self, figure: &Figure, caption: &str) -> Result<&mut Self, Error> {
        Ok(self.add_image("png", &figure.render(Format::Png)?, caption))
    }

    /// Adds a GIF from [`animate`](crate::animate).
    pub fn add_animation(&mut self, gif: &[u8], caption: &str) -> &mut Self {
        self.add_image("gif", gif, caption)
    }

    fn add_image(&mut self, kind: &'static str, bytes: &[u8], caption: &str) -> &mut Self {
        let (data, caption) = (BASE64_STANDARD.encode(bytes), caption.into());
        self.add_block(Block::Image { kind, data, caption })
    }

    /// Adds a list with a bullet for each item.
    pub fn add_list(&mut self, items: impl IntoIterator<Item = String>) -> &mut Self {
        self.add_block(Block::List(items.into_iter().collect()))
    }

    /// Adds another page, hidden until the reader opens its `title`.
    pub fn add_collapsed_section(&mut self, title: &str, other: Self) -> &mut Self {
        self.add_block(Block::Collapsed { title: title.into(), blocks: other.blocks })
    }

    /// Appends the contents of another page.
    pub fn append_page(&mut self, other: Self) -> &mut Self {
        self.blocks.extend(other.blocks);
        self
    }

    /// The HTML, which needs no other file and runs no script.
    pub fn render_html(&self, title: &str) -> Result<String, Error> {
        let mut templates = Environment::new();
        templates.set_auto_escape_callback(|_| AutoEscape::Html);
        let page =
            templates.render_str(include_str!("page.html"), context!(title, blocks => self.blocks));
        page.map_err(|error| Error::Drawing(error.to_string()))
    }
}
