"""Parsing and validation of BCP 47 language tags."""

from hf_lrc.errors import InputError


def normalize_language_tag(tag: str) -> str:
    """Return `tag` in lower case with hyphens: `en-gb` for `en_GB`."""
    return tag.lower().replace("_", "-")


def get_primary_language(tag: str) -> str:
    """Return the primary subtag of `tag`: `en` for `en-GB`."""
    return normalize_language_tag(tag).partition("-")[0]


def check_language_tag(tag: str | None) -> None:
    """Raise `InputError` if the primary subtag of `tag` is not a registered language code. None and "" pass."""
    if tag is None or tag == "":
        return
    import langcodes

    primary_language = get_primary_language(str(tag))
    if len(primary_language) not in (2, 3) or not langcodes.tag_is_valid(primary_language):
        raise InputError(f"Expected --language to be a language code such as en, de or pt-BR, but got {tag!r:.60}.")
