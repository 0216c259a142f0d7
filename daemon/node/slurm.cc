#include "daemon/node/slurm.h"

#include <absl/strings/match.h>
#include <absl/strings/str_replace.h>
#include <fcntl.h>
#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "common/process.h"
#include "daemon/node/files.h"

namespace weft::node {
namespace {

// slurmd locks its pid file, so one that is left over from a crash does not count.
bool pid_file_is_live(const fs::path& file) {
  const UniqueFd fd(open(file.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
  if (!fd) return errno == EACCES && is_there(file);
  struct flock lock{.l_type = F_WRLCK};
  return fcntl(fd.get(), F_GETLK, &lock) != 0 || lock.l_type != F_UNLCK;
}

// Each running step has a socket named NODE_JOB.STEP.
std::string job_of_socket(const std::string& name) {
  const size_t start = name.rfind('_') + 1;
  const size_t end = name.find_first_not_of("0123456789", start);
  if (start == 0 || end == start || end == std::string::npos || name[end] != '.') return "";
  return name.substr(start, end - start);
}

}  // namespace

Slurm::Slurm(const Options& options, const RunDir& run_dir)
    : options_(options), prolog_seen_(run_dir.prolog_seen()) {
  const fs::path root = options.root();
  const std::string host = options.name.substr(0, options.name.find('.'));
  for (const fs::path& file :
       {fs::path(current_environment()["SLURM_CONF"]), root / "etc/slurm/slurm.conf",
        root / "run/slurm/conf/slurm.conf", root / "opt/slurm/etc/slurm.conf"}) {
    for (const auto& [key, value] : parse_settings(read_text(file))) {
      const auto words = split(value.substr(0, value.find('#')), " \t\"");
      if (words.empty()) continue;
      const fs::path path = absl::StrReplaceAll(words[0], {{"%n", options.name}, {"%h", host}});
      if (absl::EqualsIgnoreCase(key, "SlurmdSpoolDir"))
        spools_.push_back(root / path.relative_path());
      if (absl::EqualsIgnoreCase(key, "SlurmdPidFile"))
        pid_files_.push_back(root / path.relative_path());
    }
  }
  spools_.insert(spools_.end(), {root / "var/spool/slurmd", root / "var/spool/slurm/d",
                                 root / "var/lib/slurm/slurmd"});
  if (!options.slurm_spool.empty()) spools_ = {options.slurm_spool};
  pid_files_.insert(pid_files_.end(), {root / "run/slurmd.pid", root / "run/slurm/slurmd.pid"});
}

bool Slurm::slurmd_runs() const {
  return !options_.slurm_spool.empty() ||
         is_there(options_.sysfs / "fs/cgroup/system.slice/slurmd.service") ||
         is_there(options_.sysfs / "fs/cgroup/systemd/system.slice/slurmd.service") ||
         std::ranges::any_of(pid_files_, pid_file_is_live);
}

std::vector<std::string> Slurm::reasons(bool held) const {
  const auto found = std::ranges::find_if(spools_, is_there);
  const fs::path& spool = found != spools_.end() ? *found : spools_.front();
  // Steps outlive slurmd, so they count whether it runs or not.
  std::set<std::string> jobs;
  std::error_code error;
  for (fs::directory_iterator entry(spool, error), end; entry != end; entry.increment(error)) {
    const std::string job = job_of_socket(entry->path().filename());
    if (!job.empty()) jobs.insert("Slurm job " + job);
  }
  std::vector<std::string> reasons(jobs.begin(), jobs.end());
  if (jobs.empty() && !slurmd_runs()) return reasons;

  if (error) {
    reasons.push_back(fmt::format("Slurm's jobs cannot be read from {}: {} (see --slurm-spool)",
                                  spool.string(), error.message()));
  }
  // A job without a hold shows that the prolog no longer places one.
  if (!jobs.empty() && !held) unlink(prolog_seen_.c_str());
  if (!options_.slurm_prolog_holds && !is_there(prolog_seen_)) {
    reasons.emplace_back(
        "this is a Slurm node, and no hold has come from its prolog yet (see "
        "--slurm-prolog-holds)");
  }
  return reasons;
}

}  // namespace weft::node
