"""Published mappings between vocabularies. `benchmarks/match.py` and `scripts/fit_match.py` import this module."""

import csv
import io
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from xml.etree import ElementTree

import xxhash

from benchmarks.vocabulary_sampling import sample_subtrees, subset_vocabulary
from hf_lrc.curation.match.network import BROAD, EQUIVALENT, NARROW, UNMAPPED
from hf_lrc.data.download import RemoteFile
from hf_lrc.data.generation.sources import TRAINING_VOCABULARIES
from hf_lrc.vocabulary.formats.rdf.terms import RDF
from hf_lrc.vocabulary.loading import read_vocabulary
from hf_lrc.vocabulary.types import PATH_SEPARATOR, FormatTraits, Vocabulary
from scripts.pretraining.transfer_sources import load_mesh

IdPair = tuple[str, str]
Classes = frozenset[int]

ANY_MAPPING = frozenset({EQUIVALENT, BROAD, NARROW})
NOT_EQUIVALENT = frozenset({BROAD, NARROW, UNMAPPED})

_IAB = "InteractiveAdvertisingBureau/Taxonomies/b7acdcaa30d4c389d0fe022e93865ca59a4299e6/"
IAB_FILES = {
    "Ad Product 1.1": RemoteFile(
        _IAB + "Ad Product Taxonomies/Ad Product Taxonomy 1.1.tsv",
        "f58eaae52b15bda00bd87f9a0481b5745730816c43e862d7431d59de8b268722",
    ),
    "Ad Product 2.0": RemoteFile(
        _IAB + "Ad Product Taxonomies/Ad Product Taxonomy 2.0.tsv",
        "cf5fafb5204e0cd0eb6803635346084ae2982fefa90b55aa9df2d697dc6404b7",
    ),
    "Content 2.1": RemoteFile(
        _IAB + "Content Taxonomies/Content Taxonomy 2.1.tsv",
        "51d980814713700a194d60eb1fbc8beba44b357b5ee71e3c1f0a8755854a49b3",
    ),
    "Content 3.1": RemoteFile(
        _IAB + "Content Taxonomies/Content Taxonomy 3.1.tsv",
        "7212cdc496ba347a03e703b1932bdcdd4fd29089b058f4edeb4d3da1f1222ea7",
    ),
}
_IAB_PRODUCT_MAPPING = RemoteFile(
    _IAB + "Taxonomy Mappings/Ad Product 2.0 to 1.1.tsv",
    "7c3dbe41162327f0f79143dfcd37fb8b4d1a7412d97bac15735f2ecbc5506670",
)
_IAB_CONTENT_MAPPING = RemoteFile(
    "InteractiveAdvertisingBureau/Taxonomies/0fa1a8b3d7b6a94d245ee858d936dcfe021ca2c5/"
    "Taxonomy Mappings/Content 2.1 to Ad Product 2.0.tsv",
    "8775ca68eea15c75b9e8f7b0cbaf04ed7b3361324401fd54a4f446c83fc3b86a",
)
_PHENOTYPE_MAPPING = RemoteFile(
    "mapping-commons/mh_mapping_initiative/eba3043e9d735dbe90a0897f1e2c6c98dea418f8/mappings/mp_hp_mgi_all.sssom.tsv",
    "600fa359baa361d180eb73e9d96e6dff2d93745964756e046e1aed3dad81ac0b",
)
_ANATOMY = "sciknoworg/OntoAligner/65e5fe35aef7e023802d009140b3fcd612cf4a5f/assets/mouse-human"
_HUMANITIES = "FelixFrizzy/DH-benchmark/958e664cf9a326e6dae3370b725acc35675a7ee4"
_OAEI_FILE_NAMES = ("source", "target", "reference")
# The checksums of `_OAEI_FILE_NAMES`.
_ANATOMY_CHECKSUMS = (
    "379aa8678677e31f5089ea7a4706f15083506518e6f560b0fa65eec3375c3416",
    "095dc25f0c0a3ee0eb8d14fc6b5556492a10c078f75c679db94a1a6854fbfcae",
    "2ed336e9b7a44ea3491ad5c6d3f5f02350f770073e11028155f82554e259118b",
)
_HUMANITIES_CHECKSUMS = {
    "arch1_defc-pactols": (
        "372cf6087c04472d68955f1995526621233d1056b6898499f5d816feaafed895",
        "e43c0ae7c5eb265163b6f8c0c814c6e697458de74af3a581ddf396a917fdba5d",
        "0bde28d2b036ea7fc0e8d8ef3b4a43ee02ab578de559b4417178cfcf40d2e6aa",
    ),
    "arch2_idai-pactols": (
        "8c2ad9c04c5c29a098c777ad9950d16389da924a0a2b31c64cce29ccfe0f11c6",
        "32e967019770675bfce8857dbf9c3697f715709d8bbd841febd704f444d7c8e2",
        "fe987a7f602631b8d9b044f5a41aef3d71446972e765540b14181fe9812eabd7",
    ),
    "arch3_ironagedanube-pactols": (
        "25695eca4d2f4b2924ff5ba827efbf7fb1f4aa6ef6b0c2d8499f36868006988e",
        "e43c0ae7c5eb265163b6f8c0c814c6e697458de74af3a581ddf396a917fdba5d",
        "b7ce149c2da571e7ac84301b64abe7260b8cd31f011e635f0e9d4d14191b5b6b",
    ),
    "arch4_pactols-parthenos": (
        "e43c0ae7c5eb265163b6f8c0c814c6e697458de74af3a581ddf396a917fdba5d",
        "fe916d47ee663a627d8487adfb663c896404bd90123467dea846c36c4138502c",
        "baf74d5f8223b9b1b02e38f6ecba1706576c9e7ada837073982a2318e11bd0f4",
    ),
    "cult1_idai-parthenos": (
        "e270c1dcf25a39c7f0faf58df92c34f4f5b4b9780508fe71e9ddee310e699ad3",
        "024739181289f88fbba05239db12fe0e719625bf79a675b94056cb5447eacba8",
        "bedc5b63ffbc7a1616cdc1cb7be4f47e7f77b3cbc1a56ad6f204a947bce9366f",
    ),
    "cult2_oeai-parthenos": (
        "c68a021d05a5b576a74cd0b38960ec43a590f3e71f1a8ebbd9dd0e2465bd6a02",
        "394ab3748af2abaa81f3176ec7eae44cab13188b0a5ca4da87715423c5429ad2",
        "359cec0c509761e9be7282ef7fab5425120078c2c967c2d137b7bd7bc4665e9c",
    ),
    "dhcs1_dha-unesco": (
        "97bb2e172eb98479a8eac88da4e5013f7986223cd4306622533446541ea76c9b",
        "9fc2b05ff164797bffca82c5ecf934a1eb2604a77f6eb2dd37ee486052b76b7e",
        "36143e344816cae6031a3b702081a69e7b6795c6f7073b883c65d47c2bf7c6b8",
    ),
    "dhcs2_tadirah-unesco": (
        "08f9fb0e832db3c3a803ecf48652add8347f906a76ffaf4a81b72aba007c5d0b",
        "9fc2b05ff164797bffca82c5ecf934a1eb2604a77f6eb2dd37ee486052b76b7e",
        "e9f9b55ddb28a5f899ad4e5125cfad0dfe30dba31fe705094c4f203a215b9afd",
    ),
}
_PHENOTYPE_CLASSES = {"exactMatch": EQUIVALENT, "closeMatch": EQUIVALENT, "broadMatch": BROAD, "narrowMatch": NARROW}
DISEASE_SAMPLE_SIZE = 900


@dataclass
class Crosswalk:
    """Two vocabularies and their reference mappings.

    Attributes:
        links: The possible classes of each reference pair. A link without a predicate has several.
        other_classes: The possible classes of any other pair, by source id. The default is `UNMAPPED` only.
        validation_ids: The source concepts whose pairs are not used for fitting.
    """

    name: str
    source: Vocabulary
    target: Vocabulary
    links: dict[IdPair, Classes]
    other_classes: dict[str, Classes] = field(default_factory=dict)
    validation_ids: set[str] = field(default_factory=set)

    def get_classes(self, pair: IdPair) -> Classes:
        """Return the classes that the reference allows for `pair`."""
        return self.links.get(pair) or self.other_classes.get(pair[0]) or frozenset({UNMAPPED})


def _read_rows(file: RemoteFile) -> list[list[str]]:
    lines = (line for line in io.StringIO(file.read()) if not line.startswith("#"))
    return [[cell.strip() for cell in row] for row in csv.reader(lines, delimiter="\t")]


def _select_validation_ids(vocabulary: Vocabulary, depth: int) -> set[str]:
    """Select about a third of the subtrees whose roots are at `depth`, by a hash of the root's name."""
    root_names = {id: vocabulary.path(id).split(PATH_SEPARATOR)[:depth][-1] for id in vocabulary.names}
    return {id for id, name in root_names.items() if xxhash.xxh32_intdigest(name.encode()) % 3 == 0}


def _build_iab_crosswalk(name: str, source: Vocabulary, target: Vocabulary, pairs: list[IdPair]) -> Crosswalk:
    """IAB's links have no predicates. A source concept without a link may still have a broader or narrower target."""
    links = {pair: ANY_MAPPING for pair in pairs if pair[0] in source.names and pair[1] in target.names}
    unlinked_ids = source.names.keys() - {source_id for source_id, _ in links}
    other_classes = dict.fromkeys(unlinked_ids, NOT_EQUIVALENT)
    return Crosswalk(name, source, target, links, other_classes, _select_validation_ids(source, depth=1))


def load_iab_content_crosswalk() -> Crosswalk:
    """Load IAB's mapping from Content 2.1 to Ad Product 2.0."""
    source, target = (read_vocabulary(IAB_FILES[name].fetch()) for name in ("Content 2.1", "Ad Product 2.0"))
    pairs = [(row[0], row[8]) for row in _read_rows(_IAB_CONTENT_MAPPING) if len(row) > 8]
    return _build_iab_crosswalk("IAB Content 2.1 to Ad Product 2.0", source, target, pairs)


def load_iab_product_crosswalk() -> Crosswalk:
    """Load IAB's mapping from Ad Product 2.0 to 1.1. It has draft ids, so the source is read from its tiers."""
    pairs = [(PATH_SEPARATOR.join(filter(None, row[3:6])), row[6]) for row in _read_rows(_IAB_PRODUCT_MAPPING)[2:]]
    source = read_vocabulary([path for path, _ in pairs if path])
    target = read_vocabulary(IAB_FILES["Ad Product 1.1"].fetch())
    return _build_iab_crosswalk("IAB Ad Product 2.0 to 1.1", source, target, pairs)


def load_iab_version_crosswalk() -> Crosswalk:
    """Load Content 2.1 and 3.1 as paths without ids. The ids that they share are the reference."""
    old, new = (read_vocabulary(IAB_FILES[name].fetch()) for name in ("Content 2.1", "Content 3.1"))
    source, target = (read_vocabulary(list(map(version.path, version.names))) for version in (old, new))
    links = {(old.path(id), new.path(id)): frozenset({EQUIVALENT}) for id in old.names if id in new.names}
    other_classes = dict.fromkeys(source.names, NOT_EQUIVALENT)
    return Crosswalk("IAB Content 2.1 to 3.1, without ids", source, target, links, other_classes, set(source.names))


def load_disease_crosswalk() -> Crosswalk:
    """Load a sample of the Disease Ontology, and the part of MeSH around its cross-references."""
    file = TRAINING_VOCABULARIES["diseases"]["en"]
    source = sample_subtrees(read_vocabulary(file.fetch(), language="en"), DISEASE_SAMPLE_SIZE)
    mesh = load_mesh()
    pairs = []
    for stanza in file.read().split("[Term]\nid: ")[1:]:
        pairs += [(stanza.split()[0], id) for id in re.findall(r"(?m)^xref: MESH:(\w+)", stanza) if id in mesh.names]
    source_counts, target_counts = (Counter(ids) for ids in zip(*pairs, strict=True))
    links = {}
    target_ids = set()
    for source_id, target_id in pairs:
        if source_id in source.names:
            is_one_to_one = source_counts[source_id] == target_counts[target_id] == 1
            links[source_id, target_id] = frozenset({EQUIVALENT}) if is_one_to_one else ANY_MAPPING
            target_ids |= {target_id, *mesh.hierarchy.get_ancestors(target_id), *mesh.hierarchy.children[target_id][:5]}
    other_classes = dict.fromkeys(source.names, NOT_EQUIVALENT)
    validation_ids = {id for id in source.names if xxhash.xxh32_intdigest(id.encode()) % 3 == 0}
    target = subset_vocabulary(mesh, target_ids)
    return Crosswalk("Disease Ontology to MeSH", source, target, links, other_classes, validation_ids)


def load_fitting_crosswalks() -> list[Crosswalk]:
    """Load the crosswalks that weights may be fitted on, except for their `validation_ids`."""
    return [load_iab_content_crosswalk(), load_iab_product_crosswalk(), load_disease_crosswalk()]


def _load_oaei_crosswalk(name: str, directory: str, extension: str, checksums: tuple[str, ...]) -> Crosswalk:
    source_path, target_path, reference_path = (
        RemoteFile(f"{directory}/{file_name}{extension}", checksum).fetch()
        for file_name, checksum in zip(_OAEI_FILE_NAMES, checksums, strict=True)
    )
    links = {}
    for cell in ElementTree.parse(reference_path).iter():
        if cell.tag.endswith("}Cell"):
            ids = {child.tag.rpartition("}")[2]: child.get(f"{{{RDF}}}resource", "") for child in cell}
            links[ids["entity1"], ids["entity2"]] = frozenset({EQUIVALENT})
    return Crosswalk(name, read_vocabulary(source_path), read_vocabulary(target_path), links)


def load_anatomy_crosswalk() -> Crosswalk:
    """Load OAEI's Anatomy track."""
    return _load_oaei_crosswalk("OAEI Anatomy", _ANATOMY, ".xml", _ANATOMY_CHECKSUMS)


def iter_humanities_crosswalks() -> Iterator[Crosswalk]:
    """Yield the eight cases of OAEI's Digital Humanities track."""
    for name, checksums in _HUMANITIES_CHECKSUMS.items():
        yield _load_oaei_crosswalk(name, f"{_HUMANITIES}/{name}", ".rdf", checksums)


def load_phenotype_crosswalk() -> Crosswalk:
    """Load MGI's mappings from mouse to human phenotypes. Each vocabulary is the flat list of its mapped labels."""
    header, *rows = _read_rows(_PHENOTYPE_MAPPING)
    source, target = (Vocabulary(FormatTraits("a flat list"), language="en") for _ in range(2))
    links = defaultdict(frozenset)
    for row in rows:
        cells = dict(zip(header, row, strict=False))
        mapping_class = _PHENOTYPE_CLASSES.get(cells.get("predicate_id", "").removeprefix("skos:"))
        if mapping_class is not None:
            source.get_or_add_concept(cells["subject_id"]).add_label(cells["subject_label"])
            target.get_or_add_concept(cells["object_id"]).add_label(cells["object_label"])
            links[cells["subject_id"], cells["object_id"]] |= {mapping_class}
    return Crosswalk("Mouse to human phenotypes", source, target, dict(links))
