"""Programs that the benchmarks run as processes: bare loops, and plugins that measure."""
