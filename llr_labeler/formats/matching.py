"""Resolution of the image names in a label file to image paths."""

import posixpath
import re
import sys
import unicodedata
from collections.abc import Callable, Collection, Iterable, Iterator
from functools import cache, cached_property
from typing import TypeVar

from llr_labeler.formats.names import IMAGE_SUFFIX, fold_name, unquote_path
from llr_labeler.formats.records import Entry, ImportContext
from llr_labeler.formats.reporting import format_count, iterate_with_progress

T = TypeVar("T")

# The index value of a key that several paths share. No path is empty.
_AMBIGUOUS = ""
# Label Studio's URLs for local files and for uploads.
_LOCAL_FILE_URL = re.compile(r"/data/local-files/?\?d=(.*)")
_UPLOAD_URL = re.compile(r"/upload/(?:\d+/)?[0-9a-f]{8}-([^/]+)$")
_URL = re.compile(r"[a-zA-Z][a-zA-Z0-9+]+://[^/]*([^?]*)")
_ANCHOR = re.compile(r"/+[^/]*|[a-zA-Z]:(?=/)|~(?=/)")


def match_entries(entries: Iterable[Entry], context: ImportContext) -> Iterator[Entry]:
    """Yield (path, label) for `entries`. Unmatched and ambiguous names go to `context.result`."""
    paths, directory = context.interned_paths, context.image_directory
    roots = tuple({f"{path.as_posix()}/" for path in (directory.absolute(), directory.resolve())})
    inexact_entries = []
    matched_roots = set()
    for name, label in entries:
        # A POSIX name may contain a backslash, so the literal name has priority.
        path = None if name.startswith("file:") else paths.get(name)
        if path is None and name.startswith("./"):
            path = paths.get(name[2:])
        root = ""
        if path is None:
            normalized_name = _normalize_name(name)
            if normalized_name.startswith(roots):
                root = next(root for root in roots if normalized_name.startswith(root))
            path = paths.get(normalized_name[len(root) :])
        if path is None:
            inexact_entries.append((name, label))
        else:
            matched_roots.add(root)
            yield path, label
    if inexact_entries:
        local_anchors = {_get_anchor(fold_name(root)) for root in matched_roots}
        yield from _InexactMatcher(context, roots, local_anchors, inexact_entries).match_entries()


def _normalize_name(name: str) -> str:
    """Convert a file name, Windows path or URL to a normalized path with forward slashes."""
    name = name.strip()
    if "?" in name and (local_file_match := _LOCAL_FILE_URL.search(name)):
        name = unquote_path(local_file_match[1])
    elif "://" in name and (url_match := _URL.match(name)):
        name = re.sub(r"^/(?=[a-zA-Z]:/)", "", unquote_path(url_match[1]))
    elif name.startswith("file:"):
        return posixpath.normpath(unquote_path(name.removeprefix("file:")))
    elif name.startswith("/data/upload/"):
        name = unquote_path(name)
    return posixpath.normpath(name.replace("\\", "/"))


def _get_anchor(name: str) -> str:
    """Return the drive or top directory of an absolute `name`, which distinguishes computers."""
    anchor_match = _ANCHOR.match(name)
    return sys.intern(anchor_match[0]) if anchor_match else ""


def _get_stem(path: str) -> str:
    return path[path.rfind("/") + 1 :].partition(".")[0]


def _get_upload_names(path: str) -> set[str]:
    """Return the folded names that Label Studio gives to an upload of `path`, in NFC or NFD."""
    name = path.rpartition("/")[2].strip().replace(" ", "_")
    forms = (unicodedata.normalize(form, name) for form in ("NFC", "NFD"))
    return {fold_name(re.sub(r"[^-\w.]", "", form)) for form in forms}


class _InexactMatcher:
    """Matches names that differ from a path in case, Unicode form, extension or prefix.

    `roots` are the absolute forms of the image directory. `local_anchors` are the anchors of
    the names that are known to lead into it ("" for relative names).
    """

    def __init__(
        self,
        context: ImportContext,
        roots: tuple[str, ...],
        local_anchors: set[str],
        entries: list[Entry],
    ) -> None:
        self._context = context
        self._paths = context.interned_paths
        self._roots = tuple(map(fold_name, roots))
        self._root_names = {posixpath.basename(root[:-1]) for root in self._roots}
        self._local_anchors = local_anchors
        self._entries = entries
        self._get_suffix_index = cache(self._build_suffix_index)

    def match_entries(self) -> Iterator[Entry]:
        result = self._context.result
        external_matches = []
        for name, label in self._iterate_items(self._entries):
            folded_name = fold_name(_normalize_name(name))
            path, parent_name = self._find_path(folded_name)
            if path is None:
                result.unmatched.append(name)
            elif path == _AMBIGUOUS:
                result.ambiguous.append(name)
            elif parent_name is None or parent_name in self._root_names:
                if parent_name is not None:
                    self._local_anchors.add(_get_anchor(folded_name))
                yield path, label
            else:
                external_matches.append((name, label, path, _get_anchor(folded_name)))
        # If other names start at the image directory, "test/1.jpg" is not its "1.jpg".
        match_count = 0
        for name, label, path, anchor in self._iterate_items(external_matches):
            if anchor in self._local_anchors:
                result.unmatched.append(name)
            else:
                match_count += 1
                yield path, label
        if match_count:
            self._context.add_note(
                f"{format_count(match_count, 'name')} from another folder matched by the end of "
                "the path."
            )

    def _find_path(self, name: str) -> tuple[str | None, str | None]:
        """Return the path for the folded `name`, and the component of `name` before it, if any."""
        if name.startswith(self._roots):
            root = next(root for root in self._roots if name.startswith(root))
            return self._path_index.get(name[len(root) :]), None
        if (path := self._path_index.get(name)) is not None:
            return path, None
        if "/upload/" in name and (upload_match := _UPLOAD_URL.search(name)):
            prefixed_path = self._get_suffix_index(1, True).get(posixpath.basename(name))
            return prefixed_path or self._upload_index.get(upload_match[1]), None
        components = name.split("/")
        if not _ANCHOR.match(name):
            for has_extension in (True, False):
                path = self._get_suffix_index(len(components), has_extension).get(name)
                if path is not None:
                    return path, None
                if IMAGE_SUFFIX.search(name):
                    break
        suffix = name
        for parent_name in components[:-1]:
            suffix = suffix[len(parent_name) + 1 :]
            if (path := self._path_index.get(suffix)) is not None:
                # "dogs/1.jpg", deleted from the subdirectory "dogs", is not the top-level "1.jpg".
                is_deleted = (
                    parent_name in self._subdirectory_names and parent_name not in self._root_names
                )
                return (None, None) if is_deleted else (path, parent_name)
        return None, None

    @cached_property
    def _candidate_paths(self) -> Collection[str]:
        """The paths that can match, so that a few inexact names need only a small index."""
        if len(self._entries) > len(self._paths) // 4:
            return self._paths
        stems = {_get_stem(fold_name(_normalize_name(name))) for name, _ in self._entries}
        paths = self._iterate_items(self._paths)
        return [path for path in paths if _get_stem(fold_name(path)) in stems]

    @cached_property
    def _subdirectory_names(self) -> set[str]:
        paths = self._iterate_items(self._paths)
        return set(map(fold_name, {path.partition("/")[0] for path in paths if "/" in path}))

    @cached_property
    def _path_index(self) -> dict[str, str]:
        return self._build_index(self._candidate_paths, lambda path: [fold_name(path)])

    @cached_property
    def _upload_index(self) -> dict[str, str]:
        return self._build_index(self._paths, _get_upload_names)

    def _build_suffix_index(self, depth: int, has_extension: bool) -> dict[str, str]:
        """Index the candidate paths by their last `depth` components."""

        def get_keys(path: str) -> list[str]:
            folded_path = fold_name(path if has_extension else path.rpartition(".")[0])
            components = folded_path.rsplit("/", depth)
            return ["/".join(components[-depth:])] if len(components) >= depth else []

        return self._build_index(self._candidate_paths, get_keys)

    def _build_index(
        self, paths: Collection[str], get_keys: Callable[[str], Iterable[str]]
    ) -> dict[str, str]:
        index: dict[str, str] = {}
        for path in self._iterate_items(paths):
            for key in get_keys(path):
                index[path if key == path else key] = _AMBIGUOUS if key in index else path
        return index

    def _iterate_items(self, items: Collection[T]) -> Iterator[T]:
        return iterate_with_progress(items, self._context.progress, "Matching names", len(items))
