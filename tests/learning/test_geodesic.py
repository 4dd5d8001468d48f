from itertools import combinations

import numpy as np
import pytest
from scipy import sparse
from scipy.sparse.csgraph import shortest_path
from sklearn.neighbors import kneighbors_graph

from llr_labeler import GeodesicActive, LabelerError
from llr_labeler.learning import geodesic


def create_path_graph(vertex_count):
    return sparse.diags_array(
        [np.ones(vertex_count - 1)], offsets=[1], shape=(vertex_count, vertex_count)
    )


def create_random_graph(seed, vertex_count=20):
    rng = np.random.default_rng(seed)
    if seed % 2:
        return (
            kneighbors_graph(rng.normal(size=(vertex_count, 2)), 3, mode="distance")
            + create_path_graph(vertex_count) * 5
        )
    return sparse.csr_array(
        rng.random((vertex_count, vertex_count)) * (rng.random((vertex_count, vertex_count)) < 0.06)
    ) + create_path_graph(vertex_count)


def compute_cost(distances, selected_rows):
    return distances[list(selected_rows)].min(axis=0).sum()


@pytest.mark.parametrize("seed", range(12))
def test_cost_is_within_two_percent_of_brute_force(seed):
    graph = create_random_graph(seed)
    distances, selector = shortest_path(graph, directed=False), GeodesicActive().fit(graph)
    for k in (1, 2, 3, 4):
        optimal_cost = min(
            compute_cost(distances, selected_rows) for selected_rows in combinations(range(20), k)
        )
        assert compute_cost(distances, selector.select(k)) <= 1.02 * optimal_cost


def test_continues_from_selected_and_omits_excluded():
    graph = create_random_graph(0)
    distances, selector = shortest_path(graph, directed=False), GeodesicActive().fit(graph)
    exclude = selector.select(2, [0, 1])
    selection = selector.select(2, [0, 1], exclude)
    pairs = list(combinations(sorted(set(range(2, 20)) - set(exclude)), 2))
    assert tuple(sorted(selection)) in pairs
    optimal_cost = min(compute_cost(distances, [0, 1, *pair]) for pair in pairs)
    assert compute_cost(distances, [0, 1, *selection]) <= 1.02 * optimal_cost


def test_features_and_their_neighbour_graph_give_same_selection():
    points = np.random.default_rng(0).normal(size=(80, 3))
    graph = kneighbors_graph(points, 6, mode="distance")
    assert GeodesicActive(6).fit(points).select(5) == GeodesicActive().fit(graph).select(5)


@pytest.mark.parametrize("pool_size", [2000, 30])
def test_covers_every_component_in_order_of_size(pool_size, monkeypatch):
    monkeypatch.setattr(geodesic, "POOL_SIZE", pool_size)
    sizes = [200, 1, 2, 60, 3]
    components = np.repeat(range(5), sizes)
    selector = GeodesicActive().fit(
        sparse.block_diag([1000 * create_path_graph(size) for size in sizes])
    )
    assert sorted(components[selector.select(5)]) == [0, 1, 2, 3, 4]
    assert components[selector.select(2)].tolist() == [0, 3]
    assert sorted(components[selector.select(3, selected=[0, 200])]) == [2, 3, 4]
    assert sorted(selector.select(999, exclude=[5])) == [row for row in range(266) if row != 5]


def test_contracted_graph_gives_near_optimal_selection(monkeypatch):
    monkeypatch.setattr(geodesic, "POOL_SIZE", 100)
    selector = GeodesicActive().fit(create_path_graph(10_000))
    assert np.allclose(sorted(selector.select(2)), [2500, 7500], atol=400)
    assert np.allclose(selector.select(1, selected=[2500]), [7500], atol=400)


@pytest.mark.parametrize("vertex_count", [0, 1, 4])
def test_supports_graph_without_edges(vertex_count):
    assert sorted(
        GeodesicActive().fit(sparse.csr_array((vertex_count, vertex_count))).select(9)
    ) == list(range(vertex_count))


@pytest.mark.parametrize(
    "graph", [sparse.eye_array(2, 3), -create_path_graph(3), np.nan * create_path_graph(3)]
)
def test_invalid_graph_raises(graph):
    with pytest.raises(LabelerError, match="graph"):
        GeodesicActive().fit(graph)
