"""A progress bar with the time left for a whole stage, and a line after each validation."""

import time
from datetime import timedelta
from typing import Any

import lightning
from rich.console import Console
from rich.progress import Progress


class TimeLeft(lightning.Callback):
    def __init__(self, title: str) -> None:
        self._title = title

    def on_train_start(self, trainer: lightning.Trainer, *_: Any) -> None:
        console = Console(stderr=True, quiet=not trainer.is_global_zero, markup=False, highlight=False)
        self._bar = Progress(
            console=console, transient=True, disable=not console.is_terminal, speed_estimate_period=600
        )
        self._task = self._bar.add_task(self._title, total=trainer.max_steps, completed=trainer.global_step)
        self._start = time.monotonic(), trainer.global_step
        self._bar.start()

    def on_train_batch_end(self, trainer: lightning.Trainer, *_: Any) -> None:
        self._bar.update(self._task, completed=trainer.global_step)

    def on_validation_end(self, trainer: lightning.Trainer, *_: Any) -> None:
        began, first_step = self._start
        step, steps = trainer.global_step, trainer.max_steps
        left = timedelta(seconds=round((time.monotonic() - began) / max(step - first_step, 1) * (steps - step)))
        figures = ", ".join(
            f"{name.removeprefix('val/')} {float(value):.3f}"
            for name, value in trainer.callback_metrics.items()
            if name.startswith("val/")
        )
        self._bar.console.print(f"{self._title}: step {step} of {steps}, {left} left. {figures}", soft_wrap=True)

    def on_train_end(self, *_: Any) -> None:
        self._bar.stop()

    def on_exception(self, *_: Any) -> None:
        if hasattr(self, "_bar"):
            self._bar.stop()
