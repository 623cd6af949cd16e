"""What an update has moved: as a table, in words, and in the diagnostics."""

from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from nlica.diagnostics.confidence import RELIABLE, WEIGHTS
from nlica.diagnostics.effects import directions, explained_shares
from nlica.diagnostics.reasons import too_noisy
from nlica.diagnostics.record import Diagnostics
from nlica.diagnostics.sentences import Sentence
from nlica.model.latent import LatentModel
from nlica.preparation.inputs.record import share_left
from nlica.uses.table_model import TableModel
from nlica.uses.updating.sensors import Sensors

OPENING = "The last update"
NOTICED = 0.5  # standard deviations of a variable's noise
NOTICED_RATIO = 1.5
ELSEWHERE = 1.0  # a source's mean
DOUBTFUL = 0.1  # the standard error of a source's zero
MOST_LISTED = 8


def changes_frame(
    old: TableModel, new: TableModel, latents: NDArray, is_live: NDArray, names: list[str]
) -> pd.DataFrame:
    """At the new rows' latent variables. `docs/updating.md` describes the columns."""
    (before, noise), (after, new_noise) = (_readings(model, latents) for model in (old, new))
    level = (after - before).mean(axis=0)
    before, after = before - before.mean(axis=0), after - after.mean(axis=0)
    is_constant = old.columns.scale == 0
    noise, new_noise = noise + is_constant, new_noise + is_constant
    gain = (new.columns.scale + is_constant) / (old.columns.scale + is_constant)
    pattern = (after - gain * before).std(axis=0)
    # Noise that has only grown with the gain is no news.
    ratio = new_noise / noise
    noisier = np.abs(np.log([ratio, ratio / gain])).min(axis=0)
    kinds = {
        "level": abs(level) > NOTICED * noise * ~is_constant,
        "gain": abs(gain - 1) * before.std(axis=0) > NOTICED * noise,
        "pattern": pattern > NOTICED * new_noise,
        "noise": noisier > np.log(NOTICED_RATIO),
    }
    sizes = {"level": level, "gain": gain, "pattern": pattern, "noise": ratio}
    frame = pd.DataFrame(sizes, pd.Index(names, name="variable"))
    frame.loc[~is_live] = np.nan
    flags = np.transpose(list(kinds.values())) & is_live[:, None]
    return frame.assign(moved=[", ".join(np.array(list(kinds))[row]) for row in flags])


def told(
    diagnostics: Diagnostics,
    changes: pd.DataFrame,
    sensors: Sensors,
    model: TableModel,
    latents: NDArray,
) -> Diagnostics:
    """With notes in place of the last update's. Its warnings stay, for they still hold."""
    moved = [_worded(name, row) for name, row in changes[changes.moved != ""].iterrows()]
    found = f"these changes: {_listed(moved, '; ')}" if moved else "no variable changed"
    notes: list[Sentence] = [[f"{OPENING} found {found}."]]
    if dead := list(map(repr, changes.index[changes.level.isna()])):
        notes += [[f"{OPENING} had too few readings of {_listed(dead, ', ')} to follow a change."]]
    for source, mean in enumerate(latents[:, : model.n_sources].mean(axis=0)):
        if abs(mean) > ELSEWHERE:
            notes += [[f"{OPENING} found ", source, f" around {mean:+.1f}, on its old scale."]]
    names = changes.index[model.columns.fitted]
    warnings = [
        f"An update took {names[mover]!r} to have changed, but it may have been {names[other]!r}: "
        "the rows cannot tell."
        for mover, other in sensors.doubles.items()
    ]
    if unchecked := [
        repr(names[k]) for k in sensors.unchecked if k not in sensors.doubles.values()
    ]:
        warnings.append(
            f"In an update, no other variable could check {_listed(unchecked, ', ')}: any change "
            "there was taken for one of the sources."
        )
    if sensors.doubt > DOUBTFUL:
        warnings.append(
            "In an update, so many variables had shifted that the sources' zeros may be off by "
            f"about {sensors.doubt:.1f}: check any calibration against a new reference."
        )
    kept = [note for note in diagnostics.note_parts if not str(note[0]).startswith(OPENING)]
    earlier = diagnostics.warning_parts
    added: list[Sentence] = [[text] for text in warnings if [text] not in earlier]
    return replace(diagnostics, note_parts=kept + notes, warning_parts=earlier + added)


def rejudged(
    diagnostics: Diagnostics, old: TableModel, new: TableModel, latents: NDArray, support: NDArray
) -> Diagnostics:
    """With the sizes that the new sensors give. No verdict improves: that takes a fit."""
    model, expansion = new.latent_model, new.columns.expansion
    ratios = standard_errors(model, latents) / standard_errors(old.latent_model, latents)
    errors = np.minimum(diagnostics.standard_errors * ratios, 1)
    verdicts, reasons = list(diagnostics.verdicts), list(diagnostics.reason_parts)
    before, precise = (WEIGHTS.precise(x) for x in (diagnostics.standard_errors, errors))
    confidence = diagnostics.confidence * np.minimum(precise / before, 1)
    for source, verdict in enumerate(diagnostics.verdicts):
        has_fallen = verdict == "reliable" and confidence[source] < RELIABLE
        if has_fallen or (verdict != "unreliable" and precise[source] < RELIABLE):
            verdicts[source] = "unreliable"
            noisy = too_noisy(errors[source], is_log=diagnostics.is_ordered)
            reasons[source] = ["An update found more noise. ", noisy]
    signal, noise = _readings(new, latents)
    spreads = np.hypot(signal.std(axis=0), noise)
    standardising = new.columns.gains / np.where(spreads > 0, spreads, 1)[:, None]
    jacobians = expansion @ model.sampled_jacobians(latents[:, : model.n_sources])
    return replace(
        diagnostics,
        confidence=confidence,
        verdicts=verdicts,
        reason_parts=reasons,
        standard_errors=errors,
        explained=explained_shares(model, latents, standardising) * share_left(new.inputs),
        directions=directions(jacobians, support),
    )


def standard_errors(model: LatentModel, latents: NDArray, is_heard: ArrayLike = True) -> NDArray:
    """Each source's typical one, from the fitted variables that are heard."""
    noise = np.median(model.noise_scales(model.predict(latents)), axis=0)
    whitened = model.sampled_jacobians(latents) * (is_heard / noise)[:, None]
    covariances = np.linalg.inv(whitened.mT @ whitened + np.eye(model.n_latents))
    return np.sqrt(covariances.mean(axis=0).diagonal()[: model.n_sources])


def _readings(model: TableModel, latents: NDArray) -> tuple[NDArray, NDArray]:
    """Each variable without noise, (row, variable), and its typical noise, in its own unit."""
    predicted, gains = model.latent_model.predict(latents), model.columns.gains
    noise = np.median(model.latent_model.noise_scales(predicted), axis=0)
    return model.columns.centre + predicted @ gains.T, np.linalg.norm(gains * noise, axis=1)


def _worded(name: object, change: pd.Series) -> str:
    phrases = {
        "level": f"reads {abs(change.level):.3g} {'higher' if change.level > 0 else 'lower'}",
        "gain": f"responds {change.gain:.3g} times as much",
        "pattern": "follows another blend of the sources",
        "noise": f"has {change.noise:.3g} times the noise",
    }
    return f"{name!r} {' and '.join(phrases[kind] for kind in change.moved.split(', '))}"


def _listed(items: list[str], separator: str) -> str:
    more = [f"and {len(items) - MOST_LISTED:,} more"] * (len(items) > MOST_LISTED)
    return separator.join(items[:MOST_LISTED] + more)
