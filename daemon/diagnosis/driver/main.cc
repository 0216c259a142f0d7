// weft-diagnose-driver: the planner and the diagnosis behind one line of JSON each way, so that a
// model of a fabric in any language can try them. docs/diagnosis.md gives the messages.
#include <absl/strings/ascii.h>

#include <iostream>
#include <nlohmann/json.hpp>
#include <set>

#include "daemon/diagnosis/diagnoser.h"

namespace weft::diagnosis {
namespace {

using nlohmann::json;

class Driver {
 public:
  void describe(const json& message) {
    for (const json& entry : message.at("nodes")) {
      NodeInfo node{entry.at("name"), entry.value("hardware", "")};
      for (int i = 0; i < std::min(entry.at("gpus").get<int>(), kMaxDevices + 1); ++i) {
        node.gpus.push_back(i);
        node.rails.push_back({i, "", entry.value("link_rate", 0.0)});
      }
      diagnoser_.set_node(node);
      nodes_.insert(node.name);
    }
    diagnoser_.set_topology(parse_topology(message.value("topology", "")));
  }

  json plan(const json& message) {
    time_ = message.at("time");
    const auto idle = message.at("idle").get<std::set<std::string>>();
    Occasion occasion{time_, {idle.begin(), idle.end()}, {idle.begin(), idle.end()}};
    std::ranges::set_difference(nodes_, idle, std::back_inserter(occasion.busy));
    json probes = json::array();
    for (const Probe& probe : diagnoser_.plan(occasion)) {
      json& ranks = probes.emplace_back(json::array());
      for (const Rank& rank : probe.ranks) ranks.push_back(json::array({rank.node, rank.index}));
    }
    return {{"probes", probes}};
  }

  json observe(const json& message) {
    std::vector<Reading> readings;
    for (const json& result : message.at("results"))
      readings.push_back(result.is_null() ? Reading{Reading::Kind::kFailed}
                                          : Reading{Reading::Kind::kMeasured, result});
    diagnoser_.observe(time_, readings);
    json findings = json::array();
    for (const v1::Finding& finding : diagnoser_.findings()) {
      const std::string part = v1::Part_Name(finding.part());
      json& entry = findings.emplace_back();
      entry["part"] = absl::AsciiStrToLower(part.substr(part.find('_') + 1));
      entry["loss"] = finding.loss();
      entry["summary"] = finding.summary();
      if (finding.has_node()) entry["node"] = finding.node();
      if (finding.has_gpu()) entry["gpu"] = finding.gpu();
      if (finding.has_rail()) entry["rail"] = finding.rail();
      if (finding.has_switch_name()) entry["switch"] = finding.switch_name();
    }
    return {{"findings", findings}};
  }

 private:
  Diagnoser diagnoser_;
  std::set<std::string> nodes_;
  double time_ = 0;
};

void serve() {
  Driver driver;
  for (std::string line; std::getline(std::cin, line);) {
    if (absl::StripAsciiWhitespace(line).empty()) continue;
    const json message = json::parse(line);
    if (message.contains("nodes")) {
      driver.describe(message);
    } else {
      std::cout << (message.contains("results") ? driver.observe(message) : driver.plan(message))
                << '\n'
                << std::flush;
    }
  }
}

}  // namespace
}  // namespace weft::diagnosis

int main() {
  try {
    std::ios::sync_with_stdio(false);
    weft::diagnosis::serve();
  } catch (const std::exception& error) {
    std::cerr << "weft-diagnose-driver: " << error.what() << '\n';
    return 3;
  }
}
