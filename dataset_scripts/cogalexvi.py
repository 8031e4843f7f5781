"""The loading script of the CogALex-VI benchmark: `load_dataset("hf_lrc/cogalexvi")`."""

from hf_lrc.data.builder import DatasetSpec, RelationBuilder
from hf_lrc.data.download import RemoteFile
from hf_lrc.metrics.protocols import ScoringProtocol

_DIRECTORY = "Text2TCS/CogALex-2.0/855ac9ca5917965b62e18f5ab238a924b4f7ca99/CogALex 1.0"

DATASET_SPEC = DatasetSpec(
    title="CogALex-VI",
    authors="the organisers of the 2020 shared task",
    license="none stated",
    citation=(
        "Xiang, Chersoni, Iacoponi and Santus (2020). The CogALex Shared Task on Monolingual and Multilingual"
        " Identification of Semantic Relations."
    ),
    known_issues=(
        "Italian has only a test split, with some stray whitespace. In English, both underscores and spaces "
        "join words. The official protocol drops the RANDOM rows, so it does not penalize false positives on them."
    ),
    labels={"ANT": "antonym", "HYP": "hypernym", "RANDOM": "unrelated", "SYN": "synonym"},
    files={
        "en": {
            "train": RemoteFile(
                f"{_DIRECTORY}/train_english_data.txt",
                "572a9734156863526cd0a129c7097aad5a3a526017de7551192d9809842c506b",
            ),
            "validation": RemoteFile(
                f"{_DIRECTORY}/validgold_english_data.txt",
                "931440441d0e599b21d996414961abcea2d6d665b50d177668dcb91585691371",
            ),
            "test": RemoteFile(
                f"{_DIRECTORY}/gold_english_data.txt",
                "2471417b66fbc34d14438e96182f00079878f4ab3f03fa3b657dd2f9cbcdff09",
            ),
        },
        "de": {
            "train": RemoteFile(
                f"{_DIRECTORY}/train_german_data.txt",
                "c512f05cb8e0faf4e84d5e5d31c9652429250d752480a85b9aaad02226232338",
            ),
            "validation": RemoteFile(
                f"{_DIRECTORY}/validgold_german_data.txt",
                "e79310970e02c1ad0422d0f344f532505f285649a216dbffaeca970973994848",
            ),
            "test": RemoteFile(
                f"{_DIRECTORY}/gold_german_data.txt", "07909af46a22fa68b74785b2d75ec0883b83e40b950c9f2ab336a3c1f662adbb"
            ),
        },
        "zh": {
            "train": RemoteFile(
                f"{_DIRECTORY}/train_chinese_data.txt",
                "743cd2f26ede66f57224c73d33aceef5a63a43f6a4c359f8ff46c3110920a0e1",
            ),
            "validation": RemoteFile(
                f"{_DIRECTORY}/validgold_chinese_data.txt",
                "7e3ba472d2650b62be9e799bc97f26ae5ecdba33c1ce2a57a8c7d757c3f8b3cd",
            ),
            "test": RemoteFile(
                f"{_DIRECTORY}/gold_chinese_data.txt",
                "7af880cd4b780f0661bc977cb680515dd418cbee133f8019ce29644a7632a605",
            ),
        },
        "it": {
            "test": RemoteFile(
                f"{_DIRECTORY}/gold_italian_data.txt",
                "70ed80104af8d63d2122145b6a5b77d1183b6f8589dc289fdd8780b95794f57e",
            ),
        },
    },
    protocols=(ScoringProtocol(drop_labels=("RANDOM",)), ScoringProtocol("f1_all_rows", ignore_labels=("RANDOM",))),
)


class Cogalexvi(RelationBuilder):
    spec = DATASET_SPEC
