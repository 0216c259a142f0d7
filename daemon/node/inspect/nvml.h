#pragma once

#include <array>
#include <cstdint>

// The part of NVML's binary interface that Weft uses, so that it builds without NVIDIA's header.
namespace weft::nvml {

using Result = int;
inline constexpr Result kSuccess = 0;
inline constexpr Result kInvalidArgument = 2;
inline constexpr Result kNotSupported = 3;
inline constexpr Result kNoPermission = 4;
inline constexpr Result kInsufficientSize = 7;
inline constexpr Result kDriverNotLoaded = 9;
inline constexpr Result kFunctionNotFound = 13;
inline constexpr Result kGpuIsLost = 15;

using Device = struct OpaqueDevice*;

inline constexpr unsigned kMaxLinks = 18;
inline constexpr unsigned kTextSize = 96;  // enough for a name, a UUID and a version

struct PciInfo {
  std::array<char, 16> legacy_bus_id;
  unsigned domain, bus, device, device_id, subsystem_id;
  std::array<char, 32> bus_id;
};

struct MemoryV1 {
  uint64_t total, free, used;
};

struct Memory {
  unsigned version = sizeof(Memory) | 2U << 24;
  uint64_t total, reserved, free, used;
};

struct ProcessInfo {
  unsigned pid;
  uint64_t used_bytes;  // all ones where unknown
  unsigned gpu_instance, compute_instance;
};

inline constexpr int kUnsignedInt = 1;  // the only 32-bit type that a counter has

struct FieldValue {
  unsigned field, scope;
  int64_t timestamp, latency;
  int type;
  Result result;
  uint64_t value;
};

// Replays and recoveries up to Hopper; receive errors and recoveries from Blackwell on.
inline constexpr std::array<unsigned, 4> kNvlinkErrorFields{161, 162, 208, 215};

inline constexpr unsigned char kFabricUnsupported = 0;
inline constexpr unsigned char kFabricCompleted = 3;

struct FabricInfo {
  std::array<unsigned char, 16> cluster;
  Result status;
  unsigned clique;
  unsigned char state;
};

// Reasons for lowered clocks.
inline constexpr uint64_t kPowerCap = 0x4;
inline constexpr uint64_t kHardwareSlowdown = 0x8;
inline constexpr uint64_t kSoftwareThermal = 0x20;
inline constexpr uint64_t kHardwareThermal = 0x40;
inline constexpr uint64_t kPowerBrake = 0x80;

}  // namespace weft::nvml
