"""Uploads to the Hugging Face Hub. Every push goes through `create_repository` and `commit_files`."""

import os
import re
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from http import HTTPStatus
from pathlib import Path

from huggingface_hub import CommitInfo, CommitOperationAdd, HfApi, RepoUrl, get_token
from huggingface_hub.errors import HfHubHTTPError, HFValidationError
from huggingface_hub.utils import validate_repo_id

from hf_lrc.errors import HfLrcError, InputError, ModelError, TransferError, format_error_summary
from hf_lrc.hub.model_card import LOCAL_MODEL_ARGUMENT, render_model_card, save_with_card
from hf_lrc.model.configuration import read_config
from hf_lrc.model.loading import MODEL_FILES
from hf_lrc.model.modeling import LexicalRelationModel
from hf_lrc.model.processing import LexicalRelationProcessor
from hf_lrc.model.saving import CARD_FILE
from hf_lrc.pretrained import resolve_model_path

_MAX_REASON_LENGTH = 400


def push(
    model_dir: str | os.PathLike[str],
    repo_id: str,
    *,
    private: bool = True,
    token: str | None = None,
    commit_message: str | None = None,
) -> str:
    """Upload a saved model's weights, processor and model card to the Hub in one commit.

    Args:
        model_dir: A model directory, or the name of a pretrained model. Other files in the directory are not uploaded.
        repo_id: The repository, as `user/name`. It is created if it does not exist.
        private: Whether a new repository is private. An existing repository keeps its visibility.
        token: A token with write access. Defaults to the one from `hf auth login` or `HF_TOKEN`.
        commit_message: The commit message.

    Returns:
        The URL of the repository.

    Raises:
        ModelError: If `model_dir` does not contain a valid model.
        InputError: If `repo_id` is invalid.
        TransferError: If there is no token, or the upload fails.

    Example:
        >>> push("runs/mine", "user/name")
        'https://huggingface.co/user/name'
    """
    model_directory = Path(resolve_model_path(model_dir))
    if not model_directory.is_dir():
        raise ModelError(f"Expected the directory of a saved model, but there is no directory {model_dir}.")
    # Loading validates the files, so that a corrupt model cannot replace a working one on the Hub.
    LexicalRelationModel.from_pretrained(model_directory)
    processor = LexicalRelationProcessor.from_pretrained(model_directory)
    card_path = model_directory / CARD_FILE
    if card_path.exists():
        card = card_path.read_text(encoding="utf-8")
    else:
        card = render_model_card(read_config(model_directory), processor)
    return upload_files(list_model_files(model_directory), card, repo_id, "model", private, token, commit_message)


def list_model_files(directory: Path) -> dict[str, Path]:
    """Return the path of each model file in `directory` by its name. No other file of a model directory is uploaded."""
    return {name: directory / name for name in MODEL_FILES if (directory / name).exists()}


def push_loaded_model(
    model: LexicalRelationModel,
    processor: LexicalRelationProcessor,
    repo_id: str,
    private: bool,
    token: str | None,
    commit_message: str | None,
) -> str:
    """Save an in-memory model to a temporary directory, `push` it, and return the URL of the repository."""
    with tempfile.TemporaryDirectory() as directory:
        save_with_card(model, processor, Path(directory))
        return push(directory, repo_id, private=private, token=token, commit_message=commit_message)


def upload_files(
    files: Mapping[str, Path],
    card: str,
    repo_id: str,
    repo_type: str,
    private: bool,
    token: str | None,
    commit_message: str | None,
) -> str:
    """Create the repository unless it exists, commit `files` and `card` to it, and return its URL."""
    repo_url = create_repository(repo_id, repo_type, private, token)
    commit_files(files, card, repo_url.repo_id, repo_type, token, commit_message)
    return str(repo_url)


def create_repository(repo_id: str, repo_type: str, private: bool | None, token: str | None) -> RepoUrl:
    """Create a repository, which is private unless `private` is False. An existing one keeps its visibility.

    Raises:
        InputError: If `repo_id` is invalid.
        TransferError: If there is no token, or the request fails.
    """
    try:
        validate_repo_id(repo_id)
    except (HFValidationError, TypeError):
        raise InputError(f"Expected a repository name such as user/name, but got {repo_id!r}.") from None
    if not (token or get_token()):
        raise TransferError("Pushing requires a Hub token, but none was found. Run `hf auth login`, or set HF_TOKEN.")
    with _wrap_upload_errors(repo_id):
        return HfApi(token=token).create_repo(repo_id, repo_type=repo_type, private=private is not False, exist_ok=True)


def commit_files(
    files: Mapping[str, Path],
    card: str,
    repo_id: str,
    repo_type: str,
    token: str | None,
    commit_message: str | None,
    revision: str | None = None,
) -> CommitInfo:
    """Upload `files` and `card` in one commit, so that a failed push changes nothing and can be retried.

    Args:
        files: The local path of each file, by its name in the repository.
        card: The content of `README.md`. Its usage example is changed to load `repo_id`.
        repo_id: An existing repository.
        repo_type: `model` or `dataset`.
        token: A token with write access, or None for the default token.
        commit_message: The commit message, or None for a default message.
        revision: The branch to commit to. Defaults to the main branch.

    Returns:
        The commit.

    Raises:
        TransferError: If the upload fails.
    """
    card = card.replace(LOCAL_MODEL_ARGUMENT, f'model="{repo_id}"')
    with _wrap_upload_errors(repo_id):
        operations = [CommitOperationAdd(name, path) for name, path in files.items()]
        operations.append(CommitOperationAdd(CARD_FILE, card.encode()))
        return HfApi(token=token).create_commit(
            repo_id,
            operations,
            repo_type=repo_type,
            commit_message=commit_message or "Upload with hf_lrc",
            revision=revision,
        )


@contextmanager
def _wrap_upload_errors(repo_id: str) -> Iterator[None]:
    try:
        yield
    except HfLrcError:
        raise
    except Exception as error:  # huggingface_hub wraps HTTP errors in several unrelated exception types
        raise TransferError(_format_upload_error(error, repo_id)) from error


def _find_http_error(error: BaseException) -> HfHubHTTPError | None:
    """Return the innermost HTTP error in the `__cause__` chain of `error`."""
    http_error = None
    cause: BaseException | None = error
    while cause is not None:
        if isinstance(cause, HfHubHTTPError):
            http_error = cause
        cause = cause.__cause__
    return http_error


def _format_upload_error(error: Exception, repo_id: str) -> str:
    """Return a message with the Hub's reason for the failure and a hint."""
    http_error = _find_http_error(error)
    server_message = getattr(http_error, "server_message", None)
    reason = format_error_summary(server_message or error, _MAX_REASON_LENGTH).rstrip(".")
    if http_error is None or http_error.response.status_code >= HTTPStatus.INTERNAL_SERVER_ERROR:
        return f"The upload to {repo_id} did not finish ({reason}). Check the connection and retry."
    status_code = http_error.response.status_code
    if status_code == HTTPStatus.TOO_MANY_REQUESTS:
        headers = http_error.response.headers
        delay_match = re.search(r"(?:^|t=)(\d+)", headers.get("Retry-After") or headers.get("RateLimit") or "")
        hint = f"Retry in {delay_match[1]} seconds." if delay_match else "Retry later."
    elif status_code in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):
        hint = "Fix that error, check that you own the namespace and that the token has write access, and retry."
    else:
        hint = "Fix that error and retry."
    return f"The Hub rejected the upload to {repo_id} ({status_code}: {reason}). {hint}"
