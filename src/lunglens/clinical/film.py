"""The little that the rules need to know about a film."""

from collections.abc import Iterable, Mapping

from pydantic import field_serializer

from lunglens.clinical.patient import Frozen
from lunglens.findings import Call, Finding, Outcome, Zone


class FilmFacts(Frozen):
    """`zones` are those that the flagged findings involve."""

    outcome: Outcome
    calls: dict[str, Call]
    zones: frozenset[Zone]

    def __init__(self, outcome: Outcome, calls: Mapping[str, Call] | None = None, zones: Iterable[Zone] = ()) -> None:
        super().__init__(outcome=outcome, calls=calls or {}, zones=zones)  # type: ignore[call-arg]

    def __hash__(self) -> int:
        return hash((self.outcome, frozenset(self.calls.items()), self.zones))

    @field_serializer("zones")
    def _in_order(self, zones: frozenset[Zone]) -> list[Zone]:
        return sorted(zones)

    def variables(self) -> dict[str, object]:
        """The film as the rules' conditions see it."""
        calls = {finding.value: self.calls.get(finding, Call.NOT_ASSESSED) for finding in Finding}
        return {
            **calls,
            "outcome": self.outcome,
            "other_finding": any(call.flagged for finding, call in self.calls.items() if finding not in calls),
            "zones": len(self.zones),
            "lungs": len({zone.side for zone in self.zones}),
        }


FILM_VARIABLES = frozenset({*(finding.value for finding in Finding), "outcome", "other_finding", "zones", "lungs"})
