//! Progress, cancellation and threads.

use std::{
    ops::ControlFlow,
    sync::{Arc, Mutex},
};

use sciml_dmd::{Complex64, ControlledDmd, Dmd, DmdMethod, DmdModel, Error, Progress};

use crate::signals::*;

#[test]
fn fit_can_be_cancelled_at_every_update() {
    let data = generate_real_waves(&generate_times(60), 80, 0.05);
    for method in [DmdMethod::Randomised, DmdMethod::Optimised] {
        let options = Dmd::default().with_method(method).with_rank(6);
        let updates = Arc::new(Mutex::new(Vec::new()));
        let recorded = updates.clone();
        let progress = Progress::new(move |update| {
            recorded.lock().unwrap().push((update.stage.to_owned(), update.completed));
            ControlFlow::Continue(())
        });
        let model = options.clone().with_progress(progress).fit(data.view()).unwrap();
        assert_eq!(model.get_eigenvalues(), options.fit(data.view()).unwrap().get_eigenvalues());
        let updates = updates.lock().unwrap().clone();
        let mut stages = Vec::from_iter(updates.iter().map(|update| &update.0));
        stages.dedup();
        assert_eq!(stages, ["compressing snapshots", "fitting modes"]);
        for (stage, completed) in updates {
            let progress = Progress::new(move |update| {
                match update.stage == stage && update.completed == completed {
                    true => ControlFlow::Break(()),
                    false => ControlFlow::Continue(()),
                }
            });
            let result = options.clone().with_progress(progress).fit(data.view());
            assert!(matches!(result, Err(Error::Cancelled)), "{method:?}, update {completed}");
        }
    }
}

#[test]
fn result_does_not_depend_on_the_thread_count() {
    let data = generate_real_waves(&generate_times(150), 2000, 0.05);
    let [serial, parallel] = [1, 3].map(|thread_count| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(thread_count).build().unwrap();
        pool.install(|| Dmd::default().fit(data.view())?.forecast(&[170.0])).unwrap()
    });
    assert_eq!(serial, parallel);
}

#[test]
fn options_and_models_are_send_and_sync() {
    fn assert_send_sync<T: Send + Sync>() {}
    assert_send_sync::<(Dmd, DmdModel, ControlledDmd<f64>, ControlledDmd<Complex64>, Error)>();
}
