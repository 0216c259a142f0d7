#include "common/process.h"

#include <fcntl.h>
#include <gtest/gtest.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <array>

#include "common/text.h"

namespace weft {
namespace {

// Runs a script, and reads its output until every process that shares the pipe has ended.
std::string output_of(const std::string& script, std::string* ending = nullptr) {
  std::array<int, 2> ends{};
  checked(pipe(ends.data()), "pipe");
  const UniqueFd reader(ends[0]);
  UniqueFd writer(ends[1]);
  Process shell({.arguments = {"/bin/sh", "-c", script},
                 .environment = {{"GIVEN", "yes"}},
                 .descriptors = {{1, writer.get()}}});
  writer = {};
  const int status = *shell.wait(-1);
  if (ending != nullptr) *ending = describe_exit(status);
  std::string output;
  for (char byte = 0; read(reader.get(), &byte, 1) == 1;) output += byte;
  return output;
}

TEST(Process, ChildGetsOnlyWhatItWasGiven) {
  const UniqueFd secret(fcntl(STDERR_FILENO, F_DUPFD, 40));
  EXPECT_EQ(output_of("echo $GIVEN $HOME; test -e /proc/$$/fd/40 && echo leaked"), "yes\n");
}

TEST(Process, GrandchildrenEndWithTheChild) {
  std::string ending;
  EXPECT_EQ(output_of("(sleep 100; echo survived) & kill -9 $$", &ending), "");
  EXPECT_EQ(ending, "was killed by SIGKILL");
}

TEST(Process, ASubreaperIsLeftNoZombies) {
  checked(prctl(PR_SET_CHILD_SUBREAPER, 1), "prctl");
  output_of("sleep 100 & sleep 100 & exit");
  EXPECT_EQ(waitpid(-1, nullptr, WNOHANG), -1);
}

TEST(Process, MissingProgramIsAnError) {
  EXPECT_THROW(Process({.arguments = {"/no/such/program"}}), std::system_error);
}

TEST(Text, ControlCharactersStayText) {
  EXPECT_EQ(printable("a\x1b[31m\n\xc2\x9b é"), "a\\x1b[31m\\x0a\\x9b é");
  EXPECT_EQ(printable("a\xff"), "a\\xff");
}

TEST(Text, Units) {
  EXPECT_EQ(format_bandwidth(24.79e6), "24.8 MB/s");
  EXPECT_EQ(format_duration(850e-6), "850 us");
  EXPECT_EQ(format_time(86400.5), "1970-01-02T00:00:00Z");
}

}  // namespace
}  // namespace weft
