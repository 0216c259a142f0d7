#pragma once

#include <chrono>

namespace weft::node {

using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

}  // namespace weft::node
