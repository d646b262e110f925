"""The calibration suite: every test and design, on whole families of true nulls."""
