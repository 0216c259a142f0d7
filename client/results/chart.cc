#include "client/results/chart.h"

#include <cmath>
#include <ranges>

#include "client/results/html.h"
#include "client/screen.h"
#include "common/text.h"

namespace weft::client {
namespace {

constexpr double kLeft = 78;
constexpr double kRight = 452;
constexpr double kTop = 12;
constexpr double kBottom = 232;
constexpr double kLeastSeconds = 1e-7;

// Sizes and times are on logarithmic scales, and bandwidth on a linear one from zero.
class Plot {
 public:
  Plot(const std::vector<ChartLine>& lines, Quantity quantity)
      : is_time_(quantity == Quantity::kTime) {
    Range sizes;
    Range values;
    for (const ChartLine& line : lines) {
      for (const auto& [bytes, point] : *line.curve) {
        sizes.add(static_cast<double>(bytes));
        values.add(range_of(point).least);
        values.add(range_of(point).most);
      }
    }
    x_low_ = std::floor(std::log2(sizes.least));
    x_high_ = std::ceil(std::log2(sizes.most));
    if (x_low_ == x_high_) x_low_ = std::max(0.0, x_high_++ - 1);
    if (is_time_) {
      y_low_ = std::floor(scaled(values.least));
      y_high_ = std::max(y_low_ + 1, std::ceil(scaled(values.most)));
      return;
    }
    const double most = std::max(values.most, 1.0);
    y_step_ = std::pow(10, std::floor(std::log10(most / 2)));
    if (most / y_step_ > 6) y_step_ *= most / y_step_ > 12 ? 5 : 2;
    y_high_ = std::ceil(most / y_step_) * y_step_;
  }

  std::string axes() const {
    std::string svg;
    const int ticks = static_cast<int>(std::fmin(std::round((y_high_ - y_low_) / y_step_), 20));
    for (int tick = 0; tick <= ticks; ++tick) {
      const double level = y_low_ + tick * y_step_;
      const double value = is_time_ ? std::pow(10, level) : level;
      svg += fmt::format(
          R"(<path class="grid" d="M{} {:.1f}H{}"/><text x="{}" y="{:.1f}" text-anchor="end">{}</text>)",
          kLeft, y(value), kRight, kLeft - 6, y(value) + 4, label(value));
    }
    const int stride = static_cast<int>(std::ceil((x_high_ - x_low_) / 6));
    for (int power = static_cast<int>(std::min(x_high_, 63.0)); power >= x_low_; power -= stride) {
      const std::uint64_t bytes = std::uint64_t{1} << power;
      svg += fmt::format(
          R"(<path class="grid" d="M{0:.1f} {1}V{2}"/><text x="{0:.1f}" y="{3}" text-anchor="middle">{4}</text>)",
          x(bytes), kTop, kBottom, kBottom + 18, format_size(bytes));
    }
    return svg;
  }

  std::string draw(const ChartLine& line, size_t style) const {
    std::string mean;
    std::string band;
    std::string dots;
    for (const auto& [bytes, point] : *line.curve) {
      const Range& range = range_of(point);
      mean += fmt::format("{:.1f},{:.1f} ", x(bytes), y(range.mean()));
      band += fmt::format("{:.1f},{:.1f} ", x(bytes), y(range.most));
      dots += fmt::format(
          R"(<circle cx="{:.1f}" cy="{:.1f}" r="2.5"><title>{}, {}: {}</title></circle>)", x(bytes),
          y(range.mean()), escape_html(line.name), format_size(bytes), label(range.mean()));
    }
    for (const auto& [bytes, point] : std::views::reverse(*line.curve)) {
      band += fmt::format("{:.1f},{:.1f} ", x(bytes), y(range_of(point).least));
    }
    return fmt::format(R"(<g class="s{}"><polygon points="{}"/><polyline points="{}"/>{}</g>)",
                       style, band, mean, dots);
  }

 private:
  const Range& range_of(const Digest::Point& point) const {
    return is_time_ ? point.seconds : point.bandwidth;
  }
  double scaled(double value) const {
    return is_time_ ? std::log10(std::max(value, kLeastSeconds)) : value;
  }
  std::string label(double value) const {
    return is_time_ ? format_duration(value * (1 + 1e-9)) : format_bandwidth(value);
  }
  double x(std::uint64_t bytes) const {
    return kLeft +
           (kRight - kLeft) * (std::log2(static_cast<double>(bytes)) - x_low_) / (x_high_ - x_low_);
  }
  double y(double value) const {
    return kBottom - (kBottom - kTop) * (scaled(value) - y_low_) / (y_high_ - y_low_);
  }

  bool is_time_;
  double x_low_ = 0;
  double x_high_ = 0;
  double y_low_ = 0;
  double y_high_ = 0;
  double y_step_ = 1;
};

}  // namespace

std::string chart(const std::vector<ChartLine>& lines, Quantity quantity) {
  const Plot plot(lines, quantity);
  const char* title = quantity == Quantity::kTime ? "Time of one operation" : "Bus bandwidth";
  std::string svg = fmt::format(
      R"(<figure><figcaption>{0}</figcaption><svg viewBox="0 0 480 256" role="img" aria-label="{0} by size">{1})",
      title, plot.axes());
  for (size_t index = 0; index < lines.size(); ++index) svg += plot.draw(lines[index], index);
  return svg + "</svg></figure>\n";
}

}  // namespace weft::client
