"""Training with meanmap.torch. Run each as ``python -m examples.critics.ring [folder] [steps]``."""
