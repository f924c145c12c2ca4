"""Writing an output folder: files appear only when all are complete, and no one else's file is touched."""

import json
import shutil
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from standmap.errors import ConfigError, StandmapError, listing

PRIVATE = ".standmap"


@dataclass(frozen=True)
class Draft:
    # What is put here is published.
    folder: Path
    # What is put here is thrown away.
    scratch: Path


@contextmanager
def publishing(output: Path, *, job: str, names: Iterable[str], inputs: Collection[str]) -> Iterator[Draft]:
    """Replace the files that the last `job` wrote into `output`, if the block ends without an error.

    `names` are the files expected, so that a clash is found before the work rather than after it.
    """
    private = output / PRIVATE
    try:
        private.mkdir(parents=True, exist_ok=True)
        lock = FileLock(private / "lock", blocking=False).acquire()
    except Timeout:
        raise StandmapError(
            f"Another run is writing to {output}. Wait for it, or choose another output."
        ) from None
    except OSError as error:
        raise ConfigError(
            f"output: cannot write to {output}: {error.strerror}. Choose another folder."
        ) from None
    work, record = private / "work", private / f"{job}.json"
    with lock:
        ours = set(json.loads(record.read_bytes())) if record.exists() else set()
        ours -= _relative(inputs, output)
        _refuse_to_replace(output, set(names) - ours)
        shutil.rmtree(work, ignore_errors=True)
        draft = Draft(work / "draft", work / "scratch")
        try:
            draft.folder.mkdir(parents=True)
            draft.scratch.mkdir()
            yield draft
            _publish(draft.folder, output, record, ours)
        finally:
            shutil.rmtree(work, ignore_errors=True)


def _relative(inputs: Collection[str], output: Path) -> set[str]:
    root, paths = output.resolve(), (Path(name).resolve() for name in inputs)
    return {path.relative_to(root).as_posix() for path in paths if path.is_relative_to(root)}


def _refuse_to_replace(output: Path, names: set[str]) -> None:
    if taken := sorted(name for name in names if (output / name).exists()):
        raise ConfigError(
            f"output: {output} holds {listing(taken)}, which this command would replace, but which it "
            "reads or did not write. Choose another output folder."
        )


def _publish(draft: Path, output: Path, record: Path, ours: set[str]) -> None:
    names = {path.relative_to(draft).as_posix() for path in draft.rglob("*") if path.is_file()}
    _refuse_to_replace(output, names - ours)
    _note(record, names | ours)
    # The summary vouches for the rest, so it goes first and comes back last.
    for name in sorted(ours - (names - {"summary.json"}), key=lambda name: name != "summary.json"):
        if (output / name).resolve().is_relative_to(output.resolve()):
            (output / name).unlink(missing_ok=True)
    for name in sorted(names, key=lambda name: name == "summary.json"):
        (output / name).parent.mkdir(parents=True, exist_ok=True)
        (draft / name).replace(output / name)
    _note(record, names)


def _note(record: Path, names: set[str]) -> None:
    record.with_suffix(".new").write_text(json.dumps(sorted(names)), encoding="utf-8")
    record.with_suffix(".new").replace(record)
