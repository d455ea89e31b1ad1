// Solves Poisson's equation in a periodic box that is spread over the MPI ranks, and checks the result.
//
// usage: mpirun -np 4 tune exec --log-dir logs -- ./poisson [POINTS_PER_SIDE]
//
// heFFTe moves the data between the ranks, and leaves each rank's transforms to cuFFT or rocFFT.
// Those calls are what fftune takes over. docs/mpi.md has the rest.
#include <heffte.h>

#include <algorithm>
#include <cmath>
#include <complex>
#include <cstdio>
#include <cstdlib>
#include <vector>

using Backend = heffte::backend::default_backend<heffte::tag::gpu>::type;
using Transform = heffte::fft3d_r2c<Backend>;
using Box = heffte::box3d<>;
using heffte::gpu::transfer;

// The box is 2 pi wide, so wave numbers are whole. The solution is one wave.
static double solution(int x, int y, int z, int side) {
  const double step = 2 * M_PI / side;
  return std::sin(x * step) * std::cos(2 * y * step) * std::sin(3 * z * step);
}
static const double solutions_wave_number_squared = 1 + 2 * 2 + 3 * 3;

// Calls visit(x, y, z) in the order in which a box is stored.
template <typename Visit> static void for_each_point(const Box &box, Visit visit) {
  for (int z = box.low[2]; z <= box.high[2]; ++z)
    for (int y = box.low[1]; y <= box.high[1]; ++y)
      for (int x = box.low[0]; x <= box.high[0]; ++x) visit(x, y, z);
}

// A real code would do this in a kernel of its own, and leave the spectrum on the GPU.
static void invert_laplacian(std::vector<std::complex<double>> &spectrum, const Box &box, int side) {
  auto squared = [side](int index) { return std::pow(std::min(index, side - index), 2); };
  auto value = spectrum.begin();
  for_each_point(box, [&](int x, int y, int z) {
    const double wave_number_squared = squared(x) + squared(y) + squared(z);
    *value++ *= wave_number_squared == 0 ? 0 : -1 / wave_number_squared;
  });
}

// Returns the largest error on this rank.
static double solve(int side, int rank, int ranks) {
  const Box world({0, 0, 0}, {side - 1, side - 1, side - 1});
  const auto grid = heffte::proc_setup_min_surface(world, ranks);
  const Box box = heffte::split_world(world, grid)[rank];
  const Box spectral_box = heffte::split_world(world.r2c(0), grid)[rank];
  Transform fft(box, spectral_box, 0, MPI_COMM_WORLD);

  std::vector<double> source;
  for_each_point(box, [&](int x, int y, int z) {
    source.push_back(-solutions_wave_number_squared * solution(x, y, z, side));
  });
  auto spectrum = transfer::unload(fft.forward(transfer().load(source)));
  invert_laplacian(spectrum, spectral_box, side);
  const auto result = transfer::unload(fft.backward(transfer().load(spectrum), heffte::scale::full));

  double error = 0;
  auto value = result.begin();
  for_each_point(box, [&](int x, int y, int z) {
    const double difference = std::abs(*value++ - solution(x, y, z, side));
    error = std::isnan(difference) ? INFINITY : std::max(error, difference);
  });
  return error;
}

// Gives the ranks of a node its GPUs in turn. fftune plans for whichever is current.
static void choose_gpu() {
  MPI_Comm node;
  MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node);
  heffte::gpu::device_set(heffte::mpi::comm_rank(node) % std::max(1, heffte::gpu::device_count()));
  MPI_Comm_free(&node);
}

int main(int count, char **words) {
  MPI_Init(&count, &words);
  const int rank = heffte::mpi::comm_rank(MPI_COMM_WORLD), ranks = heffte::mpi::comm_size(MPI_COMM_WORLD);
  const int side = count > 1 ? std::atoi(words[1]) : 96;
  if (side < 8) {
    if (rank == 0) std::fprintf(stderr, "a side needs at least 8 points\n");
    MPI_Finalize();
    return 2;
  }
  choose_gpu();
  double error = solve(side, rank, ranks);
  MPI_Allreduce(MPI_IN_PLACE, &error, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
  if (rank == 0) std::printf("%d^3 points on %d ranks: the largest error is %.1e\n", side, ranks, error);
  MPI_Finalize();
  return error < 1e-12 ? 0 : 1;
}
