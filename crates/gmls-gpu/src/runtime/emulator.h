// Enough of CUDA C++ to run the generated kernels on one host thread. Blocks run in sequence. The
// threads of a block are coroutines that yield at each barrier, so atomics need no locks.

#include <math.h>
#include <stdlib.h>
#include <ucontext.h>

#include <utility>

#define __global__
#define __device__
#define __grid_constant__
#define __launch_bounds__(count)
#define __align__(bytes)
#define __shared__ thread_local

struct uint3 {
  unsigned x, y, z;
};
static uint3 make_uint3(unsigned x, unsigned y, unsigned z) { return {x, y, z}; }
static thread_local uint3 threadIdx, blockIdx, blockDim, gridDim;
static thread_local ucontext_t scheduler, *current_thread;
static thread_local void **current_parameters;
static thread_local bool is_at_barrier;
extern "C" {
alignas(16) thread_local unsigned char dynamic_shared_mem[48 << 10];
}

template <class T> T min(T a, T b) { return b < a || a != a ? b : a; }
template <class T> T max(T a, T b) { return b > a || a != a ? b : a; }
template <class T> T atomicAdd(T *address, T term) { return std::exchange(*address, *address + term); }

static void __syncthreads() {
  is_at_barrier = true;
  swapcontext(current_thread, &scheduler);
}

template <class... Types, size_t... Indices>
static void call_kernel(void (*kernel)(Types...), std::index_sequence<Indices...>) {
  kernel(*static_cast<Types *>(current_parameters[Indices])...);
}

template <class... Types> static void call_kernel(void (*kernel)(Types...)) {
  call_kernel(kernel, std::index_sequence_for<Types...>());
}

static void run_thread();

// Threads run from the last to the first, and blocks likewise, to expose any reliance on order.
static void run_block_with_barriers(ucontext_t *threads, char *stacks, size_t stack_bytes) {
  for (unsigned thread = 0; thread < blockDim.x; thread++) {
    getcontext(&threads[thread]);
    threads[thread].uc_stack.ss_sp = stacks + thread * stack_bytes;
    threads[thread].uc_stack.ss_size = stack_bytes;
    threads[thread].uc_link = &scheduler;
    makecontext(&threads[thread], run_thread, 0);
  }
  do {
    is_at_barrier = false;
    for (threadIdx.x = blockDim.x; threadIdx.x-- > 0;) {
      swapcontext(&scheduler, current_thread = &threads[threadIdx.x]);
    }
  } while (is_at_barrier);
}

extern "C" void run_grid(unsigned block_count, unsigned block_size, bool has_barriers, void **parameters) {
  const size_t stack_bytes = 64 << 10;
  gridDim = {block_count, 1, 1}, blockDim = {block_size, 1, 1}, current_parameters = parameters;
  auto *threads = has_barriers ? new ucontext_t[block_size] : nullptr;
  auto *stacks = has_barriers ? new char[block_size * stack_bytes] : nullptr;
  for (blockIdx.x = block_count; blockIdx.x-- > 0;) {
    if (has_barriers) {
      run_block_with_barriers(threads, stacks, stack_bytes);
    } else {
      for (threadIdx.x = block_size; threadIdx.x-- > 0;) run_thread();
    }
  }
  delete[] threads;
  delete[] stacks;
}
