#pragma once

#include "bench_core/formats/writer.h"

namespace weft::bench {

std::unique_ptr<Writer> make_table_writer(std::ostream& out, const TableOptions& options);

}  // namespace weft::bench
