import asyncio

import numpy as np
import pytest
from sklearn.model_selection import cross_val_score

from service.client import AsyncClient, Client, LincError
from service.estimator import LincClassifier
from tests.support import TICKETS


@pytest.mark.parametrize("kind", [Client, AsyncClient])
def test_both_clients_do_the_same(api, kind):
    async def run():
        client, task = kind(str(api.base_url), "key"), kind.__name__

        async def call(name, *arguments):
            answer = getattr(client, name)(*arguments)
            return await answer if kind is AsyncClient else answer

        assert (await call("calibrate", task, TICKETS[12:24])).version == 1
        assert (await call("add_examples", task, TICKETS[10:12])).parent == 1
        assert (await call("activate", task, 1)) == await call("task", task)
        assert (await call("predict", task, ["hello"])).version == 1
        assert (await call("evaluate", task, TICKETS[10:12])).metrics.examples == 2
        assert task in [each.task for each in await call("tasks")]
        await call("delete_task", task)
        with pytest.raises(LincError) as caught:
            await call("task", task)
        assert (caught.value.status, caught.value.code) == (404, "unknown_task")

    asyncio.run(run())


def test_the_estimator_works_in_cross_validation(api):
    rows = [row for row in TICKETS if row["label"] in {"billing", "delivery"}]
    texts, numbers = (
        [row["text"] for row in rows],
        [10 if row["label"] == "billing" else 2 for row in rows],
    )
    classifier = LincClassifier(url=str(api.base_url), api_key="key", options={"method": "wide"})
    assert cross_val_score(classifier, np.array(texts), numbers, cv=2).mean() > 0.6
    assert Client(str(api.base_url), "key").task("scikit-learn").active_version is None
