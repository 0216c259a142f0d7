#pragma once

#include <chrono>
#include <string>

#include "bench_core/formats/writer.h"
#include "client/controller_client.h"
#include "client/views.h"
#include "common/options.h"

namespace weft::client {

// What every command may use.
struct Context {
  std::string controller = "127.0.0.1";
  Security security;
  bool json = false;

  ControllerClient connect() const { return {controller, security}; }
  std::unique_ptr<View> view() const { return json ? make_json_view() : make_text_view(); }
  // The host list that --nodes stands for, which may name a host file.
  std::string hostlist(const std::string& nodes) const;
};

// How the rows of a sweep or a file are to be given.
struct RowOptions {
  bool csv = false;
  bool all_tables = false;
  std::string html;
  bench::TableOptions table;
};

using Duration = std::chrono::duration<double>;

ExitCode show_status(const Context& context, const std::string& nodes);
// Until it is interrupted.
ExitCode watch_status(const Context& context, const std::string& nodes, Duration period);
// Probes until the verdict is sure, and tells of its progress.
v1::StatusReply check_now(ControllerClient& controller, const std::string& nodes);
ExitCode run_check(const Context& context, const std::string& nodes);
ExitCode run_full_check(const Context& context, const std::string& nodes, Duration burn_in);
// `subject` is a finding's number, some nodes, or empty for everything.
ExitCode explain(const Context& context, const std::string& subject);
ExitCode show_baseline(const Context& context, bool accept);
// The controller's, if `file` is empty.
ExitCode show_topology(const Context& context, const std::string& file);
ExitCode set_paused(const Context& context, const std::string& nodes, bool paused);
ExitCode forget(const Context& context, const std::string& nodes);
ExitCode show_history(const Context& context, const v1::HistoryRequest& request);

ExitCode run_sweep(const Context& context, const v1::SweepRequest& request, const RowOptions& rows);
ExitCode show_plan(const Context& context, const v1::SweepRequest& request);
// The only one that is active, if `run` is 0.
ExitCode cancel_sweep(const Context& context, std::uint64_t run);
// A source is a run's number, "last", a file, or "-" for standard input.
ExitCode show_results(const Context& context, const std::string& source, bool follow,
                      const RowOptions& rows);
ExitCode compare_results(const Context& context, const std::string& before,
                         const std::string& after, double tolerance);

}  // namespace weft::client
