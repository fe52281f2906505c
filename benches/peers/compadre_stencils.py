"""The calls that build Compadre's stencils."""

from typing import Any

import pycompadre as compadre

Target = compadre.TargetOperation
OPERATORS = {
    "laplacian": Target.LaplacianOfScalarPointEvaluation,
    "gradient": Target.GradientOfScalarPointEvaluation,
}


def search_neighbours(
    gmls: Any, points: Any, targets: Any, order: int, kernel: str = "Power"
) -> Any:
    gmls.setWeightingType(getattr(compadre.WeightingFunctionType, kernel))
    gmls.setWeightingParameter(4)
    helper = compadre.ParticleHelper(gmls)
    helper.generateKDTree(points)
    helper.generateNeighborListsFromKNNSearchAndSet(targets, order, points.shape[1], 1.6)
    return helper


class Stencils:
    """The Laplacian and the gradient, by Compadre's fastest solver."""

    def __init__(self, points: Any, order: int) -> None:
        self.gmls = compadre.GMLS(order, points.shape[1], "LU", "STANDARD")
        self.helper = search_neighbours(self.gmls, points, points, order)
        self.gmls.addTargets(list(OPERATORS.values()))
        self.gmls.generateAlphas(1, False)

    def apply(self, field: Any) -> dict[str, Any]:
        return {name: self.helper.applyStencil(field, op) for name, op in OPERATORS.items()}
