"""Output to stdout and stderr in any encoding, and progress bars."""

import sys
from typing import IO, Any, TextIO

import click


def print_result(text: str) -> None:
    _print_text(text, sys.stdout)


def print_message(text: str) -> None:
    _print_text(text, sys.stderr)


def is_printable(text: str) -> bool:
    """Return whether `print_result` writes `text` without escapes."""
    return _escape_text(text, sys.stdout) == text


def _print_text(text: str, stream: TextIO) -> None:
    # Without `file`, click would write UTF-8 to a stream that is declared as ASCII.
    click.echo(_escape_text(text, stream), file=stream)


def _escape_text(text: str, stream: TextIO) -> str:
    """Replace the characters that `stream` cannot encode, surrogates included, by escapes."""
    encoding = getattr(stream, "encoding", None) or "utf-8"
    return text.encode(encoding, "backslashreplace").decode(encoding)


class CommandError(click.ClickException):
    """An error with exit status 1, printed through `print_message`."""

    def show(self, file: IO[Any] | None = None) -> None:
        print_message(f"Error: {self.format_message()}")


class ProgressBar:
    """A `ProgressCallback` that shows a bar on a terminal, for stages that last over 0.5 s."""

    def __init__(self) -> None:
        self._bar: Any = None

    def __call__(self, stage: str, done: int, total: int) -> None:
        if not sys.stderr.isatty():
            return
        if self._bar is None or self._bar.desc != stage:
            from tqdm import tqdm

            self.close()
            self._bar = tqdm(desc=stage, total=total or None, delay=0.5, leave=False)
        self._bar.update(done - self._bar.n)

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()
        self._bar = None
