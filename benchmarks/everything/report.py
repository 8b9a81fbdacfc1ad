"""The table, and what in it grows faster than the job."""

from dataclasses import replace

HEADER = (
    "| Case | Size | Job | Wall ms | CPU ms | Peak MB | SQL | Longest write ms | Caller's CPU ms | Caller's MB "
    "| Flags |\n|---|---" + "|--:" * 8 + "|---|"
)
_SLACK = 2
_IDLE_STATEMENTS = 30  # a second
# By cost: its name, and the amount up to which a difference is noise.
_GROWING = {
    "cpu": ("CPU", 0.05),
    "megabytes": ("memory", 50),
    "statements": ("SQL", 30),
    "caller_cpu": ("caller's CPU", 0.05),
    "caller_megabytes": ("caller's memory", 50),
}


def flags(small, large):
    allowed = _SLACK * large.job / small.job
    large = replace(large, statements=large.statements - _IDLE_STATEMENTS * large.seconds)
    found = [
        f"{title} outgrows the job"
        for name, (title, noise) in _GROWING.items()
        if getattr(large, name) > allowed * getattr(small, name) + noise
    ]
    if large.job - small.job >= 100 and large.statements - small.statements > (large.job - small.job) / 2:
        found.append("SQL for each item")
    if large.longest_write > 1:
        found.append("a write of over 1 s")
    return found


def rows(name, costs):
    """`costs` holds `small`, `large` or both."""
    flagged = ", ".join(flags(**costs)) if len(costs) == 2 else ""
    for size, c in costs.items():
        yield (
            f"| {name} | {size} | {c.job:,.0f} | {1000 * c.seconds:,.1f} | {1000 * c.cpu:,.0f} | {c.megabytes:,.0f} "
            f"| {c.statements:,.0f} | {1000 * c.longest_write:,.0f} | {1000 * c.caller_cpu:,.0f} "
            f"| {c.caller_megabytes:,.0f} | {flagged if size == 'large' else ''} |"
        )
