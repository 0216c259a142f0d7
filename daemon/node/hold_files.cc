#include "daemon/node/hold_files.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <sys/inotify.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>

#include "common/text.h"
#include "daemon/node/files.h"

namespace weft::node {
namespace {

constexpr size_t kMaxHoldName = 128;
constexpr std::string_view kLasting = "held.";       // then the name
constexpr std::string_view kTemporary = "running.";  // then a unique part, then the name
constexpr std::string_view kUnique = "XXXXXX";

std::string valid_hold_name(const std::string& name) {
  if (name.empty() || name.size() > kMaxHoldName || name.find('/') != std::string::npos ||
      printable(name) != name) {
    throw std::invalid_argument(fmt::format(
        "a hold's name needs 1 to {} bytes, with no slash or control character", kMaxHoldName));
  }
  return name;
}

fs::path lasting_file(const RunDir& directory, const std::string& name) {
  return directory.holds() / fmt::format("{}{}", kLasting, valid_hold_name(name));
}

bool maker_is_gone(const fs::path& file) {
  const UniqueFd fd(open(file.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
  if (!fd) return errno == ENOENT;
  if (flock(fd.get(), LOCK_SH | LOCK_NB) != 0) return false;
  unlink(file.c_str());
  return true;
}

}  // namespace

HoldFile::HoldFile(const RunDir& directory, const std::string& name, bool temporary) {
  const fs::path lasting = lasting_file(directory, name);
  const std::string what = "cannot place a hold in " + directory.path().string();
  std::string draft = directory.holds() / fmt::format("draft.{}", kUnique);
  lock_ = UniqueFd(checked(mkostemp(draft.data(), O_CLOEXEC), what));
  checked(fchmod(lock_.get(), 0644), what);  // the agent may be another user than root
  if (temporary) {
    checked(flock(lock_.get(), LOCK_EX), what);
    temporary_ = directory.holds() / fmt::format("{}{}{}", kTemporary,
                                                 draft.substr(draft.size() - kUnique.size()), name);
  }
  // Renamed, so that the file is locked when it appears, and a repeated hold is an arrival too.
  checked(rename(draft.c_str(), (temporary ? temporary_ : lasting).c_str()), what);
}

HoldFile::~HoldFile() {
  if (!temporary_.empty()) unlink(temporary_.c_str());
}

void HoldFile::remove(const RunDir& directory, const std::string& name) {
  if (unlink(lasting_file(directory, name).c_str()) != 0 && errno != ENOENT) {
    checked(-1, "cannot release " + name);
  }
}

HoldWatch::HoldWatch(const fs::path& run_dir)
    : directory_(run_dir, RunDir::User::kAgent),
      events_(checked(inotify_init1(IN_NONBLOCK | IN_CLOEXEC),
                      "cannot watch for holds (see fs.inotify.max_user_instances)")) {
  attach();
}

void HoldWatch::attach() {
  lock_ = UniqueFd();  // first, because closing any descriptor of a file drops its lock
  lock_ = directory_.lock();
  checked(inotify_add_watch(events_.get(), directory_.holds().c_str(),
                            IN_CREATE | IN_MOVED_TO | IN_DELETE | IN_CLOSE_WRITE),
          "cannot watch " + directory_.holds().string());
}

bool HoldWatch::take_arrivals() {
  bool arrived = false;
  alignas(inotify_event) std::array<char, 4096> buffer;
  for (ssize_t size = 0; (size = read(events_.get(), buffer.data(), buffer.size())) > 0;) {
    for (const char* next = buffer.data(); next < buffer.data() + size;) {
      const auto* event = reinterpret_cast<const inotify_event*>(next);
      arrived |= (event->mask & (IN_MOVED_TO | IN_Q_OVERFLOW)) != 0;
      next += sizeof(inotify_event) + event->len;
    }
  }
  struct stat lock{};
  if (fstat(lock_.get(), &lock) == 0 && lock.st_nlink > 0 && lost_.empty()) return arrived;
  // The directory was removed, and with it the tripwires of any running worker.
  try {
    directory_ = RunDir(directory_.path(), RunDir::User::kAgent);
    attach();
    lost_.clear();
  } catch (const std::exception& error) {
    lost_ = error.what();
  }
  return true;
}

std::vector<std::string> HoldWatch::reasons() const {
  if (!lost_.empty()) return {"holds cannot be read: " + lost_};
  std::vector<std::string> found;
  std::error_code error;
  for (fs::directory_iterator entry(directory_.holds(), error), end; entry != end;
       entry.increment(error)) {
    const std::string file = printable(entry->path().filename().string());
    if (file.starts_with(kLasting)) {
      found.push_back("hold " + file.substr(kLasting.size()));
    } else if (file.starts_with(kTemporary) && !maker_is_gone(entry->path())) {
      const size_t name = std::min(file.size(), kTemporary.size() + kUnique.size());
      found.push_back(fmt::format("hold {}, until its command ends", file.substr(name)));
    }
  }
  if (error) found.push_back("holds cannot be read: " + error.message());
  std::sort(found.begin(), found.end());
  return found;
}

}  // namespace weft::node
