"""Liger's modules, which inspect the device when they are imported and work in place."""

import pytest
import torch
from liger_kernel.transformers import LigerCrossEntropyLoss, LigerLayerNorm


def assert_alike(ours, theirs, x, *rest):
    inputs = [x.clone().requires_grad_() for _ in range(2)]
    outputs = [module(given.clone(), *rest) for module, given in zip([ours, theirs], inputs, strict=True)]
    torch.testing.assert_close(*outputs)
    for output in outputs:
        output.sin().sum().backward()
    torch.testing.assert_close(inputs[0].grad, inputs[1].grad)


@pytest.fixture
def rows():
    return torch.randn(6, 90, device="cuda", generator=torch.Generator("cuda").manual_seed(0))


def test_layer_norm(rows):
    assert_alike(LigerLayerNorm(90, 1e-5).cuda(), torch.nn.LayerNorm(90, device="cuda"), rows)


def test_cross_entropy(rows):
    assert_alike(LigerCrossEntropyLoss(), torch.nn.CrossEntropyLoss(), rows, torch.arange(6, device="cuda"))
