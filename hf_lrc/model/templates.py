"""Prompt templates, which turn a term pair into the backbone's input text."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from hf_lrc.errors import InputError

_PROMPT_PREFIX = "Today, I finally discovered the relation between <W1> and <W2>"

TEMPLATES = {
    "T1": "' <W1> ' <SEP> ' <W2> '",
    "T2": " <W1> <SEP> <W2> ",
    "T3": f"{_PROMPT_PREFIX}.",
    "T4": f"{_PROMPT_PREFIX}: <W1> is the <LABEL> of <W2>.",
    "TM1": "' <W1> ' <MASK> ' <W2> '",
    "TM2": " <W1> <MASK> <W2> ",
    "TM3": f"{_PROMPT_PREFIX}: <W1> is the <MASK> of <W2>.",
    "short": " <W1> <MASK> <W2>",
}

_SLOT_PATTERN = re.compile(r"<(W1|W2|SEP|MASK|LABEL)>")


@dataclass(frozen=True)
class Template:
    """A parsed template.

    Attributes:
        name: A built-in template's name, or the text of a custom template.
        text: The text for prediction.
        training_text: The text for training. It differs from `text` only for T4, which contains the label word.
    """

    name: str
    text: str
    training_text: str

    @classmethod
    def parse(cls, template: str) -> "Template":
        """Parse a built-in template's case-insensitive name, or the text of a custom template.

        Raises:
            InputError: If a custom template lacks `<W1>` or `<W2>`, has several `<MASK>` slots, or has `<LABEL>`.
        """
        for name, text in TEMPLATES.items():
            if name.lower() == template.lower():
                prediction_text = TEMPLATES["T3"] if name == "T4" else text
                return cls(name, prediction_text, text)
        slots = _SLOT_PATTERN.findall(template)
        if not {"W1", "W2"} <= set(slots) or slots.count("MASK") > 1 or "LABEL" in slots:
            raise InputError(
                f"Expected one of {', '.join(TEMPLATES)}, or text with <W1>, <W2>, at most one <MASK> and no "
                f'<LABEL>, but got the template {template!r}. Try template="<W1> is a <MASK> of <W2>".'
            )
        return cls(template, template, template)

    @property
    def has_mask(self) -> bool:
        """Whether the template has a `<MASK>` slot."""
        return "<MASK>" in self.text

    @property
    def has_label(self) -> bool:
        """Whether the training text has a `<LABEL>` slot."""
        return "<LABEL>" in self.training_text


def fill_template(text: str, slot_values: Mapping[str, str]) -> str:
    """Replace all slots in `text` in one pass, so that slot syntax inside a value stays literal."""
    return _SLOT_PATTERN.sub(lambda match: slot_values[match[1]], text)
