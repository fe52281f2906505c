//! The zones of a Tecplot text file, as Tecplot 360, TSI Insight and PIVlab write them.

use std::collections::BTreeMap;

use ndarray::{Array1, Array2};

use super::{
    piv::{apply_heading, check_row_count, rename_columns},
    tecplot_header::{ZoneHeader, read_records, read_variable_names, take_numbers},
};
use crate::{
    Dataset, FileError, MAX_VALUES, Variable,
    cell_list::CellList,
    connectivity::{cell_type, count_grid_cells},
    decoder::Index,
    limits::count_elements,
    mesh::{Mesh, SharedPoints, join_pieces},
    number_list::parse_number_list,
    particles::stack::stack_file_frames,
    scanner::Scanner,
    table::{self, KnownHeader},
    token::decode_text,
};

/// The end of each element type's name, with its cell type and vertex count.
const ELEMENT_TYPES: [(&str, u8, usize); 5] = [
    ("LINESEG", cell_type::LINE, 2),
    ("TRIANGLE", cell_type::TRIANGLE, 3),
    ("QUADRILATERAL", cell_type::QUAD, 4),
    ("TETRAHEDRON", cell_type::TETRAHEDRON, 4),
    ("BRICK", cell_type::HEXAHEDRON, 8),
];

struct Zone {
    /// The values of each variable, unless it is passive, and whether they lie at cell centres.
    columns: Vec<Option<(Vec<f64>, bool)>>,
    grid_shape: Option<[usize; 3]>,
    cells: CellList,
    time: Option<f64>,
}

/// `start` is the offset of `VARIABLES`.
pub(super) fn read(file: &[u8], start: usize) -> Result<Dataset, FileError> {
    let mut text = Scanner::from_subslice(file, &file[start..]);
    let mut headings = read_variable_names(&mut text)?;
    // PIVlab states the units in a comment.
    let comments = decode_text(&file[..start]);
    for heading in &mut headings {
        let unit =
            comments.split_once(&format!(" {heading} [")).and_then(|it| it.1.split_once(']'));
        unit.into_iter().for_each(|(unit, _)| *heading += &format!(" [{unit}]"));
    }
    let mut blocks = Vec::new();
    while !text.is_at_end() {
        let (mut headers, is_drawing) = read_records(&mut text);
        let numbers = take_numbers(&mut text);
        let owner = if is_drawing { None } else { headers.pop() };
        blocks.extend(
            headers
                .into_iter()
                .map(|header| (header, numbers.with_remaining(&numbers.remaining[..0]))),
        );
        let implied = (!is_drawing && !numbers.is_at_end())
            .then(|| ZoneHeader::create_default(numbers.clone()));
        blocks.extend(owner.or(implied).map(|header| (header, numbers)));
    }
    if let [(header, numbers)] = &blocks[..]
        && let Some(data) = read_as_table(file, &headings, header, numbers)?
    {
        return Ok(data);
    }
    let (mut zones, mut value_count) = (Vec::new(), 0);
    for (index, (header, numbers)) in blocks.iter().enumerate() {
        let zone = Zone::parse(header, numbers, headings.len(), &zones);
        let zone = zone.map_err(|cause| cause.locate_in(format!("zone {}", index + 1)))?;
        value_count += zone.columns.iter().flatten().map(|it| it.0.len() as u64).sum::<u64>();
        if value_count > MAX_VALUES {
            return Err(FileError::TooLarge { values: value_count });
        }
        zones.push(zone);
    }
    combine_zones(zones, &headings)
}

fn is_block_packed(header: &ZoneHeader) -> bool {
    match header.get_value(&["DATAPACKING", "F"]) {
        Some(packing) => packing.ends_with("BLOCK"),
        None => header.get_value(&["VARLOCATION"]).is_some_and(|it| it.contains("CELL")),
    }
}

fn parse_grid_shape(header: &ZoneHeader) -> Result<[Option<usize>; 3], FileError> {
    Ok([header.parse_count(&["I"])?, header.parse_count(&["J"])?, header.parse_count(&["K"])?])
}

fn is_finite_element(header: &ZoneHeader) -> bool {
    header.get_value(&["ZONETYPE", "F"]).is_some_and(|it| it.starts_with("FE"))
        || header.get_value(&["ET"]).is_some()
}

/// Reads an ordered zone with a line per point by the rules of tables.
fn read_as_table(
    file: &[u8],
    headings: &[String],
    header: &ZoneHeader,
    numbers: &Scanner,
) -> Result<Option<Dataset>, FileError> {
    let first_line = numbers.clone().read_nonblank_line().remaining;
    let width =
        first_line.split(|byte| b" \t,;".contains(byte)).filter(|it| !it.is_empty()).count();
    let is_wrapped =
        width != headings.len() && !first_line.contains(&b',') || first_line.contains(&b'*');
    if is_block_packed(header) || is_finite_element(header) || is_wrapped {
        return Ok(None);
    }
    let byte_count = numbers.remaining.as_ptr().addr() - file.as_ptr().addr();
    let line_count = memchr::memchr_iter(b'\n', &file[..byte_count]).count();
    let known = KnownHeader { byte_count, line_count, ..KnownHeader::default() };
    let mut data = table::read(&file[..byte_count + numbers.remaining.len()], known)?;
    if data.variables.len() != headings.len() {
        return Ok(None);
    }
    check_row_count(&data, &parse_grid_shape(header)?.map(|length| length.unwrap_or(1) as u64))?;
    rename_columns(&mut data, headings.iter().map(String::as_str));
    header
        .get_value(&["SOLUTIONTIME"])
        .and_then(|it| it.parse().ok())
        .filter(|_| !data.contains("time") && header.get_value(&["STRANDID"]) != Some("0"))
        .into_iter()
        .for_each(|time| data.set_time(time));
    Ok(Some(data))
}

impl Zone {
    fn parse(
        header: &ZoneHeader,
        numbers: &Scanner,
        variable_count: usize,
        earlier: &[Self],
    ) -> Result<Self, FileError> {
        let values = parse_number_list(numbers, 1024 * numbers.remaining.len() as u64)?;
        let get_list = |key| header.parse_variable_list(key, variable_count);
        let (locations, mut shared, passive) =
            (get_list("VARLOCATION"), get_list("VARSHARELIST"), get_list("PASSIVEVARLIST"));
        // Before version 10, `D=(1,2,FECONNECT)` shares with the previous zone.
        let duplicates = header.get_value(&["D"]).unwrap_or_default();
        for number in duplicates
            .split(|c: char| !c.is_alphanumeric())
            .filter_map(|it| it.parse::<usize>().ok())
        {
            shared
                .get_mut(number.wrapping_sub(1))
                .into_iter()
                .for_each(|it| *it = Some(String::new()));
        }
        let find_zone = |number: &str| {
            let index = number.parse().unwrap_or(earlier.len()).wrapping_sub(1);
            earlier.get(index).ok_or_else(|| {
                header.position.create_syntax_error("a zone that shares with an earlier one")
            })
        };
        let stored = Vec::from_iter(
            (0..variable_count).filter(|&it| shared[it].is_none() && passive[it].is_none()),
        );
        let (is_mesh, [i, j, k]) = (is_finite_element(header), parse_grid_shape(header)?);
        let grid_shape =
            [i.unwrap_or(values.len() / stored.len().max(1)), j.unwrap_or(1), k.unwrap_or(1)];
        let (point_count, cell_count) = match is_mesh {
            true => {
                let counts = header
                    .parse_count(&["NODES", "N", "I"])?
                    .zip(header.parse_count(&["ELEMENTS", "E", "J"])?);
                counts.ok_or_else(|| {
                    header.position.create_syntax_error("a zone with NODES and ELEMENTS")
                })?
            }
            false => (
                count_elements(&grid_shape) as usize,
                count_elements(&count_grid_cells(grid_shape)) as usize,
            ),
        };
        let is_on_cells = |variable: usize| locations[variable].as_deref() == Some("CELLCENTERED");
        let get_length =
            |variable: usize| if is_on_cells(variable) { cell_count } else { point_count };
        let type_name = header.get_value(&["ET", "ZONETYPE"]).unwrap_or("QUADRILATERAL");
        let element = ELEMENT_TYPES.iter().find(|it| is_mesh && type_name.ends_with(it.0));
        let cell_source = header
            .get_value(&["CONNECTIVITYSHAREZONE"])
            .or(duplicates.contains("FECONNECT").then_some(""));
        let index_count =
            element.filter(|_| cell_source.is_none()).map_or(0, |it| it.2 * cell_count);
        let value_count = stored.iter().map(|&it| get_length(it)).fold(0, usize::saturating_add);
        let stated = value_count.saturating_add(index_count);
        // The face lists of polygons and polyhedra, and any face neighbours, are not read.
        let has_trailer = is_mesh && element.is_none()
            || header.get_value(&["FACENEIGHBORCONNECTIONS"]).is_some();
        if values.len() < stated || values.len() > stated && !has_trailer {
            return Err(FileError::Truncated {
                stated: stated as u64,
                found: values.len() as u64,
                unit: "values",
            });
        }
        let (mut columns, mut offset) = (vec![None; variable_count], 0);
        for (position, &variable) in stored.iter().enumerate() {
            let column = match is_block_packed(header) {
                true => values[offset..][..get_length(variable)].to_vec(),
                false => values[..value_count]
                    .iter()
                    .skip(position)
                    .step_by(stored.len())
                    .copied()
                    .collect(),
            };
            offset += get_length(variable);
            columns[variable] = Some((column, is_on_cells(variable)))
                .filter(|it| !it.1 || !is_mesh || element.is_some());
        }
        for (variable, source) in shared.iter().enumerate() {
            if let Some(source) = source {
                columns[variable] = find_zone(source)?.columns[variable].clone();
            }
        }
        let mut cells =
            cell_source.map(find_zone).transpose()?.map(|it| it.cells.clone()).unwrap_or_default();
        if let Some(&(_, cell_type, width)) = element {
            for vertices in values[value_count..stated].chunks(width) {
                cells.push(cell_type, vertices.iter().map(|&number| u32::from_f64(number - 1.0)));
            }
        }
        let time = header.get_value(&["SOLUTIONTIME"]).and_then(|time| time.parse().ok());
        let is_static = header.get_value(&["STRANDID"]) == Some("0") && time == Some(0.0);
        Ok(Self {
            columns,
            grid_shape: (!is_mesh).then_some(grid_shape),
            cells,
            time: time.filter(|_| !is_static),
        })
    }

    /// `axes` has the indices of the coordinates among `variables`.
    fn into_mesh(mut self, variables: &[Variable], axes: &[usize]) -> Result<Mesh, FileError> {
        let coordinates =
            axes.iter().map(|&axis| self.columns[axis].take().filter(|it| !it.1).map(|it| it.0));
        let coordinates = coordinates
            .collect::<Option<Vec<_>>>()
            .filter(|all| all.iter().all(|it| it.len() == all[0].len()));
        let coordinates = coordinates
            .ok_or_else(|| FileError::Damaged("a zone lacks coordinates on its nodes".into()))?;
        let points = Array2::from_shape_fn((coordinates[0].len(), axes.len()), |(row, axis)| {
            coordinates[axis][row]
        });
        let points =
            Variable { unit: variables[axes[0]].unit.clone(), ..Variable::new("points", points) };
        // The rows of a one-dimensional zone are often scattered points.
        let has_cells = self.columns.iter().flatten().any(|it| it.1);
        let grid_shape = self
            .grid_shape
            .filter(|shape| has_cells || shape.iter().filter(|&&it| it > 1).count() > 1);
        let mut mesh =
            Mesh { points: Some(points), cells: self.cells, grid_shape, ..Mesh::default() };
        for (column, variable) in self.columns.into_iter().zip(variables) {
            let Some((values, is_on_cells)) = column else { continue };
            let variable = Variable { values: Array1::from(values).into_dyn(), ..variable.clone() };
            if is_on_cells { &mut mesh.cell_data } else { &mut mesh.point_data }.push(variable);
        }
        Ok(mesh)
    }
}

/// Zones of one time are the parts of a frame. Zones without times that repeat the same points are
/// frames too.
fn combine_zones(mut zones: Vec<Zone>, headings: &[String]) -> Result<Dataset, FileError> {
    let create_variable = |(heading, number): (&String, usize)| {
        let mut variable = Variable {
            aliases: vec![format!("column{number}"), number.to_string()],
            ..Variable::new("", Array1::zeros(0))
        };
        apply_heading(&mut variable, heading);
        variable
    };
    let variables = Vec::from_iter(headings.iter().zip(1..).map(create_variable));
    let find_axis = |axis: &str| {
        variables.iter().position(|it| {
            it.has_name_in(&[axis, &format!("Coordinate{axis}"), &format!("{axis}-coordinate")])
        })
    };
    let mut axes = Vec::from_iter(["x", "y", "z"].into_iter().filter_map(find_axis));
    let mut notes = Vec::new();
    if axes.is_empty() || axes[0] > 0 && find_axis("x").is_none() {
        axes = Vec::from_iter(0..headings.len().min(2));
        notes.push(format!(
            "no variable is called x, so the coordinates are {}",
            headings[..axes.len()].join(", ")
        ));
    }
    let first = zones.first().filter(|_| !axes.is_empty()).ok_or(FileError::Empty)?;
    let repeats_points = |zone: &Zone| {
        zone.time == first.time && axes.iter().all(|&it| zone.columns[it] == first.columns[it])
    };
    let are_repeats = zones.len() > 1 && zones.iter().all(repeats_points);
    // Tecplot marks the first zone of a series as static if the writer numbers the strands by time.
    let has_times = !are_repeats && zones.iter().any(|zone| zone.time.is_some());
    zones.sort_by(|a, b| a.time.unwrap_or(0.0).total_cmp(&b.time.unwrap_or(0.0)));
    let mut frames = BTreeMap::<usize, (Option<f64>, Vec<Mesh>)>::new();
    for zone in zones {
        let time = has_times.then(|| zone.time.unwrap_or(0.0));
        let is_same_frame =
            !are_repeats && frames.last_key_value().is_some_and(|last| last.1.0 == time);
        let frame =
            frames.entry(frames.len() - usize::from(is_same_frame)).or_insert((time, Vec::new()));
        frame.1.push(zone.into_mesh(&variables, &axes)?);
    }
    let create_cloud = |(time, meshes): (Option<f64>, Vec<Mesh>)| {
        let mut data = join_pieces(meshes, SharedPoints::Merge)?.into_dataset()?;
        data.axis_names = axes.iter().map(|&axis| variables[axis].name.clone()).collect();
        data.notes.extend(notes.clone());
        time.into_iter().for_each(|time| data.set_time(time));
        Ok(data)
    };
    stack_file_frames(frames.into_values().map(create_cloud).collect::<Result<_, FileError>>()?)
}
