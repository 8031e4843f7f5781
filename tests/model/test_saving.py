import os
import stat

import pytest
import tiny

import hf_lrc


def list_file_modes(directory):
    return {stat.S_IMODE(path.stat().st_mode) for path in directory.rglob("*") if path.is_file()}


@pytest.fixture
def group_umask():
    previous_umask = os.umask(0o027)
    yield
    os.umask(previous_umask)


@pytest.mark.usefixtures("group_umask")
def test_train_and_save_pretrained_apply_the_umask_to_weights(encoders, relate, tmp_path):
    data_path = tiny.write_rows(tmp_path / "pairs.tsv")
    result = hf_lrc.train(
        data_path, model=encoders["roberta"], output_dir=tmp_path / "output", keep_vectors=True, **tiny.FAST_SETTINGS
    )
    result.trainer.save_model(tmp_path / "trainer")
    relate.save_pretrained(tmp_path / "pipeline")
    relate.model.save_pretrained(tmp_path / "model")
    assert list_file_modes(tmp_path) == {0o640}


def test_save_pretrained_preserves_the_file_mode_of_an_existing_model(relate, tmp_path):
    relate.save_pretrained(tmp_path)
    (tmp_path / "config.json").chmod(0o600)
    relate.save_pretrained(tmp_path)
    assert list_file_modes(tmp_path) == {0o600}
