"""Studies: settings in, result rows out."""

from jaxtrees.evaluation.models import Model
from jaxtrees.evaluation.study import Study
from jaxtrees.studies.compare import CompareStudy
from jaxtrees.studies.decomposition import DecompositionStudy
from jaxtrees.studies.diversity import DiversityStudy
from jaxtrees.studies.fit import FitStudy
from jaxtrees.studies.importance import ImportanceStudy
from jaxtrees.studies.oob import OutOfBagStudy
from jaxtrees.studies.predict import PredictStudy
from jaxtrees.studies.selection import SelectionStudy
from jaxtrees.studies.strength import StrengthStudy
from jaxtrees.studies.uncertainty import UncertaintyStudy
from jaxtrees.studies.variance import VarianceStudy

#: Each name has a `conf/study/<name>.yaml` and a `jaxtrees/report/<name>.py` too.
STUDIES: dict[str, type[Study]] = {
    "variance": VarianceStudy,
    "selection": SelectionStudy,
    "oob": OutOfBagStudy,
    "strength": StrengthStudy,
    "importance": ImportanceStudy,
    "uncertainty": UncertaintyStudy,
    "decomposition": DecompositionStudy,
    "diversity": DiversityStudy,
    "compare": CompareStudy,
    "fit": FitStudy,
    "predict": PredictStudy,
}

__all__ = [
    "STUDIES",
    "CompareStudy",
    "DecompositionStudy",
    "DiversityStudy",
    "FitStudy",
    "ImportanceStudy",
    "Model",
    "OutOfBagStudy",
    "PredictStudy",
    "SelectionStudy",
    "StrengthStudy",
    "Study",
    "UncertaintyStudy",
    "VarianceStudy",
]
