"""Argument validation, with messages for the user."""

from collections.abc import Collection

from llr_labeler.errors import LabelerError


def validate_choice(parameter: str, value: str, choices: Collection[str]) -> str:
    if value not in tuple(choices):
        raise LabelerError(f"Unknown {parameter} {value!r}; choose from {', '.join(choices)}.")
    return value


def validate_integer(parameter: str, value: int, minimum: int, maximum: int | None = None) -> int:
    is_integer = hasattr(value, "__index__")
    if not is_integer or value < minimum or (maximum is not None and value > maximum):
        limits = f"from {minimum} up" if maximum is None else f"from {minimum} to {maximum:,}"
        raise LabelerError(f"{parameter} must be a whole number {limits}, not {value!r}.")
    return int(value)
