from testbed.simulated import EVEN, Problem
from tests.support import predict

PERFECT = Problem(EVEN, 12)
GOOD = Problem(EVEN, 4.5)
MISLABELLED = Problem(EVEN, 6, noise=0.2)
DRIFTED = Problem(EVEN, 4.5, noise=0.5)


def guarantee(api, task, target=0.95, **options):
    return predict(api, task, [], target_precision=target, **options)["guarantee"]


def accuracy(answer):
    return answer["metrics"]["calibrated"]["accuracy"]


def wrongly_labelled(rows):
    return [row | {"label": "label1" if row["label"] == "label0" else "label0"} for row in rows]
