use std::{panic::catch_unwind, sync::Barrier, thread};

use sciml_train::{run_single_threaded, tch};

/// The thread count that libtorch gives a thread on its first call.
fn get_new_thread_limit() -> i32 {
    thread::spawn(tch::get_num_threads).join().unwrap()
}

#[test]
fn single_threaded_section_affects_only_the_calling_thread() {
    // An explicit limit above 1 makes the test effective on a single core as well.
    tch::set_num_threads(3);
    let barrier = Barrier::new(2);
    let run_section = || {
        let inner_limits = run_single_threaded(|| {
            barrier.wait();
            let nested_limit = run_single_threaded(tch::get_num_threads);
            let limits = [nested_limit, tch::get_num_threads(), get_new_thread_limit()];
            barrier.wait();
            limits
        });
        (inner_limits, tch::get_num_threads())
    };
    thread::scope(|scope| {
        let concurrent = scope.spawn(run_section);
        assert_eq!([run_section(), concurrent.join().unwrap()], [([1, 1, 3], 3); 2]);
    });
    assert!(catch_unwind(|| run_single_threaded(|| panic!("deliberate panic"))).is_err());
    assert_eq!([tch::get_num_threads(), get_new_thread_limit()], [3; 2]);
}
