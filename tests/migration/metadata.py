"""The facts of a project that the documented API does not report."""

import numpy as np

from llr_labeler.domain.annotations import Origin, Status
from llr_labeler.services.review import Query


def read_metadata(project):
    """Return class keys and colours, conflicts, and each annotation's origin, author and time."""
    services = project.services
    paths, classes = services.images.listing.paths, services.snapshot.classes.values()
    facts = {f"class {record.name}": [record.key, record.colour] for record in classes}
    for row, value in services.review.run_query(Query("disagreements")).suggestions.items():
        facts[f"conflict {paths[row]}"] = "junk" if value is Status.JUNK else value
    rows = np.flatnonzero(~services.snapshot.unannotated_mask)
    store = services._store
    with store.read() as repository:
        annotations = list(repository.annotations.load_annotations(store.item_ids[rows]))
    for row, annotation in zip(rows.tolist(), annotations, strict=True):
        fields = [Origin(annotation.origin).name.lower(), annotation.author, str(annotation.time)]
        if annotation.prediction_shown:
            fields.append("prediction_shown")
        facts[f"annotation {paths[row]}"] = " ".join(fields)
    return facts
