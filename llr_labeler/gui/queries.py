"""The query with which the Map and Results pages open Review."""

from collections.abc import Sequence
from dataclasses import dataclass

from llr_labeler.arrays import Ints
from llr_labeler.services.review import Query


@dataclass(frozen=True)
class LinkedQuery(Query):
    """`revealed_rows` are the rows whose prediction the originating page displayed.

    Review saves their labels with `prediction_shown`, even if its own captions are off.
    """

    revealed_rows: Sequence[int] | Ints = ()
