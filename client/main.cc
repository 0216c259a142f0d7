// weft: the operator's command.

#include <cstdio>

#include "client/command_line.h"
#include "client/screen.h"

int main(int argc, char** argv) {
  try {
    const weft::ExitCode code = weft::client::run_command_line(argc, argv);
    if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0) {
      throw std::runtime_error("cannot write the results");
    }
    return code;
  } catch (const std::exception& error) {
    std::fflush(stdout);
    weft::client::tell(std::string("weft: ") + error.what());
    return weft::kExitUnknown;
  }
}
