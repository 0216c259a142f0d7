#include "common/nccl_tuning.h"

#include <absl/strings/ascii.h>
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <stdexcept>

namespace weft {

void validate_nccl_tuning(const std::string& name, const std::string& value) {
  static constexpr std::array kTunable{"NCCL_ALGO",
                                       "NCCL_BUFFSIZE",
                                       "NCCL_COLLNET_ENABLE",
                                       "NCCL_CROSS_NIC",
                                       "NCCL_IB_ADAPTIVE_ROUTING",
                                       "NCCL_IB_QPS_PER_CONNECTION",
                                       "NCCL_IB_SPLIT_DATA_ON_QPS",
                                       "NCCL_MAX_NCHANNELS",
                                       "NCCL_MIN_NCHANNELS",
                                       "NCCL_MNNVL_ENABLE",
                                       "NCCL_NET_GDR_LEVEL",
                                       "NCCL_NTHREADS",
                                       "NCCL_NVLS_ENABLE",
                                       "NCCL_P2P_DISABLE",
                                       "NCCL_P2P_LEVEL",
                                       "NCCL_P2P_NET_CHUNKSIZE",
                                       "NCCL_PROTO",
                                       "NCCL_PXN_DISABLE",
                                       "NCCL_SHM_DISABLE"};
  if (std::ranges::find(kTunable, name) == kTunable.end()) {
    throw std::invalid_argument(
        fmt::format("a sweep cannot set {:.80}, but only {}", name, fmt::join(kTunable, ", ")));
  }
  constexpr size_t kLongestValue = 128;
  const auto is_plain = [](char letter) {
    return absl::ascii_isalnum(letter) ||
           std::string_view("^,:;_").find(letter) != std::string::npos;
  };
  if (value.empty() || value.size() > kLongestValue || !std::ranges::all_of(value, is_plain)) {
    throw std::invalid_argument(
        fmt::format("{} takes 1 to {} letters, digits and ^,:;_", name, kLongestValue));
  }
}

}  // namespace weft
