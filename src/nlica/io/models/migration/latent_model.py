"""From the mixings of format versions 1 and 2 to a latent model within a table model."""

from nlica.io.models.values import Node


def to_table_model(fitted: Node) -> None:
    """Those versions had no shared noise and no bounds, and kept no dynamics."""
    if "columns" not in fitted:
        return
    parts = fitted.pop("mixing")["fields"]
    shapes, noise = parts["prior"]["fields"], parts["noise"]["fields"]
    shapes["scales"], noise["floor"] = shapes.pop("spreads"), noise.pop("least")
    prior = {"shapes": _record("shapes", **shapes)}
    if "flow" in parts:
        prior["flow"] = _record(
            "flow",
            coupling=parts["flow"],
            centre=parts["centre"],
            matrix=parts["turn"],
            shapes=None,
        )
    kept = {name: parts[name] for name in ("decoder", "noise", "encoder")}
    latent_model = _record("latent_model", prior=_record("prior", **prior), **kept)
    others = {name: fitted.pop(name) for name in ("cells", "columns", "baseline", "quantities")}
    others["sampling"] = _record("sampling")
    fitted["model"] = _record("table_model", latent_model=latent_model, **others)
    del fitted["source_names"]  # the diagnostics hold them


def _record(kind: str, **fields: object) -> Node:
    return {"type": kind, "fields": fields}
