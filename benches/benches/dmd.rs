//! Every kind of DMD, and its forecasts. Throughput counts the values of the snapshots.

mod throughput;

use anyhow::Result;
use dd_baselines::{Dmd, DmdMethod};
use ndarray::{Array1, Array2, s};
use sciml_data::fields::uniform_cloud;
use throughput::Benches;

const TIMES: usize = 900;
const RANK: usize = 20;

fn main() -> Result<()> {
    let compute_amplitude =
        |(time, mode): (usize, usize)| (0.1 * (time * (1 + mode / 2)) as f64 + mode as f64).cos();
    let modes = uniform_cloud(4000, &[1.0; RANK], 0)?;
    let data = Array2::from_shape_fn((TIMES, RANK), compute_amplitude).dot(&modes.t());
    let (data_f32, inputs) =
        (data.mapv(|value| value as f32), uniform_cloud(TIMES - 1, &[1.0; 2], 1)?);
    let (create_options, times) =
        (|| Dmd::default().with_rank(RANK), Array1::range(0.0, TIMES as f64, 1.0).to_vec());
    let model = create_options().fit(data.view())?;
    Benches::run(|benches| {
        use DmdMethod::{Auto, Exact, ForwardBackward, Hankel, Optimised, Randomised};
        for method in [Auto, Exact, ForwardBackward, Randomised, Hankel, Optimised] {
            benches.add(&format!("dmd/{method:?}"), data.len(), || {
                create_options().with_method(method).fit(data.view())
            });
        }
        benches.add("dmd/automatic rank", data.len(), || Dmd::default().fit(data.view()));
        benches.add("dmd/f32", data.len(), || create_options().fit(data_f32.view()));
        let one_channel = data.slice(s![.., ..1]);
        benches.add("dmd/one channel", one_channel.len(), || Dmd::default().fit(one_channel));
        benches.add("dmd/controlled", data.len(), || {
            create_options().fit_controlled(data.view(), inputs.view())
        });
        benches.add("dmd/forecast", data.len(), || model.forecast(&times));
        Ok(())
    })
}
