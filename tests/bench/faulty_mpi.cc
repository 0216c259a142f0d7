// A test double that is preloaded over MPI. It damages float32 all-reduces on the last rank, in the
// way that FAULTY_MPI names: as the NCCL stand-in's faults of the same names do.

#include <mpi.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <string>
#include <vector>

int MPI_Allreduce(const void* sendbuf, void* recvbuf, int count, MPI_Datatype datatype, MPI_Op op,
                  MPI_Comm comm) {
  int rank = 0;
  int ranks = 0;
  PMPI_Comm_rank(comm, &rank);
  PMPI_Comm_size(comm, &ranks);
  if (datatype != MPI_FLOAT || rank != ranks - 1) {
    return PMPI_Allreduce(sendbuf, recvbuf, count, datatype, op, comm);
  }
  const std::string fault = std::getenv("FAULTY_MPI");
  if (fault == "hang") pause();
  auto* result = static_cast<char*>(recvbuf);
  const size_t bytes = count * sizeof(float);
  const std::vector<char> before(result, result + bytes);
  const int status = PMPI_Allreduce(sendbuf, recvbuf, count, datatype, op, comm);
  if (fault == "corrupt") result[bytes / 2] ^= 1;
  if (fault == "swap") std::swap_ranges(result, result + bytes / 4, result + bytes / 2);
  if (fault == "stale") std::ranges::copy(before, result);
  return status;
}
