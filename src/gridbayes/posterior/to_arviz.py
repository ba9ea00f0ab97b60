"""A posterior's draws and data, in the container that the installed ArviZ reads."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

import numpy as np

from gridbayes import __version__
from gridbayes.errors import GridBayesError, QueryError
from gridbayes.model.lowering import Labelled
from gridbayes.posterior.draws import group_labels, sample

if TYPE_CHECKING:
    from gridbayes.posterior.posterior import Posterior

# Independent draws need no chains, but ArviZ's summary compares some. Each must have this many draws.
CHAINS, SHORTEST_CHAIN = 4, 4


def to_arviz(posterior: "Posterior", n: int, seed: int | None) -> Any:
    try:
        arviz, xarray = import_module("arviz"), import_module("xarray")
    except ImportError as error:
        raise GridBayesError(
            '`to_arviz` needs ArviZ. Install it with `pip install "gridbayes[arviz]"`, or use `sample`.'
        ) from error
    model = posterior.model
    structure, columns, key = model.structure, model.dataset.columns, model.structure.outline.key
    if taken := {"chain", "draw"}.intersection([*structure.values, *columns]):
        raise QueryError(f"ArviZ keeps the name `{min(taken)}` for its own use. Rename it in the model.")
    draws = sample(posterior, n, seed)
    chains = next(k for k in range(CHAINS, 0, -1) if k == 1 or (n % k == 0 and n >= k * SHORTEST_CHAIN))
    # ArviZ's statistics need numbers, so text goes as each label's position.
    texts = {name: x.labels for name in draws if isinstance(x := structure.values[name], Labelled) and x.labels}
    numbers = draws | {name: (draws[name][..., None] == labels).argmax(axis=-1) for name, labels in texts.items()}
    numbers |= {name: values.astype(np.int64) for name, values in draws.items() if values.dtype == bool}
    group, about = key.name if key else "", {"inference_library": "gridbayes", "inference_library_version": __version__}
    axes: dict[str, Any] = {"chain": np.arange(chains), "draw": np.arange(n // chains)}
    axes |= {group: list(group_labels(model))} if key else {}
    dealt = {name: (list(axes)[: x.ndim + 1], x.reshape(chains, -1, *x.shape[1:])) for name, x in numbers.items()}
    found = xarray.Dataset(dealt, axes, about)
    for name, labels in texts.items():
        found[name].attrs["labels"] = list(labels)
    parts = {"posterior": found}
    for part, is_observed in (("observed_data", True), ("constant_data", False)):
        data = {
            name: np.array(
                model.dataset.as_given(name)
                if column.labels is None
                else np.array(column.labels)[column.values.astype(int)]
            )
            for name, column in columns.items()
            if (name in structure.outline.draws) == is_observed
        }
        if data:
            parts[part] = xarray.Dataset({name: (f"{name}_dim_0", x.ravel()) for name, x in data.items()}, attrs=about)
    return arviz.InferenceData(**parts) if arviz.__version__.startswith("0.") else xarray.DataTree.from_dict(parts)
