/* Applies a local potential to wave functions that are held as plane waves: (V - e) psi.
 * Padding, both transforms, the product and cropping are one plan.
 *
 *   cc plane_wave.c $(pkg-config --cflags --libs fftune) -lm
 *
 * That runs on the host. For a GPU, add -DWITH_CUDA -lcudart or -DWITH_HIP -lamdhip64. */
#include <complex.h>
#include <math.h>
#include <stdio.h>

#include <fftune.h>

#include "managed.h"

/* Each band has the wave numbers -5 to 5 along each axis. The grid is twice as fine. */
enum { WAVES = 11, GRID = 24, BANDS = 4 };
typedef double complex band[WAVES][WAVES][WAVES];

static void check(int status, const char *step) {
  if (status != 0) {
    fprintf(stderr, "%s failed with status %d: %s\n", step, status, fftune_last_error());
    exit(1);
  }
}

/* Waves outside the box are 0. */
static double complex wave(band of, int z, int y, int x) {
  return x < 0 || x >= WAVES || z < 0 || z >= WAVES ? 0 : of[z][y][x];
}

int main(void) {
  void *input, *output, *grid;
  check(allocate(&input, BANDS * sizeof(band)), "allocating");
  check(allocate(&output, BANDS * sizeof(band)), "allocating");
  check(allocate(&grid, sizeof(double[GRID][GRID][GRID])), "allocating");
  band *psi = input, *result = output;
  double complex *coefficients = input;
  double *potential = grid, energy = 0.25;
  for (int at = 0; at < BANDS * WAVES * WAVES * WAVES; ++at) coefficients[at] = cos(at) + I * sin(3 * at);
  for (int at = 0; at < GRID * GRID * GRID; ++at) {
    int x = at % GRID, z = at / (GRID * GRID);
    potential[at] = 2 * cos(2 * M_PI * x / GRID) + 2 * sin(2 * M_PI * z / GRID);
  }

  /* A convolution goes forwards first. The conjugates turn that round, so that v is in real space. */
  char problem[512];
  snprintf(problem, sizeof problem,
           "conv:f64:%dx%dx%d:batch=%d:iextent=%dx%dx%d:ishift:oextent=%dx%dx%d:oshift:scale=%.17g"
           ":load=conj(x):spectrum=x*(v-e):store=conj(x):operand.v=real[%dx%dx%d]:operand.e=real",
           GRID, GRID, GRID, BANDS, WAVES, WAVES, WAVES, WAVES, WAVES, WAVES, 1.0 / (GRID * GRID * GRID),
           GRID, GRID, GRID);
  fftune_plan plan;
  const void *operands[] = {potential, &energy};
  check(fftune_plan_create(&plan, problem), "planning");
  check(fftune_execute(plan, psi, result, operands, 2, NULL, NULL), "executing");
  check(synchronize(), "waiting");
  check(fftune_plan_destroy(plan), "destroying");

  /* This potential couples each wave to its neighbours along x and along z. */
  double error = 0;
  for (int at = 0; at < BANDS * WAVES * WAVES * WAVES; ++at) {
    int x = at % WAVES, y = at / WAVES % WAVES, z = at / (WAVES * WAVES) % WAVES, n = at / (WAVES * WAVES * WAVES);
    double complex exact = wave(psi[n], z, y, x - 1) + wave(psi[n], z, y, x + 1) - energy * psi[n][z][y][x] +
                           I * (wave(psi[n], z + 1, y, x) - wave(psi[n], z - 1, y, x));
    error = hypot(error, cabs(result[n][z][y][x] - exact));
  }
  printf("(V - e) psi is off by %.1e\n", error);
  return !(error < 1e-12);
}
