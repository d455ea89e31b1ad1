/* Finds a tone with rocFFT's interface.
 *
 *   cc spectrum.c $(pkg-config --cflags --libs fftune) -lm
 *
 * That runs on the host. For a GPU, add -DWITH_CUDA -lcudart or -DWITH_HIP -lamdhip64. */
#include <math.h>
#include <stdio.h>

#include <rocfft/rocfft.h>

#include "managed.h"

static void check(int status, const char *step) {
  if (status != 0) {
    fprintf(stderr, "%s failed with status %d\n", step, status);
    exit(1);
  }
}

int main(void) {
  const size_t length = 1000, tone = 50, frequencies = length / 2 + 1;
  void *input, *output;
  check(allocate(&input, length * sizeof(float)), "allocating");
  check(allocate(&output, 2 * frequencies * sizeof(float)), "allocating");
  float *signal = input, *spectrum = output;
  for (size_t at = 0; at < length; ++at) signal[at] = (float)cos(2 * M_PI * tone * at / length);

  rocfft_plan plan;
  check(rocfft_setup(), "setup");
  check(rocfft_plan_create(&plan, rocfft_placement_notinplace, rocfft_transform_type_real_forward,
                           rocfft_precision_single, 1, &length, 1, NULL),
        "planning");
  check(rocfft_execute(plan, &input, &output, NULL), "executing");
  check(synchronize(), "waiting");

  size_t peak = 0;
  for (size_t at = 0; at < frequencies; ++at) {
    if (fabsf(spectrum[2 * at]) > fabsf(spectrum[2 * peak])) peak = at;
  }
  printf("the peak is %.1f at frequency %zu\n", spectrum[2 * peak], peak);

  check(rocfft_plan_destroy(plan), "destroying");
  check(rocfft_cleanup(), "cleanup");
  return peak != tone;
}
