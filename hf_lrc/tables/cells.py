"""Cell values as text, escaping against formula injection, spreadsheet error codes and A1 references."""

import json
import re

_FORMULA_PREFIX = re.compile(r"\s*[=+\-@]|[\t\r]")
# Text that starts like a formula but is safe: a lone sign, a signed number, or a suffix such as -ing.
_SIGNED_LITERAL = re.compile(r"\s*[+-](?:\d*[.,]?\d+(?:[eE][+-]?\d+)?%?|(?:[^\W\d_]|[ '-])*)\s*")

# The text that is read for a formula whose result the workbook does not store.
UNCALCULATED_FORMULA = "#UNCALCULATED!"
_ERROR_CODES_BY_LOCALE = {
    "en": "#NULL! #DIV/0! #VALUE! #REF! #NAME? #NUM! #N/A #GETTING_DATA #SPILL! #CALC! #FIELD! #BLOCKED! #CONNECT! "
    "#BUSY! #UNKNOWN! #EXTERNAL! #PYTHON! #TIMEOUT! #ERROR!",
    "de": "#NV #WERT! #BEZUG! #ZAHL! #ÜBERLAUF!",
    "es": "#N/D #¡VALOR! #¡REF! #¿NOMBRE? #¡NUM! #¡DIV/0! #¡NULO!",
    "fr": "#VALEUR! #NOM? #NOMBRE! #NUL!",
    "it": "#VALORE! #RIF! #NOME? #NULLO!",
    "nl": "#N/B #WAARDE! #VERW! #NAAM? #GETAL! #DEEL/0! #LEEG!",
    "pl": "#N/D! #ARG! #ADR! #NAZWA? #LICZBA! #DZIEL/0!",
    "pt": "#VALOR! #NÚM! #NULO!",
    "ru": "#Н/Д #ЗНАЧ! #ССЫЛКА! #ИМЯ? #ЧИСЛО! #ДЕЛ/0! #ПУСТО!",
    "sv": "#SAKNAS! #VÄRDEFEL! #REFERENS! #NAMN? #OGILTIGT! #DIVISION/0!",
}
_ERROR_CODES = frozenset(" ".join(_ERROR_CODES_BY_LOCALE.values()).split()) | {UNCALCULATED_FORMULA}
_CELL_REFERENCE = re.compile(r"\$?([A-Za-z]{1,3})\$?([0-9]+)")
_LIBREOFFICE_ERROR = re.compile(r"Err:5\d\d")


class RawJsonNumber(float):
    """A JSON number that keeps its source text in `spelling`, so that the term 1e3 does not become 1000."""

    def __init__(self, spelling: str) -> None:
        self.source_text = spelling


def format_cell(cell: object) -> str:
    """Return `cell` as the user typed it. Spreadsheets store the word "true" as a boolean, and 7 as 7.0."""
    if isinstance(cell, str):
        return cell
    if cell is None:
        return ""
    if isinstance(cell, RawJsonNumber):
        return cell.source_text
    if isinstance(cell, bool | list | dict):
        return json.dumps(cell, ensure_ascii=False, default=str)
    return str(cell).removesuffix(".0") if isinstance(cell, float) else str(cell)


def escape_formula(text: str) -> str:
    """Prefix `text` with an apostrophe if a spreadsheet would evaluate it as a formula."""
    return f"'{text}" if _FORMULA_PREFIX.match(text) and not _SIGNED_LITERAL.fullmatch(text) else text


def unescape_formula(text: str) -> str:
    """Remove the apostrophe that `escape_formula` adds. Any other leading apostrophe is kept."""
    return text[1:] if text.startswith("'") and escape_formula(text[1:]) == text else text


def is_spreadsheet_error(text: str) -> bool:
    """Return whether `text` is an error code such as `#N/A`, a localized one, or `UNCALCULATED_FORMULA`."""
    code = text.strip()
    return code in _ERROR_CODES or _LIBREOFFICE_ERROR.fullmatch(code) is not None


def format_cell_reference(row_number: int, column_index: int) -> str:
    """Return the A1 reference for a 1-based `row_number` and a 0-based `column_index`: (4, 1) is `B4`."""
    letters = ""
    while column_index >= 0:
        column_index, letter_index = divmod(column_index, 26)
        letters = chr(ord("A") + letter_index) + letters
        column_index -= 1
    return f"{letters}{row_number}"


def parse_column_letters(letters: str) -> int:
    """Return the 0-based column index for `letters`: `B` is 1."""
    column_number = 0
    for letter in letters.upper():
        column_number = column_number * 26 + ord(letter) - ord("A") + 1
    return column_number - 1


def parse_cell_reference(reference: str) -> tuple[int, int]:
    """Return the 1-based row number and the 0-based column index of `reference`: `B4` is (4, 1).

    Raises:
        ValueError: If `reference` is not an A1 reference.
    """
    match = _CELL_REFERENCE.fullmatch(reference)
    if match is None:
        raise ValueError(f"invalid cell reference {reference!r}")
    return int(match[2]), parse_column_letters(match[1])
