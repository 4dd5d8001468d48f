from .extractors import create_extractor as create_extractor
from .extractors.choice import choose_extractor as choose_extractor
from .extractors.dinov2.weights import ModelUnavailableError as ModelUnavailableError
from .extractors.dinov2.weights import download_model as download_model
from .extractors.dinov2.weights import get_download_size as get_download_size
from .names import FEATURES as FEATURES
from .table import FeatureTable as FeatureTable
