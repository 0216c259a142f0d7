#pragma once

#include <memory>

#include "weft/v1/operator.pb.h"

namespace weft::client {

// Prints the controller's answers on standard output.
class View {
 public:
  virtual ~View() = default;

  virtual void status(const v1::StatusReply& status) = 0;
  virtual void explain(const v1::StatusReply& status) = 0;
  virtual void baseline(const v1::BaselineReply& baseline) = 0;
  virtual void topology(const v1::TopologyReply& topology) = 0;
  // `what` is a past participle, such as "paused".
  virtual void nodes(const std::string& what, const v1::NodesReply& nodes) = 0;
};

std::unique_ptr<View> make_text_view();
std::unique_ptr<View> make_json_view();

}  // namespace weft::client
