#include <dlfcn.h>
#include <fmt/core.h>

#include <filesystem>

#include "bench_core/sweep/backend.h"

namespace weft::bench {

const Module& load_module(v1::Backend backend) {
  if (backend != v1::BACKEND_NCCL && backend != v1::BACKEND_MPI) {
    throw std::invalid_argument("no backend was chosen");
  }
  const bool nccl = backend == v1::BACKEND_NCCL;
  const auto path = std::filesystem::read_symlink("/proc/self/exe").parent_path().parent_path() /
                    "lib/weft" / (nccl ? "libweft_nccl.so" : "libweft_mpi.so");
  // Plug-ins of both libraries expect their host's symbols to be global.
  void* handle = dlopen(path.c_str(), RTLD_NOW | RTLD_GLOBAL);
  void* entry = handle == nullptr ? nullptr : dlsym(handle, "weft_backend_module");
  if (entry == nullptr) {
    const std::string reason = dlerror();
    const bool left_out = nccl && !std::filesystem::exists(path);
    throw std::runtime_error(
        fmt::format("cannot load the {} backend: {}", nccl ? "NCCL" : "MPI",
                    left_out ? "Weft was built without CUDA and NCCL" : reason));
  }
  return *reinterpret_cast<decltype(&weft_backend_module)>(entry)();
}

}  // namespace weft::bench
