"""Synonym files in Solr or WordNet syntax."""

import itertools
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace

from hf_lrc.tables.line_editor import LineEditor
from hf_lrc.tables.text_file import is_content_line
from hf_lrc.vocabulary.edits import Edits
from hf_lrc.vocabulary.formats.base import OptionHint, VocabularyFormat
from hf_lrc.vocabulary.formats.solr_syntax import WORDNET_LINE, format_new_rules, parse_rules, rewrite_rule, split_group
from hf_lrc.vocabulary.source import VocabularySource, get_match_ratio
from hf_lrc.vocabulary.types import Location, Vocabulary

# Markup, a URL, a timestamp or a sentence.
_NOT_A_RULE = re.compile(r"[{}<]|://|\d:\d\d:\d\d|(?:[^\s,=]+ +){8}|(?:[^\s,=]+ +){4}[^\s,=]*[.!?]$")
_MAX_SAMPLE_LENGTH = 1000
_NUMERIC_FIRST_CELL = re.compile(r"\s*[\d.]+,\S")


def _list_sample_rules(source: VocabularySource) -> list[str]:
    return [line.strip() for line in source.sample_lines if is_content_line(line)]


class SolrFormat(VocabularyFormat):
    name = "solr"

    @classmethod
    def detect(cls, source: VocabularySource) -> bool:
        if not source.is_plain_text:
            return False
        lines = _list_sample_rules(source)
        if get_match_ratio(lines, lambda line: _NOT_A_RULE.search(line[:_MAX_SAMPLE_LENGTH])) > 0.3:
            return False
        if any("=>" in line or WORDNET_LINE.fullmatch(line) for line in lines):
            return True
        # A table has another delimiter in every line, or ids in its first column.
        if source.is_table or any(all(delimiter in line for line in lines) for delimiter in ";|"):
            return False
        if get_match_ratio(lines, _NUMERIC_FIRST_CELL.match) > 0.7:
            return False
        has_commas = get_match_ratio(lines, lambda line: "," in line) >= 0.5
        return has_commas and get_match_ratio(lines, re.compile("[,;|]").search) > 0.6

    @classmethod
    def suggest_options(cls, source: VocabularySource) -> Iterator[OptionHint]:
        if not source.is_plain_text and (source.extension != ".csv" or source.table.column_names):
            return
        lines = [line[:_MAX_SAMPLE_LENGTH] for line in _list_sample_rules(source)]
        if get_match_ratio(lines, re.compile(r"[;\t]|^[\d.]+,").search) > 0.7:
            return
        if get_match_ratio(lines, lambda line: "," in line and not _NOT_A_RULE.search(line)) >= 0.5:
            groups = [line.rstrip(", ").split(",") for line in lines]
            # The rows of a hierarchy repeat their top level, and those of a table of pairs have equal lengths.
            has_evidence = len({len(group) for group in groups}) > 1 and len({group[0] for group in groups}) == len(
                groups
            )
            yield OptionHint("each line is a comma-separated group of synonyms", ("--form", cls.name), has_evidence)

    def read(self) -> Vocabulary:
        lines = enumerate(self.source.file.iter_lines(), start=1)
        vocabulary = parse_rules(((Location.from_line(number), line) for number, line in lines), "Solr rules")
        if any(WORDNET_LINE.fullmatch(line) for line in _list_sample_rules(self.source)):
            vocabulary.traits = replace(vocabulary.traits, description="WordNet rules")
        return vocabulary

    def edit(self, vocabulary: Vocabulary, edits: Edits) -> list[bytes | None]:
        editor = LineEditor(self.source.file)
        synsets: dict[int, dict[int, str]] = defaultdict(dict)
        for line_number in range(1, len(editor) + 1):
            line = editor.get_text(line_number)
            if entry := WORDNET_LINE.fullmatch(line.strip()):
                synsets[int(entry[1])][line_number] = entry[2].replace("''", "'")
            else:
                editor.replace_lines(
                    line_number, [] if line_number in edits.removed_rows else rewrite_rule(line, edits)
                )
        new_lines: Iterable[str]
        if synsets:
            new_groups = [[link.source, link.target] for link in edits.new_pairs]
            new_lines = _format_synsets(new_groups + _split_synsets(editor, synsets, edits), max(synsets) + 1)
        else:
            new_lines = format_new_rules(edits)
        for line in new_lines:
            editor.insert_after(len(editor), line)
        return [editor.serialize()]


def _split_synsets(editor: LineEditor, synsets: dict[int, dict[int, str]], edits: Edits) -> list[list[str]]:
    """Reduce each synset that loses a pair to its first remaining group, and return the other groups."""
    other_groups = []
    for terms_by_line in synsets.values():
        groups = split_group(list(dict.fromkeys(terms_by_line.values())), edits.removed_pairs)
        if groups is None:
            continue
        other_groups += groups[1:]
        for line_number, term in terms_by_line.items():
            if not groups or term not in groups[0]:
                editor.replace_lines(line_number, [])
    return other_groups


def _format_synsets(groups: list[list[str]], first_id: int) -> Iterator[str]:
    for synset_id, group in zip(itertools.count(first_id), groups):
        for word_number, term in enumerate(group, start=1):
            escaped_term = term.replace("'", "''")
            yield f"s({synset_id},{word_number},'{escaped_term}',n,1,0)."
