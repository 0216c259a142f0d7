#include "bench_core/readers/text_input.h"

#include <iconv.h>

#include <algorithm>
#include <cstring>
#include <stdexcept>

namespace weft::bench {
namespace {

constexpr size_t kBufferBytes = 1 << 20;
constexpr size_t kReadBytes = 64 << 10;
constexpr size_t kPeekBytes = 1 << 10;

}  // namespace

TextInput::TextInput(std::istream& in)
    : in_(in), buffer_(kBufferBytes, '\0'), utf16_(nullptr, iconv_close) {
  in_.read(buffer_.data(), 2);
  const std::string_view mark(buffer_.data(), in_.gcount());
  if (mark == "\x1f\x8b") throw std::invalid_argument("it is compressed; pipe it through zcat");
  if (mark == "\xff\xfe" || mark == "\xfe\xff") {
    iconv_t converter = iconv_open("UTF-8", mark[0] == '\xff' ? "UTF-16LE" : "UTF-16BE");
    if (reinterpret_cast<intptr_t>(converter) == -1) {
      throw std::invalid_argument("it is UTF-16, which this system cannot convert");
    }
    utf16_.reset(converter);
  }
  setg(buffer_.data(), buffer_.data(), buffer_.data());
  if (!utf16_) undecoded_ = mark;
  if (peek_text().starts_with("\xef\xbb\xbf")) gbump(3);
}

size_t TextInput::read_utf16(char* out, size_t room) {
  const size_t kept = undecoded_.size();
  undecoded_.resize(room / 2);
  in_.read(undecoded_.data() + kept, static_cast<std::streamsize>(undecoded_.size() - kept));
  char* from = undecoded_.data();
  size_t left = kept + in_.gcount();
  char* to = out;
  if (iconv(utf16_.get(), &from, &left, &to, &room) == SIZE_MAX && errno == EILSEQ) {
    throw std::invalid_argument("it begins as UTF-16, but does not go on so");
  }
  undecoded_ = std::string(from, left);
  return to - out;
}

// False at the end, or if the buffer is too full to take more.
bool TextInput::refill() {
  const size_t kept = unread().size();
  if (kept + kReadBytes > buffer_.size()) return false;
  std::memmove(buffer_.data(), gptr(), kept);
  char* const fresh = buffer_.data() + kept;
  size_t count = 0;
  if (utf16_) {
    count = read_utf16(fresh, kReadBytes);
  } else {
    count = undecoded_.copy(fresh, undecoded_.size());
    undecoded_.clear();
    in_.read(fresh + count, static_cast<std::streamsize>(kReadBytes - count));
    count += in_.gcount();
  }
  if (in_.bad()) throw std::invalid_argument("it cannot be read");
  char* end = fresh + count;
  if (after_cr_ || std::memchr(fresh, '\r', count) != nullptr) {
    end = fresh;
    for (const char byte : std::string_view(fresh, count)) {
      if (byte != '\n' || !after_cr_) *end++ = byte == '\r' ? '\n' : byte;
      after_cr_ = byte == '\r';
    }
  }
  setg(buffer_.data(), buffer_.data(), end);
  return count > 0;
}

TextInput::int_type TextInput::underflow() {
  while (unread().empty()) {
    if (!refill()) return traits_type::eof();
  }
  return traits_type::to_int_type(*gptr());
}

std::string_view TextInput::peek_text() {
  while (unread().size() < kPeekBytes && refill()) {
  }
  return unread();
}

bool TextInput::next_line(std::string_view& line) {
  size_t end = unread().find('\n');
  while (end == std::string_view::npos) {
    const size_t searched = unread().size();
    if (!refill()) break;
    end = unread().find('\n', searched);
  }
  if (unread().empty()) return false;
  line = unread().substr(0, end);
  gbump(static_cast<int>(std::min(line.size() + 1, unread().size())));
  ++lines_;
  return true;
}

}  // namespace weft::bench
