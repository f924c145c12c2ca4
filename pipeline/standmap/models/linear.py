"""Linear regression, on all features or on those that F-tests let in."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.special import fdtrc

from standmap.compiled import kernel
from standmap.models.base import Regressor, centre_and_scale, positive
from standmap.models.parameters import probability, whole_number

# Float32 features that agree to this share of their spread are the same feature.
COLLINEAR = 1e-6
# As in SPSS, a feature cannot enter once the others explain all but this share of its variance.
TOLERANCE = 1e-4


class _Equation(Regressor):
    coef_: np.ndarray
    intercept_: float

    def equation(self, names: Sequence[str], target: str = "y") -> str:
        """The fitted equation as text, in the units of the features."""
        terms = (
            f" {'-' if value < 0 else '+'} {abs(value):.7g} * {name}"
            for value, name in zip(self.coef_, names, strict=True)
            if value
        )
        return f"{target} = {self.intercept_:.7g}{''.join(terms)}"

    def check_arrays(self) -> None:
        self._expect(coef_=(self.n_features_in_,), intercept_=())

    def _solve(self, X: np.ndarray, y: np.ndarray, columns: Any, ridge: float = 0.0) -> None:
        centre, scale = centre_and_scale(X[:, columns])
        left, singular, right = np.linalg.svd((X[:, columns] - centre) * scale, full_matrices=False)
        usable = singular > COLLINEAR * singular.max(initial=0)
        gain = np.divide(singular, singular**2 + ridge, out=np.zeros_like(singular), where=usable)
        self.coef_ = np.zeros(X.shape[1])
        self.coef_[columns] = (gain * ((y - y.mean()) @ left)) @ right * scale
        self.intercept_ = float(y.mean() - centre @ self.coef_[columns])

    def _predict(self, X: np.ndarray) -> np.ndarray:
        total = np.full(len(X), float(self.intercept_))
        _add_terms(np.ascontiguousarray(X.T), np.asarray(self.coef_, float), total)
        return total


@kernel
def _add_terms(columns: np.ndarray, coefficients: np.ndarray, total: np.ndarray) -> None:
    """Column by column: a matrix product's last bits depend on the number of rows."""
    for column in range(len(columns)):
        for row in range(len(total)):
            total[row] += coefficients[column] * columns[column, row]


class Linear(_Equation):
    """Least squares on every feature. Use it for few features, or to have an equation.

    Features that repeat each other share their effect. `ridge` penalises the squared coefficients of the
    standardised features. `coef_` and `intercept_` are in the features' own units.

    >>> Linear().fit([[0], [1], [2]], [1, 3, 5]).equation(["height"], "volume")
    'volume = 1 + 2 * height'
    """

    def __init__(self, *, ridge: float = 0.0) -> None:
        self.ridge = ridge

    def describe(self, names: Sequence[str], target: str = "y") -> dict[str, Any]:
        return {"equation": self.equation(names, target)}

    def _fit(self, X: np.ndarray, y: np.ndarray, groups: np.ndarray) -> None:
        self._solve(X, y, slice(None), positive("ridge", self.ridge, or_zero=True))


class Stepwise(_Equation):
    """Stepwise regression, as in the rice yield and Gaofeng papers. Use it for a short equation.

    At each step the feature with the largest partial F enters if its p-value is below `enter`, and then
    any whose p-value has risen above `leave` goes. The p-values ignore the search, and take rows to be
    independent: judge the equation by validation. `steps_` lists what happened.

    >>> X = np.random.default_rng(0).random((100, 3))
    >>> Stepwise().fit(X, 2 + 3 * X[:, 1]).equation(["a", "b", "c"])
    'y = 2 + 3 * b'
    """

    steps_: list[dict[str, Any]]

    def __init__(self, *, enter: float = 0.05, leave: float = 0.10, max_terms: int | None = None) -> None:
        self.enter = enter
        self.leave = leave
        self.max_terms = max_terms

    def describe(self, names: Sequence[str], target: str = "y") -> dict[str, Any]:
        steps = [{**step, "feature": names[step["feature"]]} for step in self.steps_]
        return {"equation": self.equation(names, target), "steps": steps}

    def narrow(self) -> np.ndarray:
        """Stop asking for the features outside the equation, and return the mask of those still needed."""
        needed = self.coef_ != 0
        needed[0] |= not needed.any()
        self.coef_, self.n_features_in_, self.steps_ = self.coef_[needed], int(needed.sum()), []
        self.__dict__.pop("feature_names_in_", None)
        return needed

    def _fit(self, X: np.ndarray, y: np.ndarray, groups: np.ndarray) -> None:
        if probability("enter", self.enter) > probability("leave", self.leave):
            raise ValueError(
                f"leave ({self.leave}) must be at least enter ({self.enter}), or steps would cycle."
            )
        most = X.shape[1] if self.max_terms is None else whole_number("max_terms", self.max_terms, least=1)
        table = np.column_stack([X, y])
        centre, scale = centre_and_scale(table)
        table = (table - centre) * scale
        swept, inside = table.T @ table / len(y), np.zeros(X.shape[1], bool)
        self.steps_ = []
        seen = set()
        while inside.tobytes() not in seen:
            seen.add(inside.tobytes())
            if step := self._next_step(swept, inside, len(y), most):
                self.steps_.append(step)
                _sweep(swept, step["feature"])
                inside[step["feature"]] ^= True
        self._solve(X, y, inside)

    def _next_step(
        self, swept: np.ndarray, inside: np.ndarray, rows: int, most: int
    ) -> dict[str, Any] | None:
        pivots, residual, spare = np.diag(swept)[:-1], swept[-1, -1], rows - 1 - int(inside.sum())
        if residual <= COLLINEAR**2:
            return None
        # How much the residual changes if a feature enters or leaves.
        change = np.divide(swept[:-1, -1] ** 2, pivots, out=np.zeros(len(inside)), where=pivots > TOLERANCE)
        if inside.any():
            weakest = int(np.where(inside, change, np.inf).argmin())
            if (p := float(fdtrc(1, spare, change[weakest] / residual * spare))) > self.leave:
                return {"action": "leave", "feature": weakest, "p": p}
        change[inside] = 0
        best = int(change.argmax())
        if spare > 1 and inside.sum() < most and change[best] > 0:
            left = max(residual - change[best], np.finfo(float).eps)
            if (p := float(fdtrc(1, spare - 1, change[best] / left * (spare - 1)))) < self.enter:
                return {"action": "enter", "feature": best, "p": p}
        return None


def _sweep(matrix: np.ndarray, at: int) -> None:
    """Move a variable into or out of the regression that a matrix of correlations stands for (Goodnight 1979)."""
    pivot, column = matrix[at, at], matrix[:, at].copy()
    row = matrix[at] / pivot
    matrix -= np.outer(column, row)
    matrix[at], matrix[:, at] = row, -column / pivot
    matrix[at, at] = 1 / pivot
