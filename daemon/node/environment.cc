#include "daemon/node/environment.h"

#include <fmt/format.h>

#include <algorithm>

#include "common/text.h"
#include "daemon/node/files.h"
#include "daemon/node/node.h"
#include "daemon/node/survey.h"

namespace weft::node {
namespace {

using Names = std::initializer_list<const char*>;

bool starts_with_any(const std::string& name, Names prefixes) {
  return std::ranges::any_of(prefixes,
                             [&](const char* prefix) { return name.starts_with(prefix); });
}

bool is_site_setting(const std::string& name) {
  return starts_with_any(name, {"NCCL_", "FI_", "OFI_", "UCX_", "OMPI_MCA_"});
}

bool is_secret(const std::string& name) {
  const Names words{"TOKEN", "SECRET", "PASSW", "CREDENTIAL", "AUTH", "KUBECONFIG", "_JWT"};
  return std::ranges::any_of(words,
                             [&](auto word) { return name.find(word) != std::string::npos; }) ||
         (name.find("_KEY") != std::string::npos && !is_site_setting(name));
}

bool is_withheld(const std::string& name) {
  return is_secret(name) ||
         // The agent's own configuration, and its link to systemd.
         starts_with_any(name, {"WEFT_CONFIG", "WEFT_CONTROLLER", "WEFT_WORKER_ENV",
                                "NOTIFY_SOCKET", "LISTEN_", "WATCHDOG_"}) ||
         // What would make a worker part of a job that the agent was started in.
         starts_with_any(name, {"SLURM_", "PMI_", "PMIX_", "OMPI_COMM_WORLD_", "OMPI_MCA_orte_",
                                "OMPI_MCA_ess", "OMPI_MCA_pmix"}) ||
         // What makes NCCL listen at a fixed address, write files or return early.
         starts_with_any(name, {"NCCL_COMM_ID", "NCCL_COMM_BLOCKING", "NCCL_RAS_", "NCCL_DEBUG",
                                "NCCL_TOPO_DUMP_FILE", "NCCL_GRAPH_DUMP_FILE"});
}

void prepend(std::string& list, const std::string& first) {
  list = list.empty() ? first : fmt::format("{}:{}", first, list);
}

void set_all(Environment& environment, const Environment& values) {
  for (const auto& [name, value] : values) environment[name] = value;
}

// The working ports of the path's rail, or of every rail.
Ports ports_of(const Survey& survey, const Path& path) {
  if (path.rail) {
    const size_t rail = *path.rail;
    if (rail >= survey.rails.size() || survey.rails[rail].ports.empty()) {
      throw std::runtime_error(fmt::format("this node has no rail {}", *path.rail));
    }
    return survey.rails[rail].ports;
  }
  Ports up, all;
  for (const RailPorts& rail : survey.rails) {
    if (rail.measured_by) continue;
    for (const Port& port : rail.ports) {
      all.push_back(port);
      if (port.fault().empty()) up.push_back(port);
    }
  }
  return up.empty() ? all : up;
}

std::string port_list(const Ports& ports, bool rdma) {
  std::vector<std::string> names;
  for (const Port& port : ports) {
    const bool by_device = rdma && !port.device().empty();
    names.push_back(by_device ? fmt::format("{}:{}", port.device(), port.number()) : port.name());
  }
  return fmt::format("{}", fmt::join(names, ","));
}

void add_mpi(Environment& environment, const Survey& survey, const Path& path) {
  // Below this, Open MPI's rendezvous makes the two directions take turns on one socket.
  const std::string eager_bytes = std::to_string(32 << 20);
  const Ports ports = ports_of(survey, path);
  // The site's own values win over these.
  environment.insert({{"OMPI_MCA_pml", survey.rdma ? "ucx" : "ob1"},
                      {"OMPI_MCA_btl", survey.rdma ? "self" : "tcp,self"},
                      {"OMPI_MCA_btl_tcp_eager_limit", eager_bytes},
                      {"OMPI_MCA_btl_tcp_rndv_eager_limit", eager_bytes},
                      {"OMPI_MCA_btl_tcp_max_send_size", eager_bytes},
                      {"OMPI_MCA_mpi_yield_when_idle", "1"},
                      // Each of these saves time at start-up.
                      {"OMPI_MCA_osc", "pt2pt"},
                      {"HWLOC_COMPONENTS", "-pci,-opencl,-gl,-linuxio"},
                      {"HWLOC_PLUGINS_PATH", "/nonexistent"}});
  environment.erase("OMPI_MCA_btl_tcp_if_exclude");
  set_all(environment, {{"OMPI_MCA_schizo", "ompi"},  // or each rank runs alone
                        {"PMIX_MCA_gds", "hash"},
                        {"OMPI_MCA_btl_tcp_if_include", port_list(ports, false)}});
  if (survey.rdma) {
    environment.insert({{"OMPI_MCA_pml_ucx_tls", "any"}, {"OMPI_MCA_pml_ucx_devices", "any"}});
    environment["UCX_NET_DEVICES"] = port_list(ports, true);
  }
  if (!path.site_tuned) {
    set_all(environment, {{"OMPI_MCA_coll_tuned_use_dynamic_rules", "1"},
                          {"OMPI_MCA_coll_tuned_allreduce_algorithm", "4"}});  // the ring
  }
}

std::string gpu_list(const v1::Inventory& inventory, const Path& path) {
  std::vector<std::string> uuids;
  for (const int index : path.gpus) {
    if (index < 0 || index >= inventory.gpus_size()) {
      throw std::runtime_error(fmt::format("this node has no GPU {}", index));
    }
    const v1::Gpu& gpu = inventory.gpus(index);
    if (!gpu.unusable().empty()) {
      throw std::runtime_error(fmt::format("GPU {} is left alone: {}", index, gpu.unusable()));
    }
    uuids.push_back(gpu.uuid());
  }
  return fmt::format("{}", fmt::join(uuids, ","));
}

// NCCL's files set whatever is unset, so each of these is set and none is merely removed.
void isolate_nccl(Environment& environment, const Path& path, size_t port_count) {
  environment.erase("NCCL_GRAPH_FILE");
  environment.erase("NCCL_NET_FORCE_MERGE");
  set_all(environment, {{"NCCL_ALGO", "Ring"},
                        {"NCCL_TUNER_PLUGIN", "none"},
                        {"NCCL_NVLS_ENABLE", "0"},
                        {"NCCL_COLLNET_ENABLE", "0"},
                        {"NCCL_MNNVL_ENABLE", "0"},
                        {"NCCL_PXN_DISABLE", "1"},
                        {"NCCL_NET_DISABLE_INTRA", "1"}});
  if (path.rail && port_count == 1) {
    set_all(environment, {{"NCCL_IB_MERGE_NICS", "0"}, {"NCCL_NET_MERGE_LEVEL", "LOC"}});
  }
}

void add_nccl(Environment& environment, const Options& options, const Site& site,
              const Survey& survey, const Path& path, const fs::path& scratch) {
  set_all(environment, {{"CUDA_VISIBLE_DEVICES", gpu_list(survey.inventory, path)},
                        {"NCCL_DEBUG", "INFO"},
                        {"NCCL_DEBUG_SUBSYS", "INIT,BOOTSTRAP,ENV,NET,GRAPH"},
                        {"NCCL_DEBUG_FILE", nccl_log_file(scratch)},
                        {"NCCL_COMM_BLOCKING", "1"},
                        {"NCCL_RAS_ENABLE", "0"}});  // its fixed port belongs to jobs
  // Nodes are told apart by their names here, whatever their host names are.
  if (!options.name.empty()) environment.emplace("NCCL_HOSTID", options.name);

  const Ports ports = ports_of(survey, path);
  const bool left_to_site =
      path.site_tuned && !path.rail && (survey.rdma || options.interfaces.empty());
  if (!left_to_site && !ports.empty()) {
    environment[survey.rdma ? "NCCL_IB_HCA" : "NCCL_SOCKET_IFNAME"] =
        "=" + port_list(ports, survey.rdma);
    if (!survey.rdma) environment["NCCL_IB_DISABLE"] = "1";
  }
  if (survey.rdma && !options.interfaces.empty() && site.setting("NCCL_SOCKET_IFNAME").empty()) {
    environment["NCCL_SOCKET_IFNAME"] = fmt::format("={}", fmt::join(options.interfaces, ","));
  }
  if (!path.site_tuned) isolate_nccl(environment, path, ports.size());
}

}  // namespace

Site::Site(const Options& options) : environment(current_environment()) {
  std::erase_if(environment, [](const auto& entry) { return is_withheld(entry.first); });
  for (const auto& flag : options.worker_env) {
    const auto [name, value] = split_setting(flag);
    if (name.empty() || flag.find('=') == std::string::npos) {
      throw std::invalid_argument(
          fmt::format("--worker-env {}: expected NAME=VALUE", printable(flag)));
    }
    if (is_withheld(name) && !is_secret(name)) {
      throw std::invalid_argument(
          fmt::format("--worker-env: {} is not for workers", printable(name)));
    }
    environment[name] = value;
  }
  if (!options.nccl_library.empty()) {
    const fs::path library = fs::absolute(options.nccl_library);
    const bool is_directory = fs::is_directory(library);
    if (!is_there(is_directory ? library / "libnccl.so.2" : library)) {
      throw std::invalid_argument("--nccl-library: there is no NCCL at " + library.string());
    }
    prepend(environment["LD_LIBRARY_PATH"], is_directory ? library : library.parent_path());
    if (!is_directory) prepend(environment["LD_PRELOAD"], library);
  }

  for (const auto& entry : environment) {
    if (is_site_setting(entry.first)) settings.insert(entry);
  }
  for (const fs::path& file :
       {fs::path(setting("NCCL_CONF_FILE")), options.root() / "etc/nccl.conf"}) {
    for (const auto& entry : parse_settings(read_text(file))) {
      if (is_site_setting(entry.first)) settings.insert(entry);
    }
  }
  for (const auto& [name, value] : settings) {
    // A host id differs on every node by design.
    if (!is_withheld(name) && name != "NCCL_HOSTID") {
      recorded.push_back(printable(fmt::format("{}={}", name, value)));
    }
  }
}

std::string Site::setting(const std::string& name) const {
  const auto found = settings.find(name);
  return found != settings.end() ? found->second : "";
}

fs::path nccl_log_file(const fs::path& scratch) { return scratch / "nccl.log"; }

Environment worker_environment(const Options& options, const Site& site, const Survey& survey,
                               const Path& path, const fs::path& scratch) {
  Environment environment = site.environment;
  if (survey.inventory.backend() == v1::BACKEND_MPI) {
    environment.emplace("HOME", scratch);  // Open MPI crashes if it can find none
    add_mpi(environment, survey, path);
  } else {
    add_nccl(environment, options, site, survey, path, scratch);
  }
  return environment;
}

}  // namespace weft::node
