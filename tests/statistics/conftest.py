import numpy as np
import pytest

from tests.statistics.datasets import create_cluster_features, write_feature_dataset


@pytest.fixture(scope="session")
def separable_dataset(tmp_path_factory):
    """300 images, all of which a model trained on 30 labels predicts correctly."""
    features = create_cluster_features(np.full(300, 0.1))
    return write_feature_dataset(tmp_path_factory.mktemp("separable"), features)


@pytest.fixture(scope="session")
def noisy_dataset(tmp_path_factory):
    """600 images whose noise, and so the model's error rate, increases in path order."""
    features = create_cluster_features(np.linspace(0.15, 0.8, 600))
    return write_feature_dataset(tmp_path_factory.mktemp("noisy"), features)


@pytest.fixture
def project_file(tmp_path):
    return tmp_path / "project.llr"
