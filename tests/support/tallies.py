"""Counting a project's rows, to compare with the tallies that are kept of them."""

from collections import Counter

from sqlalchemy import select

from whichnext.services.coordinator.db.schema import images, tallies


def counted(connection, project_id):
    sizes = Counter()
    for image in connection.execute(select(images).where(images.c.project_id == project_id)):
        for class_id in (0, *([image.class_id] if image.class_id else image.tags[0] if image.tags else [])):
            sizes[class_id, image.stage, image.answer] += 1
    return dict(sizes)


def kept(connection, project_id):
    found = connection.execute(select(tallies).where(tallies.c.project_id == project_id, tallies.c.size != 0))
    return {(row.class_id, row.stage, row.answer): row.size for row in found}
