#include <fmt/format.h>
#include <yaml-cpp/yaml.h>

#include <algorithm>
#include <initializer_list>

#include "common/topology/builder.h"

namespace weft {
namespace {

class YamlTopologyReader {
 public:
  explicit YamlTopologyReader(TopologyBuilder& builder) : builder_(builder) {}

  void read(const YAML::Node& file) {
    if (file.IsNull()) return;
    if (!file.IsSequence()) refuse(file, "expected a list of topologies");
    if (file.size() == 0) return;
    const YAML::Node topology = default_of(file);
    if (const YAML::Node tree = topology["tree"]) {
      for (const YAML::Node& entry : list(tree, "switches"))
        add(entry, "switch", {"switch", "nodes", "children"});
    } else if (const YAML::Node block = topology["block"]) {
      for (const YAML::Node& entry : list(block, "blocks")) add(entry, "block", {"block", "nodes"});
    } else if (!topology["flat"]) {
      refuse(topology, "the default topology must be a tree, block or flat one");
    }
  }

 private:
  [[noreturn]] void refuse(const YAML::Node& at, std::string_view why) const {
    builder_.refuse(at.Mark().line + 1, why);
  }

  YAML::Node default_of(const YAML::Node& file) const {
    for (const YAML::Node& topology : file) {
      if (!topology.IsMap()) refuse(topology, "expected 'topology: NAME'");
      if (const YAML::Node flag = topology["cluster_default"]; flag && flag.as<bool>())
        return topology;
    }
    return file[0];
  }

  YAML::Node list(const YAML::Node& parent, const char* key) const {
    if (!parent.IsMap() || !parent[key] || !parent[key].IsSequence())
      refuse(parent, fmt::format("expected a list under '{}'", key));
    return parent[key];
  }

  std::string text(const YAML::Node& value) const {
    if (!value || value.IsNull()) return {};
    if (!value.IsScalar()) refuse(value, "expected a name or a host list, such as n[1-4],n9");
    return value.Scalar();
  }

  void add(const YAML::Node& entry, const std::string& kind,
           std::initializer_list<std::string_view> keys) {
    if (!entry.IsMap()) refuse(entry, fmt::format("expected '{}: NAME'", kind));
    for (const auto& setting : entry) {
      if (std::ranges::find(keys, setting.first.Scalar()) == keys.end())
        refuse(setting.first, fmt::format("unknown setting '{}'", setting.first.Scalar()));
    }
    builder_.add(entry.Mark().line + 1, text(entry[kind]), text(entry["nodes"]),
                 text(entry["children"]), kind == "block");
  }

  TopologyBuilder& builder_;
};

}  // namespace

void parse_topology_yaml(const std::string& text, TopologyBuilder& builder) {
  try {
    YamlTopologyReader(builder).read(YAML::Load(text));
  } catch (const YAML::Exception& error) {
    builder.refuse(error.mark.line + 1, error.msg);
  }
}

}  // namespace weft
