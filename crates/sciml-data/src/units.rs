//! Units in headings, and conversion between lengths.

/// Units of length, in metres.
const LENGTH_UNITS: [(&str, f64); 15] = [
    ("km", 1e3),
    ("m", 1.0),
    ("cm", 1e-2),
    ("mm", 1e-3),
    ("um", 1e-6),
    ("µm", 1e-6),
    ("μm", 1e-6),
    ("nm", 1e-9),
    ("\u{c5}", 1e-10),
    ("ångström", 1e-10),
    ("angstrom", 1e-10),
    ("micron", 1e-6),
    ("bohr", 5.291_772_105e-11),
    ("in", 0.0254),
    ("ft", 0.3048),
];

/// Other units that are recognised without brackets.
const OTHER_UNITS: [&str; 17] = [
    "px", "pix", "pixel", "pixels", "s", "ms", "kg", "K", "°C", "Pa", "kPa", "bar", "Hz", "deg",
    "rad", "%", "-",
];

/// The factor that converts coordinates in `length_unit` to the length in `field_unit`, or `None`
/// if either contains no known length.
///
/// ```
/// assert_eq!(sciml_data::length_factor("mm", "m/s"), Some(1e-3));
/// assert_eq!(sciml_data::length_factor("mm", "K"), None);
/// ```
pub fn length_factor(length_unit: &str, field_unit: &str) -> Option<f64> {
    let numerator = field_unit.trim().split(['/', ' ', '·', '*']).next()?;
    Some(get_metres_per_unit(length_unit.trim())? / get_metres_per_unit(numerator)?)
}

fn get_metres_per_unit(unit: &str) -> Option<f64> {
    let name = unit.to_lowercase();
    let singular = name.strip_suffix('s').filter(|stem| stem.len() > 4).unwrap_or(&name);
    let prefix = singular.strip_suffix("meter").or(singular.strip_suffix("metre"));
    let prefixes = [
        ("", "m"),
        ("kilo", "km"),
        ("centi", "cm"),
        ("milli", "mm"),
        ("micro", "um"),
        ("nano", "nm"),
    ];
    let symbol = prefixes.iter().find(|it| Some(it.0) == prefix).map_or(singular, |it| it.1);
    LENGTH_UNITS.iter().find(|entry| entry.0.to_lowercase() == symbol).map(|entry| entry.1)
}

pub(crate) fn get_seconds_per_unit(unit: &str) -> Option<f64> {
    Some(match unit.split_whitespace().next()?.to_lowercase().as_str() {
        "ps" => 1e-12,
        "ns" => 1e-9,
        "us" | "µs" | "μs" => 1e-6,
        "ms" => 1e-3,
        "s" | "sec" | "second" | "seconds" => 1.0,
        "min" | "minute" | "minutes" => 60.0,
        "h" | "hr" | "hour" | "hours" => 3600.0,
        "d" | "day" | "days" => 86_400.0,
        _ => return None,
    })
}

fn is_known_unit(unit: &str) -> bool {
    let numerator = unit.split('/').next().unwrap_or(unit);
    get_metres_per_unit(numerator).is_some()
        || OTHER_UNITS.contains(&numerator)
        || unit.starts_with("1/")
}

/// The unit in a cell that contains nothing else, such as `[Pa]` or `m/s`.
pub(crate) fn parse_unit_cell(cell: &str) -> Option<&str> {
    let strip_brackets = |open, close| cell.strip_prefix(open)?.strip_suffix(close);
    let bracketed = strip_brackets('(', ')').or(strip_brackets('[', ']')).map(str::trim);
    // `U[0]` names a component.
    let bracketed = bracketed.filter(|unit| unit.parse::<usize>().is_err());
    bracketed.or(is_known_unit(cell).then_some(cell))
}

/// Splits headings such as `x (mm)`, `u[m/s]`, `U m/s`, `x/mm` and `x_mm` into name and unit.
pub(crate) fn split_heading(heading: &str) -> (&str, Option<&str>) {
    for (offset, separator) in heading.char_indices().skip(1) {
        let name = heading[..offset].trim();
        let suffix = heading[offset + separator.len_utf8()..].trim();
        let unit = match separator {
            '(' | '[' => parse_unit_cell(&heading[offset..]),
            _ if separator.is_whitespace() => parse_unit_cell(suffix),
            // After other names these characters are part of the name, as in `u_in` or `z/a`.
            '_' | '/' if matches!(name, "x" | "y" | "z" | "X" | "Y" | "Z") => {
                get_metres_per_unit(suffix).map(|_| suffix)
            }
            _ => None,
        };
        if unit.is_some() {
            return (name, unit.filter(|unit| !unit.is_empty()));
        }
    }
    (heading, None)
}
