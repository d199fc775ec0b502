"""The part of a fit that needs the model: settling the prompt, and reading the rows."""

from dataclasses import dataclass, replace

from calibrators.method import FitData, MethodSpec
from linc.schemas.calibration import AddExamplesRequest, TaskSettings
from linc.schemas.common import Usage
from service.context import Context
from service.data.record import Row
from service.data.texts import Fields
from service.errors import InvalidInput
from service.fitting.draft import Draft, method_for
from service.fitting.gathering import gather_readings, probing_rows, settle_readings
from service.fitting.ordering import OrderSearch, search_orders
from service.fitting.parent import ReadingSetup, setup_of
from service.fitting.prompting import Prompter, settle_excerpts
from service.fitting.rows import FitRows, fit_rows
from service.prompts.label_tokens import tokenize_labels
from service.reading.features import FieldCoding, choose_coding
from service.reading.plan import ReadingPlan
from service.reading.reader import ReportProgress
from service.reading.stored import StoredReadings


@dataclass(frozen=True)
class FitInputs:
    draft: Draft
    method: MethodSpec
    shown: list[Row]
    search: OrderSearch
    rows: FitRows
    probing_rows: list[Fields]  # what is fitted on where there are no `rows`
    data: FitData
    stored: StoredReadings
    usage: Usage
    coding: FieldCoding

    @property
    def setup(self) -> ReadingSetup:
        return ReadingSetup(
            settings=self.draft.settings,
            key=self.stored.key,
            plan=self.stored.plan,
            reference=self.stored.reference,
            found_probes=bool(self.rows.rows),
        )

    @property
    def size(self) -> tuple[int, int]:
        """Its rows and its labels."""
        return len(self.rows.rows), len(self.draft.verbalizers)


async def parents_setup(
    context: Context, draft: Draft, request: AddExamplesRequest
) -> ReadingSetup | None:
    """If the parent's model has gone, this moves the draft to whatever the backend serves now."""
    if draft.parent is None:
        return None
    setup = await setup_of(context, draft.task.name, draft.parent)
    if setup is None and "model" not in request.model_fields_set:
        try:
            served = (await context.backend.describe(draft.settings.model)).name
        except InvalidInput:
            served = None
        draft.settings = draft.settings.model_copy(update={"model": served})
    return setup


async def read_inputs(
    context: Context, draft: Draft, setup: ReadingSetup | None, progress: ReportProgress | None
) -> FitInputs:
    """The stored readings of `setup` are used again, if the draft comes to read alike."""
    backend, reader = context.backend, context.reader()
    model = await backend.describe(draft.settings.model)
    if setup and _cuts_alike(setup.settings, draft.settings):
        excerpts = setup.plan.excerpts
    else:
        excerpts = await settle_excerpts(backend, model, draft)
    prompter = Prompter(backend, model, draft, excerpts)
    shown = await prompter.demonstrations()
    rows = fit_rows(draft.examples, draft.sample, shown)
    examples = rows.examples
    method = method_for(draft, len(examples))

    prompt = prompter.prompt(shown)
    plan = ReadingPlan(
        model=model.name,
        exact=model.exact,
        embedder=None,
        prompt=prompt,
        label_tokens=await tokenize_labels(backend, model.name, prompt),
        probes=[],
        reads_whole_labels=True,
        excerpts=excerpts,
    )
    if draft.chose_order is not None and shown is draft.demonstrations:
        search = OrderSearch(range(len(shown)), labels_used=draft.chose_order)
    else:
        search = await search_orders(reader, plan, draft, examples, progress)
    shown = [shown[index] for index in search.best]
    plan = plan.changed(prompt=prompter.prompt(shown))

    stored = await settle_readings(context.readings, reader, plan, method, draft, examples, setup)
    probing = []
    if not rows.rows and method.needs == "rows":
        probing = await probing_rows(reader, plan, draft)
    data = await gather_readings(reader, stored, method, draft, rows, probing, progress)
    values = [row.columns for row in rows.rows]
    coding = choose_coding(draft.settings.feature_fields, values, draft.labels, draft.scope.naming)
    votes = coding.votes(len(draft.labels))
    data = replace(data, rows=coding.added_to(data.rows, values), votes=votes)
    return FitInputs(
        draft, method, shown, search, rows, probing, data, stored, reader.usage, coding
    )


def _cuts_alike(then: TaskSettings, now: TaskSettings) -> bool:
    return (then.model, then.max_text_tokens) == (now.model, now.max_text_tokens)
