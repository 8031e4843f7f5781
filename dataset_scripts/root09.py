"""The loading script of the ROOT09 benchmark: `load_dataset("hf_lrc/root09")`."""

from hf_lrc.data.builder import DatasetSpec, RelationBuilder, list_lrc_files

DATASET_SPEC = DatasetSpec(
    title="ROOT09",
    authors="Santus, Lenci, Chiu, Lu and Huang",
    license="none stated",
    citation=(
        "Santus, Lenci, Chiu, Lu and Huang (2016). Nine Features in a Random Forest to Learn Taxonomical "
        "Semantic Relations."
    ),
    known_issues="29 test pairs also occur in train.",
    labels={"COORD": "co-hyponym", "HYPER": "hypernym", "RANDOM": "unrelated"},
    files={
        "default": list_lrc_files(
            "ROOT09",
            train="a6ef6425da3ae382c4e627effe90209af4dff73d51e959831d4e1d0f974ddf75",
            validation="859c24559045d5519336410fccc90534fa78d8566126fecc970cc64569c8a485",
            test="ac90719e645eb180415ecca22ca0c772d076f738bfef47971345ea914c6238c5",
        )
    },
)


class Root09(RelationBuilder):
    spec = DATASET_SPEC
