"""Names for the array types that modules pass to one another."""

from typing import Any

from numpy.typing import NDArray

Array = NDArray[Any]
Image = NDArray[Any]  # uint8, [height, width] or [height, width, 3]
Quad = NDArray[Any]  # float32 [..., 4, 2], clockwise from the text's top-left corner
