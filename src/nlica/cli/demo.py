"""`nlica demo`."""

from nlica.cli.model import Seed, make_model

N_SOURCES = 4
N_VARIABLES = 12
TRAIN_ROWS = 5000
TEST_ROWS = 2000
NOISE = 0.05


def demo(*, seed: Seed = 0) -> None:
    """Simulate a table, recover its sources, and score them beside the linear methods.

    Args:
        seed: Chooses the simulated problem, and seeds the fit.
    """
    from nlica.datasets import make_sparse_mixture
    from nlica.experiments.floors import floor_scores
    from nlica.metrics import match_sources, mcc, support_scores

    truth = make_sparse_mixture(
        N_SOURCES, N_VARIABLES, n_rows=TRAIN_ROWS + TEST_ROWS, noise=NOISE, random_state=seed
    )
    train, test = truth.table[:TRAIN_ROWS], truth.table[TRAIN_ROWS:]
    sources = truth.sources[TRAIN_ROWS:]
    print(f"Mixed {N_SOURCES} sources into {N_VARIABLES} noisy variables, nonlinearly.")
    print(f"Fitting {TRAIN_ROWS:,} rows, to score on {TEST_ROWS:,} others.", flush=True)

    model = make_model(N_SOURCES, seed).fit(train)
    found = model.transform(test)
    scores = floor_scores(train, test, sources, seed=seed) | {"SparseICA": mcc(sources, found)}
    support = support_scores(truth.support, model.support_, matching=match_sources(sources, found))

    print("\nMean rank correlation with the true sources (MCC; 1 is perfect):")
    for method, score in scores.items():
        print(f"  {method:<12} {score:.3f}")
    print(f"\nWhich source drives which variable: F1 {support.f1:.2f}")
