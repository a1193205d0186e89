"""Trained networks that label each batch for a smaller one."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from lunglens.training.batches import Batch
from lunglens.training.networks.base import Network
from lunglens.training.networks.mapper import Mapper
from lunglens.training.recipe import TrainingError


class Faculty(nn.Module):
    """The teachers, and the projection through which a student's features are compared with theirs."""

    def __init__(self, student: Network, teachers: Sequence[Network]) -> None:
        super().__init__()
        # A plain list keeps their weights out of the optimiser and the checkpoints.
        self.teachers = [teacher.eval().requires_grad_(False) for teacher in teachers if isinstance(teacher, Mapper)]
        if not isinstance(student, Mapper) or len(self.teachers) < len(teachers):
            raise TrainingError("Teachers and their student must all have network.kind = 'mapper'.")
        if any((teacher.task, teacher.side) != (student.task, student.side) for teacher in self.teachers):
            raise TrainingError("Teachers must have their student's [labels] and [preprocessing].")
        self.side, width = student.side, sum(teacher.embedding_width for teacher in self.teachers)
        self.from_features = nn.Conv2d(student.maps.in_features, width, 1)
        self.from_embedding = nn.Conv2d(student.embedding_width, width, 1)

    def move_to(self, device: torch.device) -> None:
        # Plain bfloat16 is quicker than mixed precision, and exact enough for networks that only label.
        self.precision = torch.bfloat16 if device.type == "cuda" else torch.float32
        for teacher in self.teachers:
            teacher.to(device, self.precision).to(memory_format=torch.channels_last)

    @torch.no_grad()
    def label(self, batch: Batch) -> Batch:
        with torch.autocast(batch["clean"].device.type, enabled=False):
            answers = [teacher.encode({"image": batch["clean"].to(self.precision)}) for teacher in self.teachers]
        names = [name for name in ("scores", "maps", "lungs") if name in answers[0]]
        labels = {f"teacher_{name}": torch.stack([answer[name] for answer in answers]).mean(0) for name in names}
        # Standardised by channel, because a few constant, very large channels would otherwise set the direction.
        embeddings = [
            self._fit(functional.batch_norm(answer["embedding"], None, None, training=True)) for answer in answers
        ]
        return labels | {"teacher_embedding": torch.cat(embeddings, 1)}

    def imitation(self, outputs: Batch) -> Tensor:
        projected: Tensor = self.from_features(outputs["features"]) + self._fit(
            self.from_embedding(outputs["embedding"])
        )
        return projected

    def _fit(self, maps: Tensor) -> Tensor:
        return functional.interpolate(maps, (self.side, self.side), mode="bilinear")
