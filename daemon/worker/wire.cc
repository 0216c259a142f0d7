#include "daemon/worker/wire.h"

#include <google/protobuf/io/zero_copy_stream_impl_lite.h>
#include <google/protobuf/util/delimited_message_util.h>

namespace weft::wire {

std::string frame(const google::protobuf::MessageLite& message) {
  std::string bytes;
  google::protobuf::io::StringOutputStream stream(&bytes);
  google::protobuf::util::SerializeDelimitedToZeroCopyStream(message, &stream);
  return bytes;
}

bool unframe(std::string& buffer, google::protobuf::MessageLite& message) {
  google::protobuf::io::ArrayInputStream stream(buffer.data(), static_cast<int>(buffer.size()));
  message.Clear();
  if (!google::protobuf::util::ParseDelimitedFromZeroCopyStream(&message, &stream, nullptr)) {
    return false;
  }
  buffer.erase(0, stream.ByteCount());
  return true;
}

}  // namespace weft::wire
