"""The one training loop. A stage runs in rounds; each ends with validation and a checkpoint to resume from."""

import logging
import math
import sys
import time
import warnings
from collections.abc import Callable
from copy import deepcopy
from pathlib import Path
from typing import Any

import lightning
import numpy as np
import torch
from lightning.pytorch.loggers import TensorBoardLogger
from lightning.pytorch.utilities.types import OptimizerLRSchedulerConfig
from safetensors.torch import load_file, save_file
from sklearn.metrics import roc_auc_score
from torch import Tensor
from torch.utils.data import DataLoader

from lunglens.model.calibration import log_odds
from lunglens.training.augment import augment
from lunglens.training.batches import Batch, Draws, Films, as_fractions
from lunglens.training.distillation import Faculty
from lunglens.training.losses import LOSSES, NEED_ANATOMY, NEED_TEACHERS
from lunglens.training.networks.base import Network
from lunglens.training.optimiser import make_optimiser, rate_factors
from lunglens.training.precision import has_bfloat16, quick_gradients
from lunglens.training.progress import TimeLeft
from lunglens.training.recipe import DivergedError, Recipe, TrainingError

_WEIGHTS, _BEST, _CHECKPOINT = "weights.safetensors", "best.safetensors", "last.ckpt"
_CHECKPOINT_SECONDS = 60


class StageRun(lightning.LightningModule):
    def __init__(
        self,
        network: Network,
        faculty: Faculty | None,
        films: Films,
        recipe: Recipe,
        index: int,
        folder: Path,
        devices: int,
    ) -> None:
        super().__init__()
        self.network, self.films, self.recipe, self.folder = network, films, recipe, folder
        self.stage, self.task, self.seed = recipe.stages[index], films.targets.task, (recipe.seed, index)
        self.faculty = faculty
        if unknown := set(self.stage.losses) - set(LOSSES):
            raise TrainingError(
                f"There is no loss named {', '.join(sorted(unknown))}. Choose from {', '.join(LOSSES)}."
            )
        absent = (() if self.task.anatomy else NEED_ANATOMY) + (() if faculty else NEED_TEACHERS)
        self.losses = {name: weight for name, weight in self.stage.losses.items() if weight and name not in absent}

        self.chances = films.chances(self.stage.films)
        epoch = math.ceil(np.count_nonzero(self.chances) / self.stage.batch / devices)
        steps = self.stage.steps or math.ceil(self.stage.epochs * epoch)
        # Whole rounds, so that the last step is validated too.
        rounds = math.ceil(steps / (self.stage.validate_every or epoch))
        self.round_steps = math.ceil(steps / rounds)
        self.steps = rounds * self.round_steps
        self.factors = rate_factors(network, self.stage)
        for parameter, factor in self.factors.items():
            parameter.requires_grad_(factor > 0)
        self.best, self.stale, self.saved_at = -math.inf, 0, -math.inf
        self.seen: list[Batch] = []

    def train_dataloader(self) -> DataLoader[Batch]:
        seed = (*self.seed, self.global_rank)
        draws = Draws(self.chances, self.stage.batch, self.round_steps, seed, lambda: self.global_step)
        workers = 2 if self.device.type == "cuda" else 0
        return DataLoader(
            self.films, None, sampler=draws, num_workers=workers, pin_memory=workers > 0, persistent_workers=workers > 0
        )

    def val_dataloader(self) -> DataLoader[Batch]:
        rows = self.films.validation_rows
        return DataLoader(self.films, None, sampler=np.array_split(rows, math.ceil(len(rows) / self.stage.batch)))

    def configure_optimizers(self) -> OptimizerLRSchedulerConfig:
        projection = dict.fromkeys(self.faculty.parameters(), 1.0) if self.faculty else {}
        return make_optimiser(self.factors | projection, self.stage, self.steps)

    def on_fit_start(self) -> None:
        # DDP starts each process afresh, without the filters of the first.
        _silence_advice()
        if self.faculty:
            self.faculty.move_to(self.device)

    def on_train_epoch_start(self) -> None:
        self.network.train()
        for module in self.network.modules():
            # A frozen layer keeps its batch statistics too, and an anchored network keeps those of its teacher.
            own = list(module.parameters(recurse=False))
            if own and (self.stage.anchored or not any(parameter.requires_grad for parameter in own)):
                module.training = False

    def training_step(self, batch: Batch) -> Tensor:
        # Seeded by the step, so that a resumed run ends with the weights of an unbroken one.
        torch.manual_seed(
            int(np.random.SeedSequence([*self.seed, self.global_rank, self.global_step]).generate_state(1)[0])
        )
        with torch.autocast(self.device.type, enabled=False):
            batch = augment(as_fractions(batch), self.recipe.augmentation, self.task, self.stage)
        outputs = self.network(batch)
        if self.faculty:
            batch |= self.faculty.label(batch)
            if "imitate" in self.losses:
                outputs["imitation"] = self.faculty.imitation(outputs)
        terms = self._terms(outputs, batch, self.losses)
        self.log_dict({f"train/{name}": term.detach() for name, term in terms.items()}, batch_size=1)
        return torch.stack(list(terms.values())).sum()

    def validation_step(self, batch: Batch) -> None:
        batch = as_fractions(batch)
        outputs = self.network(batch)
        terms = self._terms(outputs, batch, {n: w for n, w in self.losses.items() if n not in NEED_TEACHERS})
        self.log_dict({f"val/{name}": term for name, term in terms.items()}, batch_size=len(batch["row"]))
        loss = torch.stack([outputs["logits"].new_zeros((), dtype=torch.float32), *terms.values()]).sum()
        self.seen.append({"logits": outputs["logits"].float(), "loss": loss[None]})

    def on_validation_epoch_end(self) -> None:
        logits, losses = (torch.cat([part[name] for part in self.seen]).cpu().numpy() for name in ("logits", "loss"))
        self.seen.clear()
        if not np.isfinite(logits).all():
            raise DivergedError("Training diverged. Lower the learning rate with --set stages.rate=VALUE.")
        aucs = self._aucs(logits)
        score = np.mean(list(aucs.values())) if aucs and self.stage.monitor == "auc" else -losses.mean()
        score = self.trainer.strategy.broadcast(float(score))
        self.log_dict({"val/score": score} | {f"val/auc/{name}": auc for name, auc in aucs.items()})
        self.stale = 0 if score > self.best else self.stale + 1
        self.best = max(self.best, score)
        if self.trainer.is_global_zero and (self.stale == 0 or self.stage.patience is None):
            _save_weights(self.network, self.folder / _BEST)
        self.trainer.should_stop = self.stale >= (self.stage.patience or math.inf)

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint["patience"] = (self.best, self.stale)

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        self.best, self.stale = checkpoint["patience"]

    def on_train_epoch_end(self) -> None:
        due = self.trainer.strategy.broadcast(time.monotonic() - self.saved_at > _CHECKPOINT_SECONDS)
        if due and not self.trainer.should_stop and self.global_step < self.steps:
            partial = self.folder / f"{_CHECKPOINT}.partial"
            self.trainer.save_checkpoint(partial, weights_only=False)
            if self.trainer.is_global_zero:
                partial.replace(self.folder / _CHECKPOINT)
            self.saved_at = time.monotonic()

    def _terms(self, outputs: Batch, batch: Batch, losses: dict[str, float]) -> Batch:
        outputs = {name: value.float() for name, value in outputs.items()}
        with torch.autocast(self.device.type, enabled=False):
            return {name: weight * LOSSES[name](outputs, batch, self.task) for name, weight in losses.items()}

    def _aucs(self, logits: np.ndarray[Any, Any]) -> dict[str, float]:
        """Each class's AUC where its labels count: within each source if the recipe contrasts within sources."""
        rows, targets = self.films.validation_rows, self.films.targets
        scores = log_odds(logits, "softmax" if self.task.exclusive else "sigmoid")
        strata = self.films.sources[rows] if self.recipe.labels.within_source else np.full(len(rows), "all")
        aucs = {}
        for column, name in enumerate(self.task.classes):
            labels = targets.labels[rows, column]
            for stratum in np.unique(strata):
                chosen = (strata == stratum) & (targets.weights[rows, column] > 0) & np.isin(labels, (0, 1))
                if len(set(labels[chosen])) == 2:
                    aucs[f"{name}/{stratum}"] = float(roc_auc_score(labels[chosen], scores[chosen, column]))
        return aucs


def fit(
    network: Network,
    trained: Callable[[Recipe], Network],
    films: Films,
    recipe: Recipe,
    folder: Path,
    devices: int,
) -> None:
    """Run the recipe's stages on the network, skipping or resuming those that `folder` has seen.

    `trained` gives the network of a teacher's recipe.
    """
    for index, stage in enumerate(recipe.stages):
        if stage.skip or (stage.films in ("masked", "without_heart") and not films.targets.task.anatomy):
            continue
        stage_folder, anchor = folder / f"stage-{index + 1}", deepcopy(network) if stage.anchored else None
        if not (stage_folder / _WEIGHTS).exists():
            stage_folder.mkdir(parents=True, exist_ok=True)
            teachers: list[Network] = []
            if set(stage.losses) & set(NEED_TEACHERS):
                teachers = [anchor] if anchor else list(map(trained, recipe.teachers))
            locator = trained(recipe.locator) if anchor and recipe.locator and films.has_boxes else None
            torch.manual_seed(recipe.seed)
            faculty = Faculty(network, teachers, locator) if teachers else None
            _run(StageRun(network, faculty, films, recipe, index, stage_folder, devices), devices)
            (stage_folder / _BEST).replace(stage_folder / _WEIGHTS)
            (stage_folder / _CHECKPOINT).unlink(missing_ok=True)
        network.cpu().to(memory_format=torch.contiguous_format).load_state_dict(load_file(stage_folder / _WEIGHTS))
    network.eval()


def _run(run: StageRun, devices: int) -> None:
    gpu = torch.cuda.is_available()
    checkpoint = run.folder / _CHECKPOINT
    if checkpoint.exists():
        print(f"Resuming from {checkpoint}", file=sys.stderr)
    run.to(memory_format=torch.channels_last)
    with warnings.catch_warnings(), quick_gradients(run.network):
        _silence_advice()
        trainer = lightning.Trainer(
            accelerator="cuda" if gpu else "cpu",
            devices=devices,
            strategy="ddp_spawn_find_unused_parameters_true" if devices > 1 else "auto",
            precision="bf16-mixed" if has_bfloat16(gpu) else "32-true",
            max_steps=run.steps,
            max_epochs=-1,
            gradient_clip_val=run.stage.clip,
            logger=TensorBoardLogger(run.folder, name="", version="", default_hp_metric=False),
            callbacks=[TimeLeft(f"{run.recipe.name} {run.folder.name}")],
            log_every_n_steps=min(25, run.round_steps),
            benchmark=gpu,
            num_sanity_val_steps=0,
            use_distributed_sampler=False,
            enable_checkpointing=False,
            enable_model_summary=False,
            enable_progress_bar=False,
        )
        trainer.fit(run, ckpt_path=checkpoint if checkpoint.exists() else None, weights_only=True)


def _silence_advice() -> None:
    """Lightning advises on loader workers and logging, which are chosen here on purpose."""
    warnings.filterwarnings("ignore", module="lightning")
    for name in ("lightning.pytorch", "lightning.fabric"):
        logging.getLogger(name).setLevel(logging.WARNING)


def _save_weights(network: Network, path: Path) -> None:
    partial = path.with_suffix(".partial")
    save_file({name: value.cpu().clone().contiguous() for name, value in network.state_dict().items()}, partial)
    partial.replace(path)
