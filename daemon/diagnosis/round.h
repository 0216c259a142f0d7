#pragma once

#include <vector>

#include "daemon/diagnosis/record.h"

namespace weft::diagnosis {

struct PlannedProbe {
  Group group;
  bool routine = false;  // not aimed at a suspect, and so fit to learn from
};

// Where jobs were running when a round was planned.
struct Jobs {
  std::vector<bool> under_switch;
  bool anywhere = false;

  bool under(int where) const { return where < std::ssize(under_switch) && under_switch[where]; }
};

struct Round {
  std::vector<PlannedProbe> probes;
  Jobs jobs;
};

struct Moment {
  int round = 0;
  double time = 0;
  double clock = 0;  // seconds that never run backwards
};

}  // namespace weft::diagnosis
