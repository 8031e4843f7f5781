"""Selection of the pretrained model by the language of the input terms."""

import logging
from collections.abc import Sequence
from pathlib import Path

from hf_lrc.inference.predictor import Predictor
from hf_lrc.model.configuration import read_config
from hf_lrc.pretrained import ready_model
from hf_lrc.text.language_detection import detect_language, estimate_language
from hf_lrc.text.language_tags import check_language_tag

log = logging.getLogger(__name__)


def get_default_model_name(language: str) -> str:
    """Return the name of the pretrained model to use for `language`."""
    return "base" if language == "en" else "multilingual"


def warn_if_language_unsupported(language: str) -> None:
    """Warn if no pretrained model was trained on `language`. This reads only a bundled config, with no download."""
    model_directory = Path(ready_model(get_default_model_name(language)))
    _warn_if_unsupported(language, read_config(model_directory).languages)


def load_predictor_for_language(
    model: object, terms: Sequence[object], language: str | None = None, encoder: object = None
) -> Predictor:
    """Resolve the language, then load `model`, which defaults to the pretrained model for that language.

    Args:
        model: Any value that `Predictor.load` accepts, or None.
        terms: The terms to detect the language from, unless `language` is given.
        language: The language tag from the user or the input file.
        encoder: The user's sentence encoder. With both `model` and `encoder`, the language selects neither.

    Returns:
        The predictor. A warning is logged if its model was not trained on the language.

    Raises:
        InputError: Before any download, if the language selects a model or an encoder and detection is not confident.
    """
    has_explicit_models = model is not None and encoder is not None
    if not language and has_explicit_models and not estimate_language(terms).is_confident:
        log.warning("Cannot detect the language of the terms reliably, so en is assumed. --language overrides that.")
        return Predictor.load(model)
    resolved_language = detect_language(terms, language)
    if model is None:
        model = get_default_model_name(resolved_language)
        detection_note = "" if language else ", as detected from the terms (--language overrides that)"
        log.info("The language is %s%s, so the model is %s.", resolved_language, detection_note, model)
        warn_if_language_unsupported(resolved_language)
        return Predictor.load(model)
    predictor = Predictor.load(model)
    _warn_if_unsupported(resolved_language, predictor.model.config.languages)
    return predictor


def load_predictor_for_terms(model: object, terms: Sequence[object], language: str | None = None) -> Predictor:
    """Load the predictor for `predict`, which requires a language only to select the default model.

    Args:
        model: Any value that `Predictor.load` accepts, or None for the pretrained model for the language.
        terms: The terms to detect the language from, unless `language` is given.
        language: The language tag from the user.

    Returns:
        The predictor. A warning is logged if its model was not trained on the language.

    Raises:
        InputError: If `language` is invalid, or if both it and `model` are None and detection is not confident.
    """
    check_language_tag(language)
    if model is None or language:
        return load_predictor_for_language(model, terms, language)
    predictor = Predictor.load(model)
    supported_languages = predictor.model.config.languages
    # Detection takes a second and is only used for the warning here, so it is skipped for ASCII terms.
    if supported_languages and not all(str(term).isascii() for term in terms):
        estimate = estimate_language(terms)
        if estimate.is_confident:
            _warn_if_unsupported(estimate.language, supported_languages)
    return predictor


def _warn_if_unsupported(language: str, supported_languages: list[str] | None) -> None:
    if supported_languages and language not in supported_languages:
        log.warning(
            "The model was not trained on the language %s, only on %s. Its predictions may be unreliable.",
            language,
            ", ".join(supported_languages),
        )
