"""The interface that every vocabulary format implements."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import ClassVar, NamedTuple

from hf_lrc.errors import InputError
from hf_lrc.tables.raw_table import ReadOptions
from hf_lrc.vocabulary.edits import Edits
from hf_lrc.vocabulary.source import VocabularySource
from hf_lrc.vocabulary.types import Vocabulary

SPARQL_UPDATE_EXTENSION = ".ru"


class OptionHint(NamedTuple):
    """Command-line `arguments` that read a file correctly if `condition` holds.

    `has_evidence` is False if the content merely allows this reading, as any two columns of words allow pairs.
    """

    condition: str
    arguments: tuple[str, ...]
    has_evidence: bool = True


class VocabularyFormat(ABC):
    """Detects, reads and edits one file format. An instance is bound to one source, and `read` is called first."""

    name: ClassVar[str]  # the value of --form

    def __init__(self, source: VocabularySource) -> None:
        self.source = source

    @classmethod
    def supports(cls, source: VocabularySource) -> bool:
        """Return whether `--form` may select this class for `source`. Two classes can share a name."""
        return True

    @classmethod
    @abstractmethod
    def detect(cls, source: VocabularySource) -> bool:
        """Return whether there is positive evidence that `source` has this format."""

    @classmethod
    def suggest_options(cls, source: VocabularySource) -> Iterator[OptionHint]:
        """Yield the options under which an undetected `source` could be read in this format."""
        return iter(())

    @abstractmethod
    def read(self) -> Vocabulary:
        """Parse the source. Whatever is not used is counted in `Vocabulary.skipped` or `Vocabulary.unused`."""

    @abstractmethod
    def edit(self, vocabulary: Vocabulary, edits: Edits) -> list[bytes | None]:
        """Return the uncompressed content of each of `source.files` after `edits`, or None for an unchanged file.

        Args:
            vocabulary: The result of `read`, with its language selected.
            edits: The changes to make. All other content is preserved.

        Raises:
            InputError: If the file cannot represent an edit without losing or contradicting other content.
        """

    def export_sparql_update(self, vocabulary: Vocabulary, edits: Edits) -> str:
        """Return `edits` as a SPARQL Update request."""
        raise InputError(
            f"A {SPARQL_UPDATE_EXTENSION} output holds SPARQL Update, which applies only to RDF, but "
            f"{self.source.name} is {vocabulary.traits.description}. Choose an output of the vocabulary's own format."
        )

    def list_used_ids(self, vocabulary: Vocabulary) -> set[str]:
        """Return every identifier that occurs anywhere in the source. A new concept gets none of them."""
        return {id for concept in vocabulary.concepts.values() for id in (concept.id, *concept.parents)}

    def list_native_ids(self, vocabulary: Vocabulary) -> Iterable[str]:
        """Return the ids whose pattern a new id follows. Imported concepts are excluded where the file marks them."""
        return vocabulary.concepts

    def parse_id(self, text: str) -> str:
        """Return the id that `text`, a cell in the `id` column of a review, stands for."""
        return text

    def get_reread_options(self) -> ReadOptions:
        """Return options that read the edited file the same way, even if an edit removed the evidence for detection."""
        return replace(self.source.options, form=self.name)
