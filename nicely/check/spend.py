"""What some reviews cost. Not every harness gives a price, so a sum may be only a part of it."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from nicely.receipts.types import Review
from nicely.system.text import count


class Spend(NamedTuple):
    reviews: int = 0
    priced: int = 0
    """How many of the reviews have a price."""
    priced_usd: float = 0
    input_tokens: int | None = None
    output_tokens: int | None = None
    unpriced_tokens: int = 0
    """The tokens, in and out, of the reviews that have no price."""

    @classmethod
    def on(cls, reviews: Iterable[Review]) -> "Spend":
        costs = [review.cost for review in reviews]
        prices = [cost.usd for cost in costs if cost.usd is not None]
        counted = [cost for cost in costs if cost.input_tokens is not None]
        return cls(
            len(costs),
            len(prices),
            sum(prices),
            sum(cost.input_tokens or 0 for cost in counted) if counted else None,
            sum(cost.output_tokens or 0 for cost in counted) if counted else None,
            sum((c.input_tokens or 0) + (c.output_tokens or 0) for c in counted if c.usd is None),
        )

    def plus(self, other: "Spend") -> "Spend":
        pairs: Iterable[tuple[Any, Any]] = zip(self, other, strict=True)
        return Spend(*(two if one is None else one + (two or 0) for one, two in pairs))

    @property
    def usd(self) -> float | None:
        """The whole price, or None unless every review has one."""
        return self.priced_usd if 0 < self.priced == self.reviews else None

    def as_json(self) -> dict[str, float | None]:
        return {
            "usd": self.usd,
            "priced_usd": self.priced_usd,
            "unpriced_reviews": self.reviews - self.priced,
            "input_tokens": self.input_tokens,
            "output_tokens": self.output_tokens,
        }

    def __str__(self) -> str:
        """Return the price. Where some of it is unknown, the words say so."""
        price = f"${self.priced_usd:,.{2 if self.priced_usd >= 0.1 else 3}f}"
        tokens = self.unpriced_tokens and count(self.unpriced_tokens, "token")
        if not self.priced:
            return tokens or ""
        rest = tokens or f"{count(self.reviews - self.priced, 'review')} with no price"
        return price if self.usd is not None else f"{price} + {rest}"
