#include "daemon/diagnosis/planner.h"

#include "daemon/diagnosis/retest.h"
#include "daemon/diagnosis/statistics.h"

namespace weft::diagnosis {
namespace {

constexpr int kTriesAtOnce = 10;
constexpr int kSpacedTries = 20;
// Under lasting noise each retest can raise a new doubt.
constexpr int kFollowUpsInARow = 24;

// Retests that need few nodes get first pick of them.
int breadth(const Part& part) {
  if (part.inside()) return 2 * (part.kind == Kind::kRing) + 4 * (part.where == kAll);
  if (part.kind == Kind::kCapacity) return 5;
  if (part.where == kAll) return 4;
  return part.kind == Kind::kNic ? 0 : part.kind == Kind::kPair ? 3 : 1 + part.is_uplink();
}

}  // namespace

std::vector<int> Planner::ids_of(const std::vector<std::string>& names) const {
  std::vector<int> ids;
  for (const std::string& name : names)
    if (const int id = fleet_.node_names().find(name); id != kAll) ids.push_back(id);
  sort_unique(ids);
  return ids;
}

Jobs Planner::jobs_of(const Occasion& occasion) const {
  Jobs jobs{std::vector<bool>(fleet_.switch_names().size()), !occasion.busy.empty()};
  for (const int id : ids_of(occasion.busy))
    for (const int where : fleet_.node(id).above) jobs.under_switch[where] = true;
  return jobs;
}

void Planner::reconsider(int node) {
  waiting_.resize(fleet_.size());
  waiting_[node] = false;
  routine_.allow_calibration(node);
}

// A node that cannot be probed stays due, and must not start a round each time.
std::vector<int> Planner::take_due(const Occasion& occasion) {
  waiting_.resize(fleet_.size());
  std::vector<int> due = ids_of(occasion.due);
  std::erase_if(due, [&](int node) { return waiting_[node]; });
  for (const int node : due) {
    waiting_[node] = true;
    routine_.owe(node);
  }
  return due;
}

std::vector<const Question*> Planner::pending(const std::vector<Question>& questions,
                                              const std::vector<int>& due, double clock) {
  const bool rested = follow_ups_ < kFollowUpsInARow || clock >= last_round_ + kSpacing;
  std::map<Part, Effort> efforts;
  std::vector<const Question*> pending;
  for (const Question& question : questions) {
    const Part& part = question.part;
    const auto earlier = efforts_.find(part);
    Effort& effort =
        efforts.emplace(part, earlier == efforts_.end() ? Effort{} : earlier->second).first->second;
    const auto is_due = [&](int node) { return std::ranges::binary_search(due, node); };
    // Routine probes pass through these parts anyway.
    const bool is_covered =
        question.is_named &&
        (part.where == kAll || part.kind == Kind::kCapacity || part.kind == Kind::kRing);
    effort.is_due |=
        !is_covered && !due.empty() && std::ranges::any_of(fleet_.members(part), is_due);
    if (question.is_named && question.pace != Question::Pace::kAtOnce) effort.at_once = 0;

    const bool at_once = question.pace == Question::Pace::kAtOnce && effort.at_once < kTriesAtOnce;
    const bool spaced = question.pace != Question::Pace::kWhenDue && effort.spaced < kSpacedTries &&
                        clock >= effort.last_try + kSpacing;
    if (effort.is_due || (rested && (at_once || spaced))) pending.push_back(&question);
  }
  efforts_ = std::move(efforts);
  sort_by(pending, [&](const Question* question) {
    const Effort& effort = efforts_.at(question->part);
    return std::tuple(question->pace != Question::Pace::kAtOnce,
                      question->part.inside() || !effort.gave_way, breadth(question->part));
  });
  return pending;
}

void Planner::fill(const std::vector<const Question*>& questions, double clock, Draft& draft) {
  Retester retester(fleet_, history_, draft);
  std::set<Part> tried;
  for (const Question* question : questions)
    if (retester.repeat(*question)) tried.insert(question->part);
  std::set<int> control_rails;
  for (const Question* question : questions) {
    const Part& part = question->part;
    Effort& effort = efforts_.at(part);
    // The recheck of a standing fault must not keep the same partners from their own probes.
    const bool gives_way = question->pace == Question::Pace::kWhenDue && !effort.gave_way;
    if (retester.retest(*question, gives_way ? &routine_.passed_over() : nullptr))
      tried.insert(part);
    effort.gave_way = !tried.contains(part);
    if (question->wants_control && !effort.gave_way && !fleet_.rails().empty())
      control_rails.insert(part.index == kAll ? fleet_.rails().front() : part.index);
  }
  for (const Question* question : questions) {
    // The rivals in a standing tie make do with the room that there is.
    if (question->avoid && question->pace == Question::Pace::kWhenDue)
      efforts_.at(question->part).is_due = false;
    if (tried.erase(question->part) == 0) continue;
    Effort& effort = efforts_.at(question->part);
    const bool at_once = question->pace == Question::Pace::kAtOnce && effort.at_once < kTriesAtOnce;
    if (at_once) ++effort.at_once;
    if (!at_once && !effort.is_due) ++effort.spaced;
    effort.last_try = clock;
    effort.is_due = false;
  }
  routine_.add_probes(draft);
  for (const int rail : control_rails) retester.add_controls(rail);
}

Round Planner::plan(const Occasion& occasion, double clock,
                    const std::vector<Question>& questions) {
  const std::vector<int> due = take_due(occasion);
  if (!due.empty()) follow_ups_ = 0;
  const std::vector<const Question*> retests = pending(questions, due, clock);
  std::vector<int> idle = ids_of(occasion.idle);
  if (retests.empty() && !routine_.is_owed(idle) && !routine_.is_load_owed()) return {};

  Draft draft(fleet_, history_, std::move(idle), jobs_of(occasion), questions, random_);
  fill(retests, clock, draft);
  Round round = std::move(draft).finish();
  for (const PlannedProbe& probe : round.probes)
    for (const int node : probe.group.nodes) waiting_[node] = false;
  if (!round.probes.empty()) {
    ++follow_ups_;
    last_round_ = clock;
  }
  return round;
}

}  // namespace weft::diagnosis
