#include "client/results/presenter.h"

#include <algorithm>

namespace weft::client {
namespace {

constexpr size_t kMostHeld = 20'000;

void conclude_table(bench::Writer& writer, const Group& group) {
  group.ending == Group::kWhole ? writer.footer() : writer.break_off(group.problem);
}

}  // namespace

// Writers flush every row, which for a large file would cost a system call each.
class Presenter::Output final : public std::streambuf {
  std::streamsize xsputn(const char* text, std::streamsize count) override {
    return static_cast<std::streamsize>(fwrite_unlocked(text, 1, count, stdout));
  }
  int_type overflow(int_type byte) override { return fputc_unlocked(byte, stdout); }
};

Presenter::Presenter(bench::Format format, const bench::TableOptions& table)
    : format_(format),
      table_(table),
      output_(std::make_unique<Output>()),
      out_(output_.get()),
      writer_(bench::make_writer(format, out_, table)) {}

Presenter::~Presenter() = default;

void Presenter::add(Group group) {
  has_rows_ = true;
  weight_ += 1 + group.rows.size() + group.header.size();
  held_.push_back(std::move(group));
  if (format_ != bench::Format::kTable || weight_ > kMostHeld) write_held();
}

void Presenter::write_held() {
  for (Group& group : held_) write(group);
  held_.clear();
}

void Presenter::write(Group& group) {
  if (format_ != bench::Format::kTable) {
    writer_->rename(group.foreign_name);
    google::protobuf::RepeatedPtrField<std::string> nodes(group.nodes.begin(), group.nodes.end());
    for (v1::Measurement& row : group.rows) {
      row.mutable_nodes()->Swap(&nodes);
      writer_->measurement(row);
      row.mutable_nodes()->Swap(&nodes);
    }
    return;
  }
  bench::TableOptions table = table_;
  table.both_placements = std::ranges::any_of(group.rows, &v1::Measurement::in_place);
  const auto writer = bench::make_writer(format_, out_, table);
  writer->rename(group.foreign_name);
  if (group.header.empty()) group.header.push_back("On " + describe_place(group.nodes, group.rail));
  writer->header(group.header);
  for (const v1::Measurement& row : group.rows) writer->measurement(row);
  conclude_table(*writer, group);
}

void Presenter::add_live(const Group& group, const v1::Measurement& row,
                         const std::vector<std::string>& header) {
  if (!header.empty()) writer_->header(header);
  has_rows_ = true;
  v1::Measurement whole = row;
  whole.mutable_nodes()->Add(group.nodes.begin(), group.nodes.end());
  writer_->measurement(whole);
  std::fflush(stdout);
}

void Presenter::end_live(const Group& group) {
  if (has_rows_) conclude_table(*writer_, group);
  std::fflush(stdout);
}

void Presenter::finish(const Digest& digest, const Summary& summary) {
  std::fflush(stdout);
  const bool is_table = format_ == bench::Format::kTable;
  Screen screen(is_table ? stdout : stderr, is_table && has_rows_ ? "# " : "");
  print_summary(screen, digest, summary);
  if (!held_.empty()) screen.line("");
  write_held();
}

}  // namespace weft::client
