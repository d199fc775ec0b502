"""Choose a method by cross-validation."""

from dataclasses import replace

import numpy as np

from calibrators.crossfit import FEWEST_ROWS_TO_CHOOSE
from calibrators.method import Fit, FitData
from calibrators.methods.baselines import fit_batch, fit_none
from calibrators.methods.linc import fit_linc
from calibrators.methods.wide import fit_wide

# Past these sizes LinC's row-by-row search takes long and is far behind `wide`.
MOST_ROWS_FOR_LINC = 300
MOST_LABELS_FOR_LINC = 20


def fit_auto(data: FitData) -> Fit:
    """Fit `wide`, and keep it unless a simpler method's loss is lower by two standard errors."""
    wide = fit_wide(data)
    if data.multi_label:
        return wide
    # Compare on typical rows only. Chosen rows are hard, so the least confident method would win.
    rows = np.flatnonzero(data.typical)
    targets = data.targets[rows]
    fits = [wide]
    if data.rows.has_labels and len(np.unique(data.groups[rows])) >= FEWEST_ROWS_TO_CHOOSE:
        fits += [fit_none(data), fit_batch(data)]
        if len(data.targets) <= MOST_ROWS_FOR_LINC and data.label_count <= MOST_LABELS_FOR_LINC:
            fits.append(fit_linc(data))

    def least_gain_over_wide(fit: Fit) -> float:
        """The mean gain in log-likelihood, less two standard errors."""
        gains = fit.tuning_scores[rows, targets] - wide.tuning_scores[rows, targets]
        return float(gains.mean() - 2 * gains.std() / np.sqrt(len(rows)))

    candidates = fits
    if len(np.unique(data.targets)) < data.label_count:
        # LinC would never predict a label that has no example.
        candidates = [fit for fit in fits if fit.method != "linc"]
    best = max(candidates, key=least_gain_over_wide)
    return replace(best, rivals=tuple(fit for fit in fits if fit is not best))
