#include <gtest/gtest.h>
#include <unistd.h>

#include <fstream>

#include "bench_core/mpi/host_memory.h"
#include "bench_core/sweep/starvation.h"

namespace weft::bench {
namespace {

class HostFiles : public testing::Test {
 protected:
  void TearDown() override { std::filesystem::remove_all(root_); }

  void write(const std::string& name, const std::string& text) const {
    std::filesystem::create_directories((root_ / name).parent_path());
    std::ofstream(root_ / name) << text;
  }

  const std::filesystem::path root_ = testing::TempDir() + "weft-host-" + std::to_string(getpid());
};

TEST_F(HostFiles, MemoryIsTheLeastThatTheHostOrAnyEnclosingGroupLeaves) {
  write("proc/meminfo", "MemTotal: 9000 kB\nMemAvailable: 4000 kB\n");
  EXPECT_EQ(available_memory(root_), 4000 * 1024);
  write("proc/self/cgroup", "0::/job/step\n");
  write("sys/fs/cgroup/job/step/memory.max", "max\n");
  write("sys/fs/cgroup/job/memory.max", "5000\n");
  write("sys/fs/cgroup/job/memory.stat", "anon 2000\nfile 2500\n");
  EXPECT_EQ(available_memory(root_), 3000);
}

TEST_F(HostFiles, StarvationAddsQueueingAndSteal) {
  write("thread-self/schedstat", "5 1000000000 1\n");
  write("stat", "cpu 10 0 0 0 0 0 0 10 99 99\n");
  const Starvation starvation(Starvation::kCaller, true, root_);
  write("thread-self/schedstat", "5 251000000000 1\n");
  write("stat", "cpu 100 0 0 0 0 0 0 20 999 999\n");
  EXPECT_DOUBLE_EQ(starvation.ratio(1000), 0.25 + 0.1);
}

TEST_F(HostFiles, StarvationOfOtherThreadsLeavesTheCallerOut) {
  write("self/task/1/schedstat", "0 0 0\n");
  std::filesystem::create_symlink("self/task/1", root_ / "thread-self");
  const Starvation starvation(Starvation::kOthers, false, root_);
  write("self/task/1/schedstat", "0 900000000000 0\n");
  write("self/task/2/schedstat", "0 100000000000 0\n");
  EXPECT_DOUBLE_EQ(starvation.ratio(1000), 0.1);
}

}  // namespace
}  // namespace weft::bench
