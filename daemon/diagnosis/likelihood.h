#pragma once

#include "daemon/diagnosis/record.h"

namespace weft::diagnosis {

// The log odds of a reading under a fault that predicts this level, against no fault.
double log_odds(const Record& record, double prediction);

// What it costs, in log odds, to choose a fault's level to suit the readings.
double cost_of_level(double level, double noise);

// The log odds, before any reading, that the part fails in a given round.
double prior_odds(const Part& part, const Fleet& fleet);

}  // namespace weft::diagnosis
