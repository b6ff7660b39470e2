import sys
from os import PathLike
from pathlib import Path
from typing import Any

from huggingface_hub import HfApi

from .errors import InputError

PUSH_OPTIONS = ("private", "token", "revision", "create_pr", "commit_message", "commit_description")


def open_repository(repo_id: str, private: bool | None = None, token: bool | str | None = None) -> str:
    """Creates or checks the repository, and returns its full id. Only `private=False` admits a public one."""
    api = HfApi(token=token)
    repo_id = api.create_repo(repo_id, private=private is not False, exist_ok=True).repo_id
    if private is not False and not api.repo_info(repo_id).private:
        raise InputError(
            f"{repo_id} is a public repository, so nothing was uploaded. "
            "To publish there, pass private=False (on the command line, --hub_private_repo false)."
        )
    print(
        f"The model's list of answers goes to {repo_id} too. It may hold free text from the training data: "
        "--min_answer_count leaves rare answers out.",
        file=sys.stderr,
    )
    return repo_id


class PrivateByDefault:
    """Sends both of transformers' ways to the Hub through `open_repository`."""

    def push_to_hub(self: Any, repo_id: str, *, private: bool | None = None, **kwargs: Any) -> Any:
        repo_id = open_repository(repo_id, private, kwargs.get("token"))
        return super().push_to_hub(repo_id, private=private is not False, **kwargs)  # type: ignore[misc]

    def save_pretrained(self: Any, save_directory: str | PathLike, **kwargs: Any) -> Any:
        if not kwargs.pop("push_to_hub", False):
            return super().save_pretrained(str(save_directory), **kwargs)  # type: ignore[misc]
        repo_id = kwargs.pop("repo_id", Path(save_directory).name)
        options = {name: kwargs.pop(name) for name in PUSH_OPTIONS if name in kwargs}
        saved = self.save_pretrained(save_directory, **kwargs)
        self.push_to_hub(repo_id, **options)
        return saved

    @classmethod
    def register_for_auto_class(cls, auto_class: Any = None) -> None:
        """Does nothing: transformers' own exporter would point `auto_map` at a part of the code only."""
