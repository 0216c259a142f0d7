#include "common/options.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <CLI/CLI.hpp>
#include <filesystem>
#include <fstream>

namespace weft {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

class OptionsTest : public testing::Test {
 public:
  OptionsTest() {
    app_.add_flag("--insecure", insecure_);
    CLI::App* serve = app_.add_subcommand("serve");
    serve->add_option("--data-dir", data_dir_)->required();
    serve->add_option("--interface", interfaces_);
    serve->add_option("--count", count_);
    add_duration(*serve, "--interval", interval_, "");
    app_.add_subcommand("other")->add_option("--elsewhere", count_);
  }
  ~OptionsTest() override {
    std::filesystem::remove(path_);
    unsetenv("WEFT_DATA_DIR");
  }

 protected:
  void parse(const std::string& file, std::vector<const char*> arguments = {}) {
    std::ofstream(path_) << file;
    arguments.insert(arguments.begin(), {"program", "serve", "--config", path_.c_str()});
    parse_options(app_, static_cast<int>(arguments.size()), arguments.data());
  }
  void expect_error(const std::string& file, const std::string& message) {
    EXPECT_THAT([&] { parse(file); }, ThrowsMessage<std::invalid_argument>(HasSubstr(message)));
  }

  std::string path_ = testing::TempDir() + "weft-options-" + std::to_string(getpid()) + ".toml";
  CLI::App app_{"", "program"};
  bool insecure_ = false;
  std::string data_dir_;
  std::vector<std::string> interfaces_;
  int count_ = 0;
  std::chrono::duration<double> interval_{};
};

TEST_F(OptionsTest, FileFillsTheChosenSubcommandAndTheProgram) {
  parse(
      "\xef\xbb\xbfinsecure = true\r\n\r\n Data_Dir = 'd'\r\ninterface = ['a', 'b']\r\n"
      "interval = '1h30m'\r\nelsewhere = 7\r\n");
  EXPECT_TRUE(insecure_);
  EXPECT_EQ(data_dir_, "d");
  EXPECT_THAT(interfaces_, ElementsAre("a", "b"));
  EXPECT_EQ(interval_.count(), 5400);
  EXPECT_EQ(count_, 0);
}

TEST_F(OptionsTest, FalseLeavesAFlagOff) {
  parse("insecure = false\ndata-dir = 'd'");
  EXPECT_FALSE(insecure_);
}

TEST_F(OptionsTest, VariableBeatsFile) {
  setenv("WEFT_DATA_DIR", "variable", 1);
  parse("data-dir = 'file'");
  EXPECT_EQ(data_dir_, "variable");
}

TEST_F(OptionsTest, CommandLineBeatsBoth) {
  setenv("WEFT_DATA_DIR", "variable", 1);
  parse("data-dir = 'file'", {"--data-dir", "typed", "--insecure"});
  EXPECT_EQ(data_dir_, "typed");
  EXPECT_TRUE(insecure_);
}

TEST_F(OptionsTest, UnknownKey) { expect_error("\ncolour = 1", ":2: unknown key 'colour'"); }
TEST_F(OptionsTest, WrongType) { expect_error("\n\ncount = 'many'", ".toml:3: "); }
TEST_F(OptionsTest, BooleanForText) { expect_error("data-dir = true", ":1: 'data-dir' takes"); }
TEST_F(OptionsTest, Section) { expect_error("[serve]\ncount = 1", "no sections"); }
TEST_F(OptionsTest, KeyTwice) { expect_error("data-dir = 'a'\ndata_dir = 'b'", "set twice"); }
TEST_F(OptionsTest, ZeroDuration) { expect_error("interval = 0", "is no duration"); }
TEST_F(OptionsTest, NanDuration) { expect_error("interval = 'nan'", "is no duration"); }

}  // namespace
}  // namespace weft
