"""The loading script of the HyperLex benchmark: `load_dataset("hf_lrc/hyperlex")`."""

from hf_lrc.data.builder import DatasetSpec, RelationBuilder, list_lrc_files
from hf_lrc.data.download import RemoteFile


def _list_translation_files(language: str) -> dict[str, RemoteFile]:
    test_file = RemoteFile(
        "cambridgeltl/hyperlex/ccb416191a46e37f7104a530e7c23f260e066e8c/cl-hyperlex-data.zip",
        "017db0b63d0ca0fcf89a2e5487ac4caed87a73fdf689d48b9a66491234592fd9",
        member=f"graded-le/monolingual/hyperlex-{language}.txt",
    )
    return {"test": test_file}


DATASET_SPEC = DatasetSpec(
    title="HyperLex",
    authors="Vulić, Gerz, Kiela, Hill and Korhonen",
    license="none stated",
    citation=(
        "Vulić, Gerz, Kiela, Hill and Korhonen (2017). HyperLex: A Large-Scale Evaluation of Graded Lexical Entailment."
    ),
    known_issues=(
        "The random and lexical configs split the same pairs: 297 of the random config's test pairs are in the "
        "lexical config's train split. `mero` means that the source is part of the target. The configs de, it and hr "
        "are the English pairs translated and re-annotated by Vulić, Ponzetto and Glavaš (2019). They have only a "
        "test split, and no labels."
    ),
    labels={
        "ant": "antonym",
        "cohyp": "co-hyponym",
        "hyp": "hypernym",
        "mero": "holonym",
        "no-rel": "unrelated",
        "r-hyp": "hyponym",
        "syn": "synonym",
    },
    files={
        "random": list_lrc_files(
            "hyperlex/random",
            train="cb7185a95437667abb8d72ed2b506ed477c570da1506ceaa5ddc2b68cb52749b",
            validation="c656a49a4482f928b920a4a7c91958bd794ed122638474eb7f00f4776dce2cd9",
            test="46638affe875672841a3446d41a7c2bf3c1a5847ab75cd650ab4f5d711d9f708",
        ),
        "lexical": list_lrc_files(
            "hyperlex/lexical",
            train="5aaf1f27421b387c73828115f130acd922cf9d31d26e4a66c4c71b5b6d6c7b89",
            validation="67b5354a8b843c463a9bc8209a4f44208ce2cb8a939df6ab4272682097d7e8a6",
            test="b7c1186ab43960db23a5c059bf51dd6971cbc5f313268f8f5a6ae0cf9766e292",
        ),
        "de": _list_translation_files("de"),
        "it": _list_translation_files("it"),
        "hr": _list_translation_files("hr"),
    },
    graded=True,
)


class Hyperlex(RelationBuilder):
    spec = DATASET_SPEC
