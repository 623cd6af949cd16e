"""Each row's alarm and diagnostics, as data frames under the user's names."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from nlica.inference.posterior import Posterior
from nlica.uses.surprise import Surprise
from nlica.uses.table_model import TableModel

FALSE_ALARMS = 0.01


class Names(NamedTuple):
    variables: list[str]
    sources: list[str]

    @property
    def culprits(self) -> NDArray:
        """The variables, then the sources, which give way if a variable has the same name."""
        sources = [f"{name} (source)" if name in self.variables else name for name in self.sources]
        return np.array(self.variables + sources, object)


def alarms_of(
    model: TableModel, surprise: Surprise, names: Names, false_alarms: float
) -> pd.DataFrame:
    """Each row's `alarm`, its `blame`, and its `surprise` as a multiple of the limit."""
    ratios = surprise.against(model.baseline.limit(false_alarms))
    is_alarm = ~(ratios <= 1)
    blames = pd.Series(names.culprits[surprise.culprit]).where(is_alarm)
    return pd.DataFrame({"alarm": is_alarm, "blame": blames, "surprise": ratios})


def row_diagnostics_of(
    model: TableModel,
    readings: NDArray,
    posterior: Posterior,
    names: Names,
    false_alarms: float = FALSE_ALARMS,
) -> pd.DataFrame:
    excused = model.excused(readings)
    latents = posterior.latents if excused is readings else model.map_estimate(excused)
    alarms = alarms_of(model, model.surprise(excused, latents), names, false_alarms)
    errors = np.sqrt(np.maximum(posterior.variances[:, : model.n_sources], 0), dtype=float)
    errors *= model.amounts.unit
    frame = pd.DataFrame(errors, columns=[f"{name}_se" for name in names.sources])
    frame.insert(0, "misfit", model.misfits(readings, posterior))
    frame.insert(1, "out_of_range", model.columns.is_out_of_range(readings).any(axis=1))
    return frame.join(alarms[["alarm", "blame"]])
