"""Statistical experiments. Each `experiment_` function rewrites its table in docs/."""
