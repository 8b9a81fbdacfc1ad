"""The code in the docs."""

import re
from pathlib import Path

DOCS = Path(__file__).parents[2] / "docs"


def examples(page):
    return "\n".join(re.findall(r"```python\n(.*?)```", (DOCS / page).read_text(), re.DOTALL))
