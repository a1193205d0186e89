"""What the built-in writer says about the film."""

from collections.abc import Iterator
from dataclasses import dataclass

from lunglens.explain import Localisation, Tier, Trend
from lunglens.findings import Call, Finding, Outcome, Zone, display_name
from lunglens.model import Assessment, Evidence
from lunglens.reading import Reading
from lunglens.reading.wording import NOT_EXCLUDED
from lunglens.reporting.catalogue import Catalogue
from lunglens.reporting.phrases import Statement, capitalised, percent, place

UNNAMED = ("pneumothorax", "effusion", "nodules", "fractures", "heart size", "devices")
"""What a radiologist would comment on, and a model cannot unless it has an output of that name."""

_TOO_FEW, _FEW = 10, 30
"""Films in the smaller class: too few for an AUC to mean much, and few enough to be pointed out."""


@dataclass(frozen=True)
class FilmWording:
    reading: Reading
    words: Catalogue

    def name(self, finding: str) -> str:
        return self.words.translate(display_name(finding))

    def called(self, call: Call) -> list[str]:
        """The findings with this call, the leading one first and `abnormal` last."""
        findings = self.reading.findings
        ordered = dict.fromkeys([*self.reading.flagged, *sorted(findings, key=lambda name: name == Finding.ABNORMAL)])
        return [name for name in ordered if findings[name].call is call]

    def location(self, finding: str) -> Localisation | None:
        """The model's map says nothing of a finding that only the clinician has called."""
        reading = self.reading
        if not reading.findings[finding].call.flagged:
            return None
        if finding in reading.overruled and not reading.with_calls({}).findings[finding].call.flagged:
            return None
        return reading.localisation(finding)

    def zones(self, finding: str) -> frozenset[Zone]:
        """Where the finding lies, if the map is strong enough to say."""
        where = self.location(finding)
        return where.involved if where and not where.faint else frozenset()

    def described(self) -> list[str]:
        """The flagged findings that need a description: `abnormal` only when it adds something."""
        flagged = self.reading.flagged
        return [name for name in flagged if name != Finding.ABNORMAL or name == flagged[0] or self._unexplained_zones()]

    def _unexplained_zones(self) -> frozenset[Zone]:
        diseases = (name for name in self.reading.flagged if name != Finding.ABNORMAL)
        return self.zones(Finding.ABNORMAL).difference(*map(self.zones, diseases))

    def headline(self) -> str:
        say, outcome = self.words.say, self.reading.outcome
        if outcome is Outcome.NOT_ANALYSED:
            return say("Not analysed: this is not a normal result.")
        if outcome is Outcome.FAILED:
            return say("The file could not be read: this is not a normal result.")
        if outcome is Outcome.NO_FINDINGS:
            return say("No findings flagged. Disease is not excluded.")
        # Beyond the first disease, an uncertain call is too weak to be given a sentence and a place of its own.
        described, uncertain = self.described(), self.called(Call.UNCERTAIN)
        lesser = [name for name in described if name != Finding.ABNORMAL][1:]
        lesser = [name for name in lesser if name in uncertain]
        sentences = [self._impression(name) for name in described if name not in lesser]
        if lesser:
            sentences.append(say("Also possible: {findings}.", findings=self.words.join(map(self.name, lesser))))
        return " ".join(sentences)

    def _impression(self, finding: str) -> str:
        say, name, zones = self.words.say, self.name(finding), self.zones(finding)
        if finding == Finding.ABNORMAL and finding != self.reading.leading_finding:
            return say("Further abnormality is marked in {place}.", place=place(self._unexplained_zones(), self.words))
        if zones:
            name = say("{finding} in {place}", finding=name, place=place(zones, self.words))
        if self.reading.findings[finding].call is Call.UNCERTAIN:
            return say("Possible {finding}.", finding=name)
        if finding == Finding.ABNORMAL:
            return capitalised(say("{finding}, of undetermined cause.", finding=name))
        return say("Appearances suggest {finding}.", finding=name)

    def unread(self) -> Iterator[Statement]:
        if self.reading.reason:
            yield Statement(self.words.say("The image was not analysed, so no disease is excluded."))
            yield Statement(self.words.translate(self.reading.reason.message))

    def caveat(self) -> Iterator[Statement]:
        if self.reading.outcome is Outcome.NO_FINDINGS:
            yield Statement(self.words.translate(NOT_EXCLUDED))

    def call(self, finding: str) -> Iterator[Statement]:
        """The result for one finding, with its place and probability."""
        say, name, assessment = self.words.say, self.name(finding), self.reading.findings[finding]
        if finding in self.reading.overruled:
            own = self.reading.with_calls({}).findings[finding]
            calls = {"call": self.call_name(assessment.call), "own": self._call_and_chance(own)}
            yield Statement(
                say("The clinician's call for {finding} is {call}; the model's was {own}.", finding=name, **calls)
            )
            return
        if assessment.probability is None and assessment.call is Call.NOT_ASSESSED:
            cause = self.words.translate(assessment.note or "").rstrip(".")
            cause = f" ({cause[:1].lower()}{cause[1:]})" if cause else ""
            yield Statement(capitalised(say("{finding} was not assessed{cause}.", finding=name, cause=cause)))
            return
        if assessment.probability is not None:
            chance = percent(assessment.probability, self.words)
            # "No sign of COVID-19" would be taken to exclude it, and a writer might well say that.
            if finding == Finding.COVID19 and assessment.call is Call.NEGATIVE:
                yield Statement(say("{finding} is not flagged (probability {chance}).", finding=name, chance=chance))
            else:
                # The "it" of a note needs this sentence before it, where a writer's might name two findings.
                yield Statement(self._observation(finding, chance), rewordable=not assessment.note)
        if assessment.note:
            yield Statement(self.words.translate(assessment.note))

    def _observation(self, finding: str, chance: str) -> str:
        say, call, zones = self.words.say, self.reading.findings[finding].call, self.zones(finding)
        slots = {"finding": self.name(finding), "chance": chance, "place": place(zones, self.words) if zones else ""}
        if call is Call.NEGATIVE:
            if finding == Finding.ABNORMAL:
                return say("No abnormality is detected (probability {chance}).", **slots)
            return say("There is no sign of {finding} (probability {chance}).", **slots)
        if call is Call.UNCERTAIN:
            if zones:
                return say("There is possible {finding} in {place} (probability {chance}).", **slots)
            return capitalised(say("{finding} cannot be excluded (probability {chance}).", **slots))
        if finding == Finding.ABNORMAL:
            if zones:
                return say("There is an abnormality in {place} (probability {chance}).", **slots)
            return say("The film is abnormal (probability {chance}).", **slots)
        if not zones:
            return say("The appearances are in keeping with {finding} (probability {chance}).", **slots)
        if finding == Finding.PNEUMONIA:
            return say("There is opacity in {place}, in keeping with pneumonia (probability {chance}).", **slots)
        return say("There are changes in {place}, suggestive of {finding} (probability {chance}).", **slots)

    def call_name(self, call: Call) -> str:
        return self.words.translate(call.value.replace("_", " "))

    def _call_and_chance(self, assessment: Assessment) -> str:
        chance = "" if assessment.probability is None else f" ({percent(assessment.probability, self.words)})"
        return self.call_name(assessment.call) + chance

    def spread(self, finding: str) -> Iterator[Statement]:
        """Extent and attention, and whatever weakens them."""
        say, where = self.words.say, self.location(finding)
        if where is None:
            return
        # A sentence that names no finding is checked against the leading one, so only that one's may be reworded.
        leading = finding == self.reading.leading_finding
        if zones := self.zones(finding):
            if finding in self.reading.overruled:
                yield Statement(say("The heat map marks {place}.", place=place(zones, self.words)))
            yield Statement(say("It involves {share} of the lungs.", share=percent(where.extent, self.words)), leading)
            tiers = [
                say("{tier} in {place}", tier=self._tier(tier), place=place(marked, self.words))
                for tier in (Tier.HIGH, Tier.MODERATE, Tier.LOW)
                if (marked := [zone for zone in zones if where.zones[zone].tier is tier])
            ]
            if leading:
                yield Statement(say("Attention is {tiers}.", tiers=", ".join(tiers)), rewordable=True)
        elif where.involved:
            yield Statement(
                say("The heat map is faint; it is strongest in {place}.", place=place(where.involved, self.words))
            )
        else:
            yield Statement(say("The heat map gives it no place in the lungs."))
        if where.outside_lungs:
            yield Statement(
                say("Most of the attention lies outside the lungs, so the call may rest on something else.")
            )

    def _tier(self, tier: Tier) -> str:
        say = self.words.say
        # "Moderate" is kept for severity, which attention must not be mistaken for.
        return {Tier.HIGH: say("high"), Tier.MODERATE: say("medium"), Tier.LOW: say("low")}[tier]

    def subtypes(self) -> Iterator[Statement]:
        for name, subtype in self.reading.subtypes.items():
            slots = {"subtype": self.name(name), "call": self._call_and_chance(subtype)}
            yield Statement(
                self.words.say(
                    "The call for the {subtype} pattern is {call}; a film cannot identify the organism.", **slots
                )
            )

    def not_assessed(self) -> Iterator[Statement]:
        """Each finding that was left out, with the cause, and what no output of the model covers."""
        for finding in self.called(Call.NOT_ASSESSED):
            yield from self.call(finding)
        yield from self.unnamed()

    def unnamed(self) -> Iterator[Statement]:
        own = " ".join(self.reading.findings)
        if unnamed := [self.words.translate(item) for item in UNNAMED if item.rstrip("s") not in own]:
            yield Statement(self.words.say("Not assessed individually: {items}.", items=self.words.join(unnamed)))

    def notes(self) -> Iterator[Statement]:
        return (Statement(self.words.translate(note)) for note in self.reading.notes)

    def tested(self, finding: str) -> list[Evidence]:
        """Results on a handful of films, or on the data that tuned the model, count only when there are no others."""
        evidence = list(self.reading.findings[finding].evidence)
        evidence = [one for one in evidence if min(one.positives, one.negatives) >= _TOO_FEW] or evidence
        return [one for one in evidence if one.split != "val"] or evidence

    def evidence(self, finding: str) -> Iterator[Statement]:
        say, name, tested, age = self.words.say, self.name(finding), self.tested(finding), self.reading.patient.age
        if not tested:
            yield Statement(say("The model has no measured evidence for {finding}.", finding=name))
            return
        lowest = min(tested, key=lambda one: one.auc)
        result = say(
            "{auc} (95% interval {low} to {high}) on {count} films from {source}",
            **{key: f"{getattr(lowest, key):.2f}" for key in ("auc", "low", "high")},
            count=lowest.positives + lowest.negatives,
            source=lowest.source,
        )
        if lowest.negatives < _FEW:
            result = say("{result} (only {count} without it)", result=result, count=lowest.negatives)
        if len(tested) > 1:
            result = say("{result}, the lowest of {count} test sets", result=result, count=len(tested))
        yield Statement(say("AUC for {finding}: {results}.", finding=name, results=result))
        if age is not None and all(one.ages and not one.ages[0] <= age <= one.ages[1] for one in tested):
            yield Statement(say("No patient of this age was in those tests."))

    def change(self, earlier: Reading | None) -> Iterator[Statement]:
        if earlier is None or not (earlier.analysed and self.reading.analysed):
            return
        say, change = self.words.say, self.reading.change_since(earlier)
        trends = {
            Trend.NEW: say("new"),
            Trend.WORSE: say("more extensive"),
            Trend.UNCHANGED: say("unchanged"),
            Trend.BETTER: say("less extensive"),
            Trend.RESOLVED: say("no longer marked"),
        }
        parts = [
            say("{trend} in {place}", trend=word, place=place(zones, self.words))
            for trend, word in trends.items()
            if (zones := [z for z, one in change.zones.items() if one.trend is trend and (one.before or one.after)])
        ]
        slots = {"film": earlier.header.study_date or say("undated"), "finding": self.name(change.finding)}
        if parts:
            yield Statement(
                say("Since the earlier film ({film}), {finding} is {trends}.", trends="; ".join(parts), **slots)
            )
        else:
            yield Statement(say("Neither this film nor the earlier one ({film}) has a marked zone.", **slots))
        yield from (Statement(self.words.translate(note)) for note in change.notes)
