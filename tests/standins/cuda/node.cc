#include "tests/standins/cuda/node.h"

#include <algorithm>
#include <cstdio>
#include <fstream>
#include <sstream>

namespace weft::standin {
namespace {

std::vector<std::string> find_visible_gpus() {
  std::vector<std::string> present;
  std::istringstream lines(read_node_file("gpus").value_or(""));
  for (std::string uuid; lines >> uuid;) present.push_back(uuid);
  const char* chosen = std::getenv("CUDA_VISIBLE_DEVICES");
  if (chosen == nullptr) return present;

  std::vector<std::string> visible;
  std::istringstream list(chosen);
  for (std::string name; std::getline(list, name, ',');) {
    for (size_t index = 0; index < present.size(); ++index) {
      if (name == std::to_string(index)) name = present[index];
    }
    if (std::ranges::count(present, name) == 0) break;
    visible.push_back(name);
  }
  return visible;
}

}  // namespace

void misuse(const std::string& what) {
  std::fprintf(stderr, "CUDA stand-in: %s\n", what.c_str());
  std::abort();
}

std::string node_folder() {
  const char* folder = std::getenv("WEFT_STANDIN_DIR");
  return folder == nullptr ? "/nonexistent" : folder;
}

std::optional<std::string> read_node_file(const std::string& name) {
  const std::ifstream file(node_folder() + "/" + name);
  if (!file) return std::nullopt;
  return (std::ostringstream() << file.rdbuf()).str();
}

double read_node_number(const std::string& name, double absent) {
  double value = 0;
  return std::istringstream(read_node_file(name).value_or("")) >> value ? value : absent;
}

const std::vector<std::string>& visible_gpus() {
  static const std::vector<std::string> gpus = find_visible_gpus();
  return gpus;
}

Fault fault_of(int device) {
  Fault fault;
  std::istringstream(read_node_file("fault." + visible_gpus()[device]).value_or("")) >>
      fault.kind >> fault.factor >> fault.lifetime;
  return fault;
}

void retire_fault(int device) {
  if (fault_of(device).lifetime != "once") return;
  std::remove((node_folder() + "/fault." + visible_gpus()[device]).c_str());
}

}  // namespace weft::standin
