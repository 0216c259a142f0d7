#pragma once

#include <iosfwd>
#include <string>
#include <vector>

namespace weft::client {

// The names in a host file of Open MPI, MPICH, Slurm, PBS or pdsh, each once. Throws
// std::invalid_argument, with the line, for what is no name or host list.
std::vector<std::string> read_host_file(std::istream& in);

// Host files often spell a node's name in another case, or with a domain that its agent does not
// give. A name that fits no known one, or several, stays as it is.
void respell(std::vector<std::string>& names, const std::vector<std::string>& known);

}  // namespace weft::client
