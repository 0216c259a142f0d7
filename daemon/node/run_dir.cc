#include "daemon/node/run_dir.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include "daemon/node/files.h"

namespace weft::node {
namespace {

struct stat status_of(const UniqueFd& fd) {
  struct stat status{};
  checked(fstat(fd.get(), &status), "cannot examine the run directory");
  return status;
}

UniqueFd open_directory(const fs::path& path, int flags) {
  return UniqueFd(checked(open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC | flags),
                          "cannot open " + path.string()));
}

[[noreturn]] void refuse_owner(const fs::path& path, uid_t owner) {
  throw std::runtime_error(
      fmt::format("{} belongs to user {}, who could forge or remove holds", path.string(), owner));
}

void make_private(const fs::path& path, uid_t owner) {
  const bool made = mkdir(path.c_str(), 0700) == 0;
  if (!made && errno != EEXIST) checked(-1, "cannot create " + path.string());
  const UniqueFd fd = open_directory(path, O_NOFOLLOW);
  if (made && geteuid() == 0) {
    checked(fchown(fd.get(), owner, -1), "cannot hand over " + path.string());
  }
  const struct stat status = status_of(fd);
  if (status.st_uid != owner && status.st_uid != geteuid()) refuse_owner(path, status.st_uid);
  if ((status.st_mode & 0777) != 0700) {
    checked(fchmod(fd.get(), 0700), "cannot protect " + path.string());
  }
}

}  // namespace

RunDir::RunDir(fs::path path, User user) : path_(std::move(path)) {
  std::error_code error;
  fs::create_directories(path_, error);
  if (error) throw std::system_error(error, "cannot create " + path_.string());
  const UniqueFd fd = open_directory(path_, 0);
  const struct stat status = status_of(fd);
  const bool root_holds = user == User::kHold && geteuid() == 0;
  if (status.st_uid != geteuid() && status.st_uid != 0 && !root_holds) {
    refuse_owner(path_, status.st_uid);
  }
  // In a sticky directory, others cannot replace what is ours.
  if ((status.st_mode & (S_IWGRP | S_IWOTH)) != 0 && (status.st_mode & S_ISVTX) == 0) {
    checked(fchmod(fd.get(), status.st_mode & 0755), "other users can write to " + path_.string());
  }
  for (const auto& part : {holds(), tripwires(), path_ / "state"})
    make_private(part, status.st_uid);
}

UniqueFd RunDir::lock() const {
  const fs::path file = holds() / "agent.lock";
  UniqueFd fd(checked(open(file.c_str(), O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600),
                      "cannot open " + file.string()));
  // Unlike flock, this does not pass to a forked child, so it ends when the agent does.
  if (lockf(fd.get(), F_TLOCK, 0) != 0) {
    throw std::runtime_error(
        fmt::format("another agent uses {}: give each its own --run-dir", path_.string()));
  }
  return fd;
}

}  // namespace weft::node
