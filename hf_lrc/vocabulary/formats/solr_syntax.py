"""Parsing, formatting and rewriting of single Solr synonym rules."""

import itertools
import re
from collections import defaultdict
from collections.abc import Collection, Iterable

from hf_lrc.errors import InputError
from hf_lrc.tables.text_file import is_content_line
from hf_lrc.vocabulary.edits import Edits
from hf_lrc.vocabulary.types import (
    MAX_LABEL_LENGTH,
    MAX_LINKS,
    FormatTraits,
    Location,
    ParseIssue,
    SynonymRule,
    Vocabulary,
)

# The number of pairs in a rule is quadratic in its number of terms.
MAX_RULE_TERMS = 500
WORDNET_LINE = re.compile(r"s\((\d+),\s*\d+,\s*'((?:[^']|'')*)'.*\)\.?")
_TOKEN = re.compile(r"\\.|=>|,|[^\\=,]+|.", re.DOTALL)
_QUOTED_CELL = re.compile(r'"((?:[^"]|"")*+)"[,;\t]*')
_QUOTED_TERM = re.compile(r'^"([^"]*)"$')
_BOOST = re.compile(r"\|\s*\d*\.?\d+(?:[eE][-+]?\d+)?$")


def parse_rules(lines: Iterable[tuple[Location, str]], description: str) -> Vocabulary:
    """Return the vocabulary of Solr rules or WordNet `s(...)` entries in `lines`."""
    vocabulary = Vocabulary(FormatTraits(description, has_rules=True))
    synsets = defaultdict(list)
    for location, line in lines:
        text = line.strip()
        if not is_content_line(text):
            vocabulary.skipped["comment lines"] += text.startswith("#")
        elif entry := WORDNET_LINE.fullmatch(text):
            synsets[entry[1]].append((location, entry[2].replace("''", "'")))
        elif synsets and "," in text or re.match(r'"?s\(\d', text):
            raise InputError(
                f"{location.text.capitalize()}: expected a WordNet line such as s(1,1,'sofa',n,1,0). but got "
                f"{text!r:.80}. Correct it, or move it to a file of Solr rules."
            )
        elif next((rule := _parse_rule(text, location)).iter_pairs(), None):
            vocabulary.rules.append(rule)
        else:
            hint = " Only commas separate terms." if re.search("[;\t|]|->|=", text.replace("=>", "")) else ""
            note = f"the rule joins no two terms.{hint}"
            vocabulary.parse_issues.append(ParseIssue("joins-nothing", location, note, source_text=text[:200]))
            vocabulary.skipped["rules that join nothing"] += 1
    for entries in synsets.values():
        terms = tuple(dict.fromkeys(term for _, term in entries))
        vocabulary.rules.append(_check_rule_size(SynonymRule(terms, (), entries[0][0])))
    if sum(map(_count_pairs, vocabulary.rules)) > MAX_LINKS:
        raise InputError(f"The rules join more than {MAX_LINKS:,} pairs. Split the file.")
    return vocabulary


def _count_pairs(rule: SynonymRule) -> int:
    term_count = len(rule.terms)
    return term_count * len(rule.replacements) or term_count * (term_count - 1) // 2


def _parse_rule(text: str, location: Location) -> SynonymRule:
    if (cell := _QUOTED_CELL.fullmatch(text)) and re.search(r"(?<!\\),|=>", cell[1]):
        raise InputError(
            f"{location.text.capitalize()}: the whole rule {text:.80} is in quotes, as a spreadsheet saves it. "
            "Remove them, or write a comma inside a term as \\,."
        )
    sides = [tuple(dict.fromkeys(filter(None, map(_parse_term, side)))) for side in _split_rule(text)]
    if len(sides) > 2 or (len(sides) == 2 and not all(sides)):
        raise InputError(
            f"{location.text.capitalize()}: expected `a, b` or `a, b => c`, but got {text!r:.80}. "
            "Write a literal arrow as \\=>."
        )
    return _check_rule_size(SynonymRule(sides[0], sides[1] if sides[1:] else (), location))


def _check_rule_size(rule: SynonymRule) -> SynonymRule:
    terms, location = rule.terms + rule.replacements, rule.location.text.capitalize()
    if len(terms) > MAX_RULE_TERMS:
        raise InputError(f"{location}: the rule has {len(terms):,} terms, and the limit is {MAX_RULE_TERMS}. Split it.")
    if any(len(term) > MAX_LABEL_LENGTH for term in terms):
        raise InputError(f"{location}: a term has over {MAX_LABEL_LENGTH:,} characters. Check the file.")
    return rule


def _split_rule(text: str) -> list[list[str]]:
    """Return the raw terms on each side of `=>`."""
    sides = [[""]]
    for token in _TOKEN.findall(text):
        if token == "=>":
            sides.append([""])
        elif token == ",":
            sides[-1].append("")
        else:
            sides[-1][-1] += token
    return sides


def _parse_term(raw_term: str) -> str:
    unquoted = _QUOTED_TERM.sub(r"\1", _BOOST.sub("", raw_term.strip()).strip())
    return " ".join(re.sub(r"\\(.)", r"\1", unquoted).split())


def format_rule(terms: Iterable[str]) -> str:
    """Return the rule that makes `terms` equivalent, with special characters escaped."""
    return ", ".join(re.sub(r'[\\,]|=>|^[#"`]', r"\\\g<0>", " ".join(term.split())) for term in terms)


def format_new_rules(edits: Edits) -> list[str]:
    """Return the rules that `edits` adds."""
    return [
        " => ".join(format_rule(side) for side in (rule.terms, rule.replacements) if side)
        for rule in edits.list_new_rules()
    ]


def rewrite_rule(text: str, edits: Edits) -> list[str]:
    """Return the rules that replace `text` after `edits`. Terms keep their raw form and their boosts."""
    if not is_content_line(text):
        return [text]
    left, *right = (
        {term: raw_term.strip() for raw_term in side if (term := _parse_term(raw_term))}
        for side in _split_rule(text.strip())
    )
    comma = "," if re.search(r",\S", text) and ", " not in text else ", "
    if right:
        rules = _rewrite_mapping(left, right[0], edits, comma)
    else:
        groups = split_group(list(left), edits.removed_pairs)
        rules = None if groups is None else [comma.join(left[term] for term in group) for group in groups]
    # At the start of a line, "#" would begin a comment.
    return [text] if rules is None else [re.sub("^#", r"\\#", rule) for rule in rules]


def _rewrite_mapping(left: dict[str, str], right: dict[str, str], edits: Edits, comma: str) -> list[str] | None:
    """Return the rules that replace `left => right`, or None if it is unchanged. Both map terms to raw terms."""
    terms_by_targets, reversed_rules = defaultdict(list), []
    for term in left:
        targets = []
        for target in right:
            if (term, target) in edits.reversed_rules:
                # Lucene drops the matched term unless the right side repeats it, so the reversed rule repeats it too.
                raw_target = _BOOST.sub("", right[target])
                originals = [raw_target] if term in right else []
                reversed_rules.append(f"{raw_target} => {comma.join([*originals, left[term]])}")
            elif frozenset((term, target)) not in edits.removed_pairs:
                targets.append(target)
        terms_by_targets[tuple(targets)].append(term)
    if list(terms_by_targets) == [tuple(right)]:
        return None
    rules = []
    for retained_targets, terms in terms_by_targets.items():
        if retained_targets and len({*retained_targets, *terms}) > 1:
            rules.append(
                f"{comma.join(map(left.__getitem__, terms))} => {comma.join(map(right.__getitem__, retained_targets))}"
            )
    return rules + reversed_rules


def split_group(terms: list[str], removed_pairs: Collection[frozenset[str]]) -> list[list[str]] | None:
    """Return a clique cover of the pairs of `terms` that are not removed, or None if none is removed."""
    pairs = list(itertools.combinations(terms, 2))
    retained_pairs = [pair for pair in pairs if frozenset(pair) not in removed_pairs]
    if len(retained_pairs) == len(pairs):
        return None
    return [sorted(clique, key=terms.index) for clique in find_clique_cover(retained_pairs)]


def find_clique_cover(pairs: Collection[tuple[str, str]]) -> list[list[str]]:
    """Greedily group terms so that the groups contain exactly `pairs`. Earlier pairs take priority."""
    neighbors: dict[str, dict[str, None]] = defaultdict(dict)
    for first, second in pairs:
        neighbors[first][second] = neighbors[second][first] = None
    cliques = []
    covered_pairs: set[tuple[str, str]] = set()
    for pair in pairs:
        if pair in covered_pairs:
            continue
        clique = list(pair)
        for term in neighbors[pair[0]]:
            if len(clique) < MAX_RULE_TERMS and all(term in neighbors[member] for member in clique):
                clique.append(term)
        covered_pairs.update(itertools.permutations(clique, 2))
        cliques.append(clique)
    return cliques
