// modelled_report NODES pairs|all-pairs FILE [PREFIX]: prints a made-up sweep's summary and status,
// and writes its report.

#include <fstream>

#include "client/results/html.h"
#include "client/status_text.h"
#include "tests/unit/client/modelled_run.h"

int main(int argc, char** argv) {
  using namespace weft;
  using namespace weft::client;
  const std::vector<std::string> words(argv + 1, argv + argc);
  if (words.size() < 3) return kExitUnknown;
  const ModelledRun model(std::stoi(words[0]),
                          words[1] == "pairs" ? v1::PATTERN_PAIRS : v1::PATTERN_ALL_PAIRS,
                          words.size() > 3 ? words[3] : "gpu-");
  const Summary summary = summarize_run(model.digest, model.run);
  const v1::StatusReply status = modelled_status(model.names);
  Screen screen;
  print_summary(screen, model.digest, summary);
  screen.line("");
  print_status(screen, status, false);
  std::ofstream(words[2]) << html_report(model.digest, summary, {status.findings(0)});
}
