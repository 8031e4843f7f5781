"""Trains the LoRA adapters of the pretrained models from their backbones, as `pretraining/schedules.py` specifies.

    python -m scripts.train_ready_models base

`pack_ready_models.py` then installs the result in the package. The installed `large` is the teacher of the other two
models, so train and pack it first to rebuild all three. An interrupted run resumes from its last checkpoint.
"""

import argparse
from pathlib import Path

from safetensors.torch import load_file, save

from hf_lrc.model.loading import download_base_model
from hf_lrc.utils.allocator import enable_malloc_tuning
from hf_lrc.utils.atomic_write import atomic_write
from scripts.pretraining.adapters import build_untrained_model, train_adapter
from scripts.pretraining.distillation import DEFAULT_WORKING_DIRECTORY
from scripts.pretraining.schedules import SCHEDULES, Schedule


def list_stage_paths(model_name: str, schedule: Schedule, working_directory: Path) -> list[Path]:
    """Return the path of the weights after each stage. The metadata of each file has the stage's count of `pairs`."""
    return [working_directory / f"{model_name}-{number}.safetensors" for number in range(1, len(schedule.stages) + 1)]


def run_schedule(model_name: str, schedule: Schedule, backbone_directory: Path, working_directory: Path) -> None:
    """Run each stage of `schedule` whose result is not yet in `working_directory`."""
    working_directory.mkdir(parents=True, exist_ok=True)
    weights = {}
    for stage, path in zip(schedule.stages, list_stage_paths(model_name, schedule, working_directory), strict=True):
        if not path.exists():
            data = stage.load_data(working_directory)
            parts = build_untrained_model(backbone_directory, schedule.is_multilingual)
            weights = train_adapter(parts, schedule.build_recipe(stage), data, weights, path.with_suffix(""))
            with atomic_write(path) as temporary_path:
                temporary_path.write_bytes(save(weights, metadata={"pairs": str(len(data.pairs))}))
        weights = load_file(path)


def parse_arguments(description: str | None) -> argparse.Namespace:
    """Parse the arguments that this script and `pack_ready_models.py` share."""
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("models", nargs="+", choices=SCHEDULES, help="the names of the models")
    parser.add_argument(
        "--working-directory",
        type=Path,
        default=DEFAULT_WORKING_DIRECTORY,
        help="the directory of the checkpoints and of each stage's result (default: runs/ready)",
    )
    return parser.parse_args()


def main() -> None:
    arguments = parse_arguments(__doc__)
    enable_malloc_tuning()
    for model_name in arguments.models:
        schedule = SCHEDULES[model_name]
        run_schedule(model_name, schedule, download_base_model(schedule.backbone), arguments.working_directory)


if __name__ == "__main__":
    main()
