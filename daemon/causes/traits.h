#pragma once

#include <compare>
#include <map>
#include <optional>
#include <string>

#include "weft/v1/node.pb.h"

namespace weft::causes {

// What nodes are compared by, the most telling first. The numbers are stored.
enum class Kind : uint32_t {
  kPortState = 0,
  kGpuCount = 1,
  kNicCount = 2,
  kLinkRate = 3,
  kMtu = 4,
  kNicPcie = 5,
  kGpuPcieWidth = 6,
  kGpuPcieGeneration = 7,
  kNvlinks = 8,
  kNetwork = 9,
  kGpuDirect = 10,
  kLocalTransport = 11,
  kAcs = 12,
  kSettings = 13,
  kDriver = 14,
  kNccl = 15,
  kFirmware = 16,
  kKernel = 17,
};
inline constexpr uint32_t kKindCount = 18;

enum class Level { kNode, kRail, kGpu };

struct KindInfo {
  Level level;
  const char* label;
  bool only_lower;  // a higher value is no cause
  bool sign;        // a lower value than the peers' makes the node suspect
  const char* next_step;
};

const KindInfo& info(Kind kind);

struct Key {
  Kind kind;
  uint32_t index = 0;  // of the rail or GPU
  auto operator<=>(const Key&) const = default;
};

using Traits = std::map<Key, std::string>;

// Where a probe's facts belong: a rail, or the node's own GPUs.
using FactsSlot = std::pair<v1::Scope, std::optional<uint32_t>>;

void add_traits(const v1::Inventory& inventory, Traits& traits);
void add_traits(const FactsSlot& slot, const v1::ProbeFacts& facts, Traits& traits);

// How `value` reads beside `other`: of a list of settings, only those that the other lacks.
std::string contrast(Kind kind, const std::string& value, const std::string& other);

}  // namespace weft::causes
