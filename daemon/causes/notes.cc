#include "daemon/causes/notes.h"

#include <fmt/format.h>

#include <algorithm>

namespace weft::causes {
namespace {

std::string some_of(const std::vector<std::string>& names) {
  constexpr size_t kShown = 3;
  if (names.size() <= kShown + 1) return fmt::format("{}", fmt::join(names, ", "));
  return fmt::format("{} and {} more", fmt::join(names.begin(), names.begin() + kShown, ", "),
                     names.size() - kShown);
}

}  // namespace

bool Focus::covers(Level level, uint32_t index) const {
  if (level == Level::kNode) return true;
  return (level == Level::kGpu || network) && rail.value_or(index) == index;
}

void Notes::add(const std::string& before, const std::string& device, const std::string& after,
                const std::string& next_step) {
  auto note = std::ranges::find_if(
      notes_, [&](const Note& other) { return other.before == before && other.after == after; });
  if (note == notes_.end()) note = notes_.insert(note, {before, {}, after, next_step});
  if (std::ranges::count(note->devices, device) == 0) note->devices.push_back(device);
}

std::vector<v1::Cause> Notes::causes() const {
  std::vector<v1::Cause> causes;
  causes.reserve(notes_.size());
  for (const Note& note : notes_) {
    causes.push_back(make_cause(note.before + some_of(note.devices) + note.after, note.next_step));
  }
  return causes;
}

v1::Cause make_cause(const std::string& text, const std::string& next_step) {
  v1::Cause cause;
  cause.set_text(text);
  cause.set_next_step(next_step);
  return cause;
}

std::string device_name(const v1::Inventory& inventory, Level level, uint32_t index) {
  if (level == Level::kNode) return "";
  if (level == Level::kGpu) return fmt::format("GPU {}", index);
  const auto rail = std::ranges::find(inventory.rails(), index, &v1::Rail::index);
  return rail != inventory.rails().end() ? rail->name() : fmt::format("rail {}", index);
}

}  // namespace weft::causes
