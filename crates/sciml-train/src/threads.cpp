// Thread-local limits on libtorch's parallelism. See threads.rs.
//
// at::set_num_threads is unsuitable for a library: it also stores the count process-wide, where
// each thread that later starts to use libtorch reads it. These OpenMP and MKL calls affect only
// the calling thread. They are resolved at run time, because the build of libtorch determines which
// OpenMP runtime is loaded and whether MKL is.

#ifndef _WIN32
#include <dlfcn.h>
#endif

struct ThreadLimits {
  int openmp;
  int mkl;
};

template <typename Function>
static Function *find_function(const char *name) {
#ifdef _WIN32
  return nullptr;
#else
  return reinterpret_cast<Function *>(dlsym(RTLD_DEFAULT, name));
#endif
}

// Sets the calling thread's limits, and returns the previous ones.
extern "C" ThreadLimits sciml_replace_thread_limits(ThreadLimits limits) noexcept {
  static const auto get_openmp_limit = find_function<int()>("omp_get_max_threads");
  static const auto set_openmp_limit = find_function<void(int)>("omp_set_num_threads");
  static const auto replace_mkl_limit = find_function<int(int)>("MKL_Set_Num_Threads_Local");
  ThreadLimits previous = limits;
  if (get_openmp_limit && set_openmp_limit) {
    previous.openmp = get_openmp_limit();
    set_openmp_limit(limits.openmp);
  }
  if (replace_mkl_limit) previous.mkl = replace_mkl_limit(limits.mkl);
  return previous;
}
