import tiny

import hf_lrc
from hf_lrc.research.records import read_records


def get_modification_times(runs_directory):
    return {path: path.stat().st_mtime_ns for path in runs_directory.glob("*/*")}


def test_experiment_divides_grid_among_ranks_and_skips_finished_runs(encoders, splits, python, tmp_path):
    runs_directory = tmp_path / "runs"
    command = ["experiment", splits, "--models", encoders["roberta"], "--templates", "T1", "TM1", *tiny.FAST_FLAGS]
    process = python(*tiny.TORCHRUN_ARGUMENTS, *command, "--output", "runs")
    assert sorted(line.split("\t")[2] for line in process.stdout.splitlines()) == ["T1", "TM1"]
    modification_times = get_modification_times(runs_directory)
    assert sorted(path.name for path in modification_times) == ["predictions.jsonl"] * 2 + ["record.json"] * 2

    records = hf_lrc.experiment(
        splits, models=encoders["roberta"], templates=["T1", "TM1"], output_dir=runs_directory, **tiny.FAST_SETTINGS
    )
    assert get_modification_times(runs_directory) == modification_times
    assert len(records) == 2
    for record in records:
        assert record["scores"]["f1"] > 0.85
        assert record["versions"]["torch"]
        assert record["hardware"]
    assert hf_lrc.analyze(runs_directory, output=tmp_path / "page.html")["runs"] == 2


def test_experiment_command_prints_each_line_in_one_write(encoders, splits, cli, tmp_path, monkeypatch):
    """Ranks share an unbuffered stdout, so partial writes would interleave."""
    writes = []
    with monkeypatch.context() as patch:
        patch.setattr("sys.stdout.write", writes.append)
        cli("experiment", splits, "--models", encoders["roberta"], *tiny.FAST_FLAGS, "--output", tmp_path / "runs")
    (line,) = writes
    assert line.endswith("\n")
    assert line.split("\t")[2:4] == ["TM1", "0"]


def test_experiment_records_collapsed_run(encoders, splits, tmp_path):
    settings = tiny.FAST_SETTINGS | {"learning_rate": 50.0, "epochs": 2}
    (record,) = hf_lrc.experiment(splits, models=encoders["roberta"], output_dir=tmp_path, **settings)
    assert record["status"] == "collapsed"
    assert record["template"] == "TM1"
    assert record["settings"]["epochs"] == 2
    assert "1 (1 collapsed)" in hf_lrc.report(tmp_path)


def test_experiment_starts_new_run_if_initial_weights_change(splits, tmp_path):
    for hidden_size in (32, 48):
        initial_model = tiny.save_encoder("roberta", tmp_path / "initial", hidden_size)
        hf_lrc.experiment(
            splits, models=initial_model, output_dir=tmp_path / "runs", **tiny.FAST_SETTINGS | {"epochs": 2}
        )
    assert len(read_records(tmp_path / "runs")) == 2
    assert "| 2 |" not in hf_lrc.report(tmp_path / "runs")
