"""Public models and PyTorch's own machinery, set up so that two runs give the same bits."""

import collections
import contextlib
import os
import tempfile
from collections.abc import Iterable, Iterator
from typing import Any

# cuBLAS and Inductor read these when they start. Inductor otherwise picks reductions by timing.
os.environ["CUBLAS_WORKSPACE_CONFIG"] = ":4096:8"
os.environ["TORCHINDUCTOR_DETERMINISTIC"] = "1"

import torch
import torch.utils.deterministic
from outcomes import digest, error_of, run_checks

STEPS = 12
PATIENCE_S = 120


def bits(tensors: Iterable[Any]) -> str:
    return digest(tensor.detach().double().cpu().numpy() for tensor in tensors)


def encoder() -> Any:
    torch.manual_seed(1)
    linear = torch.nn.Linear
    layers = linear(1024, 4096), torch.nn.GELU(), linear(4096, 1024), torch.nn.LayerNorm(1024)
    return torch.nn.Sequential(*layers).cuda()


def train(model: Any, shape: tuple[int, ...] = (4096, 1024), steps: int = STEPS) -> str:
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01, momentum=0.9)
    for _ in range(steps):
        optimizer.zero_grad()
        (model(torch.randn(shape, device="cuda")).float() - 1).square().mean().backward()
        optimizer.step()
    weights = list(model.parameters())
    assert all(each.isfinite().all() for each in weights), "the training diverged"
    return bits(weights)


def resnet() -> str:
    import torchvision

    torch.manual_seed(1)
    return train(torchvision.models.resnet18().cuda(), (64, 3, 224, 224))


def llama() -> str:
    import transformers

    torch.manual_seed(1)
    config = transformers.LlamaConfig(
        hidden_size=512, intermediate_size=1024, num_hidden_layers=4, num_attention_heads=8
    )
    model = transformers.LlamaForCausalLM(config).to("cuda", torch.bfloat16).eval()
    prompt = torch.randint(100, 1000, (8, 64), device="cuda")
    return bits([model.generate(prompt, max_new_tokens=24, do_sample=False, pad_token_id=0)])


def graphed_training() -> str:
    sample = torch.zeros(4096, 1024, device="cuda")
    return train(torch.cuda.make_graphed_callables(encoder(), (sample,)), steps=100)


def forked_graph() -> str:
    """A capture that forks to a second stream and draws random numbers."""
    torch.manual_seed(1)
    total, side = torch.zeros(2**22, device="cuda"), torch.cuda.Stream()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        side.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(side):
            noise = torch.rand_like(total)
        total.mul_(0.9)
        torch.cuda.current_stream().wait_stream(side)
        total.add_(noise)
    for _ in range(500):
        graph.replay()
    return bits([total])


def compiled() -> str:
    return train(torch.compile(encoder()))


def compiled_to_graphs() -> str:
    return train(torch.compile(encoder(), mode="reduce-overhead"))


def _double(parent: Any) -> None:
    tensor, ready = parent.recv()
    ready.wait()
    tensor.mul_(2)
    torch.cuda.synchronize()
    del tensor, ready
    parent.send("done")


def shared_tensor() -> str:
    """A second process waits for an event of this one, and then writes to a tensor of it."""
    processes = torch.multiprocessing.get_context("spawn")
    ours, theirs = processes.Pipe()
    worker = processes.Process(target=_double, args=(theirs,), daemon=True)
    worker.start()
    theirs.close()
    tensor = torch.arange(2**24, device="cuda")
    ready = torch.cuda.Event(interprocess=True)
    ready.record()
    ours.send((tensor, ready))
    assert ours.poll(PATIENCE_S) and ours.recv() == "done"
    worker.join(PATIENCE_S)
    assert worker.exitcode == 0 and tensor[-1].item() == 2 * (2**24 - 1)
    return bits([tensor])


@contextlib.contextmanager
def one_rank() -> Iterator[None]:
    with tempfile.TemporaryDirectory() as scratch:
        torch.distributed.init_process_group(
            "nccl", init_method=f"file://{scratch}/store", rank=0, world_size=1
        )
        try:
            yield
        finally:
            torch.distributed.destroy_process_group()


def collectives() -> str:
    source = torch.arange(2**22, device="cuda", dtype=torch.float32)
    gathered, scattered, swapped = (torch.zeros_like(source) for _ in range(3))
    with one_rank():
        torch.distributed.all_reduce(source, torch.distributed.ReduceOp.AVG)
        torch.distributed.broadcast(source, 0)
        torch.distributed.all_gather_into_tensor(gathered, source)
        torch.distributed.reduce_scatter_tensor(scattered, gathered)
        torch.distributed.all_to_all_single(swapped, scattered)
        assert torch.equal(swapped, source)
        return bits([swapped])


def data_parallel() -> str:
    with one_rank():
        return train(torch.nn.parallel.DistributedDataParallel(encoder(), device_ids=[0]))


def profiled() -> str:
    """The weights, and each kernel, copy and fill that CUPTI saw, with its count."""
    model = encoder()
    train(model, steps=2)
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
        weights = train(model)
    on_card = torch.autograd.DeviceType.CUDA
    seen = collections.Counter(e.name for e in profile.events() if e.device_type == on_card)
    assert seen, "the profiler saw nothing"
    return f"{weights} {sorted(seen.items())}"


def too_much_memory() -> str:
    """The message goes on to give the card's size, which a quota is meant to change."""
    error = error_of(lambda: torch.empty(2**40, dtype=torch.uint8, device="cuda"))
    return f"{error.split('.')[0]}, then {torch.ones(8, device='cuda').sum().item()}"


def wait_in_capture() -> str:
    ones = torch.ones(8, device="cuda")

    def capture() -> None:
        with torch.cuda.graph(torch.cuda.CUDAGraph()):
            ones.sum().item()

    return error_of(capture)


def failed_assertion() -> str:
    """It ends the context, so it goes last. A later call must fail too, and not hang."""
    ones, outside = torch.ones(8, device="cuda"), torch.full((1,), 9, device="cuda")
    return f"{error_of(lambda: float(ones[outside]))}, then {error_of(lambda: ones.sum().item())}"


CHECKS = (
    resnet,
    llama,
    graphed_training,
    forked_graph,
    compiled,
    compiled_to_graphs,
    shared_tensor,
    collectives,
    data_parallel,
    profiled,
    too_much_memory,
    wait_in_capture,
    failed_assertion,
)

if __name__ == "__main__":
    torch.use_deterministic_algorithms(True, warn_only=True)
    torch.utils.deterministic.fill_uninitialized_memory = False
    run_checks({check.__name__: check for check in CHECKS})
