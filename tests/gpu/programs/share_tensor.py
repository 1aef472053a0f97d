"""Hands a tensor to a child, which writes to it and lets it go."""

import sys

import torch
import torch.multiprocessing
from stages import pause

PATIENCE_S = 45


def receive(connection):
    assert connection.poll(PATIENCE_S), "the other process is silent"
    return connection.recv()


def load_kernels():
    """Makes the context and loads all that later stages run, so that only the tensor is new."""
    assert torch.ones(2**16, dtype=torch.uint8, device="cuda").add_(1)[-1].item() == 2


def child(parent):
    load_kernels()
    parent.send("ready")
    tensor = receive(parent)
    tensor.add_(1)
    torch.cuda.synchronize()
    parent.send("written")
    receive(parent)
    del tensor
    parent.send("closed")
    receive(parent)


def main():
    context = torch.multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe()
    worker = context.Process(target=child, args=(theirs,), daemon=True)
    worker.start()
    theirs.close()
    load_kernels()
    receive(ours)
    pause(stage="contexts")

    tensor = torch.ones(int(sys.argv[1]), dtype=torch.uint8, device="cuda")
    torch.cuda.synchronize()
    pause(stage="allocated")

    ours.send(tensor)
    receive(ours)
    pause(stage="shared", last=tensor[-1].item())

    ours.send("close")
    receive(ours)
    pause(stage="closed")

    ours.send("end")
    worker.join()
    sys.exit(worker.exitcode)


if __name__ == "__main__":
    main()
