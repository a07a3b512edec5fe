"""Views of a fitted model that refuse an edit, which would not reach the model."""

from typing import NoReturn

import numpy as np


def read_only(array: np.ndarray) -> np.ndarray:
    """The same memory, closed to writing."""
    view = array.view()
    view.flags.writeable = False
    return view


class Members[T](list[T]):
    """An ensemble's trees. A slice or a copy is a plain list."""

    def _refuse(self, *args: object, **kwargs: object) -> NoReturn:
        raise TypeError(
            "estimators_ is a read-only view, and the ensemble would ignore this change. "
            "list(model.estimators_) is a list of your own."
        )

    __setitem__ = __delitem__ = __iadd__ = __imul__ = _refuse
    append = clear = extend = insert = pop = remove = reverse = sort = _refuse

    def __reduce__(self) -> tuple[type, tuple[list[T]]]:
        return list, (list(self),)
