#include "daemon/node/inspector.h"

#include <poll.h>
#include <sys/socket.h>

#include <array>

namespace weft::node {

Inspector::Inspector(Environment environment, std::stop_token stop)
    : environment_(std::move(environment)), stop_(std::move(stop)) {}

void Inspector::start() {
  std::array<int, 2> ends{};
  checked(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()),
          "cannot start weft-inspect");
  UniqueFd ours(ends[0]);
  const UniqueFd theirs(ends[1]);
  process_ = std::make_unique<Process>(Command{.arguments = {sibling_program("weft-inspect")},
                                               .environment = environment_,
                                               .descriptors = {{STDIN_FILENO, theirs.get()}}});
  socket_ = std::move(ours);
}

Answer Inspector::ask(Question::Topic topic, Seconds timeout) {
  constexpr int kStepMs = 100;
  const auto deadline = Clock::now() + timeout;
  const auto give_up_if_late = [&] {
    if (Clock::now() < deadline && !stop_.stop_requested()) return;
    rest();
    throw Hung("it does not answer");
  };
  if (!socket_) {
    // Without persistence mode, the last one may still be shutting the GPUs down.
    while (process_ && !process_->gone(kStepMs)) give_up_if_late();
    start();
  }
  Question question;
  question.set_topic(topic);
  std::string packet = question.SerializeAsString();
  send(socket_.get(), packet.data(), packet.size(), MSG_NOSIGNAL);
  for (pollfd answered{socket_.get(), POLLIN}; poll(&answered, 1, kStepMs) <= 0;) give_up_if_late();

  packet.resize(std::max<ssize_t>(0, recv(socket_.get(), nullptr, 0, MSG_PEEK | MSG_TRUNC)));
  Answer answer;
  if (recv(socket_.get(), packet.data(), packet.size(), 0) <= 0 ||
      !answer.ParseFromString(packet)) {
    const auto status = process_->wait(kStepMs);
    rest();
    throw std::runtime_error("weft-inspect " + (status ? describe_exit(*status) : "broke off"));
  }
  return answer;
}

void Inspector::rest() {
  if (!process_) return;
  socket_ = UniqueFd();
  process_->kill();
  if (process_->gone(100)) process_.reset();
}

}  // namespace weft::node
