#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "common/topology/hostlist.h"
#include "common/topology/topology.h"

namespace weft {

// Takes switches from either file format, and checks them as a whole.
class TopologyBuilder {
 public:
  explicit TopologyBuilder(std::string_view file) : file_(file) {}

  // `nodes` and `children` are host lists.
  void add(int line, const std::string& name, std::string_view nodes, std::string_view children,
           bool is_block);
  Topology finish() &&;

  [[noreturn]] void refuse(int line, std::string_view why) const;

 private:
  std::vector<std::string> expand(int line, std::string_view list);
  std::size_t child(std::size_t parent, const std::string& name) const;
  void refuse_cycles() const;

  std::string file_;
  Topology topology_;
  std::vector<int> lines_;
  std::unordered_map<std::string, std::size_t> by_name_;
  HostlistRoom room_;
};

void parse_topology_conf(const std::string& text, TopologyBuilder& builder);
void parse_topology_yaml(const std::string& text, TopologyBuilder& builder);

}  // namespace weft
