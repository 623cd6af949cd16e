from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

import nlica
from nlica.diagnostics.confidence import RELIABLE, WEIGHTS, Signs
from nlica.diagnostics.facts import Facts
from nlica.diagnostics.reasons import doubted
from nlica.diagnostics.separation import apart_by_sparsity
from nlica.diagnostics.stability import RECURS, Stability
from nlica.diagnostics.verdicts import judge, signs_of
from nlica.inference.posterior import infer
from nlica.metrics import mcc
from nlica.model.latent import LatentModel
from nlica.preparation.sample import Sample
from nlica.stats.context import Context
from nlica.stats.samples import standardised

ROWS = 3000


def mixed(sources, mixing, noise=0.1):
    table = sources @ np.transpose(mixing)
    return table + np.random.default_rng(1).normal(0, noise, table.shape)


def fitted(table, n_components="auto", **settings):
    return nlica.SparseICA(n_components, random_state=0, **settings).fit(table)


def facts_of(mixing, table, stability=None):
    rows = np.arange(len(table))
    sample = Sample(table, np.zeros(table.shape[1]), context=Context(rows, 0 * rows, False))
    return Facts(mixing, infer(mixing, table), stability, sample, rows)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_pure_noise_shares_nothing(rng):
    diagnostics = fitted(rng.normal(size=(ROWS, 8))).diagnostics_
    assert diagnostics.verdicts == ["unreliable"]
    assert "share nothing" in diagnostics.warnings[0]


def test_noise_has_no_reliable_source_when_a_number_is_forced(rng):
    assert fitted(rng.normal(size=(ROWS, 8)), 3).diagnostics_.verdicts == ["unreliable"] * 3


@pytest.mark.parametrize("seed", range(3))
def test_a_dense_mixture_of_gaussians_is_one_ambiguous_group(seed):
    rng = np.random.default_rng(seed)
    model = fitted(mixed(rng.normal(size=(ROWS, 3)), rng.normal(size=(8, 3))))
    assert model.diagnostics_.verdicts == ["ambiguous"] * 3
    assert model.diagnostics_.groups == [["s1", "s2", "s3"]]
    assert "s2 and s3" in model.diagnostics_.reasons[0]


def test_a_linear_cycle_is_ambiguous_as_it_has_a_twin():
    table = nlica.datasets.make_linear_mixture(8, 8, n_rows=10_000, random_state=0).table
    model = nlica.LinearSparseICA(8, random_state=0).fit(table)
    diagnostics = model.diagnostics_
    assert "reliable" not in diagnostics.verdicts
    assert any("would fit the table as well" in reason for reason in diagnostics.reasons)


@pytest.mark.parametrize(("n_private", "verdict"), [(0, "ambiguous"), (1, "reliable")])
def test_a_twin_counts_even_where_every_start_finds_the_same_mixing(rng, n_private, verdict):
    cycle = np.eye(6) + 0.5 * np.roll(np.eye(6), 1, axis=1)
    # Each source's own variable is measured thrice, or else the cycle is all that there is.
    loadings = np.vstack([cycle / 1.25**0.5, *[np.eye(6)] * 3 * n_private])
    mixing = LatentModel.linear(loadings, np.full(len(loadings), 0.1))
    table = mixed(rng.normal(size=(ROWS, 6)), loadings)
    stability = Stability(np.ones((3, 6)), np.ones((3, 6)), np.zeros(0))
    verdicts = judge(facts_of(mixing, table, stability))[0]
    assert [found.word for found in verdicts] == [verdict] * 6
    assert ("a sensor that only it drives" in verdicts[0].reason[-1]) == (verdict == "ambiguous")


@pytest.mark.parametrize(("leak", "is_apart"), [(0.0, True), (0.04, False)])
def test_a_curved_square_mixing_needs_clean_zeros(rng, leak, is_apart):
    loadings = (np.eye(6) + 0.5 * np.roll(np.eye(6), 1, axis=1)) / 1.25**0.5
    loadings[0, 3] = leak
    line = LatentModel.linear(loadings, np.full(6, 0.1))
    bent = line.decoder.with_hidden_units(rng)
    mixing = replace(line, decoder=replace(bent, readout=0 * bent.readout))
    facts = replace(facts_of(line, mixed(rng.normal(size=(ROWS, 6)), loadings)), model=mixing)
    assert apart_by_sparsity(facts, np.zeros((6, 6), bool), ROWS).all() == is_apart


def test_shape_separates_a_dense_mixture_of_other_sources(rng):
    sources = np.c_[rng.uniform(-2, 2, ROWS), rng.exponential(size=ROWS), rng.choice([-1, 1], ROWS)]
    table = mixed(sources, rng.normal(size=(8, 3)))
    model = nlica.LinearSparseICA(random_state=0).fit(table)
    assert mcc(sources, model.transform(table), method="pearson") > 0.99
    assert model.diagnostics_.verdicts == ["reliable"] * 3


def test_shape_separates_a_shared_support_inside_a_nonlinear_mixing(rng):
    sources = rng.uniform(-1.7, 1.7, (ROWS, 3))
    shared = sources[:, :2] @ rng.uniform(0.3, 1, (2, 6))
    shared[:, :3] -= 1.3 * sources[:, :1]
    bent = np.c_[
        sources[:, 2], sources[:, 2] ** 2, np.sin(2 * sources[:, 2]), np.exp(sources[:, 2])
    ]
    table = np.c_[shared, bent] + rng.normal(0, 0.05, (ROWS, 10))
    model = fitted(table, 3, max_iter=2000, n_init=2)
    assert not model.diagnostics_.is_linear
    assert mcc(sources, model.transform(table)) > 0.99


def test_only_the_sources_that_share_a_support_are_ambiguous(rng):
    mixing = np.zeros((8, 3))
    mixing[:5, :2], mixing[5:, 2] = (
        rng.uniform(0.5, 1.5, (5, 2)) * [[1, 1], [1, -1], [1, 1], [1, -1], [1, 1]],
        [1, -1, 2],
    )
    model = fitted(mixed(rng.normal(size=(ROWS, 3)), mixing))
    alone = model.support_[7].argmax()
    diagnostics = model.diagnostics_
    assert diagnostics.verdicts == ["reliable" if k == alone else "ambiguous" for k in range(3)]
    assert diagnostics.directions[5:, alone].tolist() == [1, -1, 1]
    assert diagnostics.support_frequency[:, alone].tolist() == [0] * 5 + [1] * 3
    np.testing.assert_allclose(diagnostics.explained[5:, alone], [0.99, 0.99, 0.9975], atol=0.005)


def test_a_source_drowned_in_noise_is_not_pinned_down(rng):
    mixing = np.kron(np.diag([3, 0.6]), np.ones((4, 1)))
    diagnostics = fitted(mixed(rng.normal(size=(ROWS, 2)), mixing, noise=1)).diagnostics_
    assert diagnostics.verdicts == ["reliable", "unreliable"]
    assert "more variables that it drives" in diagnostics.reasons[1]
    assert diagnostics.pattern_verdicts == ["reliable"] * 2


def test_a_questionnaires_groups_are_trusted_although_no_loading_is_zero(rng):
    mixing = np.kron(np.eye(5), np.full((5, 1), 0.6)) + rng.choice([-0.13, 0.13], (25, 5))
    items = np.clip(mixed(rng.normal(size=(ROWS, 5)), mixing, noise=0.85).round(), -2, 2)
    diagnostics = fitted(items).diagnostics_
    assert diagnostics.pattern_verdicts == ["reliable"] * 5
    noisiest = diagnostics.standard_errors.argmax()
    assert diagnostics.reasons[noisiest].startswith("Noise blurs its value in each row")


def test_a_correlation_that_the_prior_holds_casts_no_doubt(rng):
    correlation, loadings = np.array([[1, 0.6], [0.6, 1]]), np.kron(np.eye(2), np.ones((4, 1)))
    table = mixed(rng.multivariate_normal([0, 0], correlation, ROWS), loadings)
    apart, same = LatentModel.linear(loadings, np.full(8, 0.1)), np.ones((2, 2))
    together = replace(apart, prior=replace(apart.prior, correlation=correlation))
    signs = [
        signs_of(facts_of(x, table, Stability(same, same, None)))[0] for x in (apart, together)
    ]
    assert signs[0].doubts["dependence"].max() > 0.5
    assert signs[1].doubts["dependence"].max() < 0.1


@pytest.mark.parametrize("seed", range(4))
def test_a_slow_series_gets_no_reliable_blend_from_a_chance_shape(seed):
    rng = np.random.default_rng(seed)
    sources = standardised(lfilter([1], [1, -0.995], rng.normal(size=(ROWS, 3)), axis=0))
    table = mixed(sources, rng.normal(size=(8, 3)))
    diagnostics = nlica.LinearSparseICA(3, random_state=0).fit(table).diagnostics_
    assert "reliable" not in diagnostics.verdicts
    assert not diagnostics.warnings


def test_the_confidence_falls_as_refits_disagree(rng):
    mixing = LatentModel.linear(np.ones((8, 1)), np.full(8, 0.1))
    table = mixed(rng.normal(size=(500, 1)), np.ones((8, 1)))
    matches = [np.full((2, 1), match) for match in (0.99, 0.8, 0.3)]
    found = [judge(facts_of(mixing, table, Stability(x, x, None)))[0][0] for x in matches]
    assert found[0].confidence > found[1].confidence > found[2].confidence


def test_no_doubt_raises_the_confidence_and_no_contrast_lowers_it():
    assert min(*WEIGHTS.doubts.values(), *WEIGHTS.contrasts.values()) >= 0


def test_a_curve_that_a_line_takes_for_a_source_is_not_reliable_however_stable(rng):
    cause = rng.normal(size=ROWS)
    sources = standardised(np.c_[cause, cause**2])
    loadings = np.c_[np.ones(8), 0.3 * np.resize([1, -1, 0, 0], 8)]
    mixing, same = LatentModel.linear(loadings, np.full(8, 0.02)), np.ones((3, 2))
    facts = facts_of(mixing, mixed(sources, loadings, 0.02), Stability(same, same, None))
    assert signs_of(facts)[0].doubts["dependence"].round(1).tolist() == [0, 1]
    first, curve = judge(facts)[0]
    assert first.confidence > RELIABLE > curve.confidence


def test_shared_noise_is_a_rival_of_a_lone_source(rng):
    def confidence(n_latents):
        loadings = np.c_[np.ones(8), np.resize([0.7, -0.7], 8)][:, :n_latents]
        mixing, same = LatentModel.linear(loadings, np.full(8, 0.1)), np.ones((3, 1))
        table = mixed(rng.normal(size=(ROWS, n_latents)), loadings)
        facts = facts_of(
            replace(mixing, n_shared=n_latents - 1), table, Stability(same, same, None)
        )
        return judge(replace(facts, posterior=facts.posterior.leading(1)))[0][0].confidence

    assert confidence(1) > RELIABLE > confidence(2)


def test_a_slight_doubt_is_not_given_as_the_reason():
    doubts = dict.fromkeys(WEIGHTS.doubts, np.full(2, 0.02))
    signs = Signs(doubts, dict.fromkeys(WEIGHTS.contrasts, np.eye(2)), np.zeros(2), np.zeros(2))
    assert doubted(signs, 0)[:2] == ["It drives much the same variables as ", 1]


def test_one_failed_start_of_three_does_not_lower_the_confidence(rng):
    mixing = LatentModel.linear(np.ones((8, 1)), np.full(8, 0.1))
    table = mixed(rng.normal(size=(500, 1)), np.ones((8, 1)))
    matches = np.c_[[0.99, 0.99, 0.99]], np.c_[[0.99, 0.1, 0.99]]
    first, second = (judge(facts_of(mixing, table, Stability(x, x, None)))[0][0] for x in matches)
    assert first.confidence == second.confidence


def test_principal_axes_are_trusted_as_far_as_the_causes_differ_in_strength(rng):
    axes, same = np.linalg.qr(rng.normal(size=(8, 2)))[0], np.ones((3, 2))

    def confidence(weaker):
        loadings = axes * [2, 2 * weaker]
        mixing = LatentModel.linear(loadings, np.full(8, 0.02))
        table = mixed(rng.normal(size=(ROWS, 2)), loadings, 0.02)
        return judge(facts_of(mixing, table, Stability(same, same, None)))[0][0].confidence

    assert confidence(0.3) > confidence(1) + 0.1


def test_agreement_counts_for_less_when_starts_share_most_rows(rng):
    loadings = np.repeat(np.eye(2), 4, axis=0)
    table, kept = (
        mixed(rng.normal(size=(ROWS, 2)), loadings),
        LatentModel.linear(loadings, np.ones(8)),
    )
    turned = kept.rotated(np.array([[0.96, 0.28], [-0.28, 0.96]]))
    sources = infer(kept, table).latents
    halves, most = (Stability.of(table, sources, [turned], share).alone for share in (0.5, 0.75))
    np.testing.assert_allclose(halves, 0.96, atol=0.01)
    assert (most < RECURS).all()


def test_unrelated_variables_share_nothing_whatever_their_shapes(rng):
    diagnostics = fitted(rng.exponential(size=(ROWS, 4))).diagnostics_
    assert set(diagnostics.verdicts) == {"unreliable"}
    assert "share nothing" in diagnostics.warnings[0]


def test_dependent_sources_get_a_warning_but_their_support_identifies_them(rng):
    sources = rng.normal(size=(ROWS, 2)) * rng.choice([0.2, 2], (ROWS, 1))
    sources = np.linalg.qr(sources)[0] * ROWS**0.5  # uncorrelated, but they swell together
    table = mixed(sources, np.kron(np.eye(2), np.ones((4, 1))), noise=0.02)
    diagnostics = nlica.LinearSparseICA(2, random_state=0).fit(table).diagnostics_
    assert "Dependence is left among the sources (s1 and s2)" in diagnostics.warnings[0]
    assert diagnostics.verdicts == ["reliable"] * 2


def test_shapes_that_any_blend_has_too_make_no_source_reliable(rng):
    sources = standardised(rng.normal(size=(ROWS, 2)) * rng.choice([0.2, 2], (ROWS, 1)))
    loadings = rng.choice([-1, 1], (8, 2)) * rng.uniform(0.5, 0.8, (8, 2))
    mixing = LatentModel.linear(loadings, np.full(8, 0.02))
    stability = Stability(np.ones((3, 2)), np.ones((3, 2)), np.zeros(0))
    verdicts = judge(facts_of(mixing, mixed(sources, loadings, 0.02), stability))[0]
    assert "reliable" not in [verdict.word for verdict in verdicts]


def test_known_zeros_settle_a_rotation_that_sparsity_gets_wrong(rng):
    sources, mixing = rng.normal(size=(ROWS, 2)), rng.uniform(0.5, 1.5, (8, 2))
    mixing[0, 1], mixing[1:5] = 0, [1, 1]
    table = pd.DataFrame(mixed(sources, mixing, 0.03), columns=list("abcdefgh"))
    known = pd.DataFrame({"wind": [1], "sun": [0]}, index=["a"])
    assert mcc(sources, fitted(table, 2).transform(table)) < 0.9
    model = fitted(table, support=known).set_output(transform="pandas")
    found = model.transform(table)
    assert list(found) == ["wind", "sun"]
    assert np.abs(np.corrcoef(sources.T, found.T).diagonal(2)).min() > 0.99


@pytest.mark.parametrize(
    ("support", "cause"),
    [
        (np.ones((2, 2)), "a row for each of the 3 variables"),
        (np.full((3, 2), 2), "write 1, 0 or blank"),
        (np.ones((3, 3)), "has 3 sources, but 2"),
        (pd.DataFrame({"u": [1], "v": [1]}, index=["z"]), "names 'z'"),
        (pd.DataFrame({"u": [1, 1, 1], "v": [0, 0, 0]}), "'v' drive no variable"),
    ],
)
def test_a_bad_support_is_refused(rng, support, cause):
    with pytest.raises(ValueError, match=cause):
        fitted(pd.DataFrame(rng.normal(size=(50, 3)), columns=list("abc")), 2, support=support)


def test_a_handful_of_rows_makes_nothing_reliable(rng):
    loadings, same = np.repeat(np.eye(2), 3, axis=0), np.ones((3, 2))
    mixing = LatentModel.linear(loadings, np.full(6, 0.1))
    table = mixed(rng.normal(size=(40, 2)), loadings)
    verdicts = judge(facts_of(mixing, table, Stability(same, same, None)))[0]
    assert [verdict.word for verdict in verdicts] == ["unreliable"] * 2
    assert "fewer than 50 rows" in verdicts[0].reason[0]
