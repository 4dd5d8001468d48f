import numpy as np
import pytest
from scipy.spatial.distance import cdist

from llr_labeler import LabelerError, LLRActive
from llr_labeler.learning import llr_active
from llr_labeler.learning.solvers import llr_sequential
from llr_labeler.learning.solvers.llr_system import LLRSystem
from tests.learning.helpers import create_clusters

parametrize_solvers = pytest.mark.parametrize("solver", llr_active.SOLVERS)


def compute_reference_m(points, p, reg=1e-2):
    """Return M as the paper defines it, sharing no code with the package."""
    distances = cdist(points, points) + np.diag(np.full(len(points), np.inf))
    i_minus_w = np.eye(len(points))
    for i, neighbours in enumerate(distances.argsort()[:, :p]):
        gram = (points[neighbours] - points[i]) @ (points[neighbours] - points[i]).T
        weights = np.linalg.solve(gram + reg * gram.trace() * np.eye(p), np.ones(p))
        i_minus_w[i, neighbours] -= weights / weights.sum()
    return i_minus_w.T @ i_minus_w


def compute_reference_q(points, mu_m, selected):
    selection_matrix = np.diag(np.isin(np.arange(len(points)), selected) * 1.0)
    return np.linalg.solve(mu_m + selection_matrix, selection_matrix @ points)


def assert_greedy(points, mu_m, selection, start, exclude=()):
    for step in range(start, len(selection)):
        errors = {
            i: np.sum((points - compute_reference_q(points, mu_m, [*selection[:step], i])) ** 2)
            for i in set(range(len(points))) - {*selection[:step], *exclude}
        }
        assert errors[selection[step]] == pytest.approx(min(errors.values()), rel=1e-6)


def create_separated_clusters(sizes, d=8, separation=30, seed=0):
    return create_clusters(sizes, d, 1, separation, seed)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("d", "p", "mu"), [(2, 8, 0.01), (5, 6, 1.0), (70, 10, 0.01)])
def test_each_step_minimises_equation_20(seed, d, p, mu):
    points = np.random.default_rng(seed).normal(3, 1, (45, d))
    selection = LLRActive(p, mu).fit(points).select(12)
    assert_greedy(points, mu * compute_reference_m(points, p), selection, start=0)


def test_steps_after_seeds_minimise_equation_20(monkeypatch):
    monkeypatch.setattr(llr_sequential, "_UPDATE_BUFFER_SIZE", 3)
    points, class_ids = create_separated_clusters([20, 15, 25])
    selection = LLRActive(6).fit(points).select(14)
    assert set(class_ids[selection[:3]]) == {0, 1, 2}
    assert_greedy(points, 0.01 * compute_reference_m(points, 6), selection, start=3)


@pytest.mark.parametrize("count", [1, 4, 30])
def test_continues_from_selected_and_omits_excluded(count):
    points = np.random.default_rng(1).normal(size=(60, 6))
    selector, selected = LLRActive().fit(points), list(range(count))
    exclude = selector.select(3, selected)
    selection = selector.select(6, selected, exclude)
    assert_greedy(
        points, 0.01 * compute_reference_m(points, 10), selected + selection, count, exclude
    )


def test_batches_equal_single_run_with_one_inversion(monkeypatch):
    points, _ = create_separated_clusters([100, 150], d=20)
    expected = LLRActive().fit(points).select(40)
    inversions, invert_system = [], LLRSystem._invert_system
    monkeypatch.setattr(
        LLRSystem, "_invert_system", lambda *args: inversions.append(1) or invert_system(*args)
    )
    selector, selection = LLRActive().fit(points), []
    for _ in range(4):
        selection += selector.select(10, selection)
    assert selection == expected
    assert len(inversions) == 1


def test_reconstruction_follows_equations_16_and_18():
    points = np.random.default_rng(0).normal(5, 1, (50, 4))
    selector, selected = LLRActive(8, mu=0.1).fit(points), [3, 17, 22, 41]
    expected = compute_reference_q(points, 0.1 * compute_reference_m(points, 8), selected)
    assert np.allclose(selector.reconstruct(selected), expected)
    assert selector.reconstruction_error(selected) == pytest.approx(
        np.sum((points - expected) ** 2)
    )


def test_uncovered_component_is_reconstructed_as_global_mean():
    points, class_ids = create_separated_clusters([30, 30])
    selector = LLRActive().fit(points)
    reconstruction = selector.reconstruct(np.flatnonzero(class_ids == 0)[:3])
    assert np.allclose(reconstruction[class_ids == 1], points.mean(axis=0))
    assert np.allclose(selector.reconstruct([]), points.mean(axis=0))


@parametrize_solvers
@pytest.mark.parametrize("d", [2, 64])
def test_covers_ten_clusters(solver, d):
    points, class_ids = create_separated_clusters(range(15, 65, 5), d)
    assert len(set(class_ids[LLRActive(solver=solver).fit(points).select(15)])) == 10


def test_late_seeds_cover_weakly_connected_clusters(monkeypatch):
    def iterate_minimum_counts():
        for seed in range(8):
            points, class_ids = create_separated_clusters(
                [80] * 4, d=64, separation=0.75, seed=seed
            )
            yield np.bincount(class_ids[LLRActive().fit(points).select(20)], minlength=4).min()

    assert min(iterate_minimum_counts()) >= 3
    monkeypatch.setattr(llr_sequential, "_MIN_REGION_SIZE", np.inf)
    assert min(iterate_minimum_counts()) == 0


def test_largest_components_are_seeded_first():
    points, class_ids = create_separated_clusters([12, 12, 150, 12, 150, 12], d=30, separation=5)
    assert set(class_ids[LLRActive().fit(points).select(2)]) == {2, 4}


@parametrize_solvers
def test_entire_component_can_be_excluded(solver):
    points, class_ids = create_separated_clusters([30, 30, 30])
    selection = (
        LLRActive(solver=solver).fit(points).select(10, exclude=np.flatnonzero(class_ids == 1))
    )
    assert set(class_ids[selection]) == {0, 2}


@parametrize_solvers
@pytest.mark.parametrize("noise", [0, 1e-3])
def test_duplicates_do_not_change_selection(solver, noise):
    rng = np.random.default_rng(0)
    points = rng.normal(size=(60, 40))
    originals = np.concatenate([np.arange(60), np.full(200, 7), rng.integers(60, size=100)])
    duplicates = points[originals]
    duplicates[60:] += noise * rng.normal(size=(300, 40))
    selector = LLRActive(solver=solver)
    assert selector.fit(duplicates).select(12) == selector.fit(points).select(12)


def test_duplicates_are_selected_last_and_interleaved():
    points = np.repeat(np.random.default_rng(0).normal(size=(6, 5)), 10, axis=0)
    selector = LLRActive().fit(points)
    first = selector.select(6)
    assert {row // 10 for row in first} == set(range(6))
    assert {row // 10 for row in selector.select(6, first)} == set(range(6))


@pytest.mark.parametrize("scale", [1e-9, 1e9])
def test_selection_is_scale_invariant(scale):
    points = np.random.default_rng(0).normal(size=(60, 6))
    assert LLRActive().fit(scale * points).select(10) == LLRActive().fit(points).select(10)


class TestMoreRowsThanPoolSize:
    @pytest.fixture(autouse=True)
    def reduce_pool_size(self, monkeypatch):
        solver, _ = llr_active.SOLVERS["sequential"]
        monkeypatch.setitem(llr_active.SOLVERS, "sequential", (solver, 160))

    def test_selected_rows_outside_pool_count(self):
        points, class_ids = create_separated_clusters([1000] * 4)
        selected = [np.flatnonzero(class_ids == cluster)[-1] for cluster in (0, 3)]
        assert set(class_ids[LLRActive().fit(points).select(2, selected)]) == {1, 2}

    def test_any_row_can_be_selected(self):
        points, _ = create_separated_clusters([1000])
        selection = LLRActive().fit(points).select(10, exclude=range(995))
        assert sorted(selection) == [995, 996, 997, 998, 999]
        assert sorted(LLRActive().fit(points).select(2000)) == list(range(1000))

    def test_pool_window_covers_all_rows(self):
        points, _ = create_separated_clusters([480])
        selector = LLRActive().create_selector(points, np.arange(480))
        assert selector.get_pool(0) is selector.get_pool(19)
        pool_rows = np.concatenate(
            [selector.get_pool(selected_count).rows for selected_count in (0, 20, 40)]
        )
        assert sorted(pool_rows) == list(range(480))

    def test_every_row_is_reconstructed(self):
        points, class_ids = create_separated_clusters([500] * 3)
        selector = LLRActive().fit(points)
        selected = [np.flatnonzero(class_ids == cluster)[0] for cluster in range(3)]
        residuals = points - selector.reconstruct(selected)
        assert np.linalg.norm(residuals, axis=1).max() < 12
        assert selector.reconstruction_error(selected) == pytest.approx(np.sum(residuals**2))


@pytest.mark.parametrize(
    ("invalid_call", "message"),
    [
        (lambda: LLRActive(n_neighbors=0), "n_neighbors"),
        (lambda: LLRActive(mu=float("nan")), "mu"),
        (lambda: LLRActive(reg=0), "reg"),
        (lambda: LLRActive(solver="sdp"), "solver"),
        (lambda: LLRActive().select(1), "fit"),
        (lambda: LLRActive().fit([1, 2, 3]), "row for each"),
        (lambda: LLRActive().fit([[1, 2], [3]]), "row for each"),
        (lambda: LLRActive().fit([["a"]]), "numbers"),
        (lambda: LLRActive().fit([[1, np.nan]]), "NaN"),
        (lambda: LLRActive().fit(np.eye(3)).select(-1), "k must"),
        (lambda: LLRActive().fit(np.eye(3)).select(1.5), "k must"),
        (lambda: LLRActive().fit(np.eye(3)).select(1, [3]), "selected"),
        (lambda: LLRActive().fit(np.eye(3)).select(1, exclude=[-1]), "exclude"),
        (lambda: LLRActive().fit(np.eye(3)).select(1, [True, False, True]), "selected"),
    ],
)
def test_invalid_argument_raises(invalid_call, message):
    with pytest.raises(LabelerError, match=message):
        invalid_call()
