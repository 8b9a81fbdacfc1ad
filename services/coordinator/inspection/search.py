"""Finding a pool's images by words, or by a similar image."""

from collections.abc import Sequence

from whichnext.services.coordinator.access.links import Links
from whichnext.services.coordinator.auditing import blind
from whichnext.services.coordinator.backend import Backend
from whichnext.services.coordinator.catalog import records
from whichnext.services.coordinator.catalog.records import Project, Record
from whichnext.services.coordinator.db.database import chunks
from whichnext.services.coordinator.db.schema import images
from whichnext.services.coordinator.images import pool
from whichnext.services.coordinator.images.admission import Upload
from whichnext.services.coordinator.models import predictions
from whichnext.services.coordinator.vectors import spaces
from whichnext.shared.api.models import PredictInput
from whichnext.shared.api.overview import Match, Matches, SearchInput
from whichnext.shared.arrays import Array
from whichnext.shared.contracts.exploration import NearestRequest
from whichnext.shared.contracts.extraction import NamesRequest, View
from whichnext.shared.errors import Conflict, Invalid


def find(
    backend: Backend, project: Project, given: SearchInput | Sequence[Upload], limit: int, links: Links
) -> Matches:
    space = project.space
    if space.info is None or not space.rows:
        raise Conflict("No image is embedded yet, so there is nothing to search. Add images, or wait for them.")
    if isinstance(given, SearchInput) and given.text is not None:
        start, query = _of_words(backend, project, space.info.views, given.text)
    else:
        start, query = 0, _of_image(backend, project, given)[: space.info.views[0].size]
    with backend.db.read() as connection:
        space = spaces.load(connection, space.id)
        table = spaces.table(connection, space)
    left_the_pool = space.rows - (space.added - space.removed)
    request = NearestRequest(table=table, start=start, query=query, count=limit + left_the_pool)
    nearest = backend.exploration.nearest(request)
    scores = dict(zip(nearest.rows.tolist(), nearest.cosines.tolist(), strict=True))
    found: list[Record] = []
    with backend.db.read() as connection:
        project = records.reload(connection, project.id)
        if project.space.id != space.id:
            raise Conflict("The project's encoder changed meanwhile. Search again.")
        listed = blind.listed(connection, project.id).where(images.c.project_id == project.id)
        for rows in chunks(list(scores)):
            found += connection.execute(listed.where(images.c.row.in_(rows))).all()
            if len(found) >= limit:
                break
    best = sorted(found, key=lambda image: -scores[image.row])[:limit]
    described = zip(best, blind.described(project, links, best), strict=True)
    return Matches(items=[Match(**vars(info), score=scores[image.row]) for image, info in described])


def _of_words(backend: Backend, project: Project, views: list[View], text: str) -> tuple[int, Array]:
    """Where the view that reads words starts, and their vector in it."""
    position = next((at for at, view in enumerate(views) if view.reads_names), None)
    if position is None:
        raise Conflict(
            f"The encoder {project.space.encoder.name!r} cannot read words. "
            "Search by a similar image, or use siglip2-base."
        )
    vectors = backend.extraction.embed_names(NamesRequest(encoder=project.space.prepared_encoder, names=[text])).vectors
    return sum(view.size for view in views[:position]), vectors[0]


def _of_image(backend: Backend, project: Project, given: SearchInput | Sequence[Upload]) -> Array:
    wanted: predictions.Input
    if isinstance(given, SearchInput):
        with backend.db.read() as connection:
            wanted = PredictInput(ids=[pool.one(connection, project.id, given.id or "").name])
    elif len(wanted := given) > 1:
        raise Invalid("A search takes one image. Send one part `files`.")
    vector = predictions.encode(backend, project, project.space, wanted).vectors[0]
    if isinstance(vector, str):
        raise Invalid(vector)
    return vector
