#pragma once

#include <memory>
#include <ostream>

#include "bench_core/formats/writer.h"
#include "client/results/summary.h"

namespace weft::client {

// Writes groups' rows to standard output, and their summary. In a table the summary comes first,
// as comments, unless the rows are too many to hold or are wanted as they come. Beside JSON and
// CSV it goes to standard error.
class Presenter {
 public:
  Presenter(bench::Format format, const bench::TableOptions& table);
  ~Presenter();

  void add(Group group);
  // For one row at once. A table takes only one group this way.
  void add_live(const Group& group, const v1::Measurement& row,
                const std::vector<std::string>& header);
  void end_live(const Group& group);
  void finish(const Digest& digest, const Summary& summary);

 private:
  class Output;

  void write(Group& group);
  void write_held();

  const bench::Format format_;
  const bench::TableOptions table_;
  std::unique_ptr<Output> output_;
  std::ostream out_;
  std::unique_ptr<bench::Writer> writer_;
  std::vector<Group> held_;
  size_t weight_ = 0;  // of all groups so far
  bool has_rows_ = false;
};

}  // namespace weft::client
