#pragma once

#include <functional>
#include <optional>
#include <string>

#include "bench_core/formats/writer.h"
#include "weft/v1/sweep.pb.h"

namespace CLI {
class App;
class Option;
}  // namespace CLI

namespace weft::bench {

// Every flag of nccl-tests, honoured or refused by name, and Weft's own sweep flags. The choice of
// format (--json) is left to the program. This object must outlive the parsing.
class SweepFlags {
 public:
  enum Program : uint8_t {
    kBench,  // both placements by default, and takes -g and -T
    kCli,    // out of place by default
  };

  SweepFlags(CLI::App& app, Program program);
  SweepFlags(const SweepFlags&) = delete;
  SweepFlags& operator=(const SweepFlags&) = delete;

  // After parsing. Throws std::invalid_argument unless the flags make a valid sweep.
  v1::SweepSpec spec() const;
  TableOptions table() const;
  std::optional<int> gpus() const { return gpus_; }
  int timeout_seconds() const { return timeout_seconds_; }

 private:
  using Setter = std::function<void(const std::string&)>;
  CLI::Option* add(const std::string& names, const std::string& type, const std::string& help,
                   const Setter& set);
  void add_integer(const std::string& names, const std::string& help, int64_t least, int64_t most,
                   const std::function<void(int)>& set);
  // `harmless` is the value that asks for what Weft does anyway.
  void refuse(const std::string& names, const std::string& harmless, const std::string& reason);

  void add_sizes();
  void add_operations();
  void add_timing();
  void add_buffers();
  void add_launch(Program program);

  CLI::App& app_;
  v1::SweepSpec spec_;
  TableOptions table_;
  std::optional<uint64_t> min_bytes_;
  std::optional<uint64_t> max_bytes_;
  bool managed_ = false;
  bool probe_ = false;
  std::optional<int> gpus_;
  int timeout_seconds_ = 0;
};

}  // namespace weft::bench
