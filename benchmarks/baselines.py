"""scikit-activeml's strategies, called as its documentation describes, on our features."""

from collections.abc import Callable

import numpy as np
from skactiveml.base import SkactivemlClassifier
from skactiveml.pool import Badge, DropQuery, MaxHerding, TypiClust, UncertaintySampling
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import normalize

from llr_labeler.learning.classifiers.fitted_model import FittedModel
from llr_labeler.learning.feature_space import FeatureSpace

BASELINES = ("MaxHerding", "TypiClust", "DropQuery", "Badge", "margin")
MODEL_FREE_BASELINES = ("MaxHerding", "TypiClust")
BATCH_SIZE = 10
UNLABELLED = -1
# Within about half a point of the best of 1, 10, 100 and 1,000 on the tuning datasets.
LOGISTIC_C = 100
# Badge's gradient embedding has classes x features values an image; larger ones take gigabytes.
MAX_GRADIENT_SIZE = 12_800

# Maps normalised points (n, d) to class probabilities (n, training classes).
Predictor = Callable[[np.ndarray], np.ndarray]


class NormalizedFeatures:
    """Features (n, d), centred and scaled to unit length as `points`, with both classifiers."""

    def __init__(self, features: np.ndarray, seed: int) -> None:
        self.seed = seed
        self.space = FeatureSpace(features, np.arange(len(features)), seed)
        self._mean = features.mean(axis=0)
        self.points, self._norms = normalize(features - self._mean, return_norm=True)
        self._rows_by_point = {point.tobytes(): row for row, point in enumerate(self.points)}

    def fit_classifier(self, name: str, rows: np.ndarray, class_ids: np.ndarray) -> Predictor:
        return {"logistic": self.fit_logistic, "laprls": self.fit_laprls}[name](rows, class_ids)

    def fit_logistic(
        self, rows: np.ndarray, class_ids: np.ndarray, C: float = LOGISTIC_C
    ) -> Predictor:
        model = LogisticRegression(C=C, max_iter=1000).fit(self.points[rows], class_ids)
        return model.predict_proba

    def fit_laprls(self, rows: np.ndarray, class_ids: np.ndarray) -> Predictor:
        model = FittedModel("laprls", self.space, rows, class_ids)

        def predict_probabilities(points: np.ndarray) -> np.ndarray:
            keys = [point.tobytes() for point in points.astype(np.float32)]
            if all(key in self._rows_by_point for key in keys):
                return model.score_rows(np.array([self._rows_by_point[key] for key in keys]))
            # DropQuery passes perturbed points: map them back to the scale of the raw features.
            features = self._mean + normalize(points) * self._norms.mean()
            return model.score_features(features.astype(np.float32))

        return predict_probabilities


class ClassifierAdapter(SkactivemlClassifier):
    """Classifier `name`, "logistic" or "laprls", behind scikit-activeml's interface."""

    def __init__(self, features: NormalizedFeatures, name: str, classes: np.ndarray) -> None:
        super().__init__(classes=classes, missing_label=UNLABELLED, random_state=features.seed)
        self.features, self.name = features, name
        self.pca = None
        if len(classes) * features.points.shape[1] > MAX_GRADIENT_SIZE:
            self.pca = PCA(MAX_GRADIENT_SIZE // len(classes), random_state=0).fit(features.points)

    def fit(self, X: np.ndarray, y: np.ndarray, sample_weight: None = None) -> "ClassifierAdapter":
        self._validate_data(X, y)
        rows = np.flatnonzero(y != UNLABELLED)
        self.training_classes_ = np.unique(y[rows])
        if len(self.training_classes_) > 1:
            self.predictor_ = self.features.fit_classifier(self.name, rows, y[rows])
        return self

    def predict_proba(self, X: np.ndarray, return_embeddings: bool = False) -> np.ndarray | tuple:
        probabilities = np.ones((len(X), len(self.classes_)), np.float32)
        if len(self.training_classes_) > 1:
            columns = np.searchsorted(self.classes_, self.training_classes_)
            probabilities[:] = 0
            probabilities[:, columns] = self.predictor_(X)
        probabilities = normalize(probabilities, "l1")
        if return_embeddings:
            return probabilities, self.pca.transform(X) if self.pca else X
        return probabilities


def replay_baseline(
    baseline: str,
    classifier: str,
    features: NormalizedFeatures,
    true_class_ids: np.ndarray,
    budget: int,
) -> list[int]:
    """Return the `budget` rows that `baseline` selects, labelling each batch before the next."""
    options = {"missing_label": UNLABELLED, "random_state": features.seed}
    strategy = {
        # The default gamma, 1 / d, makes the kernel far too wide for unit-length points.
        "MaxHerding": MaxHerding(metric_dict={"gamma": 1.0}, **options),
        "TypiClust": TypiClust(**options),
        "DropQuery": DropQuery(cluster_algo_dict={"random_state": features.seed}, **options),
        "Badge": Badge(clf_embedding_flag_name="return_embeddings", **options),
        "margin": UncertaintySampling(method="margin_sampling", **options),
    }[baseline]
    model = ClassifierAdapter(features, classifier, np.unique(true_class_ids))
    class_ids = np.full(len(true_class_ids), UNLABELLED)
    selected_rows: list[int] = []
    while len(selected_rows) < budget:
        model_arguments = {}
        if baseline not in MODEL_FREE_BASELINES:
            model_arguments = {"clf": model.fit(features.points, class_ids), "fit_clf": False}
        batch = strategy.query(features.points, class_ids, batch_size=BATCH_SIZE, **model_arguments)
        class_ids[batch] = true_class_ids[batch]
        selected_rows += map(int, batch)
    return selected_rows
