"""A column with more rows after it. Nothing is copied until the whole is read, which many updates never do."""

import numpy as np

from gridbayes.data.columns import Column, Origin, stack
from gridbayes.data.labels import merged
from gridbayes.estimate import Array

MOST_LABELS = 1000


def appended(earlier: Column, latest: Column) -> Column:
    """Return one column after another."""
    if any(column.is_remote or len(column.labels or ()) > MOST_LABELS for column in (earlier, latest)):
        return stack([earlier, latest])
    return Appended(earlier, latest)


class Appended(Column):
    """`latest` holds the added rows, whose codes are those of the whole."""

    def __init__(self, earlier: Column, latest: Column) -> None:
        if earlier.labels is not None and latest.labels is not None:
            codes, labels = merged([earlier.labels, latest.labels])
            latest = Column(codes[len(earlier.labels) :][latest.values.astype(np.intp)], labels, latest.origins)
        self.latest, self.labels = latest, latest.labels
        self._pieces: tuple[Column, ...] = (earlier, latest)
        self._size = earlier.shape[0] + latest.shape[0]
        self._extremes = min(earlier.extremes[0], latest.extremes[0]), max(earlier.extremes[1], latest.extremes[1])

    def __reduce__(self) -> tuple[object, ...]:
        return Column, (self.values, self.labels, self.origins)

    @property
    def shape(self) -> tuple[int, ...]:
        return (self._size,)

    @property
    def is_remote(self) -> bool:
        return False

    @property
    def values(self) -> Array:  # type: ignore[override]
        return self._whole.values

    @property
    def origins(self) -> tuple[Origin, ...]:  # type: ignore[override]
        return self._whole.origins

    @property
    def _whole(self) -> Column:
        if len(self._pieces) > 1:
            pending, pieces = [*reversed(self._pieces)], []
            while pending:
                if isinstance(piece := pending.pop(), Appended):
                    pending += reversed(piece._pieces)
                else:
                    pieces.append(Column(piece.values, None, piece.origins))
            self._pieces = (stack(pieces),)
        return self._pieces[0]
