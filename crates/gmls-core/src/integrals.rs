//! Exact integrals of monomials over cells, faces and edges.

use ndarray::{Array2, Array3, ArrayView1, ArrayView2, ArrayView3, Axis, s, stack};

use crate::{
    Basis, Functional, Real,
    basis::compute_factorial,
    coordinates::check_coordinates,
    error::{Error, Result, require_shape},
};

/// An integral over each element of a mesh, as a sampling or a target functional. It is exact for
/// polynomials of any order.
///
/// ```
/// use gmls_core::{Cloud, Gmls, Integrals, Operator};
/// use ndarray::{Array1, Array2, s};
///
/// // The averages of x² over ten intervals give back its second derivative.
/// let ends = Array2::from_shape_fn((11, 1), |(i, _)| i as f64);
/// let cells = Integrals::boxes(ends.slice(s![..10, ..]), ends.slice(s![1.., ..]))?.averages();
/// let averages = Array1::from_shape_fn(10, |i| (i * i + i) as f64 + 1.0 / 3.0);
/// let cloud = Cloud::new(cells.centres())?;
/// let fit = Gmls::order(2).on(&cloud).sampled_by(&cells);
/// let curvature = fit.evaluate(averages.view(), Operator::Laplacian)?;
/// assert!(curvature.iter().all(|c| (c - 2.0).abs() < 1e-10));
/// # Ok::<(), gmls_core::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Integrals {
    centres: Array2<f64>,
    /// [element, vertex, axis], relative to the centre.
    vertices: Array3<f64>,
    kind: ElementKind,
    measures: Vec<f64>,
    averaged: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum ElementKind {
    Boxes,
    Simplices,
    Polygons,
    Fluxes,
    Circulations,
}

impl Integrals {
    /// ∫u over simplices [N, V, d] of V vertices: segments, triangles or tetrahedra, in a space
    /// of that dimension or a higher one.
    ///
    /// # Errors
    /// As for every constructor: a wrong shape, a vertex that is not finite, or an element of zero
    /// measure.
    pub fn simplices<T: Real>(vertices: ArrayView3<T>) -> Result<Self> {
        let (_, count, d) = vertices.dim();
        Self::new(
            vertices,
            ElementKind::Simplices,
            (2..=d + 1).contains(&count),
            "[N, V, d] with V from 2 to d + 1",
        )
    }

    /// ∫u over planar polygons [N, V, d] in 2D or 3D, with vertices in boundary order. Repeat a
    /// vertex to pad a polygon that has fewer than V.
    pub fn from_polygons<T: Real>(vertices: ArrayView3<T>) -> Result<Self> {
        Self::new(
            vertices,
            ElementKind::Polygons,
            matches!(vertices.dim(), (_, 3.., 2 | 3)),
            "[N, 3 or more, 2 or 3]",
        )
    }

    /// ∫u over axis-aligned boxes, from opposite corners [N, d].
    pub fn boxes<T: Real>(lower: ArrayView2<T>, upper: ArrayView2<T>) -> Result<Self> {
        require_shape("upper corners", upper.shape(), lower.shape())?;
        let corners = stack![Axis(1), lower, upper];
        Self::new(corners.view(), ElementKind::Boxes, true, "")
    }

    /// ∫u·n over faces. In 2D they are segments [N, 2, 2], with n to the right of the direction
    /// from the first vertex to the second; in 3D polygons [N, V, 3], with n by the right-hand
    /// rule.
    pub fn from_face_fluxes<T: Real>(vertices: ArrayView3<T>) -> Result<Self> {
        let is_valid = matches!(vertices.dim(), (_, 2, 2) | (_, 3.., 3));
        Self::new(vertices, ElementKind::Fluxes, is_valid, "[N, 2, 2] or [N, 3 or more, 3]")
    }

    /// ∫u·t along segments [N, 2, d], from the first vertex to the second.
    pub fn from_edge_circulations<T: Real>(vertices: ArrayView3<T>) -> Result<Self> {
        Self::new(vertices, ElementKind::Circulations, vertices.dim().1 == 2, "[N, 2, d]")
    }

    /// Divides each integral by its element's length, area or volume.
    #[must_use]
    pub fn averages(self) -> Self {
        Self { averaged: true, ..self }
    }

    /// The mean of each element's vertices [N, d]. Build the cloud, or the targets, from these.
    pub fn centres(&self) -> ArrayView2<'_, f64> {
        self.centres.view()
    }

    /// Each element's length, area or volume.
    pub fn get_measures(&self) -> &[f64] {
        &self.measures
    }

    fn new<T: Real>(
        vertices: ArrayView3<T>,
        kind: ElementKind,
        is_valid: bool,
        shape: &str,
    ) -> Result<Self> {
        let mut vertices = vertices.mapv(T::to_double);
        let centres = vertices.mean_axis(Axis(1)).filter(|_| is_valid);
        let centres =
            centres.ok_or_else(|| Error::from_shape("vertices", vertices.shape(), shape))?;
        check_coordinates("elements", centres.view())?;
        vertices -= &centres.view().insert_axis(Axis(1));
        let mut integrals = Self { centres, vertices, kind, measures: Vec::new(), averaged: false };
        integrals.measures = integrals
            .vertices
            .outer_iter()
            .map(|element| integrals.compute_measure(element))
            .collect();
        match integrals.measures.iter().position(|&measure| measure <= 0.0 || measure.is_nan()) {
            Some(row) => Err(Error::EmptyElement { row }),
            None => Ok(integrals),
        }
    }

    fn is_polygon(&self) -> bool {
        self.kind == ElementKind::Polygons
            || (self.kind == ElementKind::Fluxes && self.centres.ncols() == 3)
    }

    fn compute_measure(&self, element: ArrayView2<f64>) -> f64 {
        if self.kind == ElementKind::Boxes {
            (&element.row(1) - &element.row(0)).product().abs()
        } else if self.is_polygon() {
            compute_vector_area(element).iter().map(|part| part * part).sum::<f64>().sqrt()
        } else {
            compute_simplex_measure(element)
        }
    }
}

impl Functional for Integrals {
    fn takes_vectors(&self) -> bool {
        matches!(self.kind, ElementKind::Fluxes | ElementKind::Circulations)
    }

    fn get_sites(&self) -> Option<ArrayView2<'_, f64>> {
        Some(self.centres())
    }

    fn apply_to_monomials(&self, site: usize, basis: &Basis, action: &mut [f64]) {
        let element = self.vertices.index_axis(Axis(0), site);
        let measure = self.measures[site];
        let scale = if self.averaged { 1.0 / measure } else { 1.0 };
        let mut add = |means: Vec<f64>, amounts: &[f64]| {
            for (action, amount) in action.chunks_mut(basis.get_size()).zip(amounts) {
                action.iter_mut().zip(&means).for_each(|(sum, mean)| *sum += scale * amount * mean);
            }
        };
        let side = &element.row(1) - &element.row(0);
        if self.is_polygon() {
            let total_area = compute_vector_area(element);
            for triangle in triangulate_fan(element) {
                let area = compute_triangle_area(triangle);
                let signed = area.iter().zip(total_area).map(|(a, b)| a * b).sum::<f64>() / measure;
                add(
                    compute_simplex_means(basis, &triangle),
                    if self.takes_vectors() { &area } else { std::slice::from_ref(&signed) },
                );
            }
        } else if self.kind == ElementKind::Boxes {
            let along = |(&power, side): (&usize, &f64)| match power % 2 {
                0 => (side / 2.0).powi(power as i32) / (power + 1) as f64,
                _ => 0.0,
            };
            let mean =
                |monomial| basis.get_exponents(monomial).iter().zip(&side).map(along).product();
            add((0..basis.get_size()).map(mean).collect(), &[measure]);
        } else {
            let amounts = match self.kind {
                ElementKind::Fluxes => vec![side[1], -side[0]],
                ElementKind::Circulations => side.to_vec(),
                _ => vec![measure],
            };
            add(compute_simplex_means(basis, &element.outer_iter().collect::<Vec<_>>()), &amounts);
        }
    }
}

fn triangulate_fan(polygon: ArrayView2<'_, f64>) -> impl Iterator<Item = [ArrayView1<'_, f64>; 3]> {
    (2..polygon.nrows())
        .map(move |last| [0, last - 1, last].map(|row| polygon.index_axis_move(Axis(0), row)))
}

/// Area times unit normal; a triangle in 2D lies in the plane z = 0.
fn compute_triangle_area([a, b, c]: [ArrayView1<f64>; 3]) -> [f64; 3] {
    let side = |to: ArrayView1<f64>, axis: usize| to.get(axis % 3).map_or(0.0, |x| x - a[axis % 3]);
    [0, 1, 2].map(|axis| {
        0.5 * (side(b, axis + 1) * side(c, axis + 2) - side(b, axis + 2) * side(c, axis + 1))
    })
}

fn compute_vector_area(polygon: ArrayView2<f64>) -> [f64; 3] {
    triangulate_fan(polygon)
        .map(compute_triangle_area)
        .fold([0.0; 3], |sum, area| [0, 1, 2].map(|axis| sum[axis] + area[axis]))
}

/// The product of the heights that Gram–Schmidt finds, over k!.
fn compute_simplex_measure(simplex: ArrayView2<f64>) -> f64 {
    let mut sides = &simplex.slice(s![1.., ..]) - &simplex.row(0);
    let mut measure = 1.0 / compute_factorial(sides.nrows());
    for index in 0..sides.nrows() {
        let side = sides.row(index).to_owned();
        let square = side.dot(&side);
        measure *= square.sqrt();
        for mut later in sides.slice_mut(s![index + 1.., ..]).outer_iter_mut() {
            let along = later.dot(&side) / square;
            later.scaled_add(-along, &side);
        }
    }
    measure
}

/// The mean of x^α over a k-simplex is α! k! / (|α| + k)! times the coefficient of t^α in
/// Π 1/(1 − v·t), with v over the vertices.
fn compute_simplex_means(basis: &Basis, vertices: &[ArrayView1<f64>]) -> Vec<f64> {
    let mut series = vec![0.0; basis.get_size()];
    series[0] = 1.0;
    for vertex in vertices {
        for monomial in 1..basis.get_size() {
            let lower =
                |(axis, x): (usize, &f64)| Some(x * series[basis.get_lowered(monomial, axis)?]);
            series[monomial] += vertex.iter().enumerate().filter_map(lower).sum::<f64>();
        }
    }
    let k = vertices.len() - 1;
    let mean = |(m, term): (usize, f64)| {
        term * basis.get_factorial(m) * compute_factorial(k)
            / compute_factorial(basis.get_degree(m) + k)
    };
    series.into_iter().enumerate().map(mean).collect()
}
