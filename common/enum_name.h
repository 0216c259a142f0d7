#pragma once

#include <absl/strings/ascii.h>
#include <google/protobuf/descriptor.h>
#include <google/protobuf/generated_enum_reflection.h>

#include <algorithm>
#include <string>

namespace weft {

// The word that users see for a protobuf enum's value: NODE_STATE_HEALTHY is "healthy".
template <typename Enum>
std::string enum_name(Enum value) {
  const auto* type = google::protobuf::GetEnumDescriptor<Enum>();
  const auto* entry = type->FindValueByNumber(value);
  if (entry == nullptr) return std::to_string(value);
  const auto words = std::ranges::count_if(type->name(), absl::ascii_isupper);
  return absl::AsciiStrToLower(entry->name().substr(type->name().size() + words));
}

}  // namespace weft
