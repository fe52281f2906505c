"""The GMLS layer, the neural ODE and the graph network against PyTorch, as rows.

The peers' code is in race_layers.py and race_networks.py, which also run alone.
"""

import statistics
import warnings
from collections.abc import Iterator
from unittest.mock import patch

import numpy as np
import race_layers
import race_networks
import torch
from race_layers import Case, measure_median_seconds
from rows import Row, Timing
from timing import (
    BINARIES,
    add_timing_variants,
    create_input_directory,
    enable_environment_flag,
    run_measured,
    write_rows,
)

# Width, layers and timed steps.
GRAPH_NETWORKS = [(64, 5, 6), (128, 10, 2)]
NODES, NEIGHBOURS = 2500, 12


def compare_layer(case: Case) -> Row:
    """Each side's time is the median over rounds of the median pass."""
    given = race_layers.generate_inputs(case)
    with create_input_directory(
        **{name: array.numpy() for name, array in given.items()}
    ) as directory:
        command = [BINARIES / "race_layers", directory / "in.npz", directory / "out.npz"]

        def time_our_passes() -> Timing:
            process = run_measured(command, standard_input=f"{case.passes}\n" * race_layers.ROUNDS)
            return Timing(
                statistics.median(map(float, process.lines[1:])), process.process_timing.megabytes
            )

        time_our_passes()
        results = {name: torch.from_numpy(a) for name, a in np.load(directory / "out.npz").items()}
        runs = race_layers.build_arrangements(case, given, results).values()
        difference = max(race_layers.compute_difference(peer(), results) for peer in runs)
        best = min(runs, key=lambda peer: measure_median_seconds(peer, case.passes))
        rounds = [measure_median_seconds(best, case.passes) for _ in range(race_layers.ROUNDS)]
        ours = add_timing_variants(time_our_passes(), time_our_passes)
    # The encoder runs forwards and backwards; the dense map also gives its weights' gradient.
    entries, depth = results["values"].shape
    products = depth * case.batch * case.inputs * (2 * entries + 3 * case.points * case.outputs)
    sizes = f"{case.points:,} × 2, batch {case.batch}, {case.inputs}→{case.outputs} channels, f32"
    peer = Timing(statistics.median(rounds))
    row = Row(
        "GMLS layer, both passes", sizes, ours, "PyTorch", peer, difference, race_layers.TOLERANCE
    )
    row.bar, row.load = "layer", {"f32": 2 * products}
    return row


def compare_networks() -> Iterator[Row]:
    """race_networks.py stops if a loss or a gradient differs."""
    binary = str(BINARIES / "race_dynamics")
    with patch.object(race_networks, "print_row") as print_row:
        for method in ("rk4", "dopri5"):
            race_networks.compare_node(binary, method)
            _, our_seconds, peer_seconds = print_row.call_args.args
            given = f"{method}, batch 64, MLP 20-64-64-20, f32"
            yield Row(
                "Neural ODE, training step",
                given,
                Timing(our_seconds),
                "torchdiffeq",
                Timing(peer_seconds),
            )
        for width, layers, steps in GRAPH_NETWORKS:
            race_networks.compare_gnn(binary, width, layers, steps)
            one_thread = time_graph_network_on_one_thread(width, layers, steps)
            products = NODES * width**2 * (NEIGHBOURS * (3 * layers + 2) + 6 * layers + 4)
            given = f"{NODES:,} nodes, {layers} layers of {width}, f32"
            tasks = [("training step", "train", 3), ("inference", "infer", 1)]
            for (task, key, passes), call in zip(tasks, print_row.call_args_list[-2:], strict=True):
                _, our_seconds, peer_seconds = call.args
                megabytes = one_thread.get("megabytes") if key == "train" else None
                ours = Timing(our_seconds, megabytes, thread_gain=one_thread[key] / our_seconds)
                load = {"f32": 2.0 * passes * products}
                yield Row(
                    f"Graph network, {task}",
                    given,
                    ours,
                    "PyTorch",
                    Timing(peer_seconds),
                    load=load,
                )


def time_graph_network_on_one_thread(width: int, layers: int, steps: int) -> dict[str, float]:
    """Our seconds on one thread, and the peak memory of training."""
    shapes = {"points": (NODES, 2), "features": (NODES, 15), "truth": (NODES, 2)}
    random = np.random.default_rng(0)
    with create_input_directory(
        **{name: random.random(shape) for name, shape in shapes.items()}
    ) as directory:
        with enable_environment_flag("RAYON_NUM_THREADS"):
            process = run_measured(
                [BINARIES / "race_dynamics", "gnn", directory, width, layers, steps]
            )
    return {**process.report, "megabytes": process.process_timing.megabytes or 0}


if __name__ == "__main__":
    warnings.filterwarnings("ignore", message="Sparse")
    torch.manual_seed(0)
    write_rows(map(compare_layer, race_layers.CASES), compare_networks())
