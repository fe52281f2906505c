//! LAMMPS text dumps of the styles `atom` and `custom`.

use super::atoms::{
    AtomLines, ColumnType, ParsedFrame, insert_column, insert_periodic_box, read_frames,
};
use crate::{Dataset, FileError, scanner::Scanner};
use ndarray::{Array2, Axis, arr2};

/// The suffixes of coordinate columns: wrapped, unwrapped, scaled, and scaled unwrapped.
const COORDINATE_SUFFIXES: [&str; 4] = ["", "u", "s", "su"];

/// The columns that may contain text.
const TEXT_COLUMNS: [&str; 3] = ["element", "type", "typelabel"];

/// The unit of length of each style of `units`.
const LENGTH_UNITS: [(&str, &str); 7] = [
    ("real", "Å"),
    ("metal", "Å"),
    ("si", "m"),
    ("cgs", "cm"),
    ("electron", "bohr"),
    ("micro", "µm"),
    ("nano", "nm"),
];

#[derive(Clone, Copy)]
struct SimulationBox {
    origin: [f64; 3],
    edges: [[f64; 3]; 3],
    is_periodic: [bool; 3],
    /// Whether a face follows the atoms, so that it is not a wall.
    is_shrink_wrapped: [bool; 3],
}

/// A frame whose atom lines are not yet parsed.
struct RawFrame<'a> {
    time: Option<f64>,
    simulation_box: SimulationBox,
    column_names: Vec<String>,
    atoms: AtomLines<'a>,
}

pub(crate) fn read(text: &[u8]) -> Result<Dataset, FileError> {
    let style = Scanner::new(&text[..measure_units_item(text)]).into_strings().pop();
    let unit = LENGTH_UNITS.iter().find(|it| Some(it.0) == style.as_deref()).map(|it| it.1);
    read_frames(text, RawFrame::scan, |frame| frame.parse(unit))
}

/// The length of the item `UNITS` at the start of a dump, which applies to all its frames.
pub(crate) fn measure_units_item(text: &[u8]) -> usize {
    let mut end = Scanner::new(text);
    let has_units = end.accept_keyword("ITEM:") && end.accept_keyword("UNITS");
    end.read_nonblank_line();
    if has_units { text.len() - end.remaining.len() } else { 0 }
}

/// Advances `text` past one frame.
pub(crate) fn skip_frame(text: &mut Scanner) -> Result<(), FileError> {
    RawFrame::scan(text).map(drop)
}

impl<'a> RawFrame<'a> {
    /// Parses the header of the next frame, and advances `text` past its atom lines.
    fn scan(text: &mut Scanner<'a>) -> Result<Self, FileError> {
        let (mut time, mut step, mut atom_count, mut simulation_box) = (None, None, None, None);
        loop {
            let mut item = text.read_nonblank_line();
            if !item.accept_keyword("ITEM:") {
                return Err(item.create_syntax_error("a line that starts with `ITEM:`"));
            }
            let item_start = item.clone();
            match item.read_string().to_uppercase().as_str() {
                "TIMESTEP" => step = Some(text.read_nonblank_line().read_number()?),
                "TIME" => time = Some(text.read_nonblank_line().read_number()?),
                "UNITS" => drop(text.read_nonblank_line()),
                "NUMBER" => atom_count = Some(text.read_nonblank_line().read_count()?),
                "BOX" => simulation_box = Some(SimulationBox::parse(&item.into_strings(), text)?),
                "ATOMS" => {
                    let (atom_count, simulation_box) =
                        atom_count.zip(simulation_box).ok_or_else(|| {
                            let expected = "`NUMBER OF ATOMS` and `BOX BOUNDS` before the atoms";
                            item_start.create_syntax_error(expected)
                        })?;
                    let column_names = item.into_strings();
                    let atoms = AtomLines::scan(text, atom_count, column_names.len())?;
                    return Ok(Self { time: time.or(step), simulation_box, column_names, atoms });
                }
                _ => {
                    return Err(item_start
                        .create_syntax_error("TIMESTEP, NUMBER OF ATOMS, BOX BOUNDS or ATOMS"));
                }
            }
        }
    }

    fn parse(&self, unit: Option<&str>) -> Result<ParsedFrame<'a>, FileError> {
        let names = &self.column_names;
        let find_column =
            |name: String| names.iter().position(|other| other.eq_ignore_ascii_case(&name));
        // Each axis may have its own style, as in `xu yu z`.
        let find_coordinate = |axis| {
            let mut suffixes = COORDINATE_SUFFIXES.into_iter();
            suffixes.find_map(|it| Some((find_column(format!("{axis}{it}"))?, it.starts_with('s'))))
        };
        let (coordinate_columns, is_scaled): (Vec<_>, Vec<_>) =
            ["x", "y", "z"].into_iter().map_while(find_coordinate).unzip();
        let dimension = coordinate_columns.len();
        if dimension < 2 {
            let (feature, remedy) =
                ("a dump without positions".into(), "dump x y z, xu yu zu or xs ys zs too");
            return Err(FileError::Unsupported { feature, remedy });
        }
        let SimulationBox { origin, edges, is_periodic, is_shrink_wrapped } = self.simulation_box;
        let is_mixed =
            |axis: usize| (0..dimension).any(|edge| !is_scaled[edge] && edges[edge][axis] != 0.0);
        if (0..dimension).any(|axis| is_scaled[axis] && is_mixed(axis)) {
            let feature = "a mix of scaled and unscaled coordinates in a triclinic box".into();
            return Err(FileError::Unsupported { feature, remedy: "dump all axes in one style" });
        }
        let get_type = |name: &String| {
            if TEXT_COLUMNS.contains(&name.as_str()) {
                ColumnType::Label
            } else {
                ColumnType::Number
            }
        };
        let table = self.atoms.parse(&Vec::from_iter(names.iter().map(get_type)))?;
        let points = Array2::from_shape_fn((table.values.nrows(), dimension), |(row, axis)| {
            let get_coordinate = |axis: usize| table.values[[row, coordinate_columns[axis]]];
            let terms = (0..dimension).map(|edge| get_coordinate(edge) * edges[edge][axis]);
            if is_scaled[axis] { origin[axis] + terms.sum::<f64>() } else { get_coordinate(axis) }
        });

        let mut data = Dataset::new();
        data.insert("points", points).unit = unit.map(String::from);
        for (column, values) in table.values.axis_iter(Axis(1)).enumerate() {
            if !coordinate_columns.contains(&column) && !table.is_text[column] {
                insert_column(&mut data, &names[column], values.to_owned());
            }
        }
        insert_periodic_box(&mut data, &edges[..dimension], is_periodic);
        let get_bounds = |axis: usize| match is_shrink_wrapped[axis] {
            true => [f64::NEG_INFINITY, f64::INFINITY],
            false => [origin[axis], origin[axis] + edges[axis][axis]],
        };
        data.insert("bounds", arr2(&(0..dimension).map(get_bounds).collect::<Vec<_>>()));
        self.time.into_iter().for_each(|time| data.set_time(time));
        Ok((data, table.species))
    }
}

impl SimulationBox {
    /// Parses the three lines after `BOX BOUNDS`. `flags` are the tokens of that heading.
    fn parse(flags: &[String], text: &mut Scanner) -> Result<Self, FileError> {
        let has_flag = |name: &str| flags.iter().any(|flag| flag == name);
        let column_count = if has_flag("abc") { 4 } else { 2 + usize::from(has_flag("xy")) };
        let mut rows = [[0.0; 4]; 3];
        for row in &mut rows {
            let mut line = text.read_nonblank_line();
            for value in &mut row[..column_count] {
                *value = line.read_number()?;
            }
        }
        let mut boundaries =
            flags.iter().filter(|flag| flag.len() == 2 && !flag.contains(['x', 'y']));
        let boundaries = [(); 3].map(|()| boundaries.next().map_or("", String::as_str));
        let is_periodic = boundaries.map(|flag| flag == "pp");
        let is_shrink_wrapped = boundaries.map(|flag| flag.contains(['s', 'm']));
        if has_flag("abc") {
            let edges = rows.map(|[x, y, z, _]| [x, y, z]);
            return Ok(Self {
                origin: rows.map(|row| row[3]),
                edges,
                is_periodic,
                is_shrink_wrapped,
            });
        }
        // The rows of a restricted triclinic box give its bounding box, which includes the tilts.
        let [xy, xz, yz] = rows.map(|row| row[2]);
        let (mut origin, mut edges) = ([0.0; 3], [[0.0; 3], [xy, 0.0, 0.0], [xz, yz, 0.0]]);
        for (axis, tilts) in [[xy, xz], [yz, 0.0], [0.0; 2]].into_iter().enumerate() {
            origin[axis] = rows[axis][0] - tilts[0].min(0.0) - tilts[1].min(0.0);
            let upper_bound = rows[axis][1] - tilts[0].max(0.0) - tilts[1].max(0.0);
            edges[axis][axis] = upper_bound - origin[axis];
        }
        Ok(Self { origin, edges, is_periodic, is_shrink_wrapped })
    }
}
