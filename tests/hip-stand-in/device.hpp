// What a kernel's HIP source needs in order to run on the host. Blocks run one after the other, and
// a block's threads take turns from barrier to barrier, each on a stack of its own.
#include <setjmp.h>
#include <stdlib.h>
#include <ucontext.h>
#include <utility>

#define __device__
#define __global__
#define __shared__
#define __launch_bounds__(...)
#define __builtin_amdgcn_fence(...)
#define __builtin_amdgcn_s_sleep(cycles)
#define __builtin_nontemporal_load(at) (*(at))
#define __builtin_nontemporal_store(value, at) (*(at) = (value))
#define __hip_atomic_load(at, ...) (*(at))
#define __hip_atomic_fetch_add(at, step, ...) atomicAdd(at, step)
#define __uint_as_float(word) __builtin_bit_cast(float, unsigned(word))
#define __float_as_uint(real) __builtin_bit_cast(unsigned, float(real))
#define make_float2(x, y) (float2{float(x), float(y)})
#define make_double2(x, y) (double2{double(x), double(y)})

struct float2 { float x, y; };
struct double2 { double x, y; };

static struct { unsigned x; } threadIdx, blockIdx, blockDim, gridDim;
extern "C" { double2 fftune_shared[(64 << 10) / sizeof(double2)]; }

static unsigned atomicAdd(unsigned *at, unsigned step) { return (*at += step) - step; }
// Not from <math.h>, which takes longer to compile than most kernels.
extern "C" double fmax(double, double), fma(double, double, double);
static void sincospi(double turns, double *sine, double *cosine) {
    __builtin_sincos(3.14159265358979323846 * turns, sine, cosine);
}

enum { MOST_THREADS = 1024, STACK_BYTES = 256 << 10 };

static jmp_buf scheduler, threads[MOST_THREADS];
static bool has_stack[MOST_THREADS], has_ended[MOST_THREADS];
static void (*body)();

// Jumps are used once a thread has its stack, since each change of context is a system call.
static void __syncthreads() {
    if (!_setjmp(threads[threadIdx.x])) _longjmp(scheduler, 1);
}

static void serve_blocks() {
    for (;; __syncthreads()) body(), has_ended[threadIdx.x] = true;
}

static void give_turn() {
    if (_setjmp(scheduler)) return;
    if (has_stack[threadIdx.x]) _longjmp(threads[threadIdx.x], 1);
    has_stack[threadIdx.x] = true;
    ucontext_t context;
    getcontext(&context);
    context.uc_stack = {malloc(STACK_BYTES), 0, STACK_BYTES};
    makecontext(&context, serve_blocks, 0);
    setcontext(&context);
}

template <class... Parameter, size_t... At>
static void call(void (*kernel)(Parameter...), void **arguments, std::index_sequence<At...>) {
    kernel(*(Parameter *)arguments[At]...);
}

template <class... Parameter>
static void run_blocks(void (*kernel)(Parameter...), unsigned blocks, void **arguments) {
    static auto own_kernel = kernel;
    static void **own_arguments;
    own_arguments = arguments;
    body = [] { call(own_kernel, own_arguments, std::index_sequence_for<Parameter...>()); };
    for (blockIdx.x = 0; blockIdx.x < blocks; blockIdx.x++) {
        for (unsigned thread = 0; thread < blockDim.x; thread++) has_ended[thread] = false;
        for (unsigned left = blockDim.x; left;)
            for (threadIdx.x = 0; threadIdx.x < blockDim.x; threadIdx.x++)
                if (!has_ended[threadIdx.x]) give_turn(), left -= has_ended[threadIdx.x];
    }
}

// Follows the kernel's source.
#define DEFINE_RUN                                                                                 \
    extern "C" void run(unsigned blocks, unsigned all_blocks, unsigned threads, void **arguments) { \
        gridDim.x = all_blocks, blockDim.x = threads;                                              \
        run_blocks(fftune_kernel, blocks, arguments);                                              \
    }
