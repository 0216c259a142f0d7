#include "daemon/causes/causes.h"

#include "daemon/causes/defects.h"
#include "daemon/causes/explain.h"

namespace weft::causes {

Causes::Causes(const v1::HealthyNodes& saved) : fleet_(std::make_unique<Fleet>()) {
  std::vector<Profile> profiles;
  for (const auto& profile : saved.profiles()) {
    Traits traits;
    for (const auto& trait : profile.traits()) {
      if (trait.kind() >= kKindCount) continue;
      traits[{static_cast<Kind>(trait.kind()), trait.index()}] = trait.value();
    }
    profiles.push_back(fleet_->share(std::move(traits)));
  }
  const auto profile = [&](size_t i) { return i < profiles.size() ? profiles[i] : nullptr; };
  for (const auto& entry : saved.nodes()) {
    NodeRecord& node = fleet_->records()[entry.name()];
    node.healthy = profile(entry.profile());
    node.healthy_since = entry.since();
    if (entry.has_earlier_profile()) node.earlier = profile(entry.earlier_profile());
  }
}

Causes::~Causes() = default;

void Causes::set_inventory(const std::string& node, v1::Inventory inventory) {
  NodeRecord& record = fleet_->edit(node);
  if (record.inventory && record.inventory->hardware() != inventory.hardware())
    record.facts.clear();
  record.inventory = std::move(inventory);
}

void Causes::set_facts(const std::string& node, v1::Scope scope, std::optional<uint32_t> rail,
                       v1::ProbeFacts facts) {
  const FactsSlot slot{scope, scope == v1::SCOPE_NODE ? std::nullopt : rail};
  v1::ProbeFacts& kept = fleet_->records()[node].facts[slot];
  Traits before, after;
  add_traits(slot, kept, before);
  add_traits(slot, facts, after);
  if (before != after) fleet_->edit(node);
  v1::ProbeFacts().mutable_settings()->Swap(facts.mutable_settings());  // the inventory has them
  kept = std::move(facts);
}

bool Causes::mark_healthy(const std::string& node, double time) {
  NodeRecord* record = fleet_->find(node);
  if (record == nullptr || record->now == record->healthy) return false;
  // What was not seen this time, such as a GPU's link under load, is remembered from before.
  Traits traits = *record->now;
  bool differs = false;
  if (record->healthy) {
    for (const auto& [key, value] : *record->healthy) {
      std::string& present = traits.emplace(key, value).first->second;
      // No probe passes through a port that is down, so good probes do not vouch for it.
      if (key.kind == Kind::kPortState && value == "up") present = value;
      differs |= present != value;
    }
  }
  const Profile profile = fleet_->share(std::move(traits));
  if (profile == record->healthy) return false;
  if (differs) {
    record->earlier = record->healthy;
    record->healthy_since = time;
  }
  record->healthy = profile;
  return true;
}

void Causes::accept_down_ports() {
  for (const auto& [name, node] : fleet_->nodes()) {
    if (!node.healthy || !node.inventory) continue;
    Traits traits = *node.healthy;
    for (const v1::Rail& rail : node.inventory->rails())
      if (rail.down()) traits.erase({Kind::kPortState, rail.index()});
    fleet_->find(name)->healthy = fleet_->share(std::move(traits));
  }
}

void Causes::forget(const std::string& node) { fleet_->erase(node); }

v1::HealthyNodes Causes::save() const {
  v1::HealthyNodes saved;
  std::map<Profile, uint32_t> numbers;
  const auto number = [&](const Profile& profile) {
    const auto [entry, added] = numbers.try_emplace(profile, numbers.size());
    if (!added) return entry->second;
    auto& traits = *saved.add_profiles()->mutable_traits();
    for (const auto& [key, value] : *profile) {
      auto& trait = *traits.Add();
      trait.set_kind(static_cast<uint32_t>(key.kind));
      trait.set_index(key.index);
      trait.set_value(value);
    }
    return entry->second;
  };
  for (const auto& [name, node] : fleet_->records()) {
    if (!node.healthy) continue;
    auto& entry = *saved.add_nodes();
    entry.set_name(name);
    entry.set_profile(number(node.healthy));
    entry.set_since(node.healthy_since);
    if (node.earlier) entry.set_earlier_profile(number(node.earlier));
  }
  return saved;
}

std::vector<v1::Cause> Causes::explain(const v1::Finding& finding) {
  return explain_finding(*fleet_, finding);
}

std::vector<v1::Cause> Causes::signs(const std::string& node) {
  const NodeRecord* record = fleet_->find(node);
  return record != nullptr ? passive_signs(*fleet_, *record) : std::vector<v1::Cause>();
}

std::vector<v1::Finding> Causes::defects() { return find_defects(*fleet_, leaves_); }

}  // namespace weft::causes
