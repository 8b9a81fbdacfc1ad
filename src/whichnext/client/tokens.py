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
        self, role: Role, *, name: str | None = None, project: str | None = None, annotator: str | None = None
    ) -> NewToken:
        """Keep its `token`, which cannot be read again."""
        request = body(TokenRequest, role=role, name=name, project=project, annotator=annotator)
        while (made := self._session.call(NewToken, "POST", "/tokens", request)).token is None:
            self.revoke_token(made.id)  # the answer that held its secret was lost on the way
        return made

    def tokens(self) -> list[TokenInfo]:
        return self._session.get(TokenList, "/tokens").items

    def revoke_token(self, token_id: str) -> None:
        self._session.send("DELETE", f"/tokens/{segment(token_id)}")
