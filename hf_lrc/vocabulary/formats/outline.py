"""Outlines: indented text, Markdown lists, and lines numbered 1, 1.1, 1.1.1."""

import re
from collections.abc import Iterator
from contextlib import suppress

from hf_lrc.errors import InputError
from hf_lrc.tables.line_editor import LineEditor
from hf_lrc.vocabulary.edits import Edits
from hf_lrc.vocabulary.formats.base import OptionHint, VocabularyFormat
from hf_lrc.vocabulary.formats.outline_editor import OutlineEditor
from hf_lrc.vocabulary.formats.outline_parser import OutlineNode, OutlineParser
from hf_lrc.vocabulary.formats.path_tree import PathEntry, build_path_vocabulary, normalize_segment
from hf_lrc.vocabulary.source import VocabularySource, get_match_ratio
from hf_lrc.vocabulary.types import Concept, FormatTraits, Location, Vocabulary, check_row_count

_CODE_SYNTAX = re.compile(r"^<.*>|(^|\s)[{}],?$|;$| = |: |\t| \| .* \|")
# Under other extensions, indentation is more likely source code or YAML.
_DETECTED_EXTENSIONS = ("", ".txt", ".text", ".md", ".markdown", ".outline")


def _parse_sample(source: VocabularySource) -> OutlineParser | None:
    """Return the parsed first lines if at least a fifth of them are nested, otherwise None."""
    if not source.is_plain_text:
        return None
    parser = OutlineParser(source)
    with suppress(InputError):  # `read` reports the error if the lines before it are an outline
        parser.parse(source.sample_lines)
    nested_nodes = [node for node in parser.nodes if node.parent is not parser.root]
    return parser if nested_nodes and len(nested_nodes) >= 0.2 * len(parser.nodes) else None


class OutlineFormat(VocabularyFormat):
    name = "outline"

    @classmethod
    def detect(cls, source: VocabularySource) -> bool:
        parser = _parse_sample(source)
        if (
            parser is None
            or source.extension not in _DETECTED_EXTENSIONS
            or any("=>" in node.name for node in parser.nodes)
        ):
            return False
        if parser.is_markdown or parser.is_numbered:
            return True
        if get_match_ratio(parser.nodes, lambda node: _CODE_SYNTAX.search(node.name)) > 0.3:
            return False
        if any(node.prefix.strip() for node in parser.nodes):
            return True
        # Single stray spaces occur in term lists, and indented lines with commas occur in synonym rules.
        has_indentation = any(node.indent > 1 for node in parser.nodes)
        return has_indentation and get_match_ratio(parser.nodes, lambda node: "," in node.name) <= 0.5

    @classmethod
    def suggest_options(cls, source: VocabularySource) -> Iterator[OptionHint]:
        parser = _parse_sample(source)
        if parser and not any(_CODE_SYNTAX.search(node.name) for node in parser.nodes):
            yield OptionHint("each line is a name, indented under its parent", ("--form", cls.name))

    def read(self) -> Vocabulary:
        check_row_count(self.source.file.iter_lines(), self.source.name)
        self._parser = OutlineParser(self.source)
        self._parser.parse(self.source.file.iter_lines())
        paths: dict[OutlineNode | None, tuple[str, ...]] = {self._parser.root: ()}
        entries = []
        for node in self._parser.nodes:
            paths[node] = (*paths[node.parent], normalize_segment(node.name))
            entries.append(PathEntry(node.line_number, paths[node], Concept("", Location.from_line(node.line_number))))
        vocabulary, _ = build_path_vocabulary(entries, FormatTraits("an outline", has_single_parent=True))
        for node, entry in zip(self._parser.nodes, entries, strict=True):
            node.id = entry.concept.id
        vocabulary.skipped["title, comment or text lines"] += self._parser.skipped_count
        return vocabulary

    def edit(self, vocabulary: Vocabulary, edits: Edits) -> list[bytes | None]:
        editor = LineEditor(self.source.file)
        OutlineEditor(self._parser, edits, editor).edit_subtree(self._parser.root)
        return [editor.serialize()]
