"""Training a project's particle detectors."""

from whichnext.services.coordinator.backend import Backend


def work(backend: Backend) -> None:
    """Until the service stops."""
