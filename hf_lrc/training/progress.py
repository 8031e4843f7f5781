"""The training progress bar."""

import sys
from collections.abc import Mapping

from tqdm.auto import tqdm
from transformers import TrainerCallback, TrainerControl, TrainerState, TrainingArguments

_DISPLAYED_METRICS = ("loss", "eval_loss", "eval_macro_f1")


class StderrProgressCallback(TrainerCallback):
    """Replaces `transformers.ProgressCallback`, which prints logs to stdout. Commands reserve stdout for results."""

    _progress_bar: tqdm | None = None

    def on_train_begin(
        self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **kwargs: object
    ) -> None:
        self._progress_bar = tqdm(
            total=state.max_steps,
            initial=state.global_step,
            desc="Training",
            unit="step",
            disable=not state.is_world_process_zero,
            mininterval=0.2 if sys.stderr.isatty() else 30,
        )

    def on_step_end(self, *args: object, **kwargs: object) -> None:
        if self._progress_bar is not None:
            self._progress_bar.update()

    def on_log(self, *args: object, logs: Mapping[str, float], **kwargs: object) -> None:
        metrics = {name: logs[name] for name in _DISPLAYED_METRICS if name in logs}
        if metrics and self._progress_bar is not None:
            self._progress_bar.set_postfix(metrics, refresh=False)

    def on_train_end(self, *args: object, **kwargs: object) -> None:
        if self._progress_bar is not None:
            self._progress_bar.close()
