"""Checks that gmls-core and Compadre agree on every feature that they share."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pycompadre as compadre
from clouds import Array, create_jittered_grid
from compadre_stencils import Target, search_neighbours
from timing import compute_relative_error, create_input_directory, run_job

Space = compadre.ReconstructionSpace
SAMPLES = compadre.SamplingFunctionals


def run_ours(job: dict[str, Any], **arrays: Any) -> dict[str, Array]:
    with create_input_directory(**arrays) as directory:
        run_job("feature", job, directory)
        return dict(np.load(directory / "out.npz"))


def evaluate_wave(points: Array, vector: bool) -> Array:
    columns = [
        np.sin(2 * points @ np.roll([1.0, 0.7, 0.4], k)[: points.shape[1]] + k) for k in range(3)
    ]
    return np.stack(columns[: points.shape[1]], axis=1) if vector else columns[0]


def run_feature(
    helper: Any, order: int, operator: str, options: dict[str, Any], **arrays: Array
) -> dict[str, Array]:
    job = {"job": "feature", "order": order, "operator": operator}
    job |= {"kernel": "Power", "divergence_free": False} | options
    return run_ours(job, radii=helper.getWindowSizes(), **arrays)


def compare_point_features() -> Iterator[tuple[str, float]]:
    scalar = (Space.ScalarTaylorPolynomial, "PointSample")
    clones = (Space.VectorOfScalarClonesTaylorPolynomial, "VectorPointSample")
    vector = (Space.VectorTaylorPolynomial, "VectorPointSample")
    solenoidal = (Space.DivergenceFreeVectorTaylorPolynomial, "VectorPointSample")
    laplacian = ("laplacian", Target.LaplacianOfScalarPointEvaluation, scalar)
    # Compadre's sigmoid does not scale with the radius, so no kernel of ours matches it.
    kernels = ["Power", "Gaussian", "CubicSpline", "CardinalCubicBSpline", "Cosine"]
    cases = [(*laplacian, kernel) for kernel in kernels]
    cases += [
        ("value", Target.ScalarPointEvaluation, scalar, "Power"),
        ("gradient", Target.GradientOfScalarPointEvaluation, scalar, "Power"),
        ("partial_y", Target.PartialYOfScalarPointEvaluation, scalar, "Power"),
        ("divergence", Target.DivergenceOfVectorPointEvaluation, clones, "Power"),
        ("curl", Target.CurlOfVectorPointEvaluation, clones, "Power"),
        ("value", Target.VectorPointEvaluation, vector, "Power"),
        ("value", Target.VectorPointEvaluation, solenoidal, "Power"),
        ("curl", Target.CurlOfVectorPointEvaluation, solenoidal, "Power"),
        ("curl_curl", Target.CurlCurlOfVectorPointEvaluation, solenoidal, "Power"),
    ]
    for operator, target, (space, sample), kernel in cases:
        differences = []
        # Compadre's curl in 2D is that of a scalar, a vector; ours is the vorticity.
        for dimension, side in [(3, 8)] if operator == "curl" else [(2, 20), (3, 8)]:
            points, targets = (
                create_jittered_grid(dimension, side),
                create_jittered_grid(dimension, side // 2),
            )
            field = evaluate_wave(points, sample != "PointSample")
            gmls = compadre.GMLS(space, SAMPLES[sample], 3, dimension, "QR", "STANDARD")
            helper = search_neighbours(gmls, points, targets, 3, kernel)
            gmls.addTargets(target)
            gmls.generateAlphas(1, False)
            peer_result = helper.applyStencil(field, target, SAMPLES[sample])
            options = {"kernel": kernel, "divergence_free": space == solenoidal[0]}
            results = run_feature(
                helper, 3, operator, options, points=points, targets=targets, field=field
            )["result"]
            differences.append(compute_relative_error(results, peer_result))
        yield f"{operator}, {space.name}, {kernel}", max(differences)


def compare_neumann_features() -> Iterator[tuple[str, float]]:
    points, targets = create_jittered_grid(3, 8), create_jittered_grid(3, 3)
    field, target = evaluate_wave(points, False), Target.LaplacianOfScalarPointEvaluation
    frames = np.linalg.qr(np.random.default_rng(0).normal(size=(len(targets), 3, 3)))[0]
    gmls = compadre.GMLS(2, 3, "LU", "STANDARD", "NEUMANN_GRAD_SCALAR")
    helper = search_neighbours(gmls, points, targets, 2)
    helper.setTangentBundle(np.ascontiguousarray(frames))
    gmls.addTargets(target)
    gmls.generateAlphas(1, False)
    counts = map(helper.getNeighborLists().getNumberOfNeighbors, range(len(targets)))
    weights = [
        gmls.getSolutionSet().getAlpha(target, row, 0, 0, count, 0, 0)
        for row, count in enumerate(counts)
    ]
    results = run_feature(
        helper,
        2,
        "laplacian",
        {},
        points=points,
        targets=targets,
        field=field,
        normals=frames[:, 2],
    )
    yield (
        "laplacian, Neumann constraint",
        compute_relative_error(results["result"], helper.applyStencil(field, target)),
    )
    yield (
        "weight of the Neumann datum",
        compute_relative_error(results["neumann_weights"], np.array(weights)),
    )


def compare_integral_features() -> Iterator[tuple[str, float]]:
    points = create_jittered_grid(2, 20)
    rotations = np.random.default_rng(1).uniform(0, 2 * np.pi, (len(points), 1))
    names = {"cell": "Cell", "face": "FaceNormal", "edge": "EdgeTangent"}
    for element, kind in [(element, kind) for element in names for kind in ("average", "integral")]:
        cell = element == "cell"
        angles = rotations + np.linspace(0, 2 * np.pi, 3 if cell else 2, endpoint=False)
        elements = points[:, None] + 0.02 * np.stack([np.cos(angles), np.sin(angles)], axis=2)
        tangents = -np.hstack([np.cos(rotations), np.sin(rotations)])
        directions = [] if cell else [tangents[:, ::-1] * [1, -1], tangents]
        extra = np.hstack([elements.reshape(len(points), -1), *directions])
        space = Space.ScalarTaylorPolynomial if cell else Space.VectorTaylorPolynomial
        name, peer_name = f"{element}_{kind}", names[element] + kind.title()
        value = Target.ScalarPointEvaluation if cell else Target.VectorPointEvaluation
        sample = SAMPLES[peer_name + "Sample"]
        # Compadre has faces and edges as targets only on manifolds.
        cells = [(name, getattr(Target, peer_name + "Evaluation"))] if cell else []
        for operator, target in [("value", value), *cells]:
            data = SAMPLES["PointSample"] if cell else sample
            gmls = compadre.GMLS(space, sample, data, 2, 2, "QR", "STANDARD")
            gmls.setOrderOfQuadraturePoints(3)
            gmls.setDimensionOfQuadraturePoints(2 if cell else 1)
            gmls.setQuadratureType("TRI" if cell else "LINE")
            helper = search_neighbours(gmls, points, points, 4)
            gmls.setSourceExtraData(extra)
            gmls.setTargetExtraData(extra)
            gmls.addTargets(target)
            gmls.generateAlphas(1, False)
            field = evaluate_wave(points, False)
            arrays = {"points": points, "targets": points, "field": field, "elements": elements}
            results = run_feature(helper, 2, operator, {"sampling": name}, **arrays)["result"]
            yield (
                f"{operator} from {name}",
                compute_relative_error(results, helper.applyStencil(field, target, data)),
            )


def to_compadre_gradient(gradient: Array, normals: Array, frames: Array) -> Array:
    """Our surface gradient in Compadre's form, which differs by the square of the fit's tilt.

    Compadre stays in the given tangent plane, and scales each slope f_a by a row sum of the
    inverse metric where the gradient has g^ab f_b.
    """
    ours, normal = (np.einsum("nak,nk->na", frames, vectors) for vectors in (gradient, normals))
    tilts = -normal[:, :2] / normal[:, 2:]
    slopes = ours[:, :2] + tilts * ours[:, 2:]
    row_sums = 1 - tilts * (tilts.sum(axis=1) / (1 + (tilts**2).sum(axis=1)))[:, None]
    return np.asarray(np.einsum("na,nak->nk", slopes * row_sums, frames[:, :2]))


def compare_surface_features() -> Iterator[tuple[str, float]]:
    points = np.random.default_rng(2).normal(size=(1500, 3))
    points /= np.linalg.norm(points, axis=1, keepdims=True)
    field, radius = evaluate_wave(points, False), 0.4
    first = np.cross(points, [0.3, 0.5, 0.8])
    first /= np.linalg.norm(first, axis=1, keepdims=True)
    near = np.linalg.norm(points[:, None] - points, axis=2) <= radius
    lists = np.column_stack([near.sum(axis=1), np.argsort(~near, axis=1, kind="stable")])
    targets = {
        "laplacian": Target.LaplacianOfScalarPointEvaluation,
        "gradient": Target.GradientOfScalarPointEvaluation,
        "curvature": Target.GaussianCurvaturePointEvaluation,
    }
    gmls = compadre.GMLS(3, 3, "QR", "MANIFOLD", curvature_poly_order=3)
    helper = search_neighbours(gmls, points, points, 3)
    gmls.setWeightingParameter(2)
    helper.setNeighbors(
        np.ascontiguousarray(lists[:, : near.sum(axis=1).max() + 1], dtype=np.int32)
    )
    helper.setWindowSizes(np.full(len(points), radius))
    frames = np.stack([first, np.cross(points, first), points], axis=1)
    helper.setTangentBundle(frames)
    gmls.addTargets(list(targets.values()))
    gmls.generateAlphas(1, False)
    results = run_ours({"job": "sphere", "order": 3, "radius": radius}, points=points, field=field)
    results["gradient"] = to_compadre_gradient(results["gradient"], results["normals"], frames)
    for name, target in targets.items():
        peer_result = helper.applyStencil(
            np.ones_like(field) if name == "curvature" else field, target
        )
        yield f"{name} on a sphere", compute_relative_error(results[name], peer_result)


def compare_all_features() -> Iterator[tuple[str, float]]:
    """Each feature's name, and the relative difference between the two results."""
    for compare_features in (
        compare_point_features,
        compare_neumann_features,
        compare_integral_features,
        compare_surface_features,
    ):
        yield from compare_features()
