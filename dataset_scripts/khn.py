"""The loading script of the K&H+N benchmark: `load_dataset("hf_lrc/khn")`."""

from hf_lrc.data.builder import DatasetSpec, RelationBuilder, list_lrc_files

DATASET_SPEC = DatasetSpec(
    title="K&H+N",
    authors="Necsulescu, Mendes, Jurgens, Bel and Navigli",
    license="none stated",
    citation=(
        "Necsulescu, Mendes, Jurgens, Bel and Navigli (2015). Reading Between the Lines: Overcoming Data "
        "Sparsity for Accurate Classification of Lexical Relationships."
    ),
    known_issues=(
        '10 test pairs also occur in train, and 4,440 occur there reversed. The word "nan" occurs as a term. '
        "`hypo` means that the source is a kind of the target, and `mero` that the target is part of the "
        "source."
    ),
    labels={"false": "unrelated", "hypo": "hypernym", "mero": "meronym", "sibl": "co-hyponym"},
    files={
        "default": list_lrc_files(
            "K_H+N",
            train="b46aa5907400541b023227c51e82c135113e466da6fe853b5a71c3844ed2f01b",
            validation="9407a475ef312487493d88b0d2b53f60d7335cc5baa0f183e09c8909761f418b",
            test="81dde29d83cd46dc96881200786b89555ee87e57122dc5aef11435a9f6420eb7",
        )
    },
)


class Khn(RelationBuilder):
    spec = DATASET_SPEC
