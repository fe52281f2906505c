//! Fits against closed forms. dd-baselines also runs this module, with its LAPACK `Dmd`.

use ndarray::{Array2, ShapeBuilder, array, s};
use rand::{RngExt, SeedableRng};
use sciml_dmd::{Complex64, DmdMethod};

use super::{Dmd, signals::*};

#[test]
fn every_method_recovers_known_eigenvalues_and_forecasts() {
    for (time_count, channel_count) in [(40, 300), (300, 8), (120, 17_000)] {
        let expected = generate_real_waves(&generate_times(time_count + 10), channel_count, 0.0);
        for method in METHODS {
            let model = Dmd::default()
                .with_method(method)
                .fit(expected.slice(s![..time_count, ..]))
                .unwrap();
            let case = format!("{method:?}, {time_count} × {channel_count}");
            assert_eq!(model.get_rank(), 6, "{case}");
            assert!(
                compute_rate_error(&model, &RATES) < 1e-10
                    && model.get_reconstruction_error() < 1e-9,
                "{case}"
            );
            let forecast = model.forecast(&generate_times(time_count + 10)).unwrap();
            assert!(compute_relative_error(forecast.view(), expected.view()) < 1e-9, "{case}");
        }
    }
}

#[test]
fn amplitudes_and_reconstruction_error_agree_with_the_forecast() {
    let data = generate_real_waves(&generate_times(200), 3000, 0.05);
    let model = Dmd::default().with_method(DmdMethod::Exact).fit(data.view()).unwrap();
    let forecast = model.forecast(&generate_times(200)).unwrap();
    let sum = model.get_amplitudes().dot(&model.get_modes()).mapv(|z| z.re);
    assert!(compute_relative_error(sum.view(), forecast.row(0)) < 1e-12);
    let error = compute_relative_error(forecast.view(), data.view());
    assert!(model.get_rank() == 6 && (model.get_reconstruction_error() / error - 1.0).abs() < 1e-8);
}

#[test]
fn weak_and_local_modes_of_large_data_are_found() {
    let times = generate_times(100);
    let mut data = generate_waves(&RATES[..1], &times, 20_000);
    data += &(generate_waves(&RATES[1..2], &times, 20_001).slice(s![.., 1..]).mapv(|z| z * 1e-7));
    data.slice_mut(s![.., 10_011..10_012])
        .zip_mut_with(&generate_waves(&RATES[2..], &times, 1), |a, b| *a += b);
    for rank in [None, Some(3), Some(60)] {
        let model = Dmd::default().with_rank(rank).fit(data.view()).unwrap();
        assert!(
            model.get_rank() == 3 && compute_rate_error(&model, &RATES) < 1e-7,
            "{rank:?}: {}",
            compute_rate_error(&model, &RATES)
        );
    }
}

#[test]
fn noise_biases_only_exact_dmd() {
    let data = generate_real_waves(&generate_times(300), 12, 0.1);
    let compute_error = |method| {
        compute_rate_error(
            &Dmd::default().with_method(method).with_rank(6).fit(data.view()).unwrap(),
            &RATES,
        )
    };
    assert!(compute_error(DmdMethod::ForwardBackward) < compute_error(DmdMethod::Exact) / 3.0);
    assert!(compute_error(DmdMethod::Optimised) < 1e-3 && compute_error(DmdMethod::Exact) > 1e-2);
    for channel_count in [1, 3, 12, 200] {
        let model = Dmd::default()
            .fit(generate_real_waves(&generate_times(300), channel_count, 0.05).view())
            .unwrap();
        assert!(
            model.get_rank() == 6 && compute_rate_error(&model, &RATES) < 2e-3,
            "{channel_count}: rank {}",
            model.get_rank()
        );
    }
}

#[test]
fn noisy_full_rank_system_keeps_all_modes() {
    let rates = Vec::from_iter((1..=10).map(|mode| Complex64::new(-0.002, 0.28 * mode as f64)));
    let mut sample_normal = create_normal_sampler(8);
    let data =
        generate_waves(&rates, &generate_times(300), 20).mapv(|z| z.re + 0.01 * sample_normal());
    for options in [Dmd::default(), Dmd::default().with_delays(1)] {
        let model = options.fit(data.view()).unwrap();
        assert!(
            model.get_rank() == 20 && compute_rate_error(&model, &rates) < 1e-4,
            "rank {}",
            model.get_rank()
        );
        assert!(model.frequencies().sum().abs() < 1e-12);
    }
}

#[test]
fn delays_resolve_a_standing_wave() {
    let data =
        Array2::from_shape_fn((80, 50), |(t, x)| (0.1 * x as f64).sin() * (0.7 * t as f64).cos());
    assert_eq!(
        Dmd::default().with_method(DmdMethod::Exact).fit(data.view()).unwrap().get_rank(),
        1
    );
    for options in [Dmd::default(), Dmd::default().with_rank(2), Dmd::default().with_delays(2)] {
        let model = options.fit(data.view()).unwrap();
        assert!(
            model.get_delay_count() > 1
                && compute_rate_error(&model, &[Complex64::new(0.0, 0.7)]) < 1e-10
        );
    }
}

#[test]
fn requested_rank_is_reduced_to_the_numerical_rank() {
    let signal = generate_real_waves(&generate_times(50), 30, 0.0);
    for method in METHODS {
        let options = Dmd::default().with_method(method).with_rank(20);
        for (data, rank) in
            [(&signal, 6), (&Array2::from_elem((50, 30), 3.0), 1), (&Array2::zeros((50, 30)), 0)]
        {
            let model = options.fit(data.view()).unwrap();
            assert_eq!((model.get_rank(), model.get_notes().len()), (rank, 1), "{method:?}");
            assert!(model.get_reconstruction_error() < 1e-9, "{method:?}");
            assert!((model.forecast(&[7.0]).unwrap() - data.row(7)).abs().sum() < 1e-8);
        }
    }
    assert_eq!(
        Dmd::default().with_rank(20).fit(signal.mapv(|x| x as f32).view()).unwrap().get_rank(),
        6
    );
}

#[test]
fn complex_data_fortran_order_and_one_channel_give_the_right_eigenvalues() {
    for channel_count in [1, 2, 40] {
        let mut data = Array2::zeros((60, channel_count).f());
        data.assign(&generate_waves(&RATES, &generate_times(60), channel_count));
        let model = Dmd::default().fit(data.view()).unwrap();
        assert!(
            model.get_rank() == 3 && compute_rate_error(&model, &RATES) < 1e-10,
            "{channel_count}"
        );
        let model = Dmd::default().fit(data.mapv(|z| z.re).view()).unwrap();
        assert!(
            model.get_rank() == 6 && compute_rate_error(&model, &RATES) < 1e-10,
            "{channel_count}"
        );
    }
}

#[test]
fn rates_and_forecasts_use_the_given_time_unit() {
    let times: Vec<f64> = generate_times(50).iter().map(|step| 7.0 + 0.25 * step).collect();
    let data = generate_real_waves(&times, 20, 0.0);
    for options in [Dmd::default().even_times(7.0, 0.25), Dmd::default().with_times(&times)] {
        let model = options.fit(data.view()).unwrap();
        assert!(compute_rate_error(&model, &RATES) < 1e-10);
        let forecast = model.forecast(&[3.3, 31.4]).unwrap();
        assert!(
            compute_relative_error(
                forecast.view(),
                generate_real_waves(&[3.3, 31.4], 20, 0.0).view()
            ) < 1e-9
        );
    }
}

#[test]
fn uneven_times_are_optimised_or_rejected() {
    let mut sample_normal = create_normal_sampler(3);
    let mut times: Vec<f64> =
        generate_times(200).iter().map(|step| 0.3 * (step + 2.0 * sample_normal())).collect();
    times.sort_by(f64::total_cmp);
    for channel_count in [1, 30] {
        let (data, options) =
            (generate_real_waves(&times, channel_count, 0.0), Dmd::default().with_times(&times));
        let model = options.fit(data.view()).unwrap();
        assert!(
            model.get_rank() == 6 && compute_rate_error(&model, &RATES) < 1e-8,
            "{channel_count}: rank {}",
            model.get_rank()
        );
        assert_error_contains(options.with_method(DmdMethod::Exact).fit(data.view()), "uneven");
    }
}

#[test]
fn negative_eigenvalue_gives_real_forecasts() {
    let compute_value =
        |t: usize, x: usize| (-0.9f64).powi(t as i32) * (x as f64 + 1.0) + 0.8f64.powi(t as i32);
    let data = Array2::from_shape_fn((30, 4), |(t, x)| compute_value(t, x));
    for method in METHODS {
        let model = Dmd::default().with_method(method).fit(data.slice(s![..20, ..])).unwrap();
        assert!((model.get_eigenvalues()[0] + 0.9).norm() < 1e-10, "{method:?}");
        let forecast = model.forecast_complex(&generate_times(30)).unwrap();
        assert!(forecast.iter().zip(&data).all(|(z, x)| (z - x).norm() < 1e-9), "{method:?}");
    }
}

#[test]
fn control_separates_the_system_from_its_inputs() {
    let (mut sample_normal, state_matrix) =
        (create_normal_sampler(4), array![[0.9, 0.3], [-0.3, 0.9]]);
    let [input_matrix, output_matrix] =
        [array![[1.0, -2.0]], Array2::from_shape_simple_fn((2, 9), &mut sample_normal)];
    let (inputs, mut states) =
        (Array2::from_shape_simple_fn((59, 1), sample_normal), Array2::ones((60, 2)));
    for t in 0..59 {
        let next = states.row(t).dot(&state_matrix) + inputs.row(t).dot(&input_matrix);
        states.row_mut(t + 1).assign(&next);
    }
    let data = states.dot(&output_matrix);
    let model = Dmd::default()
        .fit_controlled(data.slice(s![..30, ..]), inputs.slice(s![..29, ..]))
        .unwrap();
    assert!(model.get_eigenvalues().iter().all(|z| (z.re - 0.9).hypot(z.im.abs() - 0.3) < 1e-10));
    assert!(
        compute_relative_error(
            model.get_input_matrix().view(),
            input_matrix.dot(&output_matrix).view()
        ) < 1e-10
    );
    let forecast = model.predict(data.row(0), inputs.view()).unwrap();
    assert!(compute_relative_error(forecast.view(), data.slice(s![1.., ..])) < 1e-10);
    assert_error_contains(
        Dmd::default().fit_controlled(data.view(), data.slice(s![.., ..1])),
        "independent of the state",
    );
}

#[test]
fn errors_name_the_invalid_input() {
    let mut data = generate_real_waves(&generate_times(150), 2000, 0.0);
    assert_error_contains(Dmd::default().fit(data.slice(s![..1, ..])), "at least two times");
    assert_error_contains(Dmd::default().with_rank(0).fit(data.view()), "the rank is 0");
    assert_error_contains(Dmd::default().with_delays(150).fit(data.view()), "delays is 150");
    assert_error_contains(Dmd::default().even_times(0.0, -1.0).fit(data.view()), "time step is -1");
    assert_error_contains(
        Dmd::default().with_times(&[0.0, 2.0, 1.0]).fit(data.slice(s![..3, ..])),
        "time 2",
    );
    assert_error_contains(Dmd::default().fit(data.view()).unwrap().forecast(&[1e9]), "overflows");
    data[[17, 1234]] = f64::NAN;
    assert_error_contains(Dmd::default().fit(data.view()), "time 17, channel 1234");
}

#[test]
fn noise_in_one_channel_adds_no_modes() {
    let mut rng = rand_chacha::ChaCha8Rng::seed_from_u64(1);
    let series = Array2::from_shape_fn((500, 2), |(step, channel)| {
        let wave = |frequency: f64| (std::f64::consts::TAU * frequency * step as f64).sin();
        [wave(0.03) + 0.05 * (rng.random::<f64>() - 0.5), wave(0.07)][channel]
    });
    let found = Dmd::default().fit(series.view()).unwrap().frequencies();
    assert_eq!(found.len(), 4, "{found}");
    for expected in [0.03, 0.07] {
        assert!(found.iter().any(|found| (found - expected).abs() < 1e-4), "{found}");
    }
}
