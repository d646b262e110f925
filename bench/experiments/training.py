"""The examples that train with meanmap.torch, over five seeds each."""

from examples.critics import autoencoder, digits, nuisance, ring, trained_test
from examples.critics.common import SEEDS

from .common import save


def shown(example, name):
    table, figure = example.report(SEEDS)
    return f"{table}\n\n{save(figure, name)}"


def experiment_critic_digits():
    return shown(digits, "critic_digits")


def experiment_critic_ring():
    return shown(ring, "critic_ring")


def experiment_critic_autoencoder():
    return shown(autoencoder, "critic_autoencoder")


def experiment_critic_nuisance():
    return shown(nuisance, "critic_nuisance")


def experiment_critic_trained_test():
    return shown(trained_test, "critic_trained_test")
