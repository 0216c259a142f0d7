#include "client/results/group.h"

#include <cstring>
#include <ext/stdio_filebuf.h>
#include <filesystem>
#include <fstream>

#include "bench_core/sweep/catalog.h"
#include "client/screen.h"

namespace weft::client {

std::string describe_place(const std::vector<std::string>& nodes, std::optional<int> rail) {
  return (nodes.empty() ? "unnamed nodes" : brief_hostlist(nodes)) +
         (rail ? fmt::format(" on rail {}", *rail) : "");
}

Series Series::of(const Group& group, const v1::Measurement& row) {
  return {group.foreign_name,
          row.collective(),
          row.datatype(),
          row.has_reduction() ? row.reduction() : -1,
          row.has_root() ? std::int64_t{row.root()} : -1,
          row.in_place(),
          row.user_defined()};
}

std::string Series::name() const {
  std::string text =
      fmt::format("{} {}", foreign_name.empty() ? bench::info(collective).name : foreign_name,
                  bench::info(datatype).name);
  if (reduction >= 0) {
    text += fmt::format(" {}", bench::info(static_cast<v1::Reduction>(reduction)).name);
  }
  if (root > 0) text += fmt::format(", root {}", root);
  if (user_defined) text += ", user-defined";
  return in_place ? text + ", in place" : text;
}

void read_file(const std::string& path, const GroupSink& sink) {
  const std::string name = path == "-" ? "standard input" : path;
  // Standard input may be a socket, which cannot be opened by name.
  __gnu_cxx::stdio_filebuf<char> standard_input(stdin, std::ios::in);
  std::filebuf file;
  if (path != "-" && file.open(path, std::ios::in | std::ios::binary) == nullptr) {
    throw std::invalid_argument(fmt::format(
        "cannot read {}: {}; name a file, '-' for standard input, or a run from 'weft history'",
        name, std::strerror(errno)));
  }
  if (std::filesystem::is_directory(path)) throw std::invalid_argument(name + " is a folder");
  std::istream in(path == "-" ? &standard_input : &file);
  try {
    bench::read_results(in, [&](bench::Block block) {
      const Group::Ending ending = block.problem.empty() ? Group::kWhole : Group::kFailed;
      sink({std::move(block), ending});
    });
  } catch (const std::invalid_argument& error) {
    throw std::invalid_argument(fmt::format("{}: {}", name, error.what()));
  }
}

}  // namespace weft::client
