// Baselines with nothing of Weft in them.
//   bare_allreduce          prints the seconds per 8-byte all-reduce in a plain loop
//   bare_allreduce BYTES    goes from 8 bytes up to BYTES on osu_allreduce's default schedule

#include <mpi.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <cstdlib>
#include <vector>

namespace {

void all_reduce(const std::vector<float>& input, std::vector<float>& result, size_t bytes) {
  MPI_Allreduce(input.data(), result.data(), static_cast<int>(bytes / sizeof(float)), MPI_FLOAT,
                MPI_SUM, MPI_COMM_WORLD);
}

double median_latency() {
  constexpr int kIterations = 1000;
  const std::vector<float> input(2, 1);
  std::vector<float> result(2);
  std::array<double, 101> samples{};
  for (double& sample : samples) {
    const double start = MPI_Wtime();
    for (int i = 0; i < kIterations; ++i) all_reduce(input, result, 8);
    sample = (MPI_Wtime() - start) / kIterations;
  }
  std::ranges::sort(samples);
  return samples[samples.size() / 2];
}

// With its warm-ups: 1,100 operations per size up to 8 KiB, and 110 above.
void follow_schedule(size_t largest) {
  const std::vector<float> input(largest / sizeof(float), 1);
  std::vector<float> result(input.size());
  for (size_t bytes = 8; bytes <= largest; bytes *= 2) {
    for (int left = bytes <= 8192 ? 1100 : 110; left > 0; --left) {
      all_reduce(input, result, bytes);
      MPI_Barrier(MPI_COMM_WORLD);
    }
  }
}

}  // namespace

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  if (argc > 1) {
    follow_schedule(std::strtoull(argv[1], nullptr, 10));
  } else if (const double seconds = median_latency(); rank == 0) {
    std::printf("%g\n", seconds);
  }
  MPI_Finalize();
}
