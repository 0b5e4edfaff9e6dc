"""The part of a stored detector that is not arrays: JSON, with the number of its format."""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from careweb.errors import Refusal


def about_as_array(about: Mapping[str, object], format: int) -> dict[str, NDArray[np.uint8]]:
    return {"about": np.frombuffer(json.dumps({"format": format, **about}).encode(), np.uint8)}


def read_about(arrays: Mapping[str, NDArray[Any]], format: int) -> dict[str, Any]:
    """Read what `about_as_array` gave, unless it is in another format."""
    about: dict[str, Any] = json.loads(arrays["about"].tobytes())
    if about["format"] != format:
        raise Refusal("This detector was fitted by another version of Careweb. Run its study again.")
    return about
