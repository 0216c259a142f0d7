#pragma once

#include <filesystem>
#include <map>
#include <string>

#include "daemon/node/node.h"
#include "daemon/node/survey.h"

namespace weft::node {

// What the GPUs have shown since a lease began.
class LoadRecord {
 public:
  void see(const Answer& answer);
  void report(const v1::Gpu& gpu, v1::ProbeFacts& facts) const;

 private:
  struct Seen {
    uint32_t pcie_generation = 0;
    uint32_t pcie_width = 0;
    uint64_t clock_events = 0;
    Counters first, last;
  };

  std::map<std::string, Seen> by_uuid_;
};

// `before` is the survey from which the lease was granted.
v1::ProbeFacts gather_facts(const Options& options, const Survey& before, const LoadRecord& load,
                            const Path& path, const std::filesystem::path& scratch);

}  // namespace weft::node
