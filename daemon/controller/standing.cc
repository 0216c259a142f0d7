#include "daemon/controller/standing.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "common/text.h"

namespace weft::controller {
namespace {

// Time for a round that holds a hang, on top of the intervals that a node may miss.
constexpr Seconds kRoundAllowance{30};
constexpr int kIntervalsUntilOverdue = 2;

std::vector<v1::LastReading> readings_of(const Node& node, const diagnosis::NodeHealth& health) {
  std::vector<v1::LastReading> readings(node.last.readings().begin(), node.last.readings().end());
  for (v1::LastReading& reading : readings) {
    for (const diagnosis::Ratio& ratio : health.ratios) {
      const bool is_rail = ratio.scope == v1::SCOPE_NETWORK;
      if (is_rail == reading.has_rail() &&
          (!is_rail || std::cmp_equal(ratio.rail, reading.rail()))) {
        reading.set_ratio(ratio.value);
      }
    }
  }
  return readings;
}

void note_blind_spots(const v1::Inventory& inventory, Standing& standing) {
  standing.notes.insert(standing.notes.end(), inventory.notes().begin(), inventory.notes().end());
  std::map<std::string, std::vector<std::uint32_t>> left_alone;
  for (const v1::Gpu& gpu : inventory.gpus()) {
    if (!gpu.unusable().empty()) left_alone[gpu.unusable()].push_back(gpu.index());
  }
  for (const auto& [reason, gpus] : left_alone) {
    standing.notes.push_back(fmt::format("GPU {} left alone: {}", fmt::join(gpus, ","), reason));
  }
  const auto is_usable = [](const v1::Rail& rail) { return rail.unusable().empty(); };
  if (std::ranges::none_of(standing.readings, &v1::LastReading::has_rail) &&
      std::ranges::any_of(inventory.rails(), is_usable)) {
    standing.idle_note = "its network awaits a free partner with " + inventory.pairing_key();
  }
}

void note_versions(const v1::Inventory& inventory, Standing& standing) {
  for (const char* component : {"driver", "NCCL", "kernel"}) {
    const auto found = inventory.versions().find(component);
    if (found != inventory.versions().end())
      standing.versions.emplace_back(component, found->second);
  }
  std::set<std::string_view> firmware;
  for (const v1::Rail& rail : inventory.rails()) firmware.insert(rail.firmware());
  firmware.erase("");
  standing.versions.emplace_back("firmware", fmt::to_string(fmt::join(firmware, ", ")));
}

}  // namespace

Presence::Presence(const Node& node)
    : name(node.name),
      online(node.online()),
      paused(node.stored.paused()),
      free_since(node.free_since),
      weft_version(node.hello.version()),
      credentials_expire_at(node.identity.expires_at) {
  if (online) jobs.assign(node.occupancy.reasons().begin(), node.occupancy.reasons().end());
}

Standing::Standing(const Node& node, const diagnosis::NodeHealth& health,
                   const std::vector<v1::Cause>& signs, double started_at)
    : readings(readings_of(node, health)),
      trouble(node.trouble),
      hardware(node.inventory().hardware()) {
  for (const v1::LastReading& reading : readings)
    measured_at = std::max(measured_at, reading.time());
  for (const v1::Cause& sign : signs) notes.push_back(sign.text());
  note_blind_spots(node.inventory(), *this);
  note_versions(node.inventory(), *this);

  // The diagnosis knows which readings were evidence, but only since the controller started.
  const bool has_verdict = health.verdict != diagnosis::Verdict::kUnmeasured;
  const bool was_healthy =
      !readings.empty() && std::ranges::all_of(readings, [&](const auto& reading) {
        return reading.bus_bandwidth() > 0 && reading.time() < started_at;
      });
  evidence_at = has_verdict ? health.measured_at : measured_at;
  if (health.verdict == diagnosis::Verdict::kSuspect || !signs.empty()) {
    state = v1::NODE_STATE_SUSPECT;
  } else if (has_verdict || was_healthy) {
    state = v1::NODE_STATE_HEALTHY;
  }
}

void Standing::condemn(const Node& node) {
  state = v1::NODE_STATE_FAULTY;
  for (const v1::Gpu& gpu : node.inventory().gpus()) gpu_uuids[gpu.index()] = gpu.uuid();
}

Seconds freshness_limit(Seconds interval) {
  return kIntervalsUntilOverdue * interval + kRoundAllowance;
}

void describe(const Presence& presence, const Standing& standing, Seconds interval, double now,
              v1::NodeStatus& status) {
  const bool idle = presence.online && presence.jobs.empty();
  status.set_name(presence.name);
  status.set_busy(!presence.jobs.empty());
  status.set_paused(presence.paused);
  status.set_measured_at(standing.measured_at);
  status.mutable_readings()->Add(standing.readings.begin(), standing.readings.end());
  status.mutable_notes()->Add(presence.jobs.begin(), presence.jobs.end());
  status.mutable_notes()->Add(standing.notes.begin(), standing.notes.end());
  if (idle && !standing.idle_note.empty()) status.add_notes(standing.idle_note);

  // No data is not health. A node under a job cannot be probed, though, so it keeps its verdict.
  const double age = std::abs(now - standing.evidence_at);
  const bool overdue = idle && !presence.paused && Seconds(age) > freshness_limit(interval) &&
                       steady_now() - presence.free_since > kRoundAllowance;
  status.set_state(presence.online ? standing.state : v1::NODE_STATE_OFFLINE);
  if (overdue && status.state() == v1::NODE_STATE_HEALTHY) status.set_state(v1::NODE_STATE_UNKNOWN);
  if (status.state() == v1::NODE_STATE_UNKNOWN) {
    status.add_notes(standing.measured_at == 0 ? "not measured yet"
                                               : "last measured " + format_duration(age) + " ago");
  }
  if (!standing.trouble.empty() && status.state() != v1::NODE_STATE_HEALTHY) {
    status.add_notes("latest probe was no evidence: " + standing.trouble);
  }
}

}  // namespace weft::controller
