//! Distances between clouds and trajectories. Throughput counts the points of one side.

mod throughput;

use anyhow::Result;
use metrics::{Cloud, Cost, Kernel, Metric, Sinkhorn, Sliced};
use ndarray::Array2;
use sciml_data::fields::uniform_cloud;
use throughput::Benches;

/// A uniform cube, and a cloud that is denser towards one of its corners.
fn create_clouds(points: usize, dimension: usize) -> Result<(Array2<f64>, Array2<f64>)> {
    let uniform = |seed| uniform_cloud(points, &vec![1.0; dimension], seed);
    Ok((uniform(0)?, uniform(1)?.powf(1.5)))
}

fn add_distance_benches(benches: &mut Benches) -> Result<()> {
    let moderate = [(100, 2), (5_000, 1), (5_000, 2), (1_000, 64)];
    let large = [(100, 3), (200_000, 1), (200_000, 3), (1_000, 64)];
    for (name, metric, sizes) in [
        ("w1", Metric::W1, moderate),
        ("w2", Metric::W2, moderate),
        ("sliced", Metric::Sliced(Sliced::default()), moderate),
        ("sinkhorn", Metric::Sinkhorn(Sinkhorn::new(0.05)), moderate),
        ("gaussian mmd", Metric::Mmd(Kernel::Gaussian(0.5)), moderate),
        ("laplacian mmd", Metric::Mmd(Kernel::Laplacian(0.5)), moderate),
        ("energy mmd", Metric::Mmd(Kernel::Energy), moderate),
        ("hausdorff", Metric::Hausdorff, large),
        ("hausdorff 95", Metric::HausdorffPercentile(95.0), large),
        ("chamfer", Metric::Chamfer(Cost::Euclidean), large),
        ("mse", Metric::Mse, large),
        ("supremum", Metric::Supremum, large),
        ("relative l2", Metric::RelativeL2, large),
    ] {
        for (points, dimension) in sizes {
            let (a, b) = create_clouds(points, dimension)?;
            benches.add(&format!("{name}/{points}x{dimension}"), points, || {
                metrics::compute_score(&a, &b, metric)
            });
        }
    }
    Ok(())
}

fn add_transport_and_trajectory_benches(benches: &mut Benches) -> Result<()> {
    const POINTS: usize = 1000;
    let ((a, b), costs) = (create_clouds(POINTS, 2)?, create_clouds(POINTS, POINTS / 5)?.0);
    let weights = b.column(0);
    for (name, first, cost) in [
        ("weighted", Cloud::new(&a).weights(weights), Cost::SquaredEuclidean),
        ("periodic", Cloud::new(&a).periodic(&[1.0; 2]), Cost::SquaredEuclidean),
        ("p = 3", Cloud::new(&a), Cost::Power(3.0)),
    ] {
        benches.add(&format!("transport/{name}"), POINTS, || {
            metrics::optimal_transport(&first, &b, cost)
        });
    }
    benches.add("transport/given costs", POINTS, || {
        metrics::optimal_transport_with_costs(&costs, None, None)
    });
    benches
        .add("mmd/200 permutations", POINTS, || metrics::mmd_test(&a, &b, Kernel::Energy, 200, 0));
    benches.add("mmd/median bandwidth", POINTS, || metrics::median_bandwidth(&a, &b));

    let (a, b) = create_clouds(50 * POINTS, 2)?;
    let (a, b) =
        (a.into_shape_with_order((50, POINTS, 2))?, b.into_shape_with_order((50, POINTS, 2))?);
    benches.add("trajectory/paired errors", 50 * POINTS, || metrics::paired_errors(&a, &b));
    benches.add("trajectory/w2", 50 * POINTS, || metrics::score_frames(&a, &b, Metric::W2));
    Ok(())
}

fn main() -> Result<()> {
    Benches::run(|benches| {
        add_distance_benches(benches).and_then(|()| add_transport_and_trajectory_benches(benches))
    })
}
