#pragma once

#include <iosfwd>
#include <memory>
#include <string>
#include <vector>

#include "weft/v1/sweep.pb.h"

namespace weft::bench {

enum class Format : uint8_t { kTable, kJson, kCsv };

struct TableOptions {
  bool both_placements = false;  // a row then waits for its second half
  bool statistics = false;       // nccl-tests' -I 1
  bool timestamps = false;       // nccl-tests' -S 1
  double min_bus_bandwidth = 0;  // NCCL_TESTS_MIN_BW, in bytes per second
};

// Writes measurements as they come, and flushes each. Groups and collectives may be interleaved.
class Writer {
 public:
  virtual ~Writer() = default;

  // Optional. Only the table shows these lines, as comments at the top of each collective.
  virtual void header(const std::vector<std::string>& /*lines*/) {}
  virtual void measurement(const v1::Measurement& measurement) = 0;
  // Call it after a failure too: it writes what is still held back.
  virtual void footer() {}
  // In place of the footer, which would pass the rows so far as a whole run.
  virtual void break_off(const std::string& /*problem*/) {}
  // For rows from a file, of a collective that Weft lacks. Empty for the rows' own name again.
  void rename(std::string collective) { foreign_name_ = std::move(collective); }

 protected:
  std::string_view name_of(v1::Collective collective) const;

 private:
  std::string foreign_name_;
};

std::unique_ptr<Writer> make_writer(Format format, std::ostream& out,
                                    const TableOptions& options = {});

// nccl-tests' line of parameters, for the header.
std::string describe_parameters(const v1::SweepSpec& spec, size_t gpus_per_process);

// "wrong data on rank 3 at index 17 (2 wrong in all): all_reduce of 1024 bytes of float32, in
// place"
std::string describe_wrong(const v1::Measurement& measurement);

// nccl-tests passes a mean bus bandwidth down to this share of NCCL_TESTS_MIN_BW.
constexpr double kMinBandwidthSlack = 0.9;

}  // namespace weft::bench
