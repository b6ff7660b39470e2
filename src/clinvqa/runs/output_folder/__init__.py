"""The folder that a run writes to: its own while it runs, and never holding a mix of two runs' files."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from itertools import takewhile
from os.path import lexists
from pathlib import Path
from typing import Self

from filelock import FileLock, Timeout

from clinvqa.configuration.errors import InputError
from clinvqa.disk import writing_to
from clinvqa.runs.output_folder.ownership import write_manifest, written_files
from clinvqa.runs.output_folder.swapping import settle, stage, swap
from clinvqa.settings.arguments import TrainerArguments
from clinvqa.training.resuming import is_own, numbered_folders, resume_point, whole_checkpoints

LOCK = ".run_lock"


class OutputFolder:
    """Locks the folder within a `with` block. Of several processes, only the one that saves is `active`."""

    def __init__(self, path: str | Path, active: bool = True) -> None:
        self.path, self.active = Path(path), active
        self.lock = FileLock(self.path / LOCK, timeout=0)  # the system frees it when its process dies
        self.adopted: set[str] = set()  # files that count as a run's, though no manifest says so
        self.trains = False

    def __enter__(self) -> Self:
        if not self.active:
            return self
        if self.path.exists() and not self.path.is_dir():
            raise InputError(f"--output_dir {self.path} is a file.")
        self.created = list(takewhile(lambda path: not path.exists(), [self.path, *self.path.parents]))
        with writing_to(self.path):
            self.path.mkdir(parents=True, exist_ok=True)
            try:
                self.lock.acquire()
            except Timeout:
                raise InputError(
                    f"Another run is writing to {self.path}. Wait, or choose another --output_dir."
                ) from None
            settle(self.path)  # after a run that was killed as it saved
        return self

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        if not self.active:
            return
        if isinstance(error, OSError | KeyboardInterrupt) and self.trains and whole_checkpoints(self.path):
            error.add_note("To go on from the last checkpoint, run it again with --resume_from_checkpoint latest.")
        with suppress(OSError):  # Windows removes it on release
            (self.path / LOCK).unlink()
        self.lock.release()
        with suppress(OSError):  # a run that wrote nothing leaves nothing
            for path in self.created:
                path.rmdir()

    def written(self) -> set[str]:
        """The files that a run wrote, and that nobody has edited."""
        return written_files(self.path) | {name for name in self.adopted if (self.path / name).is_file()}

    def claim_for_training(self, names: Collection[str], args: TrainerArguments) -> Path | None:
        """Refuses a training that would replace anything unasked. Returns the checkpoint to resume from, if any."""
        resume_from = resume_point(args)
        if not self.active:
            return resume_from
        checkpoints = numbered_folders(self.path)
        self.require_free([*names, *(path.name for path in checkpoints if not is_own(path))], replace=True)
        continues = resume_from is not None and resume_from.resolve().parent == self.path.resolve()
        held = [*sorted(self.written(), key=lambda name: (name != "config.json", name)), *(p.name for p in checkpoints)]
        if held and not (continues or args.overwrite_output_dir):
            advice = (
                ", or continue an interrupted run with --resume_from_checkpoint latest"
                if whole_checkpoints(self.path)
                else ""
            )
            raise InputError(
                f"{self.path} already holds {held[0]}. Choose another --output_dir, or replace the earlier run with "
                f"--overwrite_output_dir{advice}."
            )
        self.trains = True
        return resume_from

    def require_free(self, names: Collection[str], replace: bool) -> None:
        """Refuses if a file has one of these names, unless a run wrote it and `replace` allows that."""
        taken = {name for name in names if self.active and lexists(self.path / name)}
        if foreign := sorted(taken - self.written()):
            raise InputError(
                f"{self.path} holds {', '.join(foreign)}, which no run wrote or someone has changed since, so no run "
                "replaces it. Move or rename it, or choose another --output_dir."
            )
        if taken and not replace:
            raise InputError(
                f"{self.path} already holds {min(taken)}. Choose another --output_dir, or replace the earlier results "
                "with --overwrite_output_dir."
            )

    @contextmanager
    def writing(self, in_place_of: Collection[str] = ()) -> Iterator[Path]:
        """An empty folder, whose files all arrive at the end of the block, as those in `in_place_of` go."""
        with writing_to(self.path):
            try:
                yield (place := stage(self.path))
                files = {name: self.path / name for name in self.written() - set(in_place_of)}
                staged = {file.name: file for file in place.iterdir()}
                self.require_free(staged, replace=True)
                write_manifest((files | staged).values(), place)
                swap(self.path, in_place_of)
            finally:
                settle(self.path)
