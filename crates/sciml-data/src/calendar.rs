//! Times from a table's dates, or from its columns of year, month, day and hour.

use jiff::{SignedDuration, Timestamp, civil, tz::Offset};

use crate::{Dataset, Variable};

/// The unit of a column that a table spells as dates.
pub(crate) const DATE_UNIT: &str = "s since 1970-01-01";

/// The unit of a column that a table spells as times of day.
pub(crate) const TIME_OF_DAY_UNIT: &str = "s since midnight";

const SECONDS_PER_DAY: f64 = 86_400.0;

/// The names of the columns below a month, with their length in seconds and their first value.
const CLOCK_COLUMNS: [(&[&str], f64, f64); 4] = [
    (&["day", "dy", "dd", "doy", "day_of_year"], SECONDS_PER_DAY, 1.0),
    (&["hour", "hr", "hh"], 3600.0, 0.0),
    (&["minute", "mn"], 60.0, 0.0),
    (&["second", "sec", "ss"], 1.0, 0.0),
];

/// The time of each row of a table.
#[derive(Clone, Debug, PartialEq)]
pub struct CalendarTimes {
    /// Years of twelve equal months, or else days or seconds since the first row. NaN where a row
    /// has no valid date.
    pub values: Vec<f64>,
    /// `years`, `days` or `seconds`: the longest in which the rows are whole months or days apart.
    pub unit: &'static str,
    /// The columns that state them.
    pub column_names: Vec<String>,
}

impl Dataset {
    /// The times in a table's calendar columns, if it has any.
    pub fn find_calendar_times(&self) -> Option<CalendarTimes> {
        let columns = || self.variables.iter().filter(|column| column.values.ndim() == 1);
        let find_by_unit = |unit: &str| columns().find(|it| it.unit.as_deref() == Some(unit));
        let find_by_name = |names: &[&str]| columns().find(|it| it.has_name_in(names));
        let (dates, clock) = (find_by_unit(DATE_UNIT), find_by_unit(TIME_OF_DAY_UNIT));
        let is_whole =
            |column: &&Variable| column.values.iter().all(|x| x.is_nan() || x.fract() == 0.0);
        let years = find_by_name(&["year", "yr", "yyyy", "yy"]).filter(is_whole);
        let months = find_by_name(&["month", "mon", "mo", "mm"]).filter(is_whole);
        let first = dates.or(years).or(clock)?;
        let finer = CLOCK_COLUMNS
            .iter()
            .filter_map(|&(names, length, start)| Some((find_by_name(names)?, length, start)));
        let finer = Vec::from_iter(finer.filter(|_| dates.or(years).is_some()));
        let mut used = Vec::from_iter(
            [dates, clock, years, months].into_iter().flatten().chain(finer.iter().map(|it| it.0)),
        );
        used.retain(|column| column.values.len() == first.values.len());

        // Columns that only repeat the parts of a date add nothing to it.
        let has_clock =
            |column: &Variable| column.values.iter().any(|x| x.rem_euclid(SECONDS_PER_DAY) > 0.0);
        let is_complete = dates.is_some_and(has_clock);
        let adds_to_date =
            |length: f64| dates.is_none() || length < SECONDS_PER_DAY && clock.is_none();
        let get_value =
            |column: &Variable, row: usize| *column.values.get(row).unwrap_or(&f64::NAN);
        let compute_seconds = |row: usize| {
            let start = match (dates, years) {
                (Some(dates), _) => get_value(dates, row),
                (None, Some(years)) => {
                    let (year, month) =
                        (get_value(years, row), months.map_or(1.0, |it| get_value(it, row)));
                    let date = civil::Date::new(year as i16, month as i8, 1)
                        .ok()
                        .filter(|_| !year.is_nan());
                    date.and_then(|it| Offset::UTC.to_timestamp(it.into()).ok())
                        .map_or(f64::NAN, |it| it.as_second() as f64)
                }
                (None, None) => 0.0,
            };
            let parts = finer.iter().filter(|it| adds_to_date(it.1));
            let parts =
                parts.map(|&(column, length, first)| length * (get_value(column, row) - first));
            start
                + parts
                    .chain(clock.map(|it| get_value(it, row)))
                    .filter(|_| !is_complete)
                    .sum::<f64>()
        };
        let (values, unit) =
            select_unit(&Vec::from_iter((0..first.values.len()).map(compute_seconds)));
        Some(CalendarTimes {
            values,
            unit,
            column_names: used.iter().map(|it| it.name.clone()).collect(),
        })
    }
}

/// The length in seconds of a unit such as `hours since 2020-1-31 12:00`, and its epoch in seconds
/// since 1970.
pub(crate) fn parse_time_unit(unit: &str) -> Option<(f64, f64)> {
    let length = crate::units::get_seconds_per_unit(unit)?;
    let Some((_, epoch)) = unit.split_once(" since ") else { return Some((length, 0.0)) };
    let mut numbers =
        epoch.split(|c: char| !c.is_ascii_digit()).filter_map(|it| it.parse::<i16>().ok());
    let year = numbers.next()?;
    let [month, day, hour, minute, second] =
        [1, 1, 0, 0, 0].map(|default| numbers.next().map_or(default, |it| it as i8));
    let epoch = civil::DateTime::new(year, month, day, hour, minute, second, 0).ok()?;
    Some((length, Offset::UTC.to_timestamp(epoch).ok()?.as_second() as f64))
}

/// Converts seconds since 1970 to the values and the unit of [`CalendarTimes`].
fn select_unit(seconds: &[f64]) -> (Vec<f64>, &'static str) {
    let convert_to_years = |&seconds: &f64| {
        let timestamp =
            Timestamp::from_duration(SignedDuration::try_from_secs_f64(seconds).ok()?).ok()?;
        let time = Offset::UTC.to_datetime(timestamp);
        let day = if time.day() == time.days_in_month() { 0 } else { time.day() };
        Some((f64::from(time.year()) + f64::from(time.month() - 1) / 12.0, day))
    };
    let start = seconds.first().copied().unwrap_or(0.0);
    let days = Vec::from_iter(seconds.iter().map(|time| (time - start) / SECONDS_PER_DAY));
    if days.iter().any(|day| day.fract() != 0.0) {
        return (seconds.iter().map(|time| time - start).collect(), "seconds");
    }
    match seconds.iter().map(convert_to_years).collect::<Option<Vec<_>>>() {
        Some(years) if years.iter().all(|it| it.1 == years[0].1) => {
            (years.iter().map(|it| it.0).collect(), "years")
        }
        _ => (days, "days"),
    }
}
