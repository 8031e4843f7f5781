"""The `suggest` command."""

from typing import Any

import hf_lrc
from hf_lrc.cli.curation.options import TERM_LIST_HELP, add_model_options, add_prefixed_read_options
from hf_lrc.cli.shared_options import Subparsers, add_command, add_output_file_options, add_read_options


def add_suggest_command(subparsers: Subparsers) -> None:
    """Add `suggest`."""
    parser = add_command(subparsers, "suggest", _run_suggest, "Find synonyms or other related terms for each term.")
    parser.add_argument(
        "terms",
        metavar="TERMS",
        nargs="+",
        help=f"one or more terms, or one file: a vocabulary, {TERM_LIST_HELP}",
    )
    parser.add_argument(
        "--queries",
        action="store_true",
        help="read TERMS as a query log, with one query per line or with the columns QUERY[,COUNT], and find rules for "
        "the words and phrases inside the queries: synonyms, compounds, abbreviations and typos, or one-way "
        "expansions with `--relation hypernym`",
    )
    parser.add_argument(
        "--among",
        metavar="FILE",
        help="the term list or vocabulary to search (default: TERMS, or common English words for a single term)",
    )
    parser.add_argument(
        "--relation",
        help="the relation to find, as any label of the model: hypernym finds broader terms, for example "
        "(default: synonym)",
    )
    add_output_file_options(
        parser,
        "the table to write the suggestions to, an .html file for the review page, or a .txt file for Solr synonym "
        "rules (default: TSV on stdout)",
    )
    parser.add_argument(
        "--top-k", type=int, metavar="N", help="the maximum number of suggestions per term (default: 5)"
    )
    parser.add_argument(
        "--threshold",
        type=float,
        metavar="P",
        help="the minimum score of a suggestion, from 0 to 1 (default: depends on the relation)",
    )
    add_model_options(parser)
    add_read_options(parser, "TERMS", accepts_term_list=True)
    add_prefixed_read_options(parser, "among", accepts_vocabulary=True)


def _run_suggest(terms: list[str], output: str = "-", **options: Any) -> None:
    # A single argument is passed as a string, which can be either a term or a path.
    source = terms[0] if len(terms) == 1 else terms
    hf_lrc.suggest(source, output, **options)
