"""Escaping and normalization of the paths and class names in label files."""

import re
import sys
import unicodedata
from urllib.parse import quote, unquote

IMAGE_SUFFIX = re.compile(
    r"\.(jpe?g|jpe|jfif|mpo|a?png|gif|bmp|dib|tiff?|webp|avifs?|hei[cf]|hif|p[bgpnf]m|jp2|j2k|tga"
    r"|jpx|ico|pcx|psd|qoi)$",
    re.IGNORECASE,
)
# Spreadsheets in East Asian locales also evaluate cells that start with the full-width forms.
_FORMULA_PREFIXES = "=+-@＝＋－＠"
_UNSAFE_PATH = re.compile(rf"[\s{re.escape(_FORMULA_PREFIXES)}]|file:")
_UNSAFE_LABEL = re.compile(rf"['\t\r]|\s*[{re.escape(_FORMULA_PREFIXES)}]")
_DECIMAL_NUMBER = re.compile(r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)")
_EXCEL_TEXT_FORMULA = re.compile(r'="([^"]*)"')
_SURROGATE = re.compile("[\ud800-\udfff]")


def has_image_suffix(name: str) -> bool:
    """Return whether the path or URL `name` ends in an image extension, before any query."""
    name = name.strip()
    return bool(IMAGE_SUFFIX.search(name) or IMAGE_SUFFIX.search(name.partition("?")[0]))


def fold_name(name: str) -> str:
    """Return a comparison key that ignores case, Unicode form and no-break spaces."""
    if name.isascii():
        return name.lower()
    return unicodedata.normalize("NFC", name.upper().casefold()).replace("\xa0", " ")


def normalize_class_name(text: str) -> str:
    """Return `text` as a project stores it: in NFC, without surrogates or outer white space."""
    return unicodedata.normalize("NFC", _SURROGATE.sub("\ufffd", text)).strip()


def quote_path(path: str) -> str:
    return quote(path, errors=sys.getfilesystemencodeerrors())


def unquote_path(text: str) -> str:
    try:
        return unquote(text, errors=sys.getfilesystemencodeerrors())
    except UnicodeDecodeError:  # The bytes are not a valid file name on this platform.
        return text


def escape_path(path: str) -> str:
    """Return `path` as valid Unicode. A path with surrogates becomes a relative `file:` URL."""
    if not path.isascii() and _SURROGATE.search(path):
        return "file:" + quote_path(path)
    return "./" + path if path.startswith("file:") else path


def escape_path_cell(path: str) -> str:
    """Return `path` as a cell that spreadsheets do not evaluate as a formula."""
    if path.isascii() and not _UNSAFE_PATH.match(path):
        return path
    text = escape_path(path)
    return "./" + path if text is path and _UNSAFE_PATH.match(path) else text


def escape_label_cell(label: str) -> str:
    """Return `label` as a cell that spreadsheets do not evaluate as a formula."""
    is_unsafe = _UNSAFE_LABEL.match(label) and not _DECIMAL_NUMBER.fullmatch(label)
    return "'" + label if is_unsafe else label


def unescape_label_cell(cell: str) -> str:
    """Invert `escape_label_cell`, and the `="01"` with which other programs mark text."""
    cell = cell.strip()
    if cell.startswith("'") and _UNSAFE_LABEL.match(cell, 1):
        return cell[1:]
    formula_match = _EXCEL_TEXT_FORMULA.fullmatch(cell)
    return formula_match[1] if formula_match else cell


def normalize_header(header: str) -> str:
    """Return the column name `header` in lower case, without spaces or punctuation."""
    return re.sub(r"[\W_]+", "", header.casefold())
