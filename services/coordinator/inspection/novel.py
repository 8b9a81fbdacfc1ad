"""The unlabelled images that fit no class, where a missing class would show."""

from whichnext.services.coordinator.access.links import Links
from whichnext.services.coordinator.backend import Backend
from whichnext.services.coordinator.catalog import records
from whichnext.services.coordinator.catalog.records import Project
from whichnext.services.coordinator.images import browsing
from whichnext.services.coordinator.inspection.located import at_rows, check_space
from whichnext.services.coordinator.models import verdicts, versions
from whichnext.services.coordinator.models.trainer import Trainer
from whichnext.services.coordinator.selection import working_set
from whichnext.services.coordinator.selection.working_set import Filter
from whichnext.services.coordinator.vectors import spaces
from whichnext.shared.api.quality import NovelImage, NovelImages
from whichnext.shared.arrays import largest
from whichnext.shared.contracts.training import NOVEL, PredictRequest
from whichnext.shared.errors import Conflict


def find(backend: Backend, trainer: Trainer, project: Project, only: Filter, limit: int, links: Links) -> NovelImages:
    """Among the images that the next batch would be chosen from, except those that an audit must judge blind."""
    version = trainer.version(project)
    if version is None or not version.can_predict:
        raise Conflict(versions.NOTHING_TO_GO_ON)
    with backend.db.read() as connection:
        project = records.reload(connection, project.id)
        check_space(project, version)
        rows = working_set.draw(connection, project, only, with_carried=True).rows
        table = spaces.table(connection, project.space)
    scored = backend.training.predict(PredictRequest(model=version.key, table=table, rows=rows, inspect=True))
    assert scored.novelty is not None
    worst = largest(scored.novelty, limit)
    with backend.db.read() as connection:
        project = records.reload(connection, project.id)
        found = at_rows(connection, project, version, rows[worst].tolist())
    kept = [at for at in worst if rows[at] in found and not found[rows[at]].blind]
    described = browsing.described(project, links, [found[rows[at]] for at in kept])
    items = [
        NovelImage(
            **vars(info),
            novelty=scored.novelty[at],
            novel=scored.novelty[at] >= NOVEL,
            suggestion=suggestion,
        )
        for at, info, suggestion in zip(
            kept, described, verdicts.suggestions(version, scored.values[kept]), strict=True
        )
    ]
    return NovelImages(items=items, model_version=version.number)
