"""Choose a method by cross-validation."""

from dataclasses import replace

import numpy as np

from calibrators.crossfit import FEWEST_ROWS_TO_CHOOSE
from calibrators.method import Fit, FitData
from calibrators.methods.baselines import fit_batch, fit_none
from calibrators.methods.linc import best_case_scores, fit_linc
from calibrators.methods.wide import fit_wide
from linc.inference.arrays import Floats

# Past these sizes LinC's row-by-row search takes long and is far behind `wide`.
MOST_ROWS_FOR_LINC = 300
MOST_LABELS_FOR_LINC = 20
# In log-likelihood a row. The search takes many times as long as all else, so it must promise this.
LEAST_GAIN_TO_SEARCH = 0.01


def fit_auto(data: FitData) -> Fit:
    """Fit `wide`, and keep it unless a simpler method's loss is lower by two standard errors."""
    wide = fit_wide(data)
    if data.multi_label:
        return wide
    # Compare on typical rows only. Chosen rows are hard, so the least confident method would win.
    rows = np.flatnonzero(data.typical)
    targets = data.targets[rows]
    if not data.rows.has_labels or len(np.unique(data.groups[rows])) < FEWEST_ROWS_TO_CHOOSE:
        return wide

    def least_gain_over_wide(scores: Floats) -> float:
        """The mean gain in log-likelihood, less two standard errors."""
        gains = scores[rows, targets] - wide.tuning_scores[rows, targets]
        return float(gains.mean() - 2 * gains.std() / np.sqrt(len(rows)))

    fits = [wide, fit_none(data), fit_batch(data)]
    suits_linc = (
        len(data.targets) <= MOST_ROWS_FOR_LINC and data.label_count <= MOST_LABELS_FOR_LINC
    )
    linc_may_win = (
        suits_linc
        # LinC would never predict a label that has no example.
        and len(np.unique(data.targets)) == data.label_count
        and least_gain_over_wide(best_case_scores(data)) > LEAST_GAIN_TO_SEARCH
    )
    if linc_may_win:
        fits.append(fit_linc(data))
    best = max(fits, key=lambda fit: least_gain_over_wide(fit.tuning_scores))

    def rivals() -> list[Fit]:
        others = [fit for fit in fits if fit is not best]
        if suits_linc and not linc_may_win:
            others.append(fit_linc(data))
        return others

    return replace(best, rivals=rivals)
