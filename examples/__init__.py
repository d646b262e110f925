"""A package, so that the experiments import these and not another library's `examples`."""
