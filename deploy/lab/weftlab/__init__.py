"""A fabric in network namespaces, and the programs that run on it."""
