"""Reading many whole numbers at once."""

from typing import Any

import numpy as np
from sqlalchemy import Connection, Select, Text, cast, func, select

from whichnext.shared.arrays import Array


def integer_columns(connection: Connection, query: Select[*tuple[Any, ...]]) -> Array:
    """[columns, rows], sorted by the first column. No value may be null.

    Each column comes as one string, which takes a third of the time and a tenth of the memory that rows would.
    """
    joined = (func.aggregate_strings(cast(column, Text), ",") for column in query.subquery().c)
    texts = connection.execute(select(*joined)).one()
    columns = np.array([np.fromstring(text or "", np.int64, sep=",") for text in texts])
    return columns[:, np.argsort(columns[0], kind="stable")]
