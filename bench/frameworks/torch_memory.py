"""Fills the GPU through one of PyTorch's allocators until it is refused, frees it all, and trains.

It waits for a line on stdin before each of the two halves, and prints a JSON object after each.
"""

import argparse
import importlib.util
import json
import os
import sys

SETTINGS = {
    "default": "backend:native",
    "expandable": "expandable_segments:True",
    "async": "backend:cudaMallocAsync",
}
PIECE_BYTES = 64 * 2**20
MOST_PIECES = 96
CUDA_ERROR_OUT_OF_MEMORY = 2


def say(**message: object) -> None:
    print(json.dumps(message), flush=True)


def listen() -> None:
    if not sys.stdin.readline():
        sys.exit("stdin ended before the load was told to go on")


def allocator_in_use() -> str:
    import torch

    if torch.cuda.get_allocator_backend() == "cudaMallocAsync":
        return "async"
    expandable = any(segment["is_expandable"] for segment in torch.cuda.memory_snapshot())
    return "expandable" if expandable else "default"


def fill_and_hold(allocator: str) -> None:
    import torch

    pieces: list[torch.Tensor] = []
    code, ending = 0, "no error"
    try:
        while len(pieces) < MOST_PIECES:
            pieces.append(torch.ones(PIECE_BYTES, dtype=torch.uint8, device="cuda"))
    except torch.OutOfMemoryError:
        code, ending = CUDA_ERROR_OUT_OF_MEMORY, "torch.OutOfMemoryError"
    except RuntimeError as error:
        code, ending = -1, str(error).partition("\n")[0]
    if pieces and allocator_in_use() != allocator:
        say(skipped=f"PyTorch took its {allocator_in_use()} allocator instead")
    else:
        say(code=code, ending=ending, call="", pieces=len(pieces))
    listen()


def train() -> list[float]:
    """Descends on one batch by hand, because torch.optim takes seconds to import."""
    import torch

    # As on any full card, the libraries cannot load while the allocator's cache holds everything.
    torch.cuda.synchronize()
    torch.cuda.empty_cache()
    torch.manual_seed(0)
    layers = (torch.nn.Linear(256, 1024), torch.nn.ReLU(), torch.nn.Linear(1024, 10))
    model = torch.nn.Sequential(*layers).cuda()
    inputs = torch.randn(512, 256, device="cuda")
    labels = inputs[:, :10].argmax(1)
    losses = []
    for _ in range(30):
        loss = torch.nn.functional.cross_entropy(model(inputs), labels)
        loss.backward()
        with torch.no_grad():
            for parameter in model.parameters():
                parameter.sub_(parameter.grad, alpha=0.05)
                parameter.grad = None
        losses.append(loss.item())
    return losses


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("allocator", choices=SETTINGS)
    allocator = parser.parse_args().allocator
    if not importlib.util.find_spec("torch"):
        say(skipped="PyTorch is not installed")
        return
    # PyTorch chooses its allocator as it is imported.
    os.environ.pop("PYTORCH_ALLOC_CONF", None)
    os.environ["PYTORCH_CUDA_ALLOC_CONF"] = SETTINGS[allocator]
    import torch

    listen()
    if not torch.cuda.is_available():
        say(skipped="PyTorch finds no GPU")
        return
    fill_and_hold(allocator)
    try:
        # As text, because JSON has no word for a number that is not finite.
        say(losses=[str(loss) for loss in train()])
    except RuntimeError as error:
        say(losses=[], training_error=str(error).partition("\n")[0])
    # A framework's teardown takes seconds, and nothing here needs it.
    os._exit(0)


if __name__ == "__main__":
    main()
