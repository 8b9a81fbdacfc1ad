"""Every learner by name."""

from whichnext.services.model_training.learners.auto import AUTO
from whichnext.services.model_training.learners.logistic import LOGISTIC
from whichnext.services.model_training.learners.svm import SVM
from whichnext.shared.registry import Registry

LEARNERS = Registry("learner", "whichnext.learners", {"auto": AUTO, "logistic": LOGISTIC, "svm": SVM})
