#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace weft::node {

// The exit code of a hold that is in place, but has given up on a worker that does not end.
inline constexpr int kExitWorkerStuck = 4;

// `weftd hold`: returns the exit code once no worker is left. With a command, the hold lasts for
// as long as that runs, and the code is the command's. Throws if the hold cannot be placed.
int hold(const std::filesystem::path& run_dir, const std::string& name,
         const std::vector<std::string>& command = {});

// `weftd release`. A hold that is not there is no error: an epilog can run without its prolog.
void release(const std::filesystem::path& run_dir, const std::string& name);

}  // namespace weft::node
