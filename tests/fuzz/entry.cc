// libFuzzer's entry points. `weft-fuzz PARSER CORPUS [FLAGS]` writes the parser's seeds into the
// corpus and fuzzes it.

#include <cstdint>
#include <filesystem>
#include <fstream>
#include <stdexcept>

#include "tests/fuzz/parsers.h"

namespace {
const weft::fuzz::Parser* chosen = nullptr;
}

extern "C" int LLVMFuzzerInitialize(int* argc, char*** argv) {
  for (const auto& parser : weft::fuzz::parsers()) {
    if (*argc > 2 && std::string_view((*argv)[1]) == parser.name) chosen = &parser;
  }
  if (chosen == nullptr) throw std::invalid_argument("usage: weft-fuzz PARSER CORPUS [FLAGS]");
  const std::filesystem::path corpus = (*argv)[2];
  std::filesystem::create_directories(corpus);
  for (size_t index = 0; index < chosen->seeds.size(); ++index) {
    std::ofstream(corpus / ("seed-" + std::to_string(index))) << chosen->seeds[index];
  }
  (*argv)[1] = (*argv)[0];
  ++*argv;
  --*argc;
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, size_t size) {
  chosen->accepts(std::string(data, data + size));
  return 0;
}
