"""The audit: its false alarms and its delay, what it catches in real traffic, and what it costs."""

import itertools
import statistics
import time
from functools import partial
from pathlib import Path
from typing import Annotated

import numpy as np
import typer

from benchmarks.embedded import TASK, Embedded, embedded, in_process
from benchmarks.harness import DataSet, Rows, print_table, seconds
from calibrators.promises.refutation import refuted_after_each_row
from linc.client import Client
from linc.schemas.audit import Audit, AuditRequest
from linc.schemas.pool import Answer, FitRequest, QueueRequest
from service.fitting.new_version import fit_pool
from service.pool.labelling import Labeller
from service.queue.answers import store_answers
from service.queue.serve import next_rows
from service.settings import DEFAULT_LOCAL_MODEL
from service.store.audit_buffer import PAUSE_SECONDS
from service.tasks.audit import change_audit, get_audit
from testbed.processes import gateway, instant_server, wait_until
from testbed.simulated import EVEN, Problem, World

TARGET, FALLEN = 0.95, 0.8
ROWS_A_RUN, GOOD_ROWS = 3_000, 1_000
AUDITED_SHARE = 0.6  # of real traffic. The rest tests the next version
# The classifier makes no mistake on it, so the stand-in for a person sets the true precision.
EASY = Problem(EVEN, 10.0)

app = typer.Typer()


class Auditor:
    """Sends live rows, and stands in for a person at the queue."""

    def __init__(self, service: Embedded, target: float = TARGET) -> None:
        self.service, self.context, self.run = service, service.context, service.runner.run
        self.truth: dict[str, str] = {}
        self.run(change_audit(self.context, TASK, AuditRequest(share=1, target_precision=target)))

    def send(self, rows: Rows) -> None:
        self.truth |= {row["text"]: row["label"] for row in rows}
        self.service.predict(rows, target_precision=TARGET)

    def label(self, count: int) -> Audit:
        items = self.run(next_rows(self.context, TASK, QueueRequest(count=count))).items
        answers = [Answer(id=item.id, label=self.truth[item.fields["text"]]) for item in items]
        self.run(store_answers(self.context, TASK, answers, Labeller()))
        return self.run(get_audit(self.context, TASK))

    def refuted_after_each_label(self) -> list[bool]:
        """What a look after every label would have shown, from the service's own outcomes."""
        watch = self.run(self.context.cache.load(TASK, None)).assessment.watch
        assert watch
        in_drawn_order = watch.mistakes[np.argsort(watch.places)]
        return list(refuted_after_each_row(in_drawn_order, TARGET))


@app.command()
def alone(runs: int = 5_000) -> None:
    """The sequential test alone, looked at after every row."""
    random = np.random.default_rng(0)
    alarms = [
        refuted_after_each_row(random.random(ROWS_A_RUN) > TARGET, TARGET).any()
        for _ in range(runs)
    ]
    print(f"False alarms in {runs} runs of {ROWS_A_RUN} rows: {np.mean(alarms):.1%}\n")

    def median_delay(good_rows: int, precision: float) -> float:
        chances = np.repeat([TARGET, precision], [good_rows, 1_500])
        delays = []
        for _ in range(runs // 5):
            refuted = refuted_after_each_row(random.random(len(chances)) > chances, TARGET)
            if not refuted[:good_rows].any():  # a false alarm is no catch
                delays.append(int(refuted[good_rows:].argmax()) + 1 if refuted.any() else np.inf)
        return float(np.median(delays))

    befores = (0, GOOD_ROWS, 5_000)
    print_table(
        ["falls to", *(f"after {rows} good rows" for rows in befores)],
        [[f"{x:.0%}", *(f"{median_delay(n, x):.0f}" for n in befores)] for x in (0.9, 0.8, 0.6)],
    )


def with_precision(world: World, count: int, precision: float) -> Rows:
    rows = world.draw(EASY, count)
    for row in rows:
        if world.random.random() > precision:
            row["label"] = "label1" if row["label"] == "label0" else "label0"
    return rows


@app.command()
def service(runs: int = 30, step: int = 1_000, falls: bool = True, seed: int = 0) -> None:
    """The whole service. Good rows are labelled `step` at a time, and a fall's one by one."""
    world, alarms, delays = World(seed), [], []
    with in_process(world) as embedded_service:

        def after_good_rows(count: int) -> tuple[Auditor, bool]:
            embedded_service.calibrate(world.draw(EASY, 200), method="wide", shots=0)
            auditor = Auditor(embedded_service)
            auditor.send(with_precision(world, count, TARGET))
            seen = [auditor.label(step).status == "refuted" for _ in range(count // step)]
            replayed = auditor.refuted_after_each_label()
            assert seen[-1] == replayed[-1]
            assert step > 1 or any(seen) == any(replayed)
            return auditor, any(replayed)

        for _ in range(runs):
            alarms.append(after_good_rows(ROWS_A_RUN)[1])
            embedded_service.delete_task()
            if not falls:
                continue
            auditor, had_alarm = after_good_rows(GOOD_ROWS)
            if not had_alarm:
                before = found = auditor.label(1)
                auditor.send(with_precision(world, 1_000, FALLEN))
                while found.status != "refuted":
                    found = auditor.label(1)
                delays.append(found.accepted - before.accepted)
            embedded_service.delete_task()
    print(f"A promise that holds was refuted in {sum(alarms)} of {runs} runs.")
    if delays:
        print(f"Accepted rows until a fall was refuted: a median of {statistics.median(delays)}")


def precision_on(service: Embedded, rows: Rows, target: float) -> str:
    answer = service.answer(rows, target_precision=target)
    pairs = zip(answer["predictions"], rows, strict=True)
    right = [found["label"] == row["label"] for found, row in pairs if found["accepted"]]
    if not right:
        return str(answer["guarantee"].status)
    return f"{np.mean(right):.1%} of {len(right)}"


@app.command()
def traffic(data: Path, model: str = DEFAULT_LOCAL_MODEL, embeds: bool = True) -> None:
    """Fit on a chatbot's own examples, and audit its traffic. Then fit on a part of that."""
    targets, lines = (0.95, 0.9, 0.85, 0.8), []
    with embedded(model, embeds=embeds) as service:
        for name in ("sofmattress", "curekart"):
            found = DataSet(data / "traffic" / name)
            service.calibrate(found.pool, labels=found.task["labels"])
            before, auditor, caught = (
                precision_on(service, found.test, TARGET),
                Auditor(service),
                "",
            )
            for row in found.test:
                auditor.send([row])
                if (audit := auditor.label(1)).status == "refuted":
                    caught = f"{audit.labelled} rows, {audit.accepted} accepted"
                    break
            service.delete_task()

            live = [found.test[i] for i in np.random.default_rng(0).permutation(len(found.test))]
            cut = round(AUDITED_SHARE * len(live))
            service.calibrate(found.pool, labels=found.task["labels"])
            auditor = Auditor(service)
            auditor.send(live[:cut])
            auditor.label(cut)
            service.runner.run(fit_pool(service.context, TASK, FitRequest()))
            after = [precision_on(service, live[cut:], target) for target in targets]
            lines.append([name, before, caught or "never", cut, *after])
            service.delete_task()
    titles = ["bot", "right at 95%", "refuted after", "rows fitted on"]
    print_table([*titles, *(f"then at {target:.0%}" for target in targets)], lines)


@app.command()
def replicas(
    database_url: Annotated[str, typer.Argument(help="Of an empty Postgres database.")],
    turns: int = 12,
) -> None:
    """Two replicas on a model server that takes no time: the cost, and how soon both withdraw."""
    words = {"billing": "invoice refund charge price", "delivery": "parcel courier van street"}
    labels, numbers = list(words), itertools.count()

    def rows(count: int) -> Rows:
        return [
            {"text": f"{words[labels[n % 2]]} {n}", "label": labels[n % 2]}
            for n in itertools.islice(numbers, count)
        ]

    with instant_server() as model:
        settings = {"backend": "vllm", "backend_url": model.url, "database_url": database_url}
        with (
            gateway(**settings) as one,
            gateway(**settings) as other,
            Client(one.url) as first,
            Client(other.url) as second,
        ):
            examples = rows(120)
            for task in ("plain", "audited"):
                first.calibrate(task, examples, method="wide")
            first.set_audit("audited", 0.05)

            def send(task: str, size: int) -> float:
                """Seconds a request, in a turn long enough to include the background's writing."""
                requests = [rows(size) for _ in range(120 if size == 1 else 30)]
                pairs = zip(itertools.cycle((first, second)), requests)
                taken = seconds(
                    lambda: [x.predict(task, y, target_precision=TARGET) for x, y in pairs]
                )
                time.sleep(PAUSE_SECONDS)  # so that none of it falls to the other arm
                return taken / len(requests)

            lines = []
            for size in (1, 100):
                times: dict[str, list[float]] = {"plain": [], "audited": []}
                for turn in range(turns):
                    for task in sorted(times, reverse=bool(turn % 2)):
                        times[task].append(send(task, size))
                plain, audited = (1000 * statistics.mean(each) for each in times.values())
                ratio = statistics.median(np.divide(times["audited"], times["plain"]))
                lines.append([size, plain, audited, f"{ratio:.3f}"])
            print_table(["rows a request", "ms without", "ms with 5%", "median ratio"], lines)

            def is_withdrawn(client: Client) -> bool:
                promise = client.predict("audited", [], target_precision=TARGET).guarantee
                return promise is not None and promise.status == "refuted"

            assert not any(map(is_withdrawn, (first, second)))
            items = first.queue("audited", 20).items
            first.answer("audited", [{"id": item.id, "label": "other"} for item in items])
            started = time.perf_counter()
            for name, client in (("The first", first), ("The second", second)):
                wait_until(partial(is_withdrawn, client))
                print(f"{name} withdrew the promise after {time.perf_counter() - started:.2f} s.")


if __name__ == "__main__":
    app()
