"""Writing a single file."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from standmap.errors import ConfigError


@contextmanager
def when_whole(path: Path) -> Iterator[Path]:
    """Gives a hidden name to write to, which replaces `path` if the block ends without an error."""
    draft = path.with_name(f".partial.{path.name}")
    try:
        yield draft
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """For a file that the user named: make its folder, and say plainly if it cannot be written."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield
    except OSError as error:
        cause = error.strerror or error
        raise ConfigError(f"{path} cannot be written: {cause}. Close it, or choose another place.") from None
