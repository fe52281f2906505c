//! The results in the order in which the report presents them.

use sciml_data::liquid::RunSplit;
use sciml_report::Series;

use crate::{
    error::Error,
    plan::Study,
    results::{ResultRow, Results},
};

pub struct ReportView<'a> {
    pub results: &'a Results<'a>,
    /// The finished models, best first. A model's index is its colour in every plot.
    pub ranked: Vec<&'a ResultRow<'a>>,
    /// The split by which they are ranked.
    pub split: RunSplit,
    /// The median distance between neighbouring particles, which is the length scale of errors.
    pub spacing: Option<f64>,
}

impl<'a> ReportView<'a> {
    pub fn new(results: &'a Results<'a>) -> Result<Self, Error> {
        let data = results.data;
        let spacing = data.motions[data.get_plotted_run()].compute_median_spacing()?;
        Ok(Self {
            results,
            ranked: results.rank_models(),
            split: data.get_ranking_split(),
            spacing,
        })
    }

    /// Gives the series the colour of the model or floor of this name.
    pub fn assign_colour<'s>(&self, name: &str, series: Series<'s>) -> Series<'s> {
        let floors = self.results.rows.iter().filter(|row| row.entry.study == Study::Floor);
        let index =
            self.ranked.iter().copied().chain(floors).position(|row| row.get_name() == name);
        series.with_colour(index.unwrap_or(self.ranked.len()))
    }
}
