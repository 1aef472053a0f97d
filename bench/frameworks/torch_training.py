"""ResNet training on synthetic images, in bf16."""

import itertools
from collections.abc import Callable

import torch
import torchvision
from torch_common import seeded_device, torch_workload
from workload import Workload

Batch = tuple[torch.Tensor, torch.Tensor]


def training(model: torch.nn.Module, device: torch.device, batch: Callable[[], Batch]) -> Workload:
    model = model.to(device, memory_format=torch.channels_last)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.001, momentum=0.9)

    def work() -> None:
        images, labels = batch()
        optimizer.zero_grad()
        with torch.autocast(device.type, torch.bfloat16, enabled=device.type == "cuda"):
            loss = torch.nn.functional.cross_entropy(model(images), labels)
        loss.backward()
        optimizer.step()

    # The first layer's gradient has passed through every other layer.
    return torch_workload(device, work, lambda: model.conv1.weight)


def resnet50(on_cpu: bool) -> Workload:
    device = seeded_device(on_cpu)
    count = 2 if on_cpu else 384
    images = torch.randn(count, 3, 224, 224, device=device)
    images = images.contiguous(memory_format=torch.channels_last)
    labels = torch.randint(1000, (count,), device=device)
    return training(torchvision.models.resnet50(), device, lambda: (images, labels))


class Thumbnails:
    """Whole batches of small images, which the GPU enlarges, so that the workers keep up."""

    def __init__(self, count: int) -> None:
        self._count = count

    def __len__(self) -> int:
        return 10**6

    def __getitem__(self, index: int) -> Batch:
        seeded = torch.Generator().manual_seed(index)
        images = torch.randint(256, (self._count, 3, 32, 32), dtype=torch.uint8, generator=seeded)
        return images, torch.randint(1000, (self._count,), generator=seeded)


def data_loader(on_cpu: bool) -> Workload:
    device = seeded_device(on_cpu)
    loader = torch.utils.data.DataLoader(
        Thumbnails(2 if on_cpu else 256), batch_size=None, num_workers=4, pin_memory=not on_cpu
    )
    batches = itertools.chain.from_iterable(itertools.repeat(loader))

    def batch() -> Batch:
        images, labels = (part.to(device, non_blocking=True) for part in next(batches))
        images = torch.nn.functional.interpolate(images / 255, size=(224, 224))
        return images.contiguous(memory_format=torch.channels_last), labels

    return training(torchvision.models.resnet18(), device, batch)


LOADS = {"resnet50": resnet50, "data-loader": data_loader}
