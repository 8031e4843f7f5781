"""Saves and finds the checkpoints from which an interrupted run resumes."""

import json
import logging
import time
import zipfile
from collections.abc import Mapping
from pathlib import Path

from accelerate.utils import broadcast_object_list
from transformers import TrainerCallback, TrainerControl, TrainerState, TrainingArguments

from hf_lrc.errors import InputError
from hf_lrc.model.loading import WEIGHTS_FILE
from hf_lrc.model.saving import compute_checksum
from hf_lrc.training.output_directory import SETTINGS_FILE
from hf_lrc.utils.atomic_write import write_json

log = logging.getLogger(__name__)

_CLOCK_CHECK_INTERVAL_STEPS = 10


def find_last_checkpoint(work_directory: Path, settings: Mapping[str, object]) -> str | None:
    """Find the checkpoint to resume from.

    Args:
        work_directory: The directory of the unfinished run.
        settings: The current run's settings, as passed to `record_settings`.

    Returns:
        The path of the latest complete checkpoint, or None if there is none.

    Raises:
        InputError: If the checkpoint's settings differ from `settings`, or cannot be read.
    """
    checkpoints = [path for path in work_directory.glob("checkpoint-*") if _is_checkpoint_complete(path)]
    if not checkpoints:
        return None
    settings_path = work_directory / SETTINGS_FILE
    try:
        saved_settings = json.loads(settings_path.read_text(encoding="utf-8"))
    except (OSError, ValueError):
        raise InputError(
            f"Cannot resume: {settings_path} is missing or corrupt. Delete {work_directory} and train again."
        ) from None
    current_settings = json.loads(json.dumps(settings))  # as they would be read from the file
    changed_names = [name for name, value in current_settings.items() if saved_settings.get(name) != value]
    if changed_names:
        raise InputError(
            f"{work_directory.parent} contains an unfinished run with other settings ({', '.join(changed_names)}). "
            f"Repeat its command to resume it, choose another output directory, or delete {work_directory}."
        )
    return str(max(checkpoints, key=_parse_step))


def record_settings(work_directory: Path, settings: Mapping[str, object]) -> None:
    """Save the settings that `find_last_checkpoint` compares before it resumes a run."""
    write_json(work_directory / SETTINGS_FILE, settings)


def _parse_step(checkpoint: Path) -> int:
    return int(checkpoint.name.partition("-")[2])


def _is_checkpoint_complete(checkpoint: Path) -> bool:
    try:
        # The Trainer writes this file last, so an interruption leaves it missing or truncated.
        json.loads((checkpoint / "trainer_state.json").read_text(encoding="utf-8"))
        config = json.loads((checkpoint / "config.json").read_text(encoding="utf-8"))
        are_weights_intact = config.get("checksum") == compute_checksum(checkpoint / WEIGHTS_FILE)
        state_files = [checkpoint / "optimizer.pt", checkpoint / "scheduler.pt", *checkpoint.glob("rng_state*")]
        if are_weights_intact and all(map(zipfile.is_zipfile, state_files)):
            return True
    except (OSError, ValueError):
        pass
    log.warning("Ignoring the checkpoint %s, which is incomplete or corrupt.", checkpoint)
    return False


class TimedCheckpointCallback(TrainerCallback):
    """Saves a checkpoint every `interval_seconds`, because on a small dataset saving can take longer than an epoch.

    It also saves after the first epoch, so that a full disk is detected early.
    """

    def __init__(self, interval_seconds: float = 300) -> None:
        self._interval_seconds = interval_seconds
        self._last_save_time = time.monotonic()

    def on_save(self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **kwargs: object) -> None:
        self._last_save_time = time.monotonic()

    def on_step_end(
        self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **kwargs: object
    ) -> None:
        if state.global_step >= state.max_steps:
            return
        if args.load_best_model_at_end and state.epoch % 1 == 0:  # the Trainer saves after each epoch anyway
            return
        if state.epoch == 1:
            control.should_save = True
        elif state.global_step % _CLOCK_CHECK_INTERVAL_STEPS == 0:
            is_save_due = time.monotonic() - self._last_save_time >= self._interval_seconds
            # All ranks must save at the same step, so they use the value of rank 0.
            control.should_save |= broadcast_object_list([is_save_due])[0]
