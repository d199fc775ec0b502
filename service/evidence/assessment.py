"""A version as it stands now: its figures, its promises, and a sentence on whether to trust it."""

import asyncio
from dataclasses import replace
from functools import cached_property

from cachetools import LRUCache

from calibrators.crossfit import FEWEST_ROWS_TO_CHOOSE
from linc.schemas.calibration import Metrics, Verdict, VersionDetails
from linc.schemas.prediction import AnswerWith
from service.errors import Conflict
from service.evidence.choice import ChosenEvidence, History, choose_evidence
from service.evidence.figures import metrics_of
from service.evidence.notices import missed_label_warnings, model_asked_notice
from service.evidence.rules import DecisionRules, Goals, parents_of, rules_for
from service.evidence.watching import Watch, watch

RULES_KEPT = 32
# Of the share of rows that is accepted. Past it, `auto` asks the model about every row.
MOST_LOST_TO_A_STUDENT = 0.03
# How far ECE may stand above its floor before the verdict warns of it.
TOLERABLE_EXCESS_ECE = 0.05


class Assessment:
    """It remembers what it has worked out, so a new test on the task calls for a new one."""

    def __init__(self, details: VersionDetails, history: History) -> None:
        self.details = details
        self.history = history
        self._evidence: dict[AnswerWith, ChosenEvidence] = {}
        self._metrics: dict[AnswerWith, Metrics | None] = {}
        self._rules: LRUCache[Goals, DecisionRules] = LRUCache(RULES_KEPT)

    def evidence(self, answer_with: AnswerWith = "auto") -> ChosenEvidence:
        if answer_with not in self._evidence:
            self._evidence[answer_with] = choose_evidence(self.history, answer_with)
        return self._evidence[answer_with]

    @cached_property
    def watch(self) -> Watch | None:
        return watch(self.evidence(), parents_of(self.details))

    def metrics(self, answer_with: AnswerWith = "auto") -> Metrics | None:
        """The version's figures. While a drift stands, they are those of the fresh rows."""
        if answer_with not in self._metrics:
            self._metrics[answer_with] = self._work_out_metrics(answer_with)
        return self._metrics[answer_with]

    def _work_out_metrics(self, answer_with: AnswerWith) -> Metrics | None:
        chosen = self.evidence(answer_with)
        if chosen.drift:
            # Another version's results say nothing of how this student does alone.
            if answer_with == "student" and not chosen.own:
                return None
            return metrics_of(chosen.drift.outcomes, "held_out")
        if chosen.estimate and answer_with in chosen.estimate.alone:
            return metrics_of(chosen.estimate, "cross_validation")
        return self.details.metrics

    def rules(self, goals: Goals) -> DecisionRules:
        """What `/predict` does with these goals."""
        if goals.answer_with == "student" and not self.details.student:
            raise Conflict(
                "no_student",
                f"Version {self.history.version} has no student. POST /tasks/{{task}}/distill "
                "makes one.",
            )
        rules = rules_for(self.details, self.evidence(goals.answer_with), goals)
        if not (rules.guarantee and self.details.student and goals.answer_with == "auto"):
            return rules
        of_model = self.rules(replace(goals, answer_with="model"))
        assert of_model.guarantee
        for own, models in (
            (rules.guarantee, of_model.guarantee),
            (rules.parent_guarantee, of_model.parent_guarantee),
        ):
            if (
                own
                and models
                and models.accepted_share - own.accepted_share > MOST_LOST_TO_A_STUDENT
            ):
                of_model.warnings.append(model_asked_notice(own, models))
                return of_model
        best_targets = (rules.guarantee.best_target or 0, of_model.guarantee.best_target or 0)
        if rules.guarantee.status == "unattainable" and best_targets[1] > best_targets[0]:
            rules.guarantee = of_model.guarantee
        return rules

    async def remembered_rules(self, goals: Goals) -> DecisionRules:
        rules = self._rules.get(goals)
        if rules is None:
            rules = self._rules[goals] = await asyncio.to_thread(self.rules, goals)
        return rules

    def verdict(self) -> Verdict:
        chosen, metrics = self.evidence(), self.metrics()
        if chosen.drift and metrics:
            right = f"{metrics.calibrated.accuracy:.0%} were right"
            return Verdict(tone="bad", text=f"Fresh rows did worse than estimated: {right}.")
        if self.watch and self.watch.status == "refuted":
            wrong = f"{self.watch.mistakes.sum()} of {len(self.watch.mistakes)} accepted rows"
            return Verdict(tone="bad", text=f"The audit refutes its promise: {wrong} were wrong.")
        if not (metrics and chosen.estimate):
            return Verdict(tone="unsure", text="Nothing is known about this classifier's accuracy.")
        if chosen.estimate.evidence.text_count < FEWEST_ROWS_TO_CHOOSE:
            text = "There are too few examples to judge this classifier."
            return Verdict(tone="unsure", text=text)
        scores = metrics.calibrated
        if scores.accuracy_interval[0] <= metrics.majority_accuracy:
            text = "This classifier is not clearly better than always giving the commonest answer."
            return Verdict(tone="bad", text=text)

        does = "gets all of a row's labels right" if self.details.config.multi_label else "is right"
        right = f"This classifier {does} about {scores.accuracy:.0%} of the time"
        if missed_label_warnings(metrics):
            text = f"{right}, but it misses many rows of the rarer labels."
            return Verdict(tone="unsure", text=text)
        if scores.ece > metrics.ece_floor + TOLERABLE_EXCESS_ECE:
            return Verdict(tone="unsure", text=f"{right}, but its stated confidence is off.")
        text = f"{right}, and its stated confidence matches its results."
        return Verdict(tone="good", text=text)
