"""Auditing a model, so that it may label the rest."""

from whichnext.client.scope import Scope, body
from whichnext.shared.api.audits import Audit, AuditList, AuditRequest, Extension


class Audits(Scope):
    def start_audit(
        self, n: int, *, max_error: float | None = None, per_tag: bool = False, rare_class: str | None = None
    ) -> Audit:
        """`next_batch` then serves its images first."""
        return self._post(
            Audit, "/audits", body(AuditRequest, n=n, max_error=max_error, per_tag=per_tag, rare_class=rare_class)
        )

    def audit(self, audit_id: int, *, max_error: float | None = None) -> Audit:
        """With `max_error`, `more_labels` and `note` are about that bound."""
        return self._get(Audit, f"/audits/{audit_id:d}", max_error=max_error)

    def audits(self) -> list[Audit]:
        """Newest first."""
        return self._get(AuditList, "/audits").items

    def extend_audit(self, audit_id: int, n: int) -> Audit:
        return self._post(Audit, f"/audits/{audit_id:d}/extend", body(Extension, n=n))

    def discard_audit(self, audit_id: int) -> None:
        """With its automatic labels. People's labels stay."""
        self._delete(f"/audits/{audit_id:d}")
