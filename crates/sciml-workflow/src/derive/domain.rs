//! What the fits need from a frame's points: their axes, units, box, cells and targets.

use gmls_core::frames::MeshGraph;
use ndarray::{Array1, Array2};
use sciml_base::TriclinicBox;
use sciml_data::{Connectivity, Field, Geometry, PointSet, length_factor};

use super::{
    DeriveOperator, DeriveOptions, grid::create_grid, layout::CloudLayout, space::FitSpace,
};
use crate::{Diagnostic, Error, Result, fit_axes::FitAxes};

/// One set of points, prepared for any number of fields.
pub(super) struct FitDomain {
    pub samples: PointSet,
    pub axes: FitAxes,
    /// The column of the longitude, if the points lie on the Earth.
    pub longitude_axis: Option<usize>,
    pub layout: CloudLayout,
    /// The targets and their varying coordinates, if they are not the samples.
    pub other_targets: Option<(PointSet, Array2<f64>)>,
    pub diagnostics: Vec<Diagnostic>,
}

impl FitDomain {
    pub fn new(points: PointSet, field: &Field, options: &DeriveOptions) -> Result<Self> {
        let samples = &points;
        let (mut diagnostics, coordinates) = (Vec::new(), samples.coordinates.view());
        let mut axes = FitAxes::new(coordinates, samples.list_axis_names(), &mut diagnostics)?;
        if field.values.ncols() == 2 && options.operators.iter().any(|it| it.takes_vectors()) {
            axes.drop_thin_axis(coordinates, &mut diagnostics);
        }
        let varying = axes.select_columns(coordinates);
        let (mut longitude_axis, mut jacobian) = (None, None);
        let periods = match &samples.geometry {
            &Geometry::Spherical { longitude_axis: axis }
                if options.periodic.is_empty() && varying.ncols() == 2 =>
            {
                diagnostics.push(Diagnostic::Spherical);
                longitude_axis = Some(axis);
                (0..2).map(|other| if other == axis { 360.0 } else { 0.0 }).collect()
            }
            Geometry::Triclinic(edges) if options.periodic.is_empty() => {
                let edges = edges.select(ndarray::Axis(0), &axes.varying);
                let cell = TriclinicBox::new(axes.select_columns(edges.view()).view())
                    .ok_or(Error::DegenerateBox)?;
                diagnostics.push(Diagnostic::FileBox { geometry: samples.geometry.to_string() });
                let (map, periods) = cell.create_rectangular_map();
                jacobian = Some(map);
                periods
            }
            geometry => {
                axes.resolve_periods(&options.periodic, geometry, varying.view(), &mut diagnostics)?
            }
        };
        let targets = match &options.grid[..] {
            [] => options.targets.clone(),
            counts => Some(create_grid(samples, &axes, counts)?),
        };
        let project_targets = |targets: PointSet| -> Result<_> {
            let projected =
                axes.project_targets(&mut targets.clone(), samples, &mut diagnostics)?;
            Ok((targets, projected))
        };
        let other_targets = targets.map(project_targets).transpose()?;
        let space = FitSpace::new(varying.view(), jacobian, &periods, samples.precision)?;
        let layout = CloudLayout::new(
            space,
            build_mesh_graph(samples),
            field.values.view(),
            options,
            &mut diagnostics,
        )?;
        drop(varying);
        Ok(Self { samples: points, axes, longitude_axis, layout, other_targets, diagnostics })
    }

    /// Whether this domain is that of `points` too.
    pub fn has_points(&self, points: &PointSet) -> bool {
        let own = &self.samples;
        own.coordinates == points.coordinates
            && (&own.axes, &own.geometry) == (&points.axes, &points.geometry)
            && (&own.connectivity, &own.cell_mesh) == (&points.connectivity, &points.cell_mesh)
    }

    /// The unit of a vector field, if it has a length in it. A scalar is differentiated per unit of
    /// the file's coordinates, whatever its own unit.
    pub fn find_vector_unit<'a>(&self, field: &'a Field) -> Option<&'a str> {
        let is_vector = field.values.ncols() >= self.axes.varying.len().min(2);
        field.find_common_unit().filter(|unit| is_vector && length_factor("m", unit).is_some())
    }

    /// The length of one unit of each varying coordinate, in the unit of length of a vector `field`.
    /// Without one, in that of the first axis if `is_common`, and else 1.
    pub fn compute_axis_lengths(&self, field: &Field, is_common: bool) -> Array1<f64> {
        let field_unit = self.find_vector_unit(field);
        let unit = field_unit.or(self.samples.find_length_unit().filter(|_| is_common));
        let compute_length = |&axis: &usize| {
            let own_unit =
                self.longitude_axis.map(|_| "m").or(self.samples.axes[axis].unit.as_deref());
            own_unit.zip(unit).and_then(|(own, unit)| length_factor(own, unit)).unwrap_or(1.0)
        };
        self.axes.varying.iter().map(compute_length).collect()
    }

    /// Checks that `operator` applies to `field`, if it needs a vector.
    pub fn check_vector_field(&self, operator: DeriveOperator, field: &Field) -> Result<()> {
        let (dimension, found) =
            (self.axes.varying.len(), self.axes.select_columns(field.values.view()).ncols());
        let operator = operator.get_name();
        if found != dimension {
            return Err(Error::ComponentCount { operator, dimension, found });
        }
        let units = field.units.iter().flatten();
        match units.clone().zip(units.skip(1)).find(|(a, b)| {
            length_factor("m", a).zip(length_factor("m", b)).is_some_and(|(a, b)| a != b)
        }) {
            Some((a, b)) => {
                Err(Error::MixedComponentUnits { operator, units: [a.clone(), b.clone()] })
            }
            None => Ok(()),
        }
    }
}

/// Which samples are adjacent: vertices that share a cell, or cell centres that share a vertex.
fn build_mesh_graph(samples: &PointSet) -> Option<MeshGraph> {
    let mut graph = MeshGraph::new(samples.len());
    if let Some(cells) = samples.connectivity.as_deref().filter(|it| it.is_valid_for(samples.len()))
    {
        cells.for_each_cell(|cell_type, vertices| {
            graph.add_cell(Connectivity::get_cell_dimension(cell_type), vertices)
        });
        return Some(graph).filter(MeshGraph::has_cells);
    }
    let (mut incidences, mut cell_count) = (Vec::new(), 0);
    samples.cell_mesh.as_deref()?.for_each_cell(|cell_type, vertices| {
        let dimension = Connectivity::get_cell_dimension(cell_type);
        incidences.extend(vertices.iter().map(|&vertex| (vertex, dimension, cell_count)));
        cell_count += 1;
    });
    incidences.sort_unstable();
    for around in
        incidences.chunk_by(|a, b| a.0 == b.0).filter(|_| cell_count as usize == samples.len())
    {
        graph.add_cell(around[around.len() - 1].1, &Vec::from_iter(around.iter().map(|it| it.2)));
    }
    Some(graph).filter(MeshGraph::has_cells)
}
