#pragma once

#include <filesystem>
#include <vector>

#include "daemon/node/ports.h"

namespace weft::node {

// Empty if the file is missing or damaged.
Layout load_layout(const std::filesystem::path& file);
// False if it could not be written.
bool save_layout(const Layout& layout, const std::filesystem::path& file);

// Both return what is there now together with what has vanished, and forget the past when other
// hardware has taken its place.

// In PCI order, which is the order of the rails.
std::vector<GpuSlot> with_vanished(std::vector<GpuSlot> present, const Layout& past);
// Vanished ports have a fault that says so.
Ports with_vanished(Ports present, const google::protobuf::RepeatedPtrField<Port>& past);

Port missing_port(const std::string& name);

}  // namespace weft::node
