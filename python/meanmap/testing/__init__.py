"""What the hypothesis tests share: default kernels, resampling, p-values and results."""
