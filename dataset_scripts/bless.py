"""The loading script of the BLESS benchmark: `load_dataset("hf_lrc/bless")`."""

from hf_lrc.data.builder import DatasetSpec, RelationBuilder, list_lrc_files

DATASET_SPEC = DatasetSpec(
    title="BLESS",
    authors="Baroni and Lenci",
    license="CC BY-SA 3.0",
    citation="Baroni and Lenci (2011). How we BLESSed distributional semantic evaluation.",
    known_issues=(
        '74 test pairs also occur in train. The words "null" and "none" occur as terms. `mero` means that the'
        " target is part of the source."
    ),
    labels={
        "attri": "attribute",
        "coord": "co-hyponym",
        "event": "event",
        "hyper": "hypernym",
        "mero": "meronym",
        "random": "unrelated",
    },
    files={
        "default": list_lrc_files(
            "BLESS",
            train="b263f0e9e149d46e9041c58d05450888b310ae53c74d8b7c7ae6560d976c63b5",
            validation="0dc10e33b07b68df6f6417c9b0cf6bc6e0cdb3a8dc2eb0f6c8e33063a8ca87e7",
            test="d0aa1bc1a5f011bd33d8602427365c77d8654fc3cf7c83ca7bf5d9f6b61a0c11",
        )
    },
)


class Bless(RelationBuilder):
    spec = DATASET_SPEC
