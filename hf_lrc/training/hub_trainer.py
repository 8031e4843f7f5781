"""Replaces the uploads of `transformers.Trainer`, which would publish the entire output directory."""

import dataclasses
import logging
import re
import shutil
import tempfile
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import TypedDict, Unpack

from huggingface_hub import CommitInfo
from transformers import Trainer

from hf_lrc.errors import InputError, ModelError
from hf_lrc.hub.model_card import CardMetadata, check_card_replaceable, render_model_card
from hf_lrc.hub.upload import commit_files, create_repository, list_model_files
from hf_lrc.model.saving import CARD_FILE, append_card_checksum
from hf_lrc.utils.atomic_write import wrap_write_errors, write_text

log = logging.getLogger(__name__)

OptionalStrings = str | list[str] | None


class CardOptions(TypedDict, total=False):
    """The keywords of `transformers.Trainer.create_model_card`."""

    language: OptionalStrings
    license: str | None
    tags: OptionalStrings
    model_name: str | None
    finetuned_from: str | None
    dataset_tags: OptionalStrings
    # These have no effect: they describe the scores in transformers' card, and hf_lrc reads those from the config.
    tasks: OptionalStrings
    dataset: OptionalStrings
    dataset_args: OptionalStrings


class HubTrainer(Trainer):
    """The part of `LexicalRelationTrainer` that pushes: only model files, and privately by default."""

    card_metadata = CardMetadata()
    _pending_upload: Future[CommitInfo] | None = None

    def finalize_model(self) -> None:
        """Revert training-only changes to the model before it is saved or pushed. This class makes none.

        Example:
            >>> trainer.finalize_model()
        """

    def init_hf_repo(self, token: str | None = None, private: bool | None = None) -> None:
        """Create the Hub repository `args.hub_model_id`, or else one named after `args.output_dir`.

        Args:
            token: By default `args.hub_token`, else the one from `hf auth login` or `HF_TOKEN`.
            private: Whether a new repository is private. By default it is, unless `args.hub_private_repo` is False.

        Raises:
            ModelError: If `args.push_to_hub` is set, and the installed transformers could upload other files too.
            TransferError: If the repository cannot be created.

        Example:
            >>> trainer.init_hf_repo(private=True)
        """
        if self.args.push_to_hub and not hasattr(Trainer, "_push_from_checkpoint"):
            raise ModelError(
                "This release of transformers could upload more than the model's files. Upgrade hf_lrc, or set "
                "push_to_hub=False and call trainer.push_to_hub() after training."
            )
        if not self.is_world_process_zero():
            return
        if self.args.push_to_hub and self.args.hub_strategy in ("checkpoint", "all_checkpoints"):
            log.warning("Only the model's files are pushed, so training cannot resume from the Hub (hub_strategy).")
        repo_id = self.args.hub_model_id or Path(self.args.output_dir).absolute().name
        private = self.args.hub_private_repo if private is None else private
        self.hub_model_id = create_repository(repo_id, "model", private, token or self.args.hub_token).repo_id

    def create_model_card(self, **card_options: Unpack[CardOptions]) -> None:
        """Write hf_lrc's card to `args.output_dir`, unless the user has edited the one there.

        Args:
            **card_options: The card's metadata: `language`, `license`, `tags`, `model_name`, `finetuned_from` and
                `dataset_tags`. Later saves and pushes keep it.

        Raises:
            InputError: If an option is unknown.

        Example:
            >>> trainer.create_model_card(license="apache-2.0", tags=["biology"])
        """
        self._update_card_metadata(card_options)
        directory = Path(self.args.output_dir)
        if self.is_world_process_zero() and check_card_replaceable(directory):
            write_text(directory / CARD_FILE, self._render_card())

    def push_to_hub(
        self,
        repo_id_or_message: str | None = None,
        /,
        blocking: bool = True,
        token: str | None = None,
        revision: str | None = None,
        private: bool | None = None,
        *,
        repo_id: str | None = None,
        commit_message: str | None = None,
        **card_options: Unpack[CardOptions],
    ) -> str | Future[CommitInfo] | None:
        """Upload the model's weights, processor and card in one commit.

        Args:
            repo_id_or_message: `USER/NAME` is `repo_id`, and so is one word if the trainer has no repository. Any
                other text is `commit_message`, as in `transformers.Trainer`.
            blocking: Whether to wait for the upload.
            token: By default `args.hub_token`, else the one from `hf auth login` or `HF_TOKEN`.
            revision: The branch to commit to. By default `args.hub_revision`.
            private: Whether a new repository is private. By default it is, unless `args.hub_private_repo` is False.
            repo_id: By default `args.hub_model_id`, else the name of `args.output_dir`.
            commit_message: By default "End of training".
            **card_options: The arguments of `create_model_card`, such as `tags`.

        Returns:
            The repository's URL if the call names a repository, else the `CommitInfo`. With `blocking=False`, a future
            of the `CommitInfo`. On all ranks but 0, None.

        Raises:
            InputError: If a card option is unknown, or an argument is given twice.
            TransferError: If the upload fails.

        Example:
            >>> url = trainer.push_to_hub("USER/NAME")
        """
        if repo_id_or_message is not None:
            if repo_id is None and (commit_message is not None or self._is_repo_id(repo_id_or_message)):
                repo_id = repo_id_or_message
            elif commit_message is None:
                commit_message = repo_id_or_message
            else:
                raise InputError("Expected repo_id and commit_message once each. Remove the positional argument.")
        self._update_card_metadata(card_options)
        self.finalize_model()
        self.callback_handler.on_push_begin(self.args, self.state, self.control)
        if not self.is_world_process_zero():
            return None

        token = token or self.args.hub_token
        repo_url = None
        if repo_id is not None:
            private = self.args.hub_private_repo if private is None else private
            repo_url = create_repository(repo_id, "model", private, token)
        elif self.hub_model_id is None:
            self.init_hf_repo(token, private)
        snapshot = tempfile.TemporaryDirectory()
        self.model.save_pretrained(snapshot.name)
        self.processing_class.save_pretrained(snapshot.name)
        upload = self._start_upload(
            snapshot,
            repo_url.repo_id if repo_url else self.hub_model_id,
            commit_message or "End of training",
            token,
            revision or self.args.hub_revision,
        )
        if not blocking:
            return upload
        commit_info = upload.result()
        return str(repo_url) if repo_url else commit_info

    def _is_repo_id(self, text: str) -> bool:
        has_repository = bool(self.hub_model_id or self.args.hub_model_id)
        return not re.search(r"\s", text) and ("/" in text or not has_repository)

    def _push_from_checkpoint(self, checkpoint_folder: str) -> None:
        """Upload a checkpoint's model files in the background. The `Trainer` calls this after it saves one."""
        if not self.is_world_process_zero() or self.args.hub_strategy == "end":
            return
        if self._pending_upload and not self._pending_upload.done() and not self.args.hub_always_push:
            return
        self.callback_handler.on_push_begin(self.args, self.state, self.control)
        if self.hub_model_id is None:
            self.init_hf_repo()
        snapshot = tempfile.TemporaryDirectory()  # save_total_limit may delete the checkpoint during the upload
        with wrap_write_errors(snapshot.name):
            for path in list_model_files(Path(checkpoint_folder)).values():
                shutil.copy(path, snapshot.name)
        message = f"Training in progress, step {self.state.global_step}"
        upload = self._start_upload(snapshot, self.hub_model_id, message, self.args.hub_token, self.args.hub_revision)
        upload.add_done_callback(_log_upload_failure)

    def _finish_current_push(self) -> None:
        """Wait for the uploads in progress. The `Trainer` calls this at the end of training."""
        if self._pending_upload:
            self._pending_upload.exception()

    def _start_upload(
        self,
        snapshot: tempfile.TemporaryDirectory[str],
        repo_id: str,
        commit_message: str,
        token: str | None,
        revision: str | None,
    ) -> Future[CommitInfo]:
        """Commit the model in `snapshot` in a thread, after all earlier uploads, and then delete `snapshot`."""
        card, previous_upload = self._render_card(), self._pending_upload

        def upload_snapshot() -> CommitInfo:
            with snapshot as directory:
                if previous_upload:
                    previous_upload.exception()  # waits, and does not raise
                files = list_model_files(Path(directory))
                return commit_files(files, card, repo_id, "model", token, commit_message, revision)

        executor = ThreadPoolExecutor(max_workers=1)
        self._pending_upload = executor.submit(upload_snapshot)
        executor.shutdown(wait=False)
        return self._pending_upload

    def _update_card_metadata(self, options: CardOptions) -> None:
        known_names = CardOptions.__annotations__
        if unknown_names := sorted(options.keys() - known_names.keys()):
            raise InputError(f"There is no option {unknown_names[0]}. The card options are: {', '.join(known_names)}.")
        current = self.card_metadata
        self.card_metadata = CardMetadata(
            tags=[*current.tags, *_to_list(options.get("tags"))],
            model_name=options.get("model_name") or current.model_name,
            language=options.get("language") or current.language,
            license=options.get("license") or current.license,
            base_model=options.get("finetuned_from") or current.base_model,
            datasets=_to_list(options.get("dataset_tags")) or current.datasets,
        )

    def _render_card(self) -> str:
        tags = [*self.card_metadata.tags, *(self.model.model_tags or ())]
        overrides = dataclasses.replace(self.card_metadata, tags=tags)
        return append_card_checksum(render_model_card(self.model.config, self.processing_class, overrides=overrides))


def _to_list(values: OptionalStrings) -> list[str]:
    return [values] if isinstance(values, str) else list(values or ())


def _log_upload_failure(upload: Future[CommitInfo]) -> None:
    if error := upload.exception():
        log.warning("A checkpoint was not pushed, and training continues. %s", error)
