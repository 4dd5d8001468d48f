"""Markdown tables."""

from collections.abc import Iterable, Sequence


def format_table(header: Sequence[object], rows: Iterable[Sequence[object]]) -> str:
    """Right-align all columns but the first. Floats get one decimal."""

    def format_row(row: Sequence[object]) -> str:
        cells = (f"{cell:.1f}" if isinstance(cell, float) else str(cell) for cell in row)
        return "|" + "".join(f" {cell} |" if cell else " |" for cell in cells)

    separator = "|---|" + "--:|" * (len(header) - 1)
    return "\n".join([format_row(header), separator, *map(format_row, rows)])


def print_table(
    header: Sequence[object], rows: Iterable[Sequence[object]], title: str = ""
) -> None:
    if title:
        print(f"\n{title}\n")
    print(format_table(header, rows), flush=True)
