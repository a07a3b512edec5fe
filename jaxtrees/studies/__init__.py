"""Studies: settings in, result rows out. Each file declares one's keys, rows and plots."""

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

#: Each has a `conf/study/<name>.yaml` too.
STUDIES: dict[str, type[Study]] = {
    study.name: study
    for study in (
        VarianceStudy,
        SelectionStudy,
        OutOfBagStudy,
        StrengthStudy,
        ImportanceStudy,
        UncertaintyStudy,
        DecompositionStudy,
        DiversityStudy,
        CompareStudy,
        FitStudy,
        PredictStudy,
    )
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
