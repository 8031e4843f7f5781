import itertools

import pytest
import tiny
import torch
from transformers import TrainerState

import hf_lrc
from hf_lrc import InputError, WriteError
from hf_lrc.training import recipe_trainer
from hf_lrc.training.checkpoints import TimedCheckpointCallback
from hf_lrc.training.output_directory import lock_output_directory


@pytest.fixture
def output_directory(tmp_path):
    return tmp_path / "model"


@pytest.fixture
def run_train(encoders, tmp_path, output_directory):
    data_path = tiny.write_rows(tmp_path / "pairs.tsv")
    settings = tiny.FAST_SETTINGS | {"epochs": 4}
    return lambda: hf_lrc.train(data_path, model=encoders["roberta"], output_dir=output_directory, **settings)


@pytest.fixture
def interrupted_directory(run_train, output_directory, monkeypatch):
    """The output directory of a run that was interrupted after its last step."""

    def raise_interrupt(*args):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr("hf_lrc.training.train.save_with_card", raise_interrupt)
        run_train()
    return output_directory


def read_files(directory):
    return {path.name: path.read_bytes() for path in directory.iterdir()}


def test_train_keeps_user_files_when_resuming(run_train, interrupted_directory):
    (interrupted_directory / "splits").mkdir()
    user_files = [interrupted_directory / name for name in ("README.md", "splits/notes.txt", "splits/test.tsv")]
    for path in user_files:
        path.write_text("user content")
    result = run_train()
    assert result.resumed
    assert [path.read_text() for path in user_files] == ["user content"] * 3
    assert hf_lrc.evaluate(interrupted_directory, interrupted_directory / "splits/test-2.tsv") == result.scores


@pytest.mark.parametrize("file_name", ["model.safetensors", "optimizer.pt", "rng_state.pth"])
def test_train_ignores_corrupt_checkpoint(file_name, run_train, interrupted_directory, caplog):
    (path,) = interrupted_directory.glob(f"unfinished/checkpoint-*/{file_name}")
    path.write_bytes(b"")
    assert not run_train().resumed
    assert f"Ignoring the checkpoint {path.parent}" in caplog.text


def test_train_saves_one_checkpoint_in_short_run(interrupted_directory):
    (state_path,) = interrupted_directory.glob("unfinished/checkpoint-*/trainer_state.json")
    assert TrainerState.load_from_json(state_path).epoch == 1


def test_train_resumes_mid_epoch_to_same_weights(encoders, tmp_path, monkeypatch):
    unrelated_rows = [(*pair, "unrelated") for pair in itertools.permutations(tiny.SOURCES[:10], 2)]
    data_path = tiny.write_rows(tmp_path / "pairs.tsv", [*tiny.ROWS, *unrelated_rows])

    def train_into(directory_name):
        settings = {"learning_rate": 2e-3, "batch_size": 32, "epochs": 8}
        return hf_lrc.train(data_path, model=encoders["roberta"], output_dir=tmp_path / directory_name, **settings)

    class InterruptAfterSaveCallback(TimedCheckpointCallback):
        def on_save(self, args, state, control, **kwargs):
            if state.epoch > 2 and state.epoch % 1:
                raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(recipe_trainer, "TimedCheckpointCallback", InterruptAfterSaveCallback(interval_seconds=0))
        train_into("interrupted")
    actual = train_into("interrupted")
    expected = train_into("uninterrupted")
    assert actual.resumed
    torch.testing.assert_close(actual.trainer.model.state_dict(), expected.trainer.model.state_dict())


def test_train_rejects_locked_directory(run_train, output_directory):
    with lock_output_directory(output_directory), pytest.raises(InputError, match="Another run"):
        run_train()
    assert not output_directory.exists()


def test_train_rejects_directory_with_finished_model(encoders, splits, model_dir):
    with pytest.raises(InputError, match="already contains a finished model"):
        hf_lrc.train(splits, model=encoders["roberta"], output_dir=model_dir)


@pytest.mark.parametrize(("relative_path", "message"), [(".", "would overwrite"), ("README.md", "is a file")])
def test_train_does_not_overwrite_user_file(relative_path, message, encoders, splits, tmp_path):
    (tmp_path / "README.md").write_text("user content")
    with pytest.raises(InputError, match=message):
        hf_lrc.train(splits, model=encoders["roberta"], output_dir=tmp_path / relative_path)
    assert (tmp_path / "README.md").read_text() == "user content"


def test_train_rejects_read_only_directory(run_train, output_directory):
    output_directory.mkdir(mode=0o555)
    with pytest.raises(WriteError, match="read-only"):
        run_train()


def test_save_pretrained_rejects_read_only_directory(relate, output_directory):
    output_directory.mkdir(mode=0o555)
    with pytest.raises(WriteError, match="read-only"):
        relate.save_pretrained(output_directory)


def test_train_and_save_pretrained_report_full_disk_and_keep_saved_model(encoders, splits, relate, python, tmp_path):
    relate.save_pretrained(tmp_path / "saved")
    original_files = read_files(tmp_path / "saved")
    code = f"""
import resource, signal, hf_lrc, transformers
classifier = transformers.pipeline("lexical-relation", model="saved", dtype="bfloat16")
signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
resource.setrlimit(resource.RLIMIT_FSIZE, (30_000, 30_000))
run_train = lambda: hf_lrc.train({str(splits)!r}, model={encoders["roberta"]!r}, output_dir="model", epochs=2)
for write_model in (lambda: classifier.save_pretrained("saved"), run_train):
    try:
        write_model()
    except hf_lrc.WriteError as error:
        print(error)
"""
    assert python("-c", code).stdout.count("Free some space") == 2
    assert read_files(tmp_path / "saved") == original_files
