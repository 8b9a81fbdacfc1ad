"""Every learner by name."""

from whichnext.services.model_training.learner import Learner
from whichnext.services.model_training.learners.auto import AUTO
from whichnext.services.model_training.learners.gentleboost import GENTLEBOOST
from whichnext.services.model_training.learners.hinge import HINGE
from whichnext.services.model_training.learners.logistic import LOGISTIC
from whichnext.services.model_training.learners.mlp import MLP
from whichnext.services.model_training.learners.svm import SVM
from whichnext.shared.contracts.wire import Task
from whichnext.shared.registry import Registry, cannot_serve

LEARNERS = Registry(
    "learner",
    "whichnext.learners",
    {"auto": AUTO, "logistic": LOGISTIC, "svm": SVM, "hinge": HINGE, "mlp": MLP, "gentleboost": GENTLEBOOST},
)


def learner_for(name: str, task: Task) -> Learner:
    if learner := LEARNERS[name] if task == "single" else LEARNERS[name].for_tags:
        return learner
    raise cannot_serve("learner", name, task, [other for other, one in LEARNERS.members.items() if one.for_tags])
