#pragma once

#include <array>
#include <map>
#include <vector>

#include "daemon/diagnosis/history.h"

namespace weft::diagnosis {

// How much healthy readings scatter, and how often one is low for no lasting reason.
class Noise {
 public:
  double scatter(bool inside, bool loaded) const { return scatter_[family(inside, loaded)]; }
  double stray_rate(bool inside) const;
  // The same on paths shared with jobs, whose bursts may keep to one uplink.
  double stray_rate_beside_jobs(const Record& record) const;

  // Call it before the round joins the history.
  void learn(const History::Log& round, const History& history);
  void count_stray(const Record& record) { own_[record.group.inside()].strays += !record.shared; }

  void save(v1::DiagnosisState& state) const;
  void restore(const v1::DiagnosisState& state);

 private:
  struct Tally {
    double probes = 0;
    double strays = 0;
    bool was_low = false;
    double rate(double prior, double weight) const {
      return (strays + prior * weight) / (probes + weight);
    }
    void fade(double memory);
  };

  void count_beside_jobs(const History::Log& round, const History& history);
  static int family(bool inside, bool loaded) { return inside ? 0 : 1 + loaded; }

  std::array<double, 3> scatter_{0.015, 0.015, 0.03};
  std::array<std::vector<float>, 3> steps_;
  std::array<Tally, 2> own_;     // on the network, and inside nodes
  std::map<int, Tally> shared_;  // by uplink, with kAll for all of them
};

}  // namespace weft::diagnosis
