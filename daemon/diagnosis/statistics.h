#pragma once

#include <algorithm>
#include <cstddef>
#include <utility>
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

// A stable sort that works out each key once.
template <typename T, typename KeyOf>
void sort_by(std::vector<T>& values, KeyOf key_of) {
  std::vector<std::pair<decltype(key_of(values[0])), std::size_t>> keys;
  keys.reserve(values.size());
  for (const T& value : values) keys.emplace_back(key_of(value), keys.size());
  std::sort(keys.begin(), keys.end());
  const std::vector<T> unsorted = values;
  for (std::size_t i = 0; i < keys.size(); ++i) values[i] = unsorted[keys[i].second];
}

template <typename T>
void sort_unique(std::vector<T>& values) {
  std::ranges::sort(values);
  values.erase(std::unique(values.begin(), values.end()), values.end());
}

}  // namespace weft::diagnosis
