#pragma once

#include <string>

#include "bench_core/formats/writer.h"
#include "client/controller_client.h"
#include "client/views.h"
#include "common/options.h"

namespace weft::client {

// What every command may use.
struct Context {
  std::string controller = "localhost";
  Security security;
  bool json = false;

  ControllerClient connect() const { return {controller, security}; }
  std::unique_ptr<View> view() const { return json ? make_json_view() : make_text_view(); }
};

ExitCode show_status(const Context& context, const std::string& nodes);
ExitCode run_check(const Context& context, const std::string& nodes);
// `subject` is a finding's number, some nodes, or empty for everything.
ExitCode explain(const Context& context, const std::string& subject);
ExitCode show_baseline(const Context& context, bool accept);
// The controller's, if `file` is empty.
ExitCode show_topology(const Context& context, const std::string& file);
ExitCode set_paused(const Context& context, const std::string& nodes, bool paused);
ExitCode forget(const Context& context, const std::string& nodes);
ExitCode run_sweep(const Context& context, const v1::SweepRequest& request,
                   const bench::TableOptions& table);

}  // namespace weft::client
