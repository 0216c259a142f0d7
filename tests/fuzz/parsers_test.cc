#include "tests/fuzz/parsers.h"

#include <gtest/gtest.h>

namespace weft::fuzz {
namespace {

TEST(FuzzSeeds, AreAcceptedWholeAndDoNoHarmCutShortOrSpoilt) {
  for (const Parser& parser : parsers()) {
    for (const std::string& seed : parser.seeds) {
      EXPECT_TRUE(parser.accepts(seed)) << parser.name << ": " << seed;
      for (size_t at = 0; at < seed.size(); ++at) {
        EXPECT_NO_THROW(parser.accepts(seed.substr(0, at))) << seed.substr(0, at);
        const std::string spoilt = std::string(seed).replace(at, 1, "\xff");
        EXPECT_NO_THROW(parser.accepts(spoilt)) << spoilt;
      }
    }
  }
}

}  // namespace
}  // namespace weft::fuzz
