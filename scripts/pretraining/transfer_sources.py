"""The vocabularies that the transfer pairs are sampled from: those of `hf_lrc/broad`, WiKC and MeSH."""

import csv
import html
import re
from collections.abc import Iterator
from typing import NamedTuple

from hf_lrc.data.download import RemoteFile
from hf_lrc.data.generation.broad_pairs import load_training_vocabulary
from hf_lrc.data.generation.wordnet_vocabulary import build_noun_vocabulary
from hf_lrc.data.wordnet import SenseWeights, load_wordnet
from hf_lrc.vocabulary.types import FormatTraits, Vocabulary

_WIKC_DIRECTORY = "peng-yiwen/WiKC/c63dc16ccee89377fab1496f9309a963fec6754a/data"
_WIKC_LINKS = RemoteFile(
    f"{_WIKC_DIRECTORY}/wikc.tsv", "b335218500336f82ddfe4db2e1650eba7d3105d6010f16fb126adec88666a185"
)
_WIKC_LABELS = RemoteFile(
    f"{_WIKC_DIRECTORY}/wikc.html", "c265edf13d40067db796b80a2263ae0789117a460a32afffcf830a2dc3eb7a5f"
)
_MESH = RemoteFile(
    "dhimmel/mesh/9e16dfdca6c6d32cf8d1dcb4149c86be58a1a029/data/tree-numbers.tsv",
    "b54bbacaf2a4bc95b04040a7a89fca06c62c1bfe577957bdf90edcc90e5e6c4d",
)
# The number of anchor terms from each vocabulary of `hf_lrc/broad`.
_ANCHOR_COUNTS = {
    "shopify": 3800,
    "gemet": 2800,
    "iptc": 700,
    "envo": 1500,
    "diseases": 500,
    "symptoms": 200,
    "plants": 300,
    "physh": 1800,
    "d3fend": 900,
}


class TransferSource(NamedTuple):
    """A vocabulary to sample `anchor_count` concepts from, each of which gives several pairs.

    Attributes:
        has_topical_links: Whether a parent is often only the topic of its child.
    """

    vocabulary: Vocabulary
    anchor_count: int
    has_topical_links: bool = False


def iter_transfer_sources() -> Iterator[TransferSource]:
    """Load and yield each source."""
    yield TransferSource(_load_wordnet_nouns(), 12_000)
    yield TransferSource(load_wikc(), 6000)
    yield TransferSource(load_mesh(), 2500, has_topical_links=True)
    for name, anchor_count in _ANCHOR_COUNTS.items():
        yield TransferSource(load_training_vocabulary(name), anchor_count, has_topical_links=name == "physh")


def _load_wordnet_nouns() -> Vocabulary:
    sense_weights = SenseWeights(load_wordnet())
    categories = {synset.lexname().removeprefix("noun.") for synset in sense_weights.synsets if synset.pos() == "n"}
    return build_noun_vocabulary(sense_weights, categories)


def load_wikc() -> Vocabulary:
    """Load WiKC, a cleaned taxonomy of Wikidata's classes."""
    vocabulary = Vocabulary(FormatTraits("WiKC"), language="en")
    for label, item_id in dict.fromkeys(re.findall(r"</span>([^<]+)\((Q\d+)\)<", _WIKC_LABELS.read())):
        vocabulary.get_or_add_concept(f"wd:{item_id}").add_label(html.unescape(label), "en")
    for child_id, parent_id in csv.reader(_WIKC_LINKS.read().splitlines(), delimiter="\t"):
        vocabulary.get_or_add_concept(child_id).parents[parent_id] = "broader"
    return vocabulary


def load_mesh() -> Vocabulary:
    """Load the descriptors of the Medical Subject Headings."""
    rows = list(csv.DictReader(_MESH.read().splitlines(), delimiter="\t"))
    id_by_tree_number = {row["mesh_tree_number"]: row["mesh_id"] for row in rows}
    vocabulary = Vocabulary(FormatTraits("MeSH"), language="en")
    for row in rows:
        concept = vocabulary.get_or_add_concept(row["mesh_id"])
        concept.add_label(restore_word_order(row["mesh_name"]), "en")
        if parent_id := id_by_tree_number.get(row["mesh_tree_number"].rpartition(".")[0]):
            concept.parents[parent_id] = "broader"
    return vocabulary


def restore_word_order(heading: str) -> str:
    """Turn "Abdomen, Acute" into "Acute Abdomen". An enumeration, such as "Peptides, and Proteins", is unchanged."""
    return heading if ", and " in heading else " ".join(reversed(heading.split(", ")))
