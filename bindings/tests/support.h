/* Memory, assertions and a reference for the C tests. They use a GPU if WITH_CUDA is defined. */
#include <complex.h>
#include <math.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static _Atomic int passed, failed;

static void expect(int holds, const char *file, int line, const char *condition) {
  if (!holds) printf("%s:%d: %s\n", file, line, condition);
  ++*(holds ? &passed : &failed);
}

#define EXPECT(condition) expect(!!(condition), __FILE__, __LINE__, #condition)
#define OK(call) EXPECT((int)(call) == 0)

#ifdef WITH_CUDA
#include <cuda_runtime_api.h>

static void *device_alloc(size_t bytes) {
  void *pointer = NULL;
  OK(cudaMalloc(&pointer, bytes));
  return pointer;
}

static void transfer(void *to, const void *from, size_t bytes) {
  OK(cudaDeviceSynchronize());
  OK(cudaMemcpy(to, from, bytes, cudaMemcpyDefault));
  OK(cudaDeviceSynchronize());
}

static void *new_stream(void) {
  cudaStream_t stream = NULL;
  OK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  return stream;
}
#else
#define device_alloc malloc
#define transfer memcpy
#define new_stream() NULL
#endif

/* One side of a transform. Lengths are fastest first, and the batch is the fourth axis. */
typedef struct {
  size_t lengths[4], strides[4], offset;
  int is_real, is_planar, is_double;
  void *planes[2];
} array;

static size_t elements(const array *of) {
  return of->lengths[0] * of->lengths[1] * of->lengths[2] * of->lengths[3];
}

static size_t index_of(const array *of, size_t element) {
  size_t index = of->offset;
  for (int axis = 0; axis < 4; element /= of->lengths[axis++]) {
    index += element % of->lengths[axis] * of->strides[axis];
  }
  return index;
}

/* With room for the padding of a real row. */
static size_t plane_bytes(const array *of) {
  size_t reals = (index_of(of, elements(of) - 1) + 1) * (of->is_real || of->is_planar ? 1 : 2);
  return (reals + 2 * of->is_real) * (of->is_double ? 8 : 4);
}

static array packed(size_t x, size_t y, size_t z, size_t batch, int is_real, int is_double) {
  return (array){{x, y, z, batch}, {1, x, x * y, x * y * z}, 0, is_real, 0, is_double, {NULL, NULL}};
}

static void allocate(array *of) {
  for (int plane = 0; plane <= of->is_planar; ++plane) of->planes[plane] = device_alloc(plane_bytes(of));
}

/* Moves `values` to the device, or from it. */
static void exchange(const array *of, double complex *values, int to_device) {
  for (int part = 0; part < 2 - of->is_real; ++part) {
    void *plane = of->planes[of->is_planar ? part : 0], *copy = malloc(plane_bytes(of));
    size_t bytes = plane_bytes(of) - 2 * of->is_real * (of->is_double ? 8 : 4);
    transfer(copy, plane, bytes);
    for (size_t element = 0; element < elements(of); ++element) {
      size_t index = index_of(of, element), at = of->is_real || of->is_planar ? index : 2 * index + part;
      double *value = (double *)(values + element) + part;
      if (!to_device) *value = of->is_double ? ((double *)copy)[at] : ((float *)copy)[at];
      else if (of->is_double) ((double *)copy)[at] = *value;
      else ((float *)copy)[at] = (float)*value;
    }
    if (to_device) transfer(plane, copy, bytes);
    free(copy);
  }
}

/* Fills an array, and returns its values. */
static double complex *randomize(const array *of) {
  double complex *values = calloc(elements(of), sizeof *values);
  for (size_t element = 0; element < elements(of); ++element) {
    values[element] = rand() % 2001 - 1000 + (of->is_real ? 0 : I * (rand() % 2001 - 1000));
  }
  exchange(of, values, 1);
  return values;
}

/* The transform of `values` by its definition, with the shape of `output`. */
static double complex *dft(const array *input, const double complex *values, const array *output, int sign) {
  const size_t *n = input->lengths, kept = output->lengths[0], points = n[0] * n[1] * n[2];
  double complex *result = calloc(elements(output), sizeof *result);
  for (size_t element = 0; element < elements(output); ++element) {
    size_t row = element / kept, item = row / (n[1] * n[2]);
    for (size_t at = 0; at < points; ++at) {
      double turns = (double)(at % n[0] * (element % kept) % n[0]) / n[0] +
                     (double)(at / n[0] * row % n[1]) / n[1] +
                     (double)(at / (n[0] * n[1]) * (row / n[1]) % n[2]) / n[2];
      result[element] += values[item * points + at] * cexp(sign * 2 * M_PI * I * turns);
    }
  }
  return result;
}

static int holds(const array *of, const double complex *expected, double scale) {
  double complex *values = calloc(elements(of), sizeof *values);
  double error = 0, norm = 0;
  exchange(of, values, 0);
  for (size_t element = 0; element < elements(of); ++element) {
    error = hypot(error, cabs(values[element] - scale * expected[element]));
    norm = hypot(norm, cabs(scale * expected[element]));
  }
  free(values);
  return error < norm * (of->is_double ? 1e-13 : 2e-6);
}

/* The bits of small whole numbers as f16 or bf16, which holds them exactly. */
static unsigned short half_bits(int value, int is_bf16) {
  int exponent, fraction_bits = is_bf16 ? 7 : 10, bias = is_bf16 ? 127 : 15;
  double fraction = 2 * frexp(abs(value), &exponent) - 1;
  if (value == 0) return 0;
  return (value < 0) << 15 | (exponent - 1 + bias) << fraction_bits | (int)ldexp(fraction, fraction_bits);
}

/* Six points, which cuFFT itself refuses in half precision, whose spectrum is exact. */
enum { HALF_LENGTH = 6 };
static const int half_signal[HALF_LENGTH] = {3, 1, 1, 1, 1, 1}, half_spectrum[8] = {8, 0, 2, 0, 2, 0, 2, 0};

static inline void *upload_halves(const int *values, size_t count, int is_bf16) {
  unsigned short bits[8] = {0};
  for (size_t at = 0; at < count; ++at) bits[at] = half_bits(values[at], is_bf16);
  void *pointer = device_alloc(sizeof bits);
  transfer(pointer, bits, sizeof bits);
  return pointer;
}

/* A zero may be off by a rounding error, and have either sign. */
static inline int holds_halves(const void *pointer, const int *values, size_t count, int scale, int is_bf16) {
  unsigned short bits[8];
  transfer(bits, pointer, count * sizeof *bits);
  for (size_t at = 0; at < count; ++at) {
    int is_tiny = (bits[at] & 0x7fff) < (is_bf16 ? 0x3780 : 0x0100); /* Under 2^-16. */
    if (values[at] ? bits[at] != half_bits(scale * values[at], is_bf16) : !is_tiny) return 0;
  }
  return 1;
}

static void in_threads(void *(*work)(void *)) {
  pthread_t threads[4];
  for (size_t at = 0; at < 4; ++at) OK(pthread_create(threads + at, NULL, work, (void *)at));
  for (size_t at = 0; at < 4; ++at) OK(pthread_join(threads[at], NULL));
}

static int report(void) {
  printf("%d passed, %d failed\n", passed, failed);
  return failed != 0;
}
