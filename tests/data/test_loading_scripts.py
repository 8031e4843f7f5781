import dataclasses
import functools
import hashlib
from http.server import SimpleHTTPRequestHandler

import datasets
import pytest
from loopback import run_http_server

from hf_lrc import InputError, TransferError
from hf_lrc.data import catalog
from hf_lrc.data.download import RemoteFile

FILE_CONTENT = b'null\tnan\tN\thyp\t5.5\t9.1\r\n"true\tNA\tV\tno-rel\t0\t0\r\n'
REMOTE_PATH = "owner/repo/commit/K&H+N 1.0/test.tsv"


@pytest.fixture
def mirrored_file(tmp_path, monkeypatch):
    """Serve `FILE_CONTENT` from a loopback mirror as the test split of HyperLex, and yield the file's path."""
    path = tmp_path / "mirror" / REMOTE_PATH
    path.parent.mkdir(parents=True)
    path.write_bytes(FILE_CONTENT)
    files = {"test": RemoteFile(REMOTE_PATH, hashlib.sha256(FILE_CONTENT).hexdigest())}
    builder_class = catalog.import_loading_script("hyperlex").Hyperlex
    spec = dataclasses.replace(builder_class.spec, files={"random": {}, "lexical": files})
    monkeypatch.setattr(builder_class, "spec", spec)
    monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", tmp_path / "cache")
    monkeypatch.chdir(tmp_path)
    with run_http_server(functools.partial(SimpleHTTPRequestHandler, directory=tmp_path / "mirror")) as server:
        monkeypatch.setenv("HF_LRC_MIRROR", server.url)
        yield path


def load_test_split(**options):
    return datasets.load_dataset("hf_lrc/hyperlex", "lexical", split="test", **options)


@pytest.fixture(params=["url", "directory"])
def mirrored_file_at_each_location(request, mirrored_file, tmp_path, monkeypatch):
    if request.param == "directory":
        monkeypatch.setenv("HF_LRC_MIRROR", str(tmp_path / "mirror"))
    return mirrored_file


def test_load_dataset_returns_terms_verbatim(mirrored_file_at_each_location):
    dataset = load_test_split()
    get_label_id = dataset.features["label"].str2int
    assert dataset.to_list() == [
        {"source": "null", "target": "nan", "label": get_label_id("hyp"), "pos": "N", "grade": 5.5},
        {"source": '"true', "target": "NA", "label": get_label_id("no-rel"), "pos": "V", "grade": 0.0},
    ]


def test_load_dataset_reads_the_cache_after_the_first_download(mirrored_file_at_each_location):
    expected = load_test_split().to_list()
    mirrored_file_at_each_location.unlink()
    assert load_test_split().to_list() == expected
    assert list(load_test_split(streaming=True)) == expected


def test_load_dataset_rejects_a_corrupt_file_without_caching_it(mirrored_file):
    mirrored_file.write_bytes(FILE_CONTENT[:-5])
    with pytest.raises(TransferError, match="Checksum mismatch .*test.tsv: expected SHA-256"):
        load_test_split()
    mirrored_file.write_bytes(FILE_CONTENT)
    assert len(load_test_split()) == 2


def test_load_dataset_reports_the_url_of_a_missing_file(mirrored_file):
    mirrored_file.unlink()
    with pytest.raises(TransferError, match="test.tsv .*404.*HF_LRC_MIRROR"):
        load_test_split()


def test_load_dataset_lists_the_valid_names_for_an_unknown_one():
    with pytest.raises(InputError, match="Unknown dataset hf_lrc/cogalex. .*cogalexv, evalution"):
        datasets.load_dataset("HF_LRC/cogalex")


def test_get_dataset_config_names_returns_the_configs_of_the_spec():
    assert datasets.get_dataset_config_names("hf_lrc/cogalexvi") == ["en", "de", "zh", "it"]


def test_load_dataset_builder_provides_the_citation():
    assert "Baroni" in datasets.load_dataset_builder("hf_lrc/bless").info.citation


def test_compute_dataset_fingerprint_differs_between_benchmarks():
    fingerprints = {catalog.compute_dataset_fingerprint(name) for name in catalog.BENCHMARK_NAMES}
    assert len(fingerprints) == len(catalog.BENCHMARK_NAMES)
