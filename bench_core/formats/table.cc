#include "bench_core/formats/table.h"

#include <fmt/compile.h>
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <map>
#include <optional>
#include <ostream>

#include "bench_core/sweep/catalog.h"
#include "common/text.h"

namespace weft::bench {
namespace {

constexpr double kMicro = 1e6;
constexpr double kGiga = 1e9;

// As many decimals, up to two, as fit; four for figures so small that two would show next to
// nothing, as the bandwidth of an Ethernet link is.
std::string fit(double value, size_t width) {
  const bool tiny = value > 0 && value < 0.095;
  std::array<char, 32> digits{};
  for (int decimals = tiny ? 4 : 2; decimals >= 0; --decimals) {
    const auto [end, error] = std::to_chars(digits.data(), digits.data() + width, value,
                                            std::chars_format::fixed, decimals);
    if (error == std::errc())
      return std::string(width - (end - digits.data()), ' ').append(digits.data(), end);
  }
  return fmt::format("{:>{}.{}e}", value, width, width > 6 ? 1 : 0);
}

std::string wrong_text(const v1::Measurement& m) {
  if (!m.has_wrong()) return "N/A";
  return m.wrong() == 0 ? "0" : fmt::format("{:g}", static_cast<double>(m.wrong()));
}

std::string group_of(const v1::Measurement& m) {
  if (m.nodes().empty() && !m.user_defined()) return "";
  std::vector<std::string> nodes(m.nodes().begin(), m.nodes().end());
  nodes.erase(std::unique(nodes.begin(), nodes.end()), nodes.end());
  return fmt::format("{} {} on {}{}{}", m.ranks(), m.ranks() == 1 ? "rank" : "ranks",
                     printable(fmt::to_string(fmt::join(nodes, ","))),
                     m.has_rail() ? fmt::format(", rail {}", m.rail()) : "",
                     m.user_defined() ? ", user-defined operation" : "");
}

class TableWriter final : public Writer {
 public:
  TableWriter(std::ostream& out, const TableOptions& options) : out_(out), options_(options) {}

  void header(const std::vector<std::string>& lines) override { header_ = lines; }

  void measurement(const v1::Measurement& m) override {
    const std::string group = group_of(m);
    auto held = held_.extract(group);
    const bool pairs = held && m.in_place() && held.mapped().size_bytes() == m.size_bytes();
    if (held) row(&held.mapped(), pairs ? &m : nullptr);
    if (pairs) return;
    if (m.in_place()) {
      row(nullptr, &m);
    } else if (options_.both_placements) {
      held_.emplace(group, m);
    } else {
      row(&m, nullptr);
    }
  }

  void footer() override {
    for (const auto& [group, m] : std::exchange(held_, {})) row(&m, nullptr);
    close_section();
  }

  void break_off(const std::string& problem) override {
    for (const auto& [group, m] : std::exchange(held_, {})) row(&m, nullptr);
    out_ << "# Weft: " << printable(problem) << "\n#\n" << std::flush;
    section_.reset();
  }

 private:
  struct Section {
    v1::Collective collective;
    std::string group;
    double bus_bandwidth_sum = 0;
    int measurements = 0;
    int failed_checks = 0;
  };

  void open_section(v1::Collective collective) {
    section_ = {collective};
    out_ << fmt::format("# Collective test starting: {}_perf\n", printable(name_of(collective)));
    for (const std::string& line : header_) {
      out_ << (line.empty() ? "#" : "# " + printable(line)) << '\n';
    }
    const bool more = options_.statistics;
    const size_t width = more ? 67 : 31;
    const std::string names =
        fmt::format("  {:>7}  {:>6}  {:>6}  {:>6}{}", "time", "algbw", "busbw", "#wrong",
                    more ? "    i_min    i_max    i_p99    i_cv%" : "");
    const std::string units =
        fmt::format("  {:>7}  {:>6}  {:>6}  {:>6}{}", "(us)", "(GB/s)", "(GB/s)", "",
                    more ? "     (us)     (us)     (us)      (%)" : "");
    out_ << fmt::format("#\n#{:51}  {:^{}}  {:^{}}\n", "", "out-of-place", width, "in-place", width)
         << fmt::format("#{:>11}  {:>12}  {:>8}  {:>6}  {:>6}{}{}{}\n", "size", "count", "type",
                        "redop", "root", names, names,
                        options_.timestamps ? fmt::format("{:>21}", "timestamp") : "")
         << fmt::format("#{:>11}  {:>12}{:26}{}{}\n", "(B)", "(elements)", "", units, units);
  }

  void close_section() {
    if (!section_) return;
    const double mean = section_->bus_bandwidth_sum / section_->measurements;
    const bool fast_enough = mean >= kMinBandwidthSlack * options_.min_bus_bandwidth;
    const std::string verdict = fast_enough ? "OK" : "FAILED";
    out_ << fmt::format("# Out of bounds values : {} {}\n", section_->failed_checks,
                        section_->failed_checks == 0 ? "OK" : "FAILED")
         << fmt::format("# Avg bus bandwidth    : {:g} {}\n", mean / kGiga,
                        options_.min_bus_bandwidth > 0 ? verdict : "")
         << fmt::format("#\n# Collective test concluded: {}_perf\n#\n",
                        printable(name_of(section_->collective)))
         << std::flush;
    section_.reset();
  }

  std::string half(const v1::Measurement* m) {
    if (m == nullptr) {
      return fmt::format("  {0:>7}  {0:>6}  {0:>6}  {0:>6}", "N/A") +
             (options_.statistics ? fmt::format("{0:>9}{0:>9}{0:>9}{0:>9}", "N/A") : "");
    }
    section_->bus_bandwidth_sum += m->bus_bandwidth();
    section_->measurements += 1;
    section_->failed_checks += m->wrong() > 0 ? 1 : 0;
    std::string text =
        fmt::format(FMT_COMPILE("  {}  {}  {}  {:>6}"), fit(m->time_seconds() * kMicro, 7),
                    fit(m->algorithm_bandwidth() / kGiga, 6), fit(m->bus_bandwidth() / kGiga, 6),
                    wrong_text(*m));
    if (!options_.statistics) return text;
    for (const double value : {m->min_seconds() * kMicro, m->max_seconds() * kMicro,
                               m->p99_seconds() * kMicro, m->spread_ratio() * 100}) {
      text += "  " + fit(value, 7);
    }
    return text;
  }

  void row(const v1::Measurement* out_of_place, const v1::Measurement* in_place) {
    const v1::Measurement& m = in_place != nullptr ? *in_place : *out_of_place;
    if (section_ && section_->collective != m.collective()) close_section();
    const std::string group = group_of(m);
    // Above the column names where possible, since some parsers take all below them for rows.
    const bool is_news = section_ ? section_->group != group : header_.empty() || m.user_defined();
    if (is_news) out_ << "# " << group << '\n';
    if (!section_) open_section(m.collective());
    section_->group = group;

    std::string_view redop = m.collective() == v1::COLLECTIVE_SENDRECV ? "sum" : "none";
    if (m.has_reduction()) redop = info(m.reduction()).name;
    out_ << fmt::format(FMT_COMPILE("{:>12}  {:>12}  {:>8}  {:>6}  {:>6}"), m.size_bytes(),
                        m.count(), info(m.datatype()).nccl_tests_name, redop,
                        m.has_root() ? int64_t{m.root()} : -1)
         << half(out_of_place) << half(in_place);
    if (options_.timestamps) {
      const std::string time = format_time(m.timestamp());
      out_ << "  " << time.substr(0, 10) << ' ' << time.substr(11, 8);
    }
    out_ << '\n' << std::flush;
  }

  std::ostream& out_;
  TableOptions options_;
  std::vector<std::string> header_;
  std::optional<Section> section_;
  std::map<std::string, v1::Measurement> held_;  // out of place, by group
};

}  // namespace

std::unique_ptr<Writer> make_table_writer(std::ostream& out, const TableOptions& options) {
  return std::make_unique<TableWriter>(out, options);
}

std::string describe_parameters(const v1::SweepSpec& spec, size_t gpus_per_process) {
  const bool by_bytes = spec.step_factor() <= 1 && spec.step_bytes() > 0;
  return fmt::format(
      "nThread 1 nGpus {} minBytes {} maxBytes {} step: {}({}) warmup iters: {} iters: {} "
      "agg iters: {} validation: {} graph: {}",
      gpus_per_process, spec.min_bytes(), spec.max_bytes(),
      by_bytes ? spec.step_bytes() : std::max(spec.step_factor(), 2U),
      by_bytes ? "bytes" : "factor", spec.warmup(), spec.iterations(),
      std::max(spec.aggregated(), 1U), spec.checks(), spec.graph_launches());
}

}  // namespace weft::bench
