"""Deciding, image by image, which of a stream to keep (after Kottke, Krempl and Spiliopoulou, 2015)."""

from pydantic import BaseModel

_WINDOW = 400
_SAVED = 10.0  # the most keeps that unspent budget can add up to


class StreamBudget(BaseModel):
    """Over any stream, at most `share` of the arrivals plus one are kept."""

    credit: float = 1.0
    recent: list[float] = []

    def wants(self, doubt: float, share: float) -> bool:
        """True for an image among the most doubtful of those seen lately. Unspent credit lowers the bar."""
        self.credit = min(self.credit + share, _SAVED)
        above = (sum(map(float(doubt).__lt__, self.recent)) + 0.5) / (len(self.recent) + 1)
        self.recent = [*self.recent, doubt][-_WINDOW:]
        return share > 0 and self.credit >= 1 and (share == 1 or above <= share * (0.5 + 2 * self.credit / _SAVED))

    def declines(self, doubt: float, share: float) -> str | None:
        """Why, unless it `wants` the image."""
        if self.wants(doubt, share):
            return None
        return "The budget is spent for now." if self.credit < 1 or not share else "Others are more doubtful."

    def spend(self) -> None:
        self.credit -= 1
