"""Files sent in a request."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

from whichnext.services.coordinator.backend import Backend
from whichnext.services.coordinator.catalog.records import Project
from whichnext.services.coordinator.images import admission
from whichnext.services.coordinator.images.admission import Arrival, Upload
from whichnext.services.coordinator.receipts import NO_RECEIPT, Receipt
from whichnext.shared import decoding, store
from whichnext.shared.api.base import id_problem
from whichnext.shared.api.pool import Outcome, Outcomes
from whichnext.shared.errors import BadImage, DiskFull


def add(
    backend: Backend,
    project: Project,
    files: Sequence[Upload],
    *,
    id_prefix: str = "",
    replace: bool = False,
    receipt: Receipt = NO_RECEIPT,
) -> Outcomes:
    def stored(file: Upload) -> Arrival | Outcome:
        name = id_prefix + file.name
        if problem := id_problem(file.name) or id_problem(name):
            return admission.rejected(name, problem)
        try:
            data = file.read()
            decoding.decode(data, 32)
        except BadImage as error:
            return admission.rejected(name, str(error))
        arrival = Arrival(name, store.digest(data), len(data), file.read)
        admission.keep_bytes(backend, project, arrival.digest, data)
        written.append(arrival.digest)
        return arrival

    written: list[str] = []
    try:
        with ThreadPoolExecutor(4) as threads:  # most of the time goes to waiting for the disk
            arrivals = list(threads.map(stored, files))
        with backend.db.write() as connection:
            outcomes = admission.admit(backend, connection, project.id, arrivals, replace=replace)
            return receipt.keep(connection, Outcomes(items=outcomes))
    except DiskFull:
        admission.erase_unused(backend, project, written)
        raise
