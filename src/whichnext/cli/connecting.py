"""`whichnext connect`."""

import signal
import sys
from contextlib import closing

from whichnext.cli import terminal
from whichnext.client.client import Client
from whichnext.connectors.platform import Platform
from whichnext.connectors.sync import Options as Options
from whichnext.connectors.sync import connect
from whichnext.shared.settings import Settings


def run(
    ours: str | Settings,
    project: str,
    platform: Platform,
    title: str | None,
    options: Options,
    interval: float,
    *,
    once: bool,
) -> None:
    """`ours` is a server's URL, or the settings of a data folder."""
    terminal.show_log()
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    with closing(platform.remote.http), Client(ours) if isinstance(ours, str) else Client.from_settings(ours) as client:
        sync = connect(client, project, platform, title, options)
        print(f"Label at {sync.link.page}", flush=True)
        if not once:
            sync.run(interval)
        sync.step()
        if sync.problems():
            sys.exit(1)
