"""The loading script of the EVALution benchmark: `load_dataset("hf_lrc/evalution")`."""

from hf_lrc.data.builder import LRC_DIRECTORY, DatasetSpec, RelationBuilder, list_lrc_files
from hf_lrc.data.download import RemoteFile

DATASET_SPEC = DatasetSpec(
    title="EVALution",
    authors="Santus, Yung, Lenci and Huang",
    license="none stated; its authors call it freely available and ask to be cited",
    citation=(
        "Santus, Yung, Lenci and Huang (2015). EVALution 1.0: an Evolving Semantic Dataset for Training and "
        "Evaluation of Distributional Semantic Models."
    ),
    known_issues=(
        '98 test pairs also occur in train, and 266 pairs have two or more labels. The words "true" and '
        '"false" occur as terms.'
    ),
    labels={
        "Antonym": "antonym",
        "HasA": "has",
        "HasProperty": "attribute",
        "IsA": "hypernym",
        "MadeOf": "made-of",
        "PartOf": "holonym",
        "Synonym": "synonym",
    },
    files={
        "default": list_lrc_files(
            "EVALution",
            train="c0c0b543d4c04e6ff2b008281c0fd4d31a8b274d92edf1c9dcf67c54a9278680",
            validation="b589816890ea53f3066c9298012aeb88441f53099335d5ee7e8607975a8fbb7e",
            test="e18e71b687a389ad7efcc1a0750e1fbf6c175a5a4f1497f6429ed7a33289e683",
        )
    },
    metadata={
        "words": RemoteFile(
            f"{LRC_DIRECTORY}/EVALution/EVALUTION_RELATA.txt",
            "cc8341f08df6c2c65b53e53f19859f78cf6efab945a47729c287bb09cf446c8c",
        ),
        "pairs": RemoteFile(
            f"{LRC_DIRECTORY}/EVALution/EVALUTION_RELATIONS.txt",
            "91a980e30cb725cb9249de2d7138479f81b03f9c31f9ec4039c86e0be9e5e80a",
        ),
    },
)


class Evalution(RelationBuilder):
    spec = DATASET_SPEC
