import pytest
import torch


@pytest.fixture
def draw(rng):
    def tensor(*shape, dtype=torch.float64):
        return torch.tensor(rng.normal(size=shape), dtype=dtype, requires_grad=True)

    return tensor
