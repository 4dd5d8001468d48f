"""Run times of both LLRActive solvers, and of the paper's Table 1 as printed."""

from time import perf_counter

import numpy as np

from benchmarks.datasets import load_pixels
from benchmarks.paper import iterate_subsets
from benchmarks.timing import measure_seconds
from llr_labeler import LLRActive
from llr_labeler.learning.solvers.llr_system import LLRSystem

POINT_COUNT, DIMENSION_COUNT, SELECTION_COUNT = 3600, 128, 400
REFERENCE_SELECTION_COUNT = 3


def run_table_1(points: np.ndarray, initial_rows: list[int]) -> tuple[list[int], float]:
    """Return the rows selected after `initial_rows`, and the seconds per row without set-up.

    H, A and z are named as in the paper.
    """
    system = LLRSystem(points, 10, 0.01, 1e-2)
    selected_mask = np.isin(np.arange(len(points)), initial_rows)
    H = np.linalg.inv(system.mu_m.toarray() + np.diag(selected_mask))
    A = (system.mu_m @ points) @ (system.mu_m @ points).T
    rows, start = [], perf_counter()
    for _ in range(REFERENCE_SELECTION_COUNT):
        # Line 10, vectorised over i, which is far faster than the paper's loop.
        HA, scale = H @ A, 1 + H.diagonal()
        z = ((H * H).sum(1) * (HA * H).sum(1) / (2 * scale) - (HA * (H @ H)).sum(1)) / scale
        rows.append(row := int(np.where(selected_mask, np.inf, z).argmin()))
        selected_mask[row] = True
        H = H - np.outer(H[row], H[row]) / scale[row]
    return rows, (perf_counter() - start) / REFERENCE_SELECTION_COUNT


def main() -> None:
    digits = np.random.default_rng(0).permutation(load_pixels("usps")[0])[:POINT_COUNT]
    points = digits @ np.linalg.eigh(np.cov(digits.T))[1][:, -DIMENSION_COUNT:]
    start = perf_counter()
    selector = LLRActive().fit(points)
    rows = selector.select(SELECTION_COUNT)
    seconds = perf_counter() - start
    print(f"{SELECTION_COUNT} rows of {points.shape}, with set-up: {seconds:.1f} s")
    print(f"Ten more: {measure_seconds(lambda: selector.select(10, rows)):.2f} s")
    reference_rows, seconds_per_row = run_table_1(points, rows[:10])
    ratio = seconds_per_row * SELECTION_COUNT / seconds
    print(f"Table 1: {seconds_per_row:.2f} s a row, {ratio:.0f} times as long")
    print(f"The same rows: {reference_rows == rows[10 : 10 + REFERENCE_SELECTION_COUNT]}")

    space, _ = next(iterate_subsets("usps", 100, 1))
    seconds = measure_seconds(lambda: LLRActive(solver="convex").fit(space.features).select(100))
    print(f"Convex, 100 rows of {space.features.shape}: {seconds:.1f} s")


if __name__ == "__main__":
    main()
