#pragma once

#include <istream>
#include <memory>
#include <string>
#include <string_view>

namespace weft::bench {

// A saved file as UTF-8, in a buffer of fixed size. It may have a byte-order mark, with which it
// may be UTF-16, and its lines may end in LF, CRLF or CR.
class TextInput final : public std::streambuf {
 public:
  explicit TextInput(std::istream& in);

  // Valid until the next call. A line longer than the buffer comes in pieces.
  bool next_line(std::string_view& line);
  size_t line_number() const { return lines_; }
  // The start of what is unread.
  std::string_view peek_text();

 private:
  int_type underflow() override;
  bool refill();
  size_t read_utf16(char* out, size_t room);
  std::string_view unread() const { return {gptr(), egptr()}; }

  std::istream& in_;
  std::string buffer_;
  std::unique_ptr<void, int (*)(void*)> utf16_;
  std::string undecoded_;
  bool after_cr_ = false;
  size_t lines_ = 0;
};

}  // namespace weft::bench
