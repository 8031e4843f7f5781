"""The base class of the loading scripts in `dataset_scripts/`, and the specification that each script declares."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar, TypeAlias

import datasets

from hf_lrc.data.download import RemoteFile
from hf_lrc.metrics.protocols import ScoringProtocol

# Column name -> value.
Row: TypeAlias = dict[str, Any]

# The LRC repository of Pitarch et al., which republishes every benchmark except CogALex-VI.
LRC_DIRECTORY = "sid-unizar/LRC/d22276ad467a853d6b3a5a4e7683e5c0c8028eb3/datasets"


@dataclass(frozen=True)
class DatasetSpec:
    """The description, files and scoring protocols of a built-in dataset.

    Attributes:
        labels: Maps each published label to its canonical relation.
        files: Config name -> split name -> file. The first config is the default. A generated config has no files.
        protocols: The scoring protocols. The first is the official one.
        graded: Whether rows have the columns `pos` and `grade` (an entailment score).
        metadata: The annotation files that the error analysis reads.
    """

    title: str
    authors: str
    license: str
    citation: str
    known_issues: str
    labels: Mapping[str, str]
    files: Mapping[str, Mapping[str, RemoteFile]]
    protocols: tuple[ScoringProtocol, ...] = (ScoringProtocol(),)
    graded: bool = False
    metadata: Mapping[str, RemoteFile] = field(default_factory=dict)


def list_lrc_files(directory: str, **checksums: str) -> dict[str, RemoteFile]:
    """Return the file of each split of a dataset in the LRC repository.

    Args:
        directory: The dataset's directory, relative to `LRC_DIRECTORY`.
        checksums: The SHA-256 checksum of each split's file, by split name.
    """
    files = {}
    for split_name, checksum in checksums.items():
        file_stem = "val" if split_name == "validation" else split_name
        files[split_name] = RemoteFile(f"{LRC_DIRECTORY}/{directory}/{file_stem}.tsv", checksum)
    return files


class RelationBuilder(datasets.GeneratorBasedBuilder):
    """Builds a dataset with the columns `source`, `target` and `label` from a subclass's `spec`."""

    spec: ClassVar[DatasetSpec]

    def __init_subclass__(cls) -> None:
        cls.BUILDER_CONFIGS = [datasets.BuilderConfig(name, version="1.0.0") for name in cls.spec.files]
        cls.DEFAULT_CONFIG_NAME = next(iter(cls.spec.files))

    def get_extra_features(self) -> dict[str, datasets.Value | datasets.List]:
        """Return the types of the columns that follow `source`, `target` and `label`."""
        if self.spec.graded:
            return {"pos": datasets.Value("string"), "grade": datasets.Value("float64")}
        return {}

    def load_splits(self) -> Mapping[str, Iterable[Row]]:
        """Return the rows of each split of the selected config."""
        files = self.spec.files[self.config.name]
        return {split_name: read_published_rows(self.spec, file) for split_name, file in files.items()}

    def _info(self) -> datasets.DatasetInfo:
        features = {
            "source": datasets.Value("string"),
            "target": datasets.Value("string"),
            "label": datasets.ClassLabel(names=list(self.spec.labels)),
            **self.get_extra_features(),
        }
        return datasets.DatasetInfo(
            description=f"{self.spec.title}, created and labeled by {self.spec.authors}. {self.spec.known_issues}",
            citation=self.spec.citation,
            license=self.spec.license,
            features=datasets.Features(features),
        )

    def _split_generators(self, dl_manager: datasets.DownloadManager) -> list[datasets.SplitGenerator]:
        # The rows are read here, because `datasets` wraps an exception from `_generate_examples` in a generic one.
        # They are passed as a tuple, because `datasets` treats a list as a list of shards.
        return [datasets.SplitGenerator(name, {"rows": tuple(rows)}) for name, rows in self.load_splits().items()]

    def _generate_examples(self, rows: Iterable[Row]) -> Iterator[tuple[int, Row]]:
        yield from enumerate(rows)


def read_published_rows(spec: DatasetSpec, file: RemoteFile) -> Iterator[Row]:
    """Yield the rows of `file` verbatim. A CSV reader would parse the terms "null" and "nan" as missing values."""
    if file.member:  # a HyperLex translation, which has a header and grades but no labels
        for line in file.read().splitlines()[1:]:
            source, target, pos, grade = line.split(" ")
            yield {"source": source, "target": target, "label": None, "pos": pos.upper(), "grade": float(grade)}
        return
    for line in file.read().split("\n"):
        if not line:
            continue
        if spec.graded:
            source, target, pos, label, grade, *_ = line.split("\t")
            yield {"source": source, "target": target, "label": label, "pos": pos, "grade": float(grade)}
        else:
            source, target, label, *_ = line.split("\t")
            yield {"source": source, "target": target, "label": label.strip()}
