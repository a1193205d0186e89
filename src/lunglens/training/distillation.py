"""Trained networks that label each batch for a smaller one."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from lunglens.findings import Finding
from lunglens.training.batches import Batch
from lunglens.training.networks.base import Network
from lunglens.training.networks.mapper import Mapper, peak, resize
from lunglens.training.precision import has_bfloat16
from lunglens.training.recipe import TrainingError

_LEAST_SCORE = 2.0
"""A made-up lesion is known to be there, so it scores at least this however little the locator sees."""


class Faculty(nn.Module):
    """The teachers, and the projection through which a student's features are compared with theirs."""

    def __init__(self, student: Network, teachers: Sequence[Network], locator: Network | None = None) -> None:
        super().__init__()
        # A plain list keeps their weights out of the optimiser and the checkpoints.
        staff = [*teachers, *([locator] if locator else [])]
        self.staff = [teacher.eval().requires_grad_(False) for teacher in staff if isinstance(teacher, Mapper)]
        if not isinstance(student, Mapper) or len(self.staff) < len(staff):
            raise TrainingError("Teachers and their student must all have network.kind = 'mapper'.")
        if any((teacher.task, teacher.side) != (student.task, student.side) for teacher in self.staff):
            raise TrainingError("Teachers must have their student's [labels] and [preprocessing].")
        self.teachers, self.locators = self.staff[: len(teachers)], self.staff[len(teachers) :]
        self.task, self.side = student.task, student.side
        width = sum(teacher.embedding_width for teacher in self.teachers)
        self.from_features = nn.Conv2d(student.maps.in_features, width, 1)
        self.from_embedding = nn.Conv2d(student.embedding_width, width, 1)

    def move_to(self, device: torch.device) -> None:
        # Plain bfloat16 is quicker than mixed precision, and exact enough for networks that only label.
        self.precision = torch.bfloat16 if has_bfloat16(device.type == "cuda") else torch.float32
        for teacher in self.staff:
            teacher.to(device, self.precision).to(memory_format=torch.channels_last)

    @torch.no_grad()
    def label(self, batch: Batch) -> Batch:
        answers = [self._ask(teacher, batch["clean"]) for teacher in self.teachers]
        names = [name for name in ("scores", "maps", "lungs") if name in answers[0]]
        labels = {f"teacher_{name}": torch.stack([answer[name] for answer in answers]).mean(0) for name in names}
        if self.locators and Finding.PNEUMONIA in self.task.classes:
            self._locate(batch, labels["teacher_maps"], labels["teacher_scores"])
        # Standardised by channel, because a few constant, very large channels would otherwise set the direction.
        embeddings = [
            resize(functional.batch_norm(answer["embedding"], None, None, training=True), self.side)
            for answer in answers
        ]
        return labels | {"teacher_embedding": torch.cat(embeddings, 1)}

    def imitation(self, outputs: Batch) -> Tensor:
        projected: Tensor = self.from_features(outputs["features"]) + resize(
            self.from_embedding(outputs["embedding"]), self.side
        )
        return projected

    def _ask(self, teacher: Mapper, images: Tensor) -> Batch:
        with torch.autocast(images.device.type, enabled=False):
            return teacher.encode({"image": images.to(self.precision)})

    def _locate(self, batch: Batch, maps: Tensor, scores: Tensor) -> None:
        """Put the locator's word in place of the teachers' on pneumonia that no radiologist has boxed.

        Teachers mark the whole of both lungs there, clear or not, since that is enough to get the label right. Their
        score stands on real pneumonia, which they tell from health far better than the locator does.
        """
        column = self.task.classes.index(Finding.PNEUMONIA)
        painted = batch.get("painted", torch.zeros_like(batch["has_boxes"], dtype=torch.bool))
        rows = (batch["labels"][:, column] == 1) & ((batch["has_boxes"] == 0) | painted)
        if rows.any():
            found = self._ask(self.locators[0], batch["clean"][rows])["maps"][:, column, None]
            painted_scores = peak(found[painted[rows]])[:, 0].clamp(min=_LEAST_SCORE)
            for column in self.task.opacity_columns:
                maps[rows, column], scores[painted, column] = found[:, 0], painted_scores
