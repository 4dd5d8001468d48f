import numpy as np

from llr_labeler.learning.analysis.suspects import find_suspects
from llr_labeler.learning.feature_space import FeatureSpace

RNG = np.random.default_rng(0)
CLASS_IDS = np.arange(300) % 4
SPACE = FeatureSpace(
    3 * RNG.normal(size=(4, 16))[CLASS_IDS] + RNG.normal(size=(300, 16)), np.arange(300)
)
ROWS = np.arange(100, 220)


def test_finds_flipped_labels_and_suggests_true_classes():
    true_class_ids = 10 * CLASS_IDS[ROWS] + 3
    noisy_labels, flipped_indices = true_class_ids.copy(), [5, 18, 63, 100]
    noisy_labels[flipped_indices] = (true_class_ids[flipped_indices] + 10) % 40
    indices, suggested_class_ids, scores = find_suspects(SPACE, ROWS, noisy_labels)
    assert sorted(indices) == flipped_indices
    assert np.array_equal(suggested_class_ids, true_class_ids[indices])
    assert (np.diff(scores) <= 0).all()


def test_correct_labels_give_no_suspects():
    assert len(find_suspects(SPACE, ROWS, CLASS_IDS[ROWS])[0]) == 0


def test_singleton_class_is_not_suspect():
    assert len(ROWS) - 1 not in find_suspects(SPACE, ROWS, np.append(CLASS_IDS[ROWS[:-1]], 9))[0]


def test_fewer_than_two_classes_give_no_suspects():
    assert len(find_suspects(SPACE, ROWS[:0], CLASS_IDS[:0])[0]) == 0
    assert len(find_suspects(SPACE, ROWS, np.zeros(120, int))[0]) == 0
