"""Turns a term list into the rows of a hierarchy: merges synonyms, predicts parents, and writes notes for review."""

from collections.abc import Sequence

from hf_lrc.curation.build.decoding import ParentChoice
from hf_lrc.curation.build.parent_ranking import predict_parents
from hf_lrc.curation.build.synonyms import Merge, SynonymPair, merge_synonyms, score_synonym_pairs
from hf_lrc.inference.predictor import Predictor
from hf_lrc.retrieval.sentence_encoder import SentenceEncoder
from hf_lrc.tables.term_table import Term
from hf_lrc.vocabulary.term_rows import TermRow

ROOT_NOTE = "the root"
# A second parent or a possible synonym is noted if it has at least this probability.
_MIN_NOTED_PROBABILITY = 0.2


def predict_rows(
    terms: Sequence[Term], has_root: bool, predictor: Predictor, encoder: SentenceEncoder, language: str
) -> list[TermRow]:
    """Return a row without a path for each of at least two distinct, valid `terms`. Any root must be the first."""
    texts = [term.text for term in terms]
    synonym_pairs = score_synonym_pairs(texts, predictor, encoder, language)
    merges = merge_synonyms(synonym_pairs)
    concepts = {index: term for index, term in enumerate(terms) if index not in merges}
    rows = []
    for index, (preferred_index, probability) in merges.items():
        text, definition, _ = terms[index]
        rows.append(
            TermRow(text, score=round(probability, 4), synonym_of=texts[preferred_index], definition=definition)
        )
        if not concepts[preferred_index].definition:
            concepts[preferred_index] = Term(texts[preferred_index], definition)

    concept_texts = [concept.text for concept in concepts.values()]
    choices = predict_parents(list(concepts.values()), 0 if has_root else None, predictor, encoder, language)
    synonym_notes = _format_synonym_notes(texts, synonym_pairs, merges)
    for index, choice in zip(concepts, choices, strict=True):
        notes = [_format_parent_note(concept_texts, choice), synonym_notes.get(index)]
        note = ROOT_NOTE if has_root and index == 0 else "; ".join(filter(None, notes))
        parent = "" if choice.parent_index is None else concept_texts[choice.parent_index]
        rows.append(TermRow(texts[index], parent, round(choice.probability, 4), "", "", terms[index].definition, note))
    return rows


def _format_parent_note(texts: Sequence[str], choice: ParentChoice) -> str:
    if choice.alternative_index is None or choice.alternative_probability < _MIN_NOTED_PROBABILITY:
        return ""
    return f"may be under {texts[choice.alternative_index]} ({choice.alternative_probability:.2f})"


def _format_synonym_notes(
    texts: Sequence[str], pairs: Sequence[SynonymPair], merges: dict[int, Merge]
) -> dict[int, str]:
    """Return a note for the second term of each of the sorted `pairs` that was too improbable to merge."""
    notes: dict[int, str] = {}
    for first_index, second_index, probability, _ in pairs:
        if probability >= _MIN_NOTED_PROBABILITY and first_index not in merges and second_index not in merges:
            notes.setdefault(second_index, f"may be a synonym of {texts[first_index]} ({probability:.2f})")
    return notes
