"""Tokens with a role."""

from whichnext.client.scope import body, segment
from whichnext.client.session import Session
from whichnext.shared.api.tokens import Identity, NewToken, Role, TokenInfo, TokenList, TokenRequest


class Tokens:
    _session: Session

    def whoami(self) -> Identity:
        """What this client's own token is."""
        return self._session.get(Identity, "/whoami")

    def create_token(
        self,
        role: Role,
        *,
        name: str | None = None,
        project: str | None = None,
        annotator: str | None = None,
        expires_in: float | None = None,
    ) -> NewToken:
        """Keep its `token`, which cannot be read again. `expires_in` is in seconds."""
        request = body(TokenRequest, role=role, name=name, project=project, annotator=annotator, expires_in=expires_in)
        while (made := self._session.call(NewToken, "POST", "/tokens", request)).token is None:
            self.revoke_token(made.id)  # the answer that held its secret was lost on the way
        return made

    def tokens(self) -> list[TokenInfo]:
        return self._session.get(TokenList, "/tokens").items

    def revoke_token(self, token_id: str, *, keep_made: bool = False) -> None:
        """With the tokens that it made, and theirs, unless `keep_made`."""
        self._session.send("DELETE", f"/tokens/{segment(token_id)}", query={"keep_made": keep_made})
