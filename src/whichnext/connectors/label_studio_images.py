"""Taking into the pool the images of tasks that others put in Label Studio."""

from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import unquote

from whichnext.client.project import Project
from whichnext.client.scope import parts
from whichnext.connectors.label_studio_access import download
from whichnext.connectors.remote import Remote
from whichnext.shared import limits, store
from whichnext.shared.api.base import printable
from whichnext.shared.errors import BadImage

_AT_ONCE = 8


def take(project: Project, remote: Remote, addresses: Mapping[int, str]) -> dict[int, str | BadImage]:
    """Each task's image id. A file that the project holds already keeps the id that it has."""

    def fetched(task: int) -> bytes | BadImage:
        try:
            return download(remote, task, addresses[task])
        except BadImage as error:
            return error

    found: dict[int, str | BadImage] = {}
    with ThreadPoolExecutor(_AT_ONCE) as threads:
        for tasks in parts(list(addresses), _AT_ONCE):
            contents = dict(zip(tasks, threads.map(fetched, tasks), strict=True))
            digests = {task: store.digest(data) for task, data in contents.items() if isinstance(data, bytes)}
            ids: dict[str, str | BadImage] = {**project.match_images(list(digests.values()))}
            new = {digest: task for task, digest in reversed(digests.items()) if digest not in ids}
            files = [(_image_id(task, addresses[task], digest), contents[task]) for digest, task in new.items()]
            for digest, outcome in zip(new, project.upload(files, progress=lambda *_: None), strict=True):
                ids[digest] = BadImage(outcome.error) if outcome.error else outcome.id
            found |= {
                task: data if isinstance(data, BadImage) else ids[digests[task]] for task, data in contents.items()
            }
    return found


def _image_id(task: int, address: str, digest: str) -> str:
    """The digest keeps apart the tasks of two installations."""
    path = address if "?d=" in address else address.partition("?")[0]
    name = "" if address.startswith("data:") else unquote(path).replace("?d=", "").rpartition("/")[2]
    return printable(f"task-{task}-{digest[:8]}/{name[-limits.NAME_LENGTH :] or 'image'}")
