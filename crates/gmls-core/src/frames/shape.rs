//! The classification of a cloud.

use ndarray::{ArcArray2, Array2, ArrayView2};

use super::{
    LocalFrames, MeshGraph,
    columns::list_column_neighbourhoods,
    stretched::{StretchedPoint, classify_points, find_steps, list_lattice_neighbourhoods},
    surfaces::{SHEET_POINT_COUNT, is_surface},
    thinning::{group_by_voxels, measure_oversampled_lines, measure_volume_beside_wall},
};
use crate::{
    Cloud, Result,
    error::require_shape,
    least_squares::dot,
    measured::compute_median,
    principal_axes::{PointTable, PrincipalAxes},
};

/// One in this many points is tested for a stretched neighbourhood, within these bounds.
const POINTS_PER_PROBE: usize = 64;
const PROBE_COUNT_RANGE: [usize; 2] = [64, 1024];

/// One map suits a cloud whose spacings along each axis vary by less than this factor.
const MAX_SPACING_VARIATION: f64 = 3.0;

/// On a lattice, the spacing within a line is within this fraction of its median at most probes.
const LATTICE_TOLERANCE: f64 = 0.02;

/// A random cloud has fewer stretched probes than this fraction, and scan lines more than that.
const STRETCHED_FRACTION_RANGE: [f64; 2] = [0.004, 0.6];

/// From this aspect ratio, the points at the edge of a lattice count as stretched too.
const MIN_COMPLETE_ASPECT_RATIO: f64 = 10.0;

/// What the fits on a cloud must adapt to.
#[derive(Debug)]
pub enum CloudShape {
    /// Balls suit all samples.
    Regular,
    /// A uniformly stretched lattice, such as regular scan lines or slices.
    Stretched {
        /// J [d, d], such that balls suit the points J x. It is diagonal in a periodic box.
        jacobian: Array2<f64>,
        /// Its determinant: the factor by which a ball has more points than a regular cloud's.
        aspect_ratio: f64,
    },
    /// Irregular scan lines, or a wall that is far denser than the volume beside it.
    Oversampled {
        /// The rows, in groups of close points. Balls suit the cloud of each group's first.
        groups: Vec<Vec<u32>>,
    },
    /// Some or all samples need a frame of their own.
    Framed(LocalFrames),
}

impl CloudShape {
    /// Classifies the `cloud` of `points`, with its `mesh` if it has one. `samples` [N, C] tell a thin slab from a
    /// plane with jitter. Without a `max_order`, stretched clouds that have no mesh are not
    /// recognised; with one, their neighbourhoods support that order.
    ///
    /// # Errors
    /// If the mesh or the samples have another number of points.
    pub fn detect(
        cloud: &Cloud,
        points: ArcArray2<f64>,
        mesh: Option<MeshGraph>,
        samples: ArrayView2<f64>,
        max_order: Option<usize>,
    ) -> Result<Self> {
        let (dimension, point_count) = (cloud.get_dimension(), cloud.len());
        require_shape("points", points.shape(), &[point_count, dimension])?;
        require_shape("samples", &[samples.nrows()], &[point_count])?;
        require_shape(
            "mesh",
            &[mesh.as_ref().map_or(point_count, MeshGraph::len)],
            &[point_count],
        )?;
        if !(2..=3).contains(&dimension) || point_count < SHEET_POINT_COUNT {
            return Ok(Self::Regular);
        }
        let table = PointTable::new(cloud, points);
        let classify_all =
            |table: &PointTable| classify_points(cloud, table, &Vec::from_iter(0..point_count));
        let order = max_order.unwrap_or(0).clamp(2, crate::MAX_ORDER);
        if let Some(mesh) =
            mesh.filter(|mesh| (2..=dimension).contains(&mesh.dimension) && mesh.is_connected())
        {
            if mesh.dimension < dimension {
                return Ok(Self::Framed(LocalFrames::from_surface(table, Some(mesh))));
            }
            let (is_stretched, is_near_wall) = mesh.flag_vertices(cloud, &table)?;
            if !is_stretched.contains(&true) && !is_near_wall.contains(&true) {
                return Ok(Self::Regular);
            }
            // Rings of triangles are ragged, which would distort the estimated shape of a wall.
            let mut lists = Vec::new();
            if mesh.has_simplices && is_stretched.contains(&true) {
                lists = list_column_neighbourhoods(cloud, &table, &classify_all(&table)?, order)?;
                lists.retain(|(row, _)| !is_near_wall[*row]);
            }
            let flags = [is_stretched, is_near_wall];
            return Ok(Self::Framed(LocalFrames::from_mesh(table, mesh, flags, lists)));
        }
        if is_surface(cloud, &table, samples)? {
            return Ok(Self::Framed(LocalFrames::from_surface(table, None)));
        }
        let [min_count, max_count] = PROBE_COUNT_RANGE;
        let rows = cloud
            .select_probe_points((point_count / POINTS_PER_PROBE).clamp(min_count, max_count))
            .0;
        let mut probes =
            classify_points(cloud, &table, if max_order.is_some() { &rows } else { &[] })?;
        find_steps(cloud, &table, &mut probes)?;
        probes.retain(|probe| probe.spanned.len() == dimension);
        let fraction = probes.len() as f64 / rows.len() as f64;
        if fraction < STRETCHED_FRACTION_RANGE[0] {
            return Ok(Self::Regular);
        }
        let is_everywhere = fraction > STRETCHED_FRACTION_RANGE[1];
        let stretch = find_uniform_stretch(&table, &probes).filter(|&(_, aspect_ratio)| {
            fraction == 1.0 || is_everywhere && aspect_ratio < MIN_COMPLETE_ASPECT_RATIO
        });
        let mut spacing = None;
        if stretch.is_none() || !is_lattice(&probes) {
            spacing =
                measure_volume_beside_wall(cloud, &table, &probes)?.filter(|_| !is_graded(&probes));
            if spacing.is_none() && is_everywhere && !is_graded(&probes) {
                spacing = measure_oversampled_lines(cloud, &table, &probes, samples)?;
            }
        }
        if let Some(spacing) = spacing {
            return Ok(Self::Oversampled { groups: group_by_voxels(cloud, &table, spacing)? });
        } else if let Some((jacobian, aspect_ratio)) = stretch {
            return Ok(Self::Stretched { jacobian, aspect_ratio });
        }
        let mut points = classify_all(&table)?;
        let columns = list_column_neighbourhoods(cloud, &table, &points, order)?;
        let mut is_in_column = vec![false; point_count];
        columns.iter().for_each(|(row, _)| is_in_column[*row] = true);
        points.retain(|point| !is_in_column[point.row]);
        find_steps(cloud, &table, &mut points)?;
        let lattices = list_lattice_neighbourhoods(cloud, &table, &points, order)?;
        Ok(Self::Framed(LocalFrames::from_lists(table, columns, lattices)))
    }
}

/// The map that equalises the spacings of all `probes`, if there is one, and its determinant.
fn find_uniform_stretch(
    table: &PointTable,
    probes: &[StretchedPoint],
) -> Option<(Array2<f64>, f64)> {
    let dimension = table.get_dimension();
    let compute_volume = |probe: &StretchedPoint| probe.list_spacings().product::<f64>();
    let median = compute_median(probes.iter().map(compute_volume));
    let typical = probes.iter().find(|probe| compute_volume(probe) == median)?;
    let max_spacing = typical.list_spacings().fold(0.0, f64::max);
    let mut jacobian = Array2::<f64>::zeros((dimension, dimension));
    for (direction, spacing) in typical.spanned.iter().zip(typical.list_spacings()) {
        let entries = jacobian.indexed_iter_mut();
        entries.for_each(|((a, b), entry)| {
            *entry += direction[a] * direction[b] * max_spacing / spacing
        });
    }
    if table.periods.iter().any(|&period| period > 0.0) {
        jacobian = Array2::from_diag(&jacobian.diag());
    }
    let is_isotropic = |probe: &StretchedPoint| {
        let edges = probe.spanned.iter().zip(probe.list_spacings()).map(|(direction, spacing)| {
            let mut rows = jacobian.rows().into_iter();
            [(); 3].map(|()| rows.next().map_or(0.0, |row| spacing * dot(&row.to_vec(), direction)))
        });
        let spreads = PrincipalAxes::new(&Vec::from_iter(edges)).spreads;
        spreads[0] < MAX_SPACING_VARIATION * spreads[dimension - 1]
    };
    let aspect_ratio = max_spacing.powi(dimension as i32) / median;
    probes.iter().all(is_isotropic).then_some((jacobian, aspect_ratio))
}

fn is_lattice(probes: &[StretchedPoint]) -> bool {
    let median = compute_median(probes.iter().map(|probe| probe.spacing));
    let regular = probes.iter().filter(|it| (it.spacing / median - 1.0).abs() < LATTICE_TOLERANCE);
    2 * regular.count() > probes.len()
}

/// Whether the spacing grows steadily along many of the lines, as it does away from a wall.
fn is_graded(probes: &[StretchedPoint]) -> bool {
    4 * probes.iter().filter(|probe| probe.is_graded).count() > probes.len()
}
