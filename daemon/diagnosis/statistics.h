#pragma once

#include <algorithm>
#include <cstddef>
#include <vector>

namespace weft::diagnosis {

// Of values that must not be empty. Between two, it takes the higher: faults only lower readings.
template <typename T>
T quantile(std::vector<T> values, double share) {
  const auto at = values.begin() + static_cast<std::ptrdiff_t>(share * std::ssize(values));
  std::ranges::nth_element(values, at);
  return *at;
}

template <typename T>
T median(std::vector<T> values) {
  return quantile(std::move(values), 0.5);
}

template <typename T>
void sort_unique(std::vector<T>& values) {
  std::ranges::sort(values);
  values.erase(std::unique(values.begin(), values.end()), values.end());
}

}  // namespace weft::diagnosis
