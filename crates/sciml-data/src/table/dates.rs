//! Columns of dates and of times of day.

use jiff::{Timestamp, civil, fmt::strtime, tz::Offset};

use crate::calendar::{DATE_UNIT, TIME_OF_DAY_UNIT};

/// Spellings of a date other than ISO 8601.
const DATE_PATTERNS: [&str; 13] = [
    "%Y-%m-%d",
    "%Y/%m/%d",
    "%Y.%m.%d",
    "%d.%m.%Y",
    "%d/%m/%Y",
    "%m/%d/%Y",
    "%d-%m-%Y",
    "%m-%d-%Y",
    "%d-%b-%Y",
    "%d %b %Y",
    "%b %d, %Y",
    "%Y-%m",
    "%b %Y",
];

/// What may follow a date.
const CLOCK_PATTERNS: [&str; 5] = ["", " %H:%M", " %H:%M:%S%.f", " %I:%M %p", " %I:%M:%S %p"];

/// How the cells of a column spell a time.
#[derive(Clone, Copy)]
pub(super) enum DateFormat {
    Iso,
    Pattern(&'static str),
    TimeOfDay,
}

impl DateFormat {
    /// The format that reads all `cells`. Of day-first and month-first, it is that with the more
    /// even steps.
    pub fn detect(cells: &[&[u8]]) -> Option<Self> {
        let formats = [Self::Iso]
            .into_iter()
            .chain(DATE_PATTERNS.map(Self::Pattern))
            .chain([Self::TimeOfDay]);
        let measure_longest_step = |format: Self| {
            let seconds =
                cells.iter().map(|cell| format.parse_seconds(cell)).collect::<Option<Vec<_>>>()?;
            let steps = || {
                seconds.windows(2).map(|pair| (pair[1] - pair[0]).abs()).filter(|&step| step > 0.0)
            };
            Some((steps().fold(0.0, f64::max) / steps().fold(f64::MAX, f64::min), format))
        };
        formats.filter_map(measure_longest_step).min_by(|a, b| a.0.total_cmp(&b.0)).map(|it| it.1)
    }

    pub fn get_unit(self) -> &'static str {
        if matches!(self, Self::TimeOfDay) { TIME_OF_DAY_UNIT } else { DATE_UNIT }
    }

    /// Seconds since 1970, in UTC unless the cell states an offset; or since midnight.
    pub fn parse_seconds(self, cell: &[u8]) -> Option<f64> {
        let text = std::str::from_utf8(cell).ok()?.trim();
        let from_civil = |time: civil::DateTime| Offset::UTC.to_timestamp(time).ok();
        let timestamp = match self {
            Self::Iso => text.parse::<Timestamp>().ok().or_else(|| from_civil(text.parse().ok()?)),
            Self::Pattern(date) => CLOCK_PATTERNS.iter().find_map(|clock| {
                let mut parts = strtime::parse([date, clock].concat(), text).ok()?;
                parts.set_day(parts.day().or(Some(1))).ok()?;
                // A year of two digits would be read as one of the first century.
                from_civil(parts.to_datetime().ok().filter(|time| time.year() >= 1000)?)
            }),
            Self::TimeOfDay => CLOCK_PATTERNS[1..].iter().find_map(|clock| {
                let time = strtime::parse(clock.trim_start(), text).ok()?.to_time().ok()?;
                from_civil(civil::date(1970, 1, 1).to_datetime(time))
            }),
        };
        Some(timestamp?.as_duration().as_secs_f64())
    }
}
