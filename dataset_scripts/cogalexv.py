"""The loading script of the CogALex-V benchmark: `load_dataset("hf_lrc/cogalexv")`."""

from hf_lrc.data.builder import LRC_DIRECTORY, DatasetSpec, RelationBuilder, list_lrc_files
from hf_lrc.data.download import RemoteFile
from hf_lrc.metrics.protocols import ScoringProtocol

DATASET_SPEC = DatasetSpec(
    title="CogALex-V",
    authors="Santus, Gladkova, Evert and Lenci",
    license="none stated",
    citation=(
        "Santus, Gladkova, Evert and Lenci (2016). The CogALex-V Shared Task on the Corpus-Based "
        "Identification of Semantic Relations."
    ),
    known_issues=(
        "There is no validation split. 22 test pairs also occur in train, and 892 of the 1,201 related test "
        "pairs are in EVALution's train split."
    ),
    labels={"ANT": "antonym", "HYPER": "hypernym", "PART_OF": "holonym", "RANDOM": "unrelated", "SYN": "synonym"},
    files={
        "default": list_lrc_files(
            "CogALexV",
            train="b7903c17c3c5821e097e0f550f7341a10374bfc1ee79ed6cb9ad32192a6079bb",
            test="89320006502b77f38e420dd8c81181aac3b58c23ca079e82045ffccab10cb2db",
        )
    },
    protocols=(ScoringProtocol(ignore_labels=("RANDOM",)),),
    metadata={
        "words": RemoteFile(
            f"{LRC_DIRECTORY}/CogALexV/relata_metadata.txt",
            "c8c71e7a80cf6c0ec09b5c8003530775dcfa7c560cb59e22b0b22a08d0c51649",
        ),
        "pairs": RemoteFile(
            f"{LRC_DIRECTORY}/CogALexV/pairs_metadata.txt",
            "10c84d0c50d750246140a946843de5b9e1ffba1e55f0f7032dc5f63de3601f37",
        ),
    },
)


class Cogalexv(RelationBuilder):
    spec = DATASET_SPEC
