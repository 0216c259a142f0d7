#include "daemon/node/nccl_log.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <optional>
#include <set>

#include "common/text.h"
#include "daemon/node/files.h"

namespace weft::node {
namespace {

constexpr size_t kMaxLogName = 64;
constexpr size_t kMaxLogNames = 64;
constexpr size_t kMaxWarning = 200;

std::optional<std::string> after(const std::string& line, std::string_view marker) {
  const size_t at = line.find(marker);
  if (at == std::string::npos) return std::nullopt;
  return line.substr(at + marker.size());
}

std::string leading_digits(const std::string& text) {
  return text.substr(0, text.find_first_not_of("0123456789"));
}

void add_name(std::set<std::string>& names, const std::string& name) {
  if (names.size() < kMaxLogNames) names.insert(printable(name.substr(0, kMaxLogName)));
}

class LogReader {
 public:
  void read(const std::string& line) {
    if (const auto route = after(line, " via "); route && after(line, " -> ")) {
      read_route(*route);
    } else if (const auto list = after(line, " : Using ["); list && after(line, "NET/")) {
      read_devices(after(line, "NET/Socket") != std::nullopt, "[" + *list);
    } else if (const auto made = after(line, "Made virtual device [")) {
      const auto words = split(after(*made, "name=").value_or(""), " ");
      if (!words.empty()) devices_[{false, leading_digits(*made)}] = words[0];
    } else if (const auto text = after(line, "NCCL WARN "); text && warning_.empty()) {
      warning_ = printable(text->substr(0, kMaxWarning));
    }
  }

  void report(v1::ProbeFacts& facts) const {
    facts.set_network(fmt::format("{}", fmt::join(networks_, "+")));
    if (!networks_.empty()) facts.set_gpu_direct(gpu_direct_);
    std::set<std::string> nics;
    for (const Device& used : used_) {
      if (!devices_.contains(used)) continue;
      for (const auto& name : split(devices_.at(used), "+")) add_name(nics, name);
    }
    facts.mutable_nics()->Assign(nics.begin(), nics.end());
    facts.mutable_local_transports()->Assign(local_.begin(), local_.end());
    facts.set_warning(warning_);
  }

 private:
  using Device = std::pair<bool, std::string>;  // whether it is a socket's, and its index

  // [0]mlx5_0:1/IB [1]mlx5_1:1/RoCE [RO]; OOB eth0:10.0.0.1<0>
  void read_devices(bool sockets, const std::string& list) {
    for (const auto& word : split(list, " ")) {
      const auto parts = split(word, "[]:");
      if (word.starts_with('[') && parts.size() > 1) devices_[{sockets, parts[0]}] = parts[1];
    }
  }

  // P2P/CUMEM, SHM/direct/direct, NET/IB/2(0)/GDRDMA or NET/AWS Libfabric/1
  void read_route(const std::string& route) {
    const auto parts = split(route, "/");
    if (parts.size() >= 2 && (parts[0] == "P2P" || parts[0] == "SHM")) {
      local_.insert(parts[1].starts_with("MNNVL") ? "MNNVL" : parts[0]);
    }
    if (parts.size() < 3 || parts[0] != "NET") return;
    const std::string index = leading_digits(parts[2]);
    const bool direct = parts.size() > 3 && parts[3].starts_with("GDRDMA");
    // Another writer can tear a line, and its lost end must not read as GPUDirect being off.
    const bool whole = parts[2].find_first_not_of("0123456789() ") == std::string::npos &&
                       (parts.size() == 3 ? !route.ends_with('/') : direct || parts[3] == "Shared");
    if (index.empty() || !whole) return;
    add_name(networks_, parts[1]);
    used_.insert({parts[1] == "Socket", index});
    gpu_direct_ &= direct;
  }

  std::map<Device, std::string> devices_;
  std::set<Device> used_;
  std::set<std::string> networks_, local_;
  bool gpu_direct_ = true;
  std::string warning_;
};

}  // namespace

void read_nccl_log(const std::string& log, v1::ProbeFacts& facts) {
  LogReader reader;
  for (const auto& line : split(log, "\r\n")) reader.read(line);
  reader.report(facts);
}

}  // namespace weft::node
