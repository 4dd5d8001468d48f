"""The display titles of the strategies and the classifiers."""

STRATEGY_TITLES = {
    "llr-adaptive": "Adaptive LLRActive",
    "llr": "LLRActive, sequential",
    "llr-convex": "LLRActive, convex",
    "geodesic": "Geodesic",
    "ted": "TED",
    "aod": "AOD",
    "svm-active": "SVM margin",
    "random": "Random",
}
CLASSIFIER_TITLES = {"laprls": "LapRLS", "svm": "SVM"}
