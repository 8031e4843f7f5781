"""The `audit` function: lists the certain findings, then the links by descending error probability."""

import logging
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

from hf_lrc.curation.audit.checks import StructuralChecker, format_cycle
from hf_lrc.curation.audit.findings import (
    FINDINGS,
    MIN_REPORTED_PROBABILITY,
    WARNING_FINDINGS,
    Finding,
    make_convention_finding,
)
from hf_lrc.curation.concept_lookup import REMOVE, ConceptLookup
from hf_lrc.curation.review_output import ReviewedInput, ReviewOutput
from hf_lrc.tables.raw_table import ReadKeywords, ReadOptions
from hf_lrc.utils.runtime_options import DeviceName, apply_runtime_options
from hf_lrc.vocabulary.loading import check_relation_name, load_vocabulary
from hf_lrc.vocabulary.source import VocabularyInput, list_input_files
from hf_lrc.vocabulary.types import Link, Vocabulary

if TYPE_CHECKING:
    from hf_lrc.curation.audit.vocabulary_scorer import VocabularyScorer
    from hf_lrc.retrieval.sentence_encoder import EncoderSource

log = logging.getLogger(__name__)

COLUMNS = (
    *("source", "target", "stated", "label", "doubt", "where", "note"),
    *("finding", "suggestion", "accept", "path", "source_id", "target_id"),
)
# A warning with more cases than this gets MIN_REPORTED_PROBABILITY, so that it does not fill the first page.
_MAX_TOP_RANKED_WARNINGS = 5
# A warning on this fraction of the concepts is a convention of the vocabulary, and is reported once.
_MIN_CONVENTION_RATIO = 0.03
_MAX_LOGGED_CYCLES = 20


@apply_runtime_options
def audit(
    path: "VocabularyInput | Vocabulary",
    output: str | os.PathLike[str] | None = None,
    *,
    overwrite: bool = False,
    model: object = None,
    encoder: "EncoderSource | None" = None,
    language: str | None = None,
    stated: str | None = None,
    certain_only: bool = False,
    list_all: bool = False,
    device: "DeviceName | None" = None,
    cache: bool = True,
    **read_options: Unpack[ReadKeywords],
) -> list[dict[str, Any]]:
    """Find the errors in a vocabulary.

    Args:
        path: A file, a directory of RDF files, a data frame, or a list of (child, parent) pairs or of paths.
        output: A table to write the rows to, or an `.html` file for the review page. `-` is stdout.
        overwrite: Replace `output` even if it is not an unchanged output of `audit`.
        model: The relation model. By default the pretrained one for the language.
        encoder: The directory or Hub id of a sentence encoder, instead of the default one.
        language: The language of the labels to audit.
        stated: The relation of every row in a table with no label column, such as `broader` or `synonym`.
        certain_only: Report only the findings that need no model, and load none.
        list_all: List each case of a finding that the vocabulary has throughout.
        device: The device to load models on, such as `cpu`, `cuda:1` or `mps`. By default a GPU if there is one.
        cache: Read and write the disk cache of embeddings and predictions.
        **read_options: How to read a file. See `ReadOptions`.

    Returns:
        A dict with the keys `COLUMNS` for each link and each other finding, by descending severity.

    Raises:
        InputError: If the vocabulary cannot be read, or `output` cannot be replaced.
        ModelError: If a model cannot be loaded.

    Example:
        >>> rows = audit([("saw", "tool"), ("tool", "saw")], certain_only=True)
        >>> rows[0]["finding"]
        'cycle'
    """
    if certain_only or model is None:  # a custom model's labels are checked once it is loaded
        check_relation_name(stated)
    input_paths = list_input_files(path)
    if not certain_only:
        input_paths += _list_model_files(model, encoder)
    review_output = ReviewOutput("audit", output, overwrite, reads=input_paths)
    options = ReadOptions(**read_options)
    vocabulary = load_vocabulary(path, options, language, stated)
    scorer = None
    if not certain_only:
        review_output.check_row_count(len(vocabulary.links))
        scorer = _load_scorer(vocabulary, model, encoder)
    rows = build_audit_rows(vocabulary, scorer, list_all)
    review_output.write_rows(COLUMNS, rows, [ReviewedInput(vocabulary, path, options, language, stated)])
    return rows


def _list_model_files(model: object, encoder: "EncoderSource | None") -> list[Path]:
    """The import is local, so that `certain_only` does not import PyTorch."""
    from hf_lrc.model.loading import list_local_model_files

    return [*list_local_model_files(model), *list_local_model_files(encoder)]


def _load_scorer(vocabulary: Vocabulary, model: object, encoder: "EncoderSource | None") -> "VocabularyScorer":
    """The imports are local, so that `certain_only` does not import PyTorch."""
    from hf_lrc.curation.audit.vocabulary_scorer import VocabularyScorer
    from hf_lrc.inference.model_selection import load_predictor_for_language

    predictor = load_predictor_for_language(model, vocabulary.list_terms(), vocabulary.language, encoder)
    return VocabularyScorer(vocabulary, predictor, encoder)


def build_audit_rows(
    vocabulary: Vocabulary, scorer: "VocabularyScorer | None", list_all: bool = False
) -> list[dict[str, Any]]:
    """Return the rows of `audit`. Without `scorer`, they hold only the certain findings."""
    lookup = ConceptLookup(vocabulary)
    findings = list(
        _collapse_repeated_warnings(StructuralChecker(lookup).iter_findings(), len(vocabulary.names), list_all)
    )
    for cycle in vocabulary.hierarchy.cycles[:_MAX_LOGGED_CYCLES]:
        log.warning("The hierarchy has a cycle: %s.", format_cycle(vocabulary, cycle))
    if scorer:
        from hf_lrc.curation.audit.scoring import add_parent_suggestions, score_links

        predicted_findings = list(score_links(scorer, lookup, list_all))
        if unscored_count := sum(
            finding.error_probability is None and not finding.kind for finding in predicted_findings
        ):
            log.warning("%d of %d links could not be scored. They come last.", unscored_count, len(vocabulary.links))
        findings = add_parent_suggestions(findings, scorer, lookup) + predicted_findings
    findings_by_link = defaultdict(list)
    for finding in findings:
        findings_by_link[finding.link].append(finding)
    return [_merge_findings(group, vocabulary) for group in sorted(findings_by_link.values(), key=_get_sort_key)]


def _collapse_repeated_warnings(findings: Iterable[Finding], concept_count: int, list_all: bool) -> Iterator[Finding]:
    findings_by_kind = defaultdict(list)
    for finding in findings:
        findings_by_kind[finding.kind].append(finding)
    for kind in sorted(findings_by_kind, key=FINDINGS.index):
        cases = findings_by_kind[kind]
        if kind not in WARNING_FINDINGS or len(cases) <= _MAX_TOP_RANKED_WARNINGS:
            yield from cases
        elif list_all or len(cases) < _MIN_CONVENTION_RATIO * concept_count:
            yield from (case._replace(error_probability=MIN_REPORTED_PROBABILITY) for case in cases)
        else:
            example = f"{cases[0].link.source}: {cases[0].note}"
            note = f"{len(cases):,} cases, assumed to be intended (--list-all lists them). {example}"
            yield make_convention_finding(kind, note)


def _get_sort_key(findings: list[Finding]) -> tuple[float, int, float]:
    """Sort by error probability, then by severity. Within a cycle, the link that the model doubts most is first."""
    probabilities = [finding.error_probability for finding in findings if finding.error_probability is not None] or [
        -1.0
    ]
    severity = FINDINGS.index(findings[0].kind) if findings[0].kind else len(FINDINGS)
    return -max(probabilities), severity, -probabilities[-1]


def _merge_findings(findings: list[Finding], vocabulary: Vocabulary) -> dict[str, Any]:
    """Merge the findings for one link into a row: by descending probability, and `remove` after other suggestions."""
    link = findings[0].link
    findings = sorted(
        findings, key=lambda finding: (-(finding.error_probability or 0), finding.suggestion in ("", REMOVE))
    )
    probability = findings[0].error_probability
    reported = [finding for finding in findings if finding.kind] or findings
    if probability == 1 and findings[0].suggestion:  # predictions would only obscure a certain fix
        reported = [finding for finding in reported if finding.error_probability == 1]
    return {
        "source": link.source,
        "target": link.target,
        "stated": link.relation,
        "label": next((finding.predicted_label for finding in findings if finding.predicted_label), None),
        "doubt": None if probability is None else max(round(probability, 4), 0.0001),
        "where": link.location.text,
        "note": "; ".join(dict.fromkeys(finding.note for finding in reported if finding.note)),
        "finding": ", ".join(dict.fromkeys(finding.kind for finding in reported)),
        "suggestion": next((finding.suggestion for finding in findings if finding.suggestion), ""),
        "accept": "",
        "path": _format_link_path(link, vocabulary),
        "source_id": link.source_id or "",
        "target_id": link.target_id or "",
    }


def _format_link_path(link: Link, vocabulary: Vocabulary) -> str:
    """Return the path of the source concept, through `link` if it has several parents."""
    if link.relation == "broader" and link.target_id in vocabulary.names and link.target_id != link.source_id:
        return f"{vocabulary.path(link.target_id)} > {link.source}"
    return vocabulary.path(link.source_id) if link.source_id in vocabulary.names else ""
