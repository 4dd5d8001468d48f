"""The results of `status` and `simulate`, as JSON data, text and a plot."""

from __future__ import annotations

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

from llr_labeler import formats
from llr_labeler.errors import LabelerError

if TYPE_CHECKING:
    from llr_labeler.project import Project
    from llr_labeler.services.evaluation import Accuracy
    from llr_labeler.services.simulation import SimulationResult


def collect_status(project: Project, accuracy: Accuracy | None) -> dict[str, Any]:
    snapshot, extraction = project.services.snapshot, project.services.extraction
    return {
        "images": len(snapshot) - extraction.unreadable_count,
        "labelled": len(snapshot.labelled_rows),
        "skipped": int(snapshot.skipped_mask.sum()),
        "junk": int(snapshot.junk_mask.sum()),
        "accepted": int((snapshot.accepted_class_ids >= 0).sum()),
        "classes": {
            label_class.name: snapshot.class_counts[class_id]
            for class_id, label_class in snapshot.classes.items()
        },
        "accuracy": asdict(accuracy) if accuracy else None,
        "unreadable": project.unreadable,
        "missing": project.missing,
        "replaced": project.replaced,
        "project": str(project.file),
        "features": extraction.feature_name,
        "strategy": project.settings.strategy,
        "classifier": project.settings.classifier,
    }


def format_status(status: dict[str, Any]) -> str:
    lines = [f"Labelled: {status['labelled']:,} of {status['images']:,} images"]
    lines += [f"  {name}: {count:,}" for name, count in status["classes"].items()]
    lines += [
        f"{key.title()}: {status[key]:,}" for key in ("skipped", "junk", "accepted") if status[key]
    ]
    match status["accuracy"]:
        case None if not status["labelled"]:
            accuracy = "unknown until some images are labelled"
        case None:
            accuracy = "unknown; it needs answered checks or reference labels"
        case {"source": "reference", "value": value, "n": count}:
            accuracy = f"{value:.1%} (against {count:,} reference labels)"
        case {"value": value, "low": low, "high": high, "n": count}:
            accuracy = f"{value:.0%} (95% interval {low:.0%} to {high:.0%}, checks: {count:,})"
    lines.append(f"Accuracy on unlabelled images: {accuracy}")
    lines += [f"{key.title()}: {status[key]}" for key in ("features", "strategy", "classifier")]
    return "\n".join(lines)


def serialize_curves(results: list[SimulationResult]) -> list[dict[str, Any]]:
    return [
        {
            "strategy": result.curve.strategy,
            "classifier": result.curve.classifier,
            "labels": [int(budget) for budget in result.curve.budgets],
            "accuracy": [float(value) for value in result.curve.mean],
            "spread": [float(value) for value in result.curve.spread],
            "labels_saved": result.saved,
        }
        for result in results
    ]


def format_curves(curves: list[dict[str, Any]], plus_minus_sign: str) -> str:
    """Return a table with a column per curve and a row per budget."""
    columns = [["labels", "", *map(str, curves[0]["labels"]), "saved"]]
    for curve in curves:
        cells = [
            f"{100 * mean:.1f} {plus_minus_sign}{100 * spread:4.1f}"
            for mean, spread in zip(curve["accuracy"], curve["spread"], strict=True)
        ]
        savings = "-" if curve["labels_saved"] is None else f"{curve['labels_saved']:.0%}"
        columns.append([curve["strategy"], curve["classifier"], *cells, savings])
    columns = [[cell.rjust(max(map(len, column))) for cell in column] for column in columns]
    return "\n".join("   ".join(row) for row in zip(*columns, strict=True))


def plot_curves(curves: list[dict[str, Any]], plot_file: Path) -> None:
    """Save `curves` in the format of the suffix of `plot_file`, preserving a foreign file there."""
    import numpy as np
    from matplotlib.figure import Figure

    figure = Figure(figsize=(7, 4.5), layout="constrained")
    axes = figure.subplots()
    for curve in curves:
        mean, spread = 100 * np.array(curve["accuracy"]), 100 * np.array(curve["spread"])
        (line,) = axes.plot(
            curve["labels"], mean, label=f"{curve['strategy']}, {curve['classifier']}"
        )
        axes.fill_between(
            curve["labels"], mean - spread, mean + spread, color=line.get_color(), alpha=0.15
        )
    axes.set(xlabel="Labels", ylabel="Accuracy on unselected images (%)")
    axes.legend()
    image_format = plot_file.suffix[1:].lower()
    try:
        formats.replace_file(
            plot_file, lambda file: figure.savefig(file, dpi=150, format=image_format)
        )
    except (OSError, ValueError) as error:
        raise LabelerError(f"Could not save the plot to {plot_file}: {error}") from error
