"""Map IAB Tech Lab's Ad Product Taxonomy 1.1 to version 2.0, accept some rows, and write them as SSSOM."""

import tempfile
from pathlib import Path

import hf_lrc
from hf_lrc.data.download import RemoteFile

DIRECTORY = "InteractiveAdvertisingBureau/Taxonomies/b7acdcaa30d4c389d0fe022e93865ca59a4299e6/Ad Product Taxonomies"
CHECKSUMS = {
    "1.1": "f58eaae52b15bda00bd87f9a0481b5745730816c43e862d7431d59de8b268722",
    "2.0": "cf5fafb5204e0cd0eb6803635346084ae2982fefa90b55aa9df2d697dc6404b7",
}
# This stands for the review, in which a person enters `yes` under `accept`.
ACCEPTED_LABELS = {"Bars", "Human Resources", "Telecom Services"}

source, target = (
    RemoteFile(f"{DIRECTORY}/Ad Product Taxonomy {version}.tsv", checksum).fetch()
    for version, checksum in CHECKSUMS.items()
)
rows = hf_lrc.match_vocabularies(source, target)
review = [row | {"accept": "yes"} for row in rows if row["subject_label"] in ACCEPTED_LABELS]
for row in review:
    print(row["subject_path"], row["predicate_id"], row["object_path"], row["confidence"], row["note"], sep=" | ")

with tempfile.TemporaryDirectory() as directory:
    output_path = Path(directory, "reviewed.sssom.tsv")
    hf_lrc.apply(
        source,
        review,
        output_path,
        target=target,
        source_namespace="https://example.org/products1/",
        target_namespace="https://example.org/products2/",
    )
    print(output_path.read_text(encoding="utf-8"))
