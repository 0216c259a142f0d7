#pragma once

#include <memory>

#include "client/acceptance.h"
#include "client/results/comparison.h"
#include "weft/v1/operator.pb.h"

namespace weft::client {

// Prints the commands' answers on standard output.
class View {
 public:
  virtual ~View() = default;

  // What follows takes the place of the last page, where the output can do that.
  virtual void start_page(const std::string& heading) = 0;
  virtual void status(const v1::StatusReply& status) = 0;
  // The status, with the readings behind it.
  virtual void check(const v1::StatusReply& status) = 0;
  virtual void acceptance(const Acceptance& acceptance) = 0;
  virtual void explain(const v1::StatusReply& status) = 0;
  virtual void baseline(const v1::BaselineReply& baseline) = 0;
  virtual void topology(const v1::TopologyReply& topology) = 0;
  // `what` is a past participle, such as "paused".
  virtual void nodes(const std::string& what, const v1::NodesReply& nodes) = 0;
  virtual void plan(const v1::SweepRequest& request, const v1::SweepPlan& plan) = 0;
  virtual void detached(const v1::Run& run) = 0;
  virtual void cancelled(const v1::Run& run) = 0;
  virtual void history(const v1::HistoryReply& history) = 0;
  virtual void comparison(const Comparison& comparison) = 0;
  virtual void script(const std::string& text) = 0;
};

std::unique_ptr<View> make_text_view();
std::unique_ptr<View> make_json_view();

}  // namespace weft::client
