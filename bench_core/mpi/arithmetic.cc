#include "bench_core/mpi/arithmetic.h"

#include <type_traits>

namespace weft::bench {
namespace {

// How elements are stored, and what they are computed in.
template <typename Type>
struct NativeCodec {
  using Word = Type;
  using Value = Type;
  static Value decode(Word word) { return word; }
  static Word encode(Value value) { return value; }
};

template <typename Type>
struct NarrowCodec : NarrowFloat {
  using NarrowFloat::NarrowFloat;
  using Word = Type;
  using Value = float;
};

// With `wrapping`, signed integers are taken as unsigned, which gives the same bits without
// overflow: repeated operations in place grow without bound.
template <typename Visitor>
void with_codec(NumberFormat format, bool wrapping, Visitor visit) {
  with_word(format.bytes, [&]<typename Word>(Word) {
    if (format.kind == NumberFormat::kSigned && !wrapping) {
      visit(NativeCodec<std::make_signed_t<Word>>());
    } else if (format.kind != NumberFormat::kFloat) {
      visit(NativeCodec<Word>());
    } else if constexpr (sizeof(Word) < 4) {
      visit(NarrowCodec<Word>(format));
    } else {
      visit(NativeCodec<std::conditional_t<sizeof(Word) == 4, float, double>>());
    }
  });
}

template <typename Codec, typename Function>
void transform(Codec codec, const void* in, void* out, size_t count, Function function) {
  using Word = typename Codec::Word;
  const auto* from = static_cast<const Word*>(in);
  auto* to = static_cast<Word*>(out);
  for (size_t i = 0; i < count; ++i) {
    to[i] = static_cast<Word>(codec.encode(function(codec.decode(from[i]), codec.decode(to[i]))));
  }
}

}  // namespace

void combine(NumberFormat format, Rule rule, const void* in, void* total, size_t count) {
  with_codec(format, rule != Rule::kMax && rule != Rule::kMin, [&]<typename Codec>(Codec codec) {
    using Value = typename Codec::Value;
    const auto apply = [&](auto function) { transform(codec, in, total, count, function); };
    if (rule == Rule::kProd) {
      apply([](Value a, Value b) -> Value { return a * b; });
    } else if (rule == Rule::kMax) {
      apply([](Value a, Value b) { return a > b ? a : b; });
    } else if (rule == Rule::kMin) {
      apply([](Value a, Value b) { return a < b ? a : b; });
    } else {
      apply([](Value a, Value b) -> Value { return a + b; });
    }
  });
}

void multiply(NumberFormat format, double factor, const void* in, void* out, size_t count) {
  with_codec(format, true, [&]<typename Codec>(Codec codec) {
    using Value = typename Codec::Value;
    transform(codec, in, out, count,
              [by = static_cast<Value>(factor)](Value a, Value) -> Value { return a * by; });
  });
}

void divide(NumberFormat format, int divisor, void* values, size_t count) {
  with_codec(format, false, [&]<typename Codec>(Codec codec) {
    using Value = typename Codec::Value;
    transform(codec, values, values, count,
              [divisor](Value a, Value) { return static_cast<Value>(a / divisor); });
  });
}

}  // namespace weft::bench
