#pragma once

#include <cstdint>
#include <cstring>

#ifdef __CUDACC__
#define WEFT_ANYWHERE __host__ __device__ inline
#else
#define WEFT_ANYWHERE inline
#endif

namespace weft::bench {

// An element type as data, so that one piece of code serves all of them on host and device.
struct NumberFormat {
  enum Kind : uint32_t { kUnsigned, kSigned, kFloat };

  Kind kind;
  uint32_t bytes;
  uint32_t mantissa_bits = 0;
  uint32_t largest_code = 0;  // of a finite value, for floats narrower than 32 bits
};

template <typename To, typename From>
WEFT_ANYWHERE To same_bits(From from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  memcpy(&to, &from, sizeof to);
  return to;
}

// Converts floats of 8 and 16 bits. Scaling by a power of two lines their exponent up with
// float32's, subnormals included, which leaves no branch to stop a loop from being vectorised.
class NarrowFloat {
 public:
  WEFT_ANYWHERE explicit NarrowFloat(NumberFormat format)
      : sign_bit_(8 * format.bytes - 1),
        dropped_(23 - format.mantissa_bits),
        largest_(format.largest_code) {
    const uint32_t bias = (1U << (sign_bit_ - format.mantissa_bits - 1)) - 1;
    down_ = same_bits<float>(bias << 23);
    up_ = same_bits<float>((254 - bias) << 23);
  }

  // Rounds to nearest, ties to even, and saturates.
  WEFT_ANYWHERE uint32_t encode(float value) const {
    const auto bits = same_bits<uint32_t>(value * down_);
    const uint32_t size = bits & 0x7fffffff;
    const uint32_t code = (size + (1U << (dropped_ - 1)) - 1 + (size >> dropped_ & 1)) >> dropped_;
    return (code < largest_ ? code : largest_) | (bits >> 31 << sign_bit_);
  }

  WEFT_ANYWHERE float decode(uint32_t code) const {
    const uint32_t size = code & ((1U << sign_bit_) - 1);
    return same_bits<float>(size << dropped_ | code >> sign_bit_ << 31) * up_;
  }

 private:
  uint32_t sign_bit_;
  uint32_t dropped_;
  uint32_t largest_;
  float down_;
  float up_;
};

WEFT_ANYWHERE uint64_t encode_float(NumberFormat format, double value) {
  if (format.bytes == 8) return same_bits<uint64_t>(value);
  if (format.bytes == 4) return same_bits<uint32_t>(static_cast<float>(value));
  return NarrowFloat(format).encode(static_cast<float>(value));
}

// The element is the result's low bytes.
WEFT_ANYWHERE uint64_t encode_integer(NumberFormat format, int64_t value) {
  return format.kind == NumberFormat::kFloat ? encode_float(format, static_cast<double>(value))
                                             : static_cast<uint64_t>(value);
}

// 1 / ranks in a floating-point format: NCCL averages by multiplying each input by this.
WEFT_ANYWHERE double rounded_reciprocal(NumberFormat format, int ranks) {
  const double exact = 1.0 / ranks;
  if (format.bytes == 8) return exact;
  if (format.bytes == 4) return static_cast<float>(exact);
  const NarrowFloat narrow(format);
  return narrow.decode(narrow.encode(static_cast<float>(exact)));
}

// Calls `visit` with a zero of the unsigned type that is `bytes` wide.
template <typename Visitor>
auto with_word(uint32_t bytes, Visitor visit) {
  if (bytes == 1) return visit(uint8_t{});
  if (bytes == 2) return visit(uint16_t{});
  if (bytes == 4) return visit(uint32_t{});
  return visit(uint64_t{});
}

}  // namespace weft::bench
