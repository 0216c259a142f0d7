#pragma once

#include <string>
#include <vector>

#include "daemon/node/run_dir.h"

namespace weft::node {

// A hold is a file in the run directory. A temporary one counts only while its maker lives.
class HoldFile {
 public:
  HoldFile(const RunDir& directory, const std::string& name, bool temporary);
  HoldFile(const HoldFile&) = delete;
  HoldFile& operator=(const HoldFile&) = delete;
  ~HoldFile();

  static void remove(const RunDir& directory, const std::string& name);

 private:
  std::filesystem::path temporary_;
  UniqueFd lock_;
};

// The agent's side: it owns the run directory and sees every hold, however brief.
class HoldWatch {
 public:
  explicit HoldWatch(const std::filesystem::path& run_dir);

  const RunDir& directory() const { return directory_; }
  // Readable when holds may have changed.
  int fd() const { return events_.get(); }
  // Whether a hold has been placed since the last call.
  bool take_arrivals();
  // One for each hold in place now.
  std::vector<std::string> reasons() const;

 private:
  void attach();

  RunDir directory_;
  UniqueFd lock_;
  UniqueFd events_;
  std::string lost_;  // why the directory, once removed, could not be set up again
};

}  // namespace weft::node
