#pragma once

#include "client/results/summary.h"

namespace weft::client {

// One page that needs no network and runs no script.
std::string html_report(const Digest& digest, const Summary& summary,
                        const std::vector<v1::FindingRecord>& findings);

// Text, made safe for an element or an attribute.
std::string escape_html(std::string_view text);

}  // namespace weft::client
