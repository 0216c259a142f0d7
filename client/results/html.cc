#include "client/results/html.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>

#include <algorithm>
#include <numeric>

#include "client/results/chart.h"
#include "client/status_text.h"
#include "common/text.h"

namespace weft::client {
namespace {

constexpr size_t kMostItems = 200;
constexpr size_t kMostMapRows = 32;
constexpr size_t kMostCharts = 8;

constexpr const char* kHead = R"(<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<style>
body{font:15px/1.45 system-ui,sans-serif;color:#1c2330;background:#fff;max-width:1040px;margin:24px auto;padding:0 16px;overflow-wrap:anywhere}
header{border-left:8px solid;padding:8px 16px;background:#f4f6f9}header p{color:#1c2330;margin:0}
h1{margin:0;font-size:26px}h2{font-size:18px;margin:28px 0 8px}h3{font-size:15px;margin:12px 0 4px}
.v0{color:#17693a}.v1,.v3{color:#8a5a00}.v2{color:#b3261e}footer,.note{color:#586174;font-size:13px}footer{margin-top:32px}
table{border-collapse:collapse}th,td{text-align:left;padding:3px 16px 3px 0;border-bottom:1px solid #e1e5ec;vertical-align:top}
.scroll{overflow-x:auto}summary{cursor:pointer}
.map th,.map td{font-size:12px;border:1px solid #fff;text-align:center;padding:2px;min-width:20px;white-space:nowrap}
.map th{font-weight:400}.map tr>th:first-child{text-align:right;padding-right:8px}.rails th{padding:2px 10px}
.t0{background:#f4f6f9}.t1{background:#d3e6f5}.t2{background:#fbdc94}.t3{background:#b3261e;color:#fff;font-weight:600}
.charts{display:flex;flex-wrap:wrap;gap:16px}figure{flex:1 1 380px;margin:0}figcaption{font-weight:600}
svg text{font-size:11px;fill:#586174}.grid{stroke:#e1e5ec}
polyline,.key line{fill:none;stroke:currentColor;stroke-width:2}polygon{fill:currentColor;opacity:.15}circle{fill:currentColor}
.s0{color:#0b62a4}.s1{color:#c75300;stroke-dasharray:7 3}.s2{color:#00805f;stroke-dasharray:2 3}
.s3{color:#a1408a;stroke-dasharray:9 3 2 3}.s4{color:#333;stroke-dasharray:4 5}.s5{color:#8c7500;stroke-dasharray:13 4}
.key{display:inline-block;margin-right:18px;font-size:13px}
</style>
)";

using Row = std::vector<std::string>;

std::string more_note(size_t count) {
  return count > kMostItems ? fmt::format(R"(<p class="note">And {} more.</p>)", count - kMostItems)
                            : "";
}

std::string list_section(const char* title, const std::vector<std::string>& items) {
  if (items.empty()) return "";
  std::string html = fmt::format("<h2>{}</h2><ul>", title);
  for (size_t index = 0; index < std::min(items.size(), kMostItems); ++index) {
    html += "<li>" + escape_html(items[index]) + "</li>\n";
  }
  return html + "</ul>" + more_note(items.size());
}

std::string table(const Row& heading, const std::vector<Row>& rows) {
  std::string html = R"(<div class="scroll"><table><tr>)";
  for (const std::string& cell : heading) html += "<th>" + escape_html(cell) + "</th>";
  for (size_t index = 0; index < std::min(rows.size(), kMostItems); ++index) {
    html += "</tr>\n<tr>";
    for (const std::string& cell : rows[index]) html += "<td>" + escape_html(cell) + "</td>";
  }
  return html + "</tr></table></div>" + more_note(rows.size());
}

std::string figures_section(const Summary& summary) {
  if (summary.figures.empty()) return "";
  std::vector<Row> rows;
  rows.reserve(summary.figures.size());
  for (const Summary::Figure& figure : summary.figures) {
    rows.push_back({figure.name, std::to_string(figure.groups), format_size(figure.bytes),
                    format_bandwidth(figure.bandwidth), format_bandwidth(figure.least_bandwidth),
                    figure.latency > 0 ? format_duration(figure.latency) : ""});
  }
  return "<h2>Figures</h2>" +
         table({"Collective", "Groups", "Largest size", "Median bus bandwidth", "Least", "Latency"},
               rows);
}

std::string curves_section(const Digest& digest) {
  if (digest.curves.empty()) return "";
  std::string html = "<h2>Curves</h2>";
  auto curve = digest.curves.begin();
  for (size_t drawn = 0; drawn < kMostCharts && curve != digest.curves.end(); ++drawn) {
    std::vector<ChartLine> lines;
    std::string keys;
    for (; lines.size() < kMostChartLines && curve != digest.curves.end(); ++curve) {
      const auto [series, ranks] = curve->first;
      std::string name =
          digest.series[series].name() + (ranks > 0 ? ", " + counted(ranks, "rank") : "");
      keys += fmt::format(
          R"(<span class="key"><svg class="s{}" width="32" height="8"><line x2="32" y1="4" y2="4"/></svg> {}</span>)",
          lines.size(), escape_html(name));
      lines.push_back({std::move(name), &curve->second});
    }
    html += fmt::format(R"(<div class="charts">{}{}</div><p>{}</p>)",
                        chart(lines, Quantity::kBandwidth), chart(lines, Quantity::kTime), keys);
  }
  html +=
      R"(<p class="note">A line is the mean of its groups, and its band runs from the least to the most.)";
  if (curve != digest.curves.end()) html += " Further curves are left out.";
  return html + "</p>\n";
}

std::string map_section(const HeatMap& map) {
  if (map.rows.empty()) return "";
  std::string html = fmt::format(
      R"(<h2>Heat map</h2><p>{}, in per cent.</p><div class="scroll"><table class="map{}"><tr><th></th>)",
      escape_html(map.title), map.is_pairs ? "" : " rails");
  for (const std::string& column : map.columns) html += "<th>" + escape_html(column) + "</th>";
  for (size_t row = 0; row < std::min(map.rows.size(), kMostItems); ++row) {
    html += fmt::format("</tr>\n<tr><th>{}{}</th>", escape_html(map.rows[row]),
                        map.is_pairs ? " &middot; " + map.columns[row] : "");
    for (size_t column = 0; column < map.columns.size(); ++column) {
      const HeatMap::Cell cell = map.cells[row][column];
      const Span text = cell_text(cell);
      html += fmt::format(
          R"(<td class="t{}" title="{}, {}">{}</td>)", static_cast<int>(text.tone),
          escape_html(map.rows[row]), escape_html((map.is_pairs ? map.rows : map.columns)[column]),
          text.tone == Tone::kGood ? fmt::format("{:.0f}", 100 * *cell) : text.text);
    }
  }
  return html + R"(</tr></table></div><p class="note">X: failed. Blank: not measured.</p>)" +
         more_note(map.rows.size());
}

std::string findings_section(const std::vector<v1::FindingRecord>& findings) {
  std::string html = findings.empty() ? "" : "<h2>Findings on these nodes at the time</h2>";
  for (const v1::FindingRecord& record : findings) {
    const v1::Finding& finding = record.finding();
    html += fmt::format("<h3>[{}] {}</h3>", finding.id(), escape_html(finding.summary()));
    for (const v1::Cause& cause : record.causes()) {
      html += fmt::format("<p>Cause: {}<br>Next: {}</p>", escape_html(cause.text()),
                          escape_html(cause.next_step()));
    }
    std::vector<Row> rows;
    for (const v1::Evidence& probe : finding.evidence()) {
      rows.push_back({format_time(probe.time()), describe_ranks(probe), describe_reading(probe)});
    }
    if (!rows.empty()) html += table({"Time", "Probe", "Reading"}, rows);
  }
  return html;
}

std::string groups_section(const Digest& digest, const Summary& summary) {
  std::vector<size_t> order(digest.entries.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(
      order, {}, [&](size_t index) { return std::pair(summary.ratios[index].value_or(1), index); });
  std::vector<Row> rows;
  for (size_t place = 0; place < std::min(order.size(), kMostItems); ++place) {
    const Digest::Entry& entry = digest.entries[order[place]];
    const HeatMap::Cell ratio = summary.ratios[order[place]];
    const std::string& label = digest.text(entry.label);
    std::string result = entry.problem;
    if (!entry.peaks.empty()) {
      const Digest::Peak& peak = entry.peaks.front();
      result = fmt::format("{}: {} at {}", digest.series[peak.series].name(),
                           format_bandwidth(peak.bandwidth), format_size(peak.bytes));
    }
    rows.push_back({describe_place(digest.names(entry.nodes), entry.rail) +
                        (label.empty() ? "" : ", " + label),
                    result, ratio && *ratio >= 0 ? fmt::format("{:.0f}%", 100 * *ratio) : ""});
  }
  constexpr size_t kFewGroups = 16;
  return fmt::format(
      "<h2>Evidence</h2><details{}><summary>{}, the worst first</summary>{}{}</details>\n",
      rows.size() <= kFewGroups ? " open" : "", counted(order.size(), "group"),
      table({"Group", "Result", "Of its peers"}, rows), more_note(order.size()));
}

std::string settings_section(const Settings& settings) {
  std::vector<Row> rows;
  for (const auto& [name, value] : settings) rows.push_back({name, value});
  return rows.empty() ? "" : "<h2>Versions and settings</h2>" + table({"Name", "Value"}, rows);
}

}  // namespace

std::string escape_html(std::string_view text) {
  return absl::StrReplaceAll(
      printable(text),
      {{"&", "&amp;"}, {"<", "&lt;"}, {">", "&gt;"}, {"\"", "&quot;"}, {"'", "&#39;"}});
}

std::string html_report(const Digest& digest, const Summary& summary,
                        const std::vector<v1::FindingRecord>& findings) {
  return kHead +
         fmt::format(
             "<title>Weft: {0}, {1}</title></head><body>\n<header "
             "class=\"v{2}\"><h1>{0}</h1><p>{1}</p></header>\n",
             absl::AsciiStrToUpper(summary.verdict.word), escape_html(summary.headline),
             static_cast<int>(summary.verdict.code)) +
         list_section("What stands out", summary.standouts) +
         list_section("Not measured", summary.left_out) + figures_section(summary) +
         curves_section(digest) + map_section(heat_map_of(digest, summary, kMostMapRows)) +
         findings_section(findings) + groups_section(digest, summary) +
         settings_section(digest.settings) +
         fmt::format("<footer>Written by weft {}</footer></body></html>\n", version());
}

}  // namespace weft::client
