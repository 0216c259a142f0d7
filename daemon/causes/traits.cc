#include "daemon/causes/traits.h"

#include <absl/strings/str_split.h>
#include <fmt/format.h>

#include <array>
#include <set>

#include "common/text.h"

namespace weft::causes {
namespace {

constexpr const char* kReseatCard =
    "Reseat the card and its riser; `lspci -vv` shows LnkSta beside LnkCap.";
constexpr const char* kAlignVersion =
    "Install the version that works, on one node first, and probe again.";

constexpr std::array<KindInfo, kKindCount> kKinds{{
    {Level::kRail, "port state", true, false,
     "Check the cable and the switch port; `ibstat` or `ip link` shows the state."},
    {Level::kNode, "number of GPUs", true, true,
     "Look for the GPU in `lspci` and for Xid errors in `dmesg`; power-cycle the node, then reseat "
     "or replace the GPU."},
    {Level::kNode, "number of fabric NICs", true, true,
     "Look for the NIC in `lspci` and `dmesg`; reseat or replace it."},
    {Level::kRail, "link rate", true, true,
     "Reseat or replace the cable, and check the speed that the switch port allows."},
    {Level::kRail, "MTU", false, true, "Set one MTU on every node and switch port of the fabric."},
    {Level::kRail, "PCIe link", true, true, kReseatCard},
    {Level::kGpu, "PCIe width under load", true, true, kReseatCard},
    {Level::kGpu, "PCIe generation under load", true, false, kReseatCard},
    {Level::kGpu, "number of NVLinks up", true, true,
     "Run `nvidia-smi nvlink --status`; reset the GPU, then reseat it or its bridge."},
    {Level::kRail, "NCCL network", false, false,
     "Install the same NCCL network plugin and RDMA libraries on every node."},
    {Level::kRail, "GPUDirect RDMA", true, true,
     "Load nvidia-peermem or enable DMA-BUF, and check NCCL_NET_GDR_LEVEL."},
    {Level::kNode, "transport between GPUs", false, false,
     "Check `nvidia-smi topo -p2p r`, NCCL_P2P_DISABLE, ACS and the IOMMU."},
    {Level::kNode, "PCIe ACS redirection", false, false,
     "Turn ACS off on the PCIe switches (ACSCtl in `lspci -vvv`), or enable ATS in virtual "
     "machines."},
    {Level::kNode, "configuration", false, false,
     "Give every agent the settings that jobs run with."},
    {Level::kNode, "driver version", false, false, kAlignVersion},
    {Level::kNode, "NCCL version", false, false, kAlignVersion},
    {Level::kRail, "firmware version", false, false, kAlignVersion},
    {Level::kNode, "kernel version", false, false, kAlignVersion},
}};

void set_text(Traits& traits, Key key, const std::string& value) {
  if (!value.empty()) traits[key] = value;
}

void set_number(Traits& traits, Key key, uint32_t value) {
  if (value != 0) traits[key] = std::to_string(value);
}

}  // namespace

const KindInfo& info(Kind kind) { return kKinds.at(static_cast<size_t>(kind)); }

void add_traits(const v1::Inventory& inventory, Traits& traits) {
  uint32_t nics = 0;
  for (const v1::Rail& rail : inventory.rails()) {
    if (rail.has_measured_by() || rail.name().empty()) continue;
    ++nics;
    traits[{Kind::kPortState, rail.index()}] = rail.down() ? "down" : "up";
    if (rail.down()) continue;
    if (rail.line_rate() > 0) {
      traits[{Kind::kLinkRate, rail.index()}] = format_link_rate(rail.line_rate());
    }
    set_number(traits, {Kind::kMtu, rail.index()}, rail.mtu());
    set_text(traits, {Kind::kNicPcie, rail.index()}, rail.pcie());
    set_text(traits, {Kind::kFirmware, rail.index()}, rail.firmware());
  }
  bool acs = false;
  for (const v1::Gpu& gpu : inventory.gpus()) {
    if (gpu.has_nvlinks()) traits[{Kind::kNvlinks, gpu.index()}] = std::to_string(gpu.nvlinks());
    acs |= gpu.acs_redirect();
  }
  if (!inventory.gpus().empty()) {
    set_number(traits, {Kind::kGpuCount}, inventory.gpus_size());
    set_number(traits, {Kind::kNicCount}, nics);
    traits[{Kind::kAcs}] = acs ? "on" : "off";
  }
  traits[{Kind::kSettings}] = fmt::format("{}", fmt::join(inventory.settings(), "\n"));
  for (const auto& [name, version] : inventory.versions()) {
    if (name == "driver") set_text(traits, {Kind::kDriver}, version);
    if (name == "NCCL") set_text(traits, {Kind::kNccl}, version);
    if (name == "kernel") set_text(traits, {Kind::kKernel}, version);
  }
}

void add_traits(const FactsSlot& slot, const v1::ProbeFacts& facts, Traits& traits) {
  for (const v1::GpuLoad& gpu : facts.gpus()) {
    set_number(traits, {Kind::kGpuPcieWidth, gpu.index()}, gpu.pcie_width());
    set_number(traits, {Kind::kGpuPcieGeneration, gpu.index()}, gpu.pcie_generation());
  }
  if (const auto rail = slot.second) {
    set_text(traits, {Kind::kNetwork, *rail}, facts.network());
    if (facts.has_gpu_direct())
      traits[{Kind::kGpuDirect, *rail}] = facts.gpu_direct() ? "on" : "off";
  } else if (slot.first == v1::SCOPE_NODE) {
    set_text(traits, {Kind::kLocalTransport},
             fmt::format("{}", fmt::join(facts.local_transports(), " and ")));
  }
}

std::string contrast(Kind kind, const std::string& value, const std::string& other) {
  if (kind != Kind::kSettings) return value;
  const auto lacking = [](const std::string& a, const std::string& b) {
    std::set<std::string> settings = absl::StrSplit(a, '\n', absl::SkipEmpty());
    for (const auto setting : absl::StrSplit(b, '\n')) settings.erase(std::string(setting));
    return fmt::format("{}", fmt::join(settings, " "));
  };
  const std::string own = lacking(value, other);
  return own.empty() ? "without " + lacking(other, value) : own;
}

}  // namespace weft::causes
