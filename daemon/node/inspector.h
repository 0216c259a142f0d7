#pragma once

#include <memory>
#include <optional>
#include <stop_token>

#include "common/process.h"
#include "daemon/node/clock.h"
#include "daemon/node/local.pb.h"

namespace weft::node {

// The agent's end of weft-inspect. There is never more than one such process, even when it cannot
// be killed. Use it from one thread.
class Inspector {
 public:
  struct Hung : std::runtime_error {
    using std::runtime_error::runtime_error;
  };

  Inspector(Environment environment, std::stop_token stop);

  // Starts the process if none runs. Throws Hung if it does not answer in time.
  Answer ask(Question::Topic topic, Seconds timeout);
  // Ends the process, and so closes every NVIDIA device.
  void rest();

 private:
  void start();

  Environment environment_;
  std::stop_token stop_;
  std::unique_ptr<Process> process_;
  UniqueFd socket_;  // closed once the process has been killed
};

}  // namespace weft::node
