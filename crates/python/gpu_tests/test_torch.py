"""What tests expect of torch on a GPU."""

import copy
import io
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch

ON_THE_GPU = {
    "factory": lambda: torch.ones(3, device="cuda:0"),
    "number": lambda: torch.ones(3, device=0),
    "moved": lambda: torch.ones(3).to(torch.device("cuda"), torch.float16, non_blocking=True),
    "like": lambda: torch.ones(3).to(torch.zeros(1).cuda()),
    "new": lambda: torch.zeros(1).cuda().new_ones(3),
    "result": lambda: torch.cat([torch.ones(1).cuda()] * 3).max(0, keepdim=True).values.expand(3),
    "numpy": lambda: torch.as_tensor(np.ones(3), device="cuda"),
    "copied": lambda: copy.deepcopy(torch.ones(3).cuda()),
    "parameter": lambda: torch.nn.LayerNorm(3).to("cuda").weight,
    "buffer": lambda: torch.nn.BatchNorm1d(3).cuda().running_var,
    "pinned": lambda: torch.ones(3, pin_memory=True).cuda(non_blocking=True),
    "thread": lambda: ThreadPoolExecutor().submit(lambda: torch.ones(3, device="cuda")).result(),
    "typed": lambda: torch.ones(3).type_as(torch.zeros(1).cuda()),
    "data": lambda: torch.ones(3).cuda().data.detach().contiguous(),
}


@pytest.mark.parametrize("name", ON_THE_GPU)
def test_a_tensor_knows_its_device(name):
    tensor = ON_THE_GPU[name]()
    assert tensor.is_cuda and tensor.device == torch.device("cuda", 0) and tensor.tolist() == [1, 1, 1]
    assert tensor.cpu().device == torch.device("cpu") and not torch.ones(3).is_cuda


def test_moves_copy():
    host = torch.zeros(3)
    device = host.cuda()
    back = device.cpu()
    device += 1
    assert (host.sum(), back.sum()) == (0, 0) and device.cuda() is device


def test_the_default_device():
    with torch.device("cuda"):
        assert torch.nn.Linear(2, 2).weight.is_cuda and torch.tensor([1]).is_cuda
        assert not torch.ones(1, device="cpu").is_cuda
    torch.set_default_device("cuda")
    try:
        assert torch.get_default_device().type == "cuda" and torch.arange(3).is_cuda
    finally:
        torch.set_default_device(None)
    assert not torch.arange(3).is_cuda


def test_generators():
    draws = [torch.randn(4, device="cuda", generator=torch.Generator("cuda").manual_seed(3)) for _ in "ab"]
    with torch.random.fork_rng():
        torch.cuda.manual_seed_all(5)
    assert torch.equal(*draws)


def test_saving_and_loading():
    saved = io.BytesIO()
    torch.save(torch.arange(3), saved)
    saved.seek(0)
    assert torch.load(saved, map_location="cuda").is_cuda


def test_training_under_autocast():
    model = torch.nn.Linear(4, 4).cuda()
    optimizer, before = torch.optim.AdamW(model.parameters()), model.bias.clone()
    with torch.autocast("cuda", torch.bfloat16):
        output = model(torch.ones(2, 4, device="cuda"))
    output.sum().backward()
    optimizer.step()
    assert output.dtype == torch.bfloat16 and (model.bias < before).all()
    assert model(torch.ones(2, 4, device="cuda")).dtype == torch.float32


def test_streams_and_events():
    side, start, end = torch.cuda.Stream(), torch.cuda.Event(True), torch.cuda.Event(True)
    with torch.cuda.stream(side), torch.cuda.device_of(torch.ones(1).cuda()):
        assert torch.cuda.current_stream() == side
        start.record()
        with torch.cuda.nvtx.range("work"):
            end.record()
    assert torch.cuda.current_stream() == torch.cuda.default_stream() and start.elapsed_time(end) >= 0


def test_there_is_one_gpu():
    assert torch.cuda.device_count() == 1 and bool(torch.version.hip) != bool(torch.version.cuda)
    with pytest.raises(RuntimeError, match="invalid device ordinal"):
        torch.ones(1, device="cuda:1")
