"""Studies: settings in, result rows out."""

from jaxtrees.studies.compare import CompareStudy
from jaxtrees.studies.fit import FitStudy
from jaxtrees.studies.models import Model
from jaxtrees.studies.predict import PredictStudy
from jaxtrees.studies.protocol import Study
from jaxtrees.studies.selection import SelectionStudy
from jaxtrees.studies.variance import VarianceStudy

#: Each name has a `conf/study/<name>.yaml` and a `jaxtrees/report/<name>.py` too.
STUDIES: dict[str, type[Study]] = {
    "variance": VarianceStudy,
    "selection": SelectionStudy,
    "compare": CompareStudy,
    "fit": FitStudy,
    "predict": PredictStudy,
}

__all__ = [
    "STUDIES",
    "CompareStudy",
    "FitStudy",
    "Model",
    "PredictStudy",
    "SelectionStudy",
    "Study",
    "VarianceStudy",
]
