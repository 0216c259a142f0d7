#pragma once

#include <optional>
#include <string>
#include <vector>

#include "daemon/causes/traits.h"

namespace weft::causes {

// The part of a node that a finding is about.
struct Focus {
  std::optional<uint32_t> rail;  // or GPU, which has its rail's number
  bool network = true;
  bool in_node = true;

  bool covers(Level level, uint32_t index) const;
};

// Collects causes, and folds those that differ only in their device into one sentence.
class Notes {
 public:
  // The sentence is `before`, the devices, then `after`.
  void add(const std::string& before, const std::string& device, const std::string& after,
           const std::string& next_step);
  void add(const std::string& text, const std::string& next_step) { add(text, "", "", next_step); }
  std::vector<v1::Cause> causes() const;

 private:
  struct Note {
    std::string before;
    std::vector<std::string> devices;
    std::string after, next_step;
  };

  std::vector<Note> notes_;
};

v1::Cause make_cause(const std::string& text, const std::string& next_step);

// "mlx5_3" or "GPU 3"; empty for the node as a whole.
std::string device_name(const v1::Inventory& inventory, Level level, uint32_t index);

}  // namespace weft::causes
