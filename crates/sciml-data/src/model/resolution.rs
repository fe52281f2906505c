//! Resolution of a data set's arrays into a [`PointSet`], [`Field`]s and a [`Frame`].

use ndarray::{Array2, ArrayViewD, Axis, CowArray, Ix2, Ix3};
use sciml_base::PeriodicBox;

use crate::{
    CoordinateAxis, Dataset, Error, Field, Frame, Geometry, NumberKind, PointSet, Selection,
    Variable,
    coordinates::{Coordinates, find_longitude_axis},
    mask::{MAX_COMPONENTS, MaskQuery},
};

/// The plain arrays of a cloud with one field.
#[derive(Clone, Debug)]
pub struct Samples {
    /// The coordinates `[N, d]`, row-major.
    pub points: Array2<f64>,
    /// The field `[N, C]`, row-major, with NaN where it is masked or missing.
    pub values: Array2<f64>,
}

impl Dataset {
    /// The coordinates and one field as plain arrays. [`resolve_frame`](Self::resolve_frame) also
    /// gives the units, the box and the ids.
    pub fn samples(&self, coords: &[String], field: &[String]) -> Result<Samples, Error> {
        let components = self.select_components(field)?;
        let coordinates = self.find_coordinates(coords, &components)?;
        let values = self.gather_field(&components, &coordinates.grid_shape)?.values;
        Ok(Samples { points: coordinates.to_points()?, values })
    }

    /// The selected points and fields of a cloud.
    ///
    /// A field is an array `[N]` or `[N, C]`, its transpose, an array on the grid of the
    /// coordinates, or several of those side by side. `U` also names the columns `U:0`, `U:1`, … or
    /// `U_x`, `U_y`, …. A selected field is not a default coordinate, so `z` can be a height.
    pub fn resolve_frame(&self, selection: &Selection) -> Result<Frame, Error> {
        let select = |names: &Vec<String>| self.select_components(names);
        let fields = selection.fields.iter().map(select).collect::<Result<Vec<_>, _>>()?;
        let all_components = fields.concat();
        let coordinates = self.find_coordinates(&selection.coordinates, &all_components)?;
        let gather = |(components, names): (&Vec<&Variable>, &Vec<String>)| {
            let field = self.gather_field(components, &coordinates.grid_shape)?;
            Ok(Field { name: names.join(","), ..field })
        };
        Ok(Frame {
            fields: fields
                .iter()
                .zip(&selection.fields)
                .map(gather)
                .collect::<Result<_, Error>>()?,
            points: self.build_point_set(&coordinates, &all_components)?,
            time: self.get_time(),
            notes: self.notes.clone(),
        })
    }

    /// The points in the arrays or columns named in `coords`, or the default ones. Masks are not
    /// evaluated, since those of a batch of fields have a further axis.
    pub fn resolve_points(&self, coords: &[String]) -> Result<PointSet, Error> {
        self.build_point_set(&self.find_coordinates(coords, &[])?, &Vec::from_iter(&self.variables))
    }

    /// As [`resolve_points`](Self::resolve_points), but vectors of different lengths span a grid even
    /// if no array lies on it.
    pub fn resolve_targets(&self, coords: &[String]) -> Result<PointSet, Error> {
        self.build_point_set(
            &self.find_coordinates_of(coords, &[], true)?,
            &Vec::from_iter(&self.variables),
        )
    }

    /// The field `[N, C]` of the named arrays, in a data set that need not have coordinates.
    pub fn select_field(&self, names: &[String], point_count: usize) -> Result<Array2<f64>, Error> {
        let components = self.select_components(names)?;
        let grid_shape = self.find_coordinates(&[], &components).ok().map(|found| found.grid_shape);
        let grid_shape = grid_shape.filter(|shape| shape.iter().product::<usize>() == point_count);
        Ok(self.gather_field(&components, &grid_shape.unwrap_or(vec![point_count]))?.values)
    }

    /// `[S, N, C]`: the fields in one array, with NaN where they are masked.
    ///
    /// The array holds `sample_count` fields, if that is known, each flat or of `grid_shape`. If
    /// the data set has fields on `other_grid_shape` too, masks of that shape are not applied.
    pub fn resolve_field_batch<'a>(
        &self,
        variable: &'a Variable,
        sample_count: Option<usize>,
        grid_shape: &[usize],
        other_grid_shape: Option<&[usize]>,
    ) -> Result<CowArray<'a, f64, Ix3>, Error> {
        let point_count = grid_shape.iter().product();
        let mut fields = match variable.view_oriented(&[sample_count, Some(point_count), None]) {
            Ok(flat) => CowArray::from(flat.into_dimensionality().expect("it has three axes")),
            Err(_) => {
                let lengths = [sample_count].into_iter().chain(list_field_lengths(grid_shape));
                let view = variable.view_oriented(&Vec::from_iter(lengths))?;
                let shape = (view.shape()[0], point_count, view.shape()[view.ndim() - 1]);
                view.to_shape(shape).expect("the sizes are equal").into_owned().into()
            }
        };
        let (sample_count, _, component_count) = fields.dim();
        let query = MaskQuery::new(sample_count, grid_shape);
        let is_on_other_grid = |mask: &&Variable| {
            let fits = |shape| MaskQuery::new(sample_count, shape).view_flags(mask).is_ok();
            mask.is_mask() && !fits(grid_shape) && other_grid_shape.is_some_and(fits)
        };
        let ignored = Vec::from_iter(self.variables.iter().filter(is_on_other_grid));
        if let Some(is_masked) =
            self.evaluate_masks(&MaskQuery { component_count, ignored: &ignored, ..query })?
        {
            fields.zip_mut_with(&is_masked, set_nan_if_masked);
        }
        Ok(fields)
    }

    /// `ignored` lists the masks that are not applied.
    pub(crate) fn build_point_set(
        &self,
        coordinates: &Coordinates,
        ignored: &[&Variable],
    ) -> Result<PointSet, Error> {
        let points = coordinates.to_points()?;
        let grid_shape = coordinates.grid_shape.clone();
        let is_masked =
            self.evaluate_masks(&MaskQuery { ignored, ..MaskQuery::new(1, &grid_shape) })?;
        let units = coordinates.variables.iter().cycle().map(|axis| axis.unit.clone());
        let axes = coordinates.names.iter().cloned().zip(units);
        let axes = Vec::from_iter(axes.map(|(name, unit)| CoordinateAxis { name, unit }));
        let is_single = coordinates.variables.iter().any(|axis| axis.kind == NumberKind::Float32);
        let is_on_mesh = |variable: &&Variable| variable.name != "cell_centres";
        let has_mesh = coordinates.variables.iter().all(is_on_mesh)
            && self
                .array("points")
                .or(self.array("x"))
                .is_ok_and(|mesh| mesh.shape().first() == Some(&points.nrows()));
        let centres_name = if self.contains("cell_centres") { "cell_centres" } else { "points" };
        let is_at_cell_centres = coordinates.variables.iter().all(|it| it.name == centres_name);
        Ok(PointSet {
            geometry: self.resolve_geometry(coordinates)?,
            ids: self.find_ids(points.nrows()).map(|ids| ids.values.iter().copied().collect()),
            is_masked: is_masked.map(|flags| flags.into_flat()),
            connectivity: self.connectivity.clone().filter(|_| has_mesh),
            cell_mesh: self.cell_mesh.clone().filter(|_| is_at_cell_centres),
            precision: if is_single { f32::EPSILON.into() } else { f64::EPSILON },
            coordinates: points,
            axes,
            grid_shape,
        })
    }

    /// Arrays of these names and other shapes are not a box: `periods` may be those of waves.
    fn resolve_geometry(&self, coordinates: &Coordinates) -> Result<Geometry, Error> {
        let dimension = coordinates.names.len();
        let create_axis = |name: &String| Variable::new(name, ndarray::arr0(0.0));
        let merged_axes = Vec::from_iter(
            coordinates.names.iter().filter(|_| coordinates.variables.len() == 1).map(create_axis),
        );
        let longitude_axis = find_longitude_axis(&Vec::from_iter(&merged_axes));
        if let Some(longitude_axis) = longitude_axis.or(find_longitude_axis(&coordinates.variables))
        {
            return Ok(Geometry::Spherical { longitude_axis });
        }
        let find_array = |name: &str, lengths: &[Option<usize>]| {
            self.find_variable(name).ok()??.view_oriented(lengths).ok()
        };
        if let Some(edges) = find_array("cell_vectors", &[Some(dimension); 2]) {
            let edges = edges.into_dimensionality::<Ix2>().expect("two lengths give two axes");
            return Ok(Geometry::Triclinic(edges.to_owned()));
        }
        let Some(periods) = find_array("periods", &[Some(dimension)]) else {
            return Ok(Geometry::Open);
        };
        let cell = PeriodicBox::new(&Vec::from_iter(periods.iter().copied()));
        Ok(Geometry::Periodic(
            cell.map_err(|cause| Error::Box { origin: self.get_origin(), cause })?,
        ))
    }

    fn gather_field(&self, variables: &[&Variable], grid_shape: &[usize]) -> Result<Field, Error> {
        let views = variables.iter().map(|variable| view_on_points(variable, grid_shape));
        let views = views.collect::<Result<Vec<_>, _>>()?;
        let (mut components, mut units) = (Vec::new(), Vec::new());
        for (view, variable) in views.iter().zip(variables) {
            components.extend(view.axis_iter(Axis(view.ndim() - 1)));
            units.resize(components.len(), variable.unit.clone());
        }
        let mut values = Array2::zeros((grid_shape.iter().product(), components.len()));
        for (mut column, component) in values.columns_mut().into_iter().zip(&components) {
            column.assign(&component.flatten());
        }
        let (component_count, query) = (components.len(), MaskQuery::new(1, grid_shape));
        if let Some(is_masked) =
            self.evaluate_masks(&MaskQuery { component_count, ignored: variables, ..query })?
        {
            values.zip_mut_with(&is_masked.remove_axis(Axis(0)), set_nan_if_masked);
        }
        Ok(Field { name: String::new(), values, units })
    }
}

fn set_nan_if_masked(value: &mut f64, &is_masked: &bool) {
    *value = if is_masked { f64::NAN } else { *value };
}

/// The axis lengths of a field: those of the grid, then any number of components.
fn list_field_lengths(grid_shape: &[usize]) -> impl Iterator<Item = Option<usize>> {
    grid_shape.iter().copied().map(Some).chain([None])
}

/// A view in the order of the points, with the components on the last axis.
pub(super) fn view_on_points<'a>(
    variable: &'a Variable,
    grid_shape: &[usize],
) -> Result<ArrayViewD<'a, f64>, Error> {
    let point_count: usize = grid_shape.iter().product();
    let shape = variable.get_squeezed_shape();
    let matching_axis_count = shape.iter().filter(|&&length| length == point_count).count();
    if point_count > MAX_COMPONENTS && matching_axis_count > 1 {
        return Err(Error::AmbiguousGrid { name: variable.name.clone(), shape });
    }
    variable.view_oriented(&Vec::from_iter(list_field_lengths(grid_shape)))
}
