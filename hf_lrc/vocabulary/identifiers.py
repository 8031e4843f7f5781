"""Generation of ids for new concepts, following the vocabulary's own scheme."""

import re
import uuid
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from itertools import count

from hf_lrc.errors import InputError
from hf_lrc.vocabulary.types import PATH_SEPARATOR, Vocabulary

_UUID = re.compile(r"(.*?)([0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})", re.IGNORECASE)
_NUMBERED_ID = re.compile(r"(.*?)(\d{1,18})")
_NAMED_ID = re.compile(r"(.*[#/:]|)([^#/:]*)")
# A registry assigns these: DOIs, handles, ARKs and Wikidata items.
_REGISTERED_ID = re.compile(r"doi\.org/|^(doi:)?10\.\d{4,}/|hdl\.handle\.net/|ark:/?\d|wikidata\.org/")
# A second namespace is the vocabulary's own if it has this many concepts and this fraction of all concepts.
_MIN_NAMESPACE_SIZE, _MIN_NAMESPACE_RATIO = 5, 0.1
_MIN_CODE_RATIO = 0.8

_SLUG_STYLES: tuple[Callable[[list[str]], str], ...] = (
    lambda words: "-".join(words).lower(),
    lambda words: "_".join(words).lower(),
    lambda words: "".join(word[:1].upper() + word[1:] for word in words),
    lambda words: words[0].lower() + "".join(word[:1].upper() + word[1:] for word in words[1:]),
    lambda words: "_".join(words),
    lambda words: "_".join(words).upper(),
)


def _split_words(label: str) -> list[str]:
    return re.findall(r"[^\W_]+", label) or ["concept"]


def _build_id_error(reason: str) -> InputError:
    return InputError(
        f"{reason[0].lower()}{reason[1:]} Add a column named `id` to the review, and enter the new concept's id there."
    )


class CodeGenerator:
    """Generates hierarchical codes, which extend the parent's code: 1.3 under 1, or 113 under 11."""

    def __init__(self, vocabulary: Vocabulary, used_ids: set[str]) -> None:
        self._used_ids = used_ids
        # The separator, the number of digits and the terminator of a code's last segment, by depth and by parent.
        self._styles_by_depth: dict[int, tuple[str, int, str]] = {}
        self._styles_by_parent: dict[str, tuple[str, int, str]] = {}
        self._max_numbers: Counter[str] = Counter()
        link_count = code_count = 0
        for id, parents in vocabulary.hierarchy.parents.items():
            parent = parents[0] if parents else ""
            link_count += bool(parent)
            stem = parent.rstrip(".")
            if id.startswith(stem) and (match := re.fullmatch(r"([-./_: ]?)(\d{1,9})(\.?)", id[len(stem) :])):
                code_count += bool(parent)
                width = len(match[2]) if match[2].startswith("0") or not match[1] and parent else 1
                style = self._styles_by_parent[parent] = match[1], width, match[3]
                self._styles_by_depth.setdefault(len(vocabulary.hierarchy.get_path(id)), style)
                self._max_numbers[parent] = max(self._max_numbers[parent], int(match[2]))
        self.is_applicable = code_count >= _MIN_CODE_RATIO * link_count > 0

    def generate_code(self, parent_code: str, depth: int) -> str:
        """Return an unused code after the last child of `parent_code`, which is "" at the top level."""
        depths = [known for known in self._styles_by_depth if (known > 1) == (depth > 1)]
        if not depths:
            raise _build_id_error("The next code cannot be inferred from the vocabulary's codes.")
        nearest_depth = min(depths, key=lambda known: abs(known - depth))
        separator, width, terminator = self._styles_by_parent.get(parent_code, self._styles_by_depth[nearest_depth])
        while True:
            self._max_numbers[parent_code] += 1
            digits = str(self._max_numbers[parent_code]).zfill(width)
            if parent_code and not separator and len(digits) > width:
                raise _build_id_error(f"No {width}-digit code is left after the last child of {parent_code}.")
            if (code := parent_code.rstrip(".") + separator + digits + terminator) not in self._used_ids:
                self._used_ids.add(code)
                return code


class IdGenerator:
    """Generates ids that occur nowhere in the file.

    Args:
        vocabulary: The vocabulary before the edits.
        used_ids: Every identifier in the file. Generated ids are added to it.
        native_ids: The ids of the vocabulary's own concepts, as opposed to imported ones.
    """

    def __init__(self, vocabulary: Vocabulary, used_ids: set[str], native_ids: Iterable[str]) -> None:
        self._vocabulary, self._used_ids = vocabulary, used_ids
        self._code_generator = CodeGenerator(vocabulary, used_ids)
        self._namespaces = {id: self._get_namespace(id) for id in native_ids}
        self._namespace_sizes = Counter(self._namespaces.values())
        self._scheme_namespaces: dict[tuple[str, ...], Counter[tuple[str, str]]] = defaultdict(Counter)
        for id, namespace in self._namespaces.items():
            self._scheme_namespaces[vocabulary.concepts[id].schemes][namespace] += 1
        self._max_numbers: dict[str, tuple[int, int]] = {}
        for id in used_ids:
            self._record_number(id)
        self._slug_styles: dict[str, Callable[[list[str]], str]] = {}
        self._new_concepts: dict[str, tuple[tuple[str, str], int]] = {}

    def _get_namespace(self, id: str) -> tuple[str, str]:
        """Return the kind of `id` and its prefix."""
        names = self._vocabulary.names
        if id in names and id.rpartition(PATH_SEPARATOR)[2] == names[id] and self._vocabulary.traits.has_single_parent:
            return "path", ""
        if _REGISTERED_ID.search(id):
            return "registered", ""
        if match := _UUID.fullmatch(id):
            return "upper-case uuid" if match[2].isupper() else "uuid", match[1]
        prefix, local_name = (_NAMED_ID.findall(id) or [("", id)])[0]
        if "".join(_split_words(local_name)).lower() == "".join(_split_words(names.get(id, ""))).lower():
            return "slug", prefix
        match = _NUMBERED_ID.fullmatch(id)
        return ("number", match[1]) if match else ("unknown", prefix)

    def generate_id(self, label: str, parent: str) -> str:
        """Return an id for a new concept with `label` under `parent`, which may be a new concept too.

        Raises:
            InputError: If the ids follow no scheme that can be continued.
        """
        namespace, depth = self._describe_child(parent)
        id = self._generate_in_namespace(namespace, label, parent, depth)
        self._register_id(id, parent)
        return id

    def reserve_id(self, id: str, parent: str) -> None:
        """Register an id that the user chose. Raise `InputError` if it is in use, or the vocabulary has no ids."""
        if self._describe_child(parent)[0][0] == "path":
            raise InputError(f"the vocabulary has no ids, but `id` is {id!r:.80}. Clear that cell.")
        if id in self._used_ids:
            raise InputError(f"the id {id!r:.80} is already used in the file or in this review. Choose another.")
        self._register_id(id, parent)

    def _register_id(self, id: str, parent: str) -> None:
        self._used_ids.add(id)
        self._record_number(id)
        self._new_concepts[id] = self._describe_child(parent)

    def _record_number(self, id: str) -> None:
        if match := _NUMBERED_ID.fullmatch(id):
            max_number, width = self._max_numbers.get(match[1], (0, 1))
            padded_width = len(match[2]) if match[2].startswith("0") else 1
            self._max_numbers[match[1]] = max(max_number, int(match[2])), max(width, padded_width)

    def _describe_child(self, parent: str) -> tuple[tuple[str, str], int]:
        """Return the namespace and the depth of a new child of `parent`."""
        if parent in self._new_concepts:
            namespace, parent_depth = self._new_concepts[parent]
            return namespace, parent_depth + 1
        return self._select_namespace(parent), len(self._vocabulary.hierarchy.get_path(parent)) + 1

    def _select_namespace(self, parent: str) -> tuple[str, str]:
        """Use the parent's namespace if it is a large one, otherwise the most common one in the parent's scheme."""
        concept = self._vocabulary.concepts.get(parent)
        sizes = self._scheme_namespaces.get(concept.schemes if concept else ()) or self._namespace_sizes
        namespace = self._namespaces.get(parent, ("unknown", ""))
        if namespace[0] != "unknown" and sizes[namespace] >= max(
            _MIN_NAMESPACE_SIZE, _MIN_NAMESPACE_RATIO * sizes.total()
        ):
            return namespace
        namespace = max(sizes, key=lambda candidate: (sizes[candidate], candidate == namespace), default=namespace)
        if namespace[0] == "unknown" and sizes["slug", namespace[1]] >= 0.5 * sizes[namespace] > 0:
            return "slug", namespace[1]
        # Random ids also end in digits, but each has a prefix of its own.
        return namespace if sizes[namespace] >= 0.2 * sizes.total() else ("unknown", "")

    def _generate_in_namespace(self, namespace: tuple[str, str], label: str, parent: str, depth: int) -> str:
        kind, prefix = namespace
        if kind == "path":
            return f"{parent}{PATH_SEPARATOR}{label}"
        if kind == "registered":
            raise _build_id_error(f"The vocabulary's ids, such as {parent}, are assigned by a registry.")
        if self._code_generator.is_applicable:
            return self._code_generator.generate_code(parent, depth)
        if kind.endswith("uuid"):
            return prefix + (str(uuid.uuid4()) if kind == "uuid" else str(uuid.uuid4()).upper())
        if kind == "number":
            max_number, width = self._max_numbers[prefix]
            return prefix + str(max_number + 1).zfill(width)
        if kind == "slug":
            slug = prefix + self._get_slug_style(prefix)(_split_words(label))
            return next(
                id for number in count(1) if (id := f"{slug}-{number}" if number > 1 else slug) not in self._used_ids
            )
        raise _build_id_error(f"The vocabulary's ids, such as {parent}, follow no scheme that can be continued.")

    def _get_slug_style(self, prefix: str) -> Callable[[list[str]], str]:
        if prefix not in self._slug_styles:
            names = [(id, _split_words(name)) for id, name in self._vocabulary.names.items() if id.startswith(prefix)]
            self._slug_styles[prefix] = max(
                _SLUG_STYLES, key=lambda style: sum(id == prefix + style(words) for id, words in names)
            )
        return self._slug_styles[prefix]
