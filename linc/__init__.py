"""The Python interface to a linc-gateway service."""

from typing import TYPE_CHECKING, Any

from linc.client import AsyncClient, Client
from linc.errors import LincError, LincWarning

if TYPE_CHECKING:
    from linc.estimator import LincClassifier
    from linc.student import Student

__all__ = ["AsyncClient", "Client", "LincClassifier", "LincError", "LincWarning", "Student"]


def __getattr__(name: str) -> Any:
    if name == "LincClassifier":  # it needs scikit-learn, which is slow to load and may be absent
        from linc.estimator import LincClassifier

        return LincClassifier
    if name == "Student":  # it needs NumPy
        from linc.student import Student

        return Student
    raise AttributeError(f"module 'linc' has no attribute {name!r}")
