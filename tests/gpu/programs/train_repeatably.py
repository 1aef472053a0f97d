"""Trains a small network so that two runs give the same bits, and prints each loss and a digest of
the weights. It says when it is a third of the way, and waits for a line before its last third."""

import hashlib
import json
import os

# cuBLAS reads this when it starts.
os.environ["CUBLAS_WORKSPACE_CONFIG"] = ":4096:8"

import torch
from stages import pause

STEPS = 900
WIDTH = 2048


def main():
    torch.use_deterministic_algorithms(True)
    torch.manual_seed(1)
    layers = []
    for _ in range(6):
        layers += [torch.nn.Linear(WIDTH, WIDTH), torch.nn.GELU(), torch.nn.Dropout(0.1)]
    model = torch.nn.Sequential(*layers, torch.nn.Linear(WIDTH, WIDTH)).cuda()
    optimizer = torch.optim.Adam(model.parameters(), lr=1e-4)
    # The data, the optimizer's state and the losses so far exist only on the GPU.
    data = torch.randn(64, 2048, WIDTH, device="cuda")
    losses = torch.zeros(STEPS, device="cuda")
    for step in range(STEPS):
        if step == STEPS // 3:
            print(json.dumps({"stage": "training"}), flush=True)
        if step == 2 * STEPS // 3:
            pause(stage="waiting")
        batch = data[step % len(data)]
        optimizer.zero_grad()
        loss = torch.nn.functional.mse_loss(model(batch), batch.sin() + 1)
        loss.backward()
        optimizer.step()
        losses[step] = loss.detach()

    digest = hashlib.sha256()
    for weights in model.parameters():
        digest.update(weights.detach().cpu().numpy().tobytes())
    print(json.dumps({"losses": losses.tolist(), "weights": digest.hexdigest()}), flush=True)


if __name__ == "__main__":
    main()
