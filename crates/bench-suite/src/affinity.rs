//! Undoes the CPU pinning that comes with libtorch.

use std::ffi::c_int;

use libloading::os::unix::Library;

/// With `OMP_PROC_BIND` set, as on many clusters, libtorch's OpenMP pins the main thread to one core
/// as it loads, and all threads would inherit that. This restores the cores of all OpenMP places.
pub fn restore_affinity() -> Option<()> {
    let process = Library::this();
    // SAFETY: the signatures are those of the OpenMP standard, each list has the length that OpenMP
    // reports for it, only ids within the set's size are added, and an all-zero set is empty.
    unsafe {
        let count_places = process.get::<extern "C" fn() -> c_int>("omp_get_num_places").ok()?;
        let count_cores =
            process.get::<extern "C" fn(c_int) -> c_int>("omp_get_place_num_procs").ok()?;
        let list_cores =
            process.get::<extern "C" fn(c_int, *mut c_int)>("omp_get_place_proc_ids").ok()?;
        let mut cpu_set: libc::cpu_set_t = std::mem::zeroed();
        for index in 0..count_places() {
            let mut cores = vec![0; count_cores(index) as usize];
            list_cores(index, cores.as_mut_ptr());
            cores.retain(|core| (0..libc::CPU_SETSIZE).contains(core));
            cores.into_iter().for_each(|core| libc::CPU_SET(core as usize, &mut cpu_set));
        }
        (count_places() > 0 && libc::sched_setaffinity(0, size_of_val(&cpu_set), &cpu_set) == 0)
            .then_some(())
    }
}
