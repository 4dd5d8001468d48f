from .errors import LabelerError as LabelerError
from .learning.geodesic import GeodesicActive as GeodesicActive
from .learning.llr_active import LLRActive as LLRActive
from .project import Project as Project
