"""The manual's porting table, read from the page itself, against the libraries."""

import re
from pathlib import Path

import cv2
import numpy as np
import pytest
import scipy.ndimage
import scipy.signal

import fastconv

PAGE = (Path(__file__).parents[2] / "docs" / "porting.md").read_text()
TABLE = [
    (call, *row)
    for calls, *row in re.findall(r"^\| (`.*`) \| (yes|no) \| `(\w+)` \| `(\w+)` \|$", PAGE, re.MULTILINE)
    for call in re.findall("`(.*?)`", calls)
]


def test_the_table_was_found():
    assert len(TABLE) == 9


@pytest.mark.parametrize("kernel", [(3, 5), (4, 2), (3, 4), (6, 3)])
@pytest.mark.parametrize(("call", "flip", "padding", "mode"), TABLE)
def test_row(call, flip, padding, mode, kernel, rng):
    x, w = rng.standard_normal((11, 12)), rng.standard_normal(kernel)
    x, w = (x[0], w[0]) if call.startswith("np.") else (x, w)
    function = eval(call, {"np": np, "scipy": scipy, "cv2": cv2})
    expected = function(x, -1, w) if "cv2" in call else function(x, w) if "ndimage" in call else function(x, w, "same")
    ours = getattr(fastconv, f"conv{x.ndim}d")
    np.testing.assert_allclose(
        ours(x, np.flip(w) if flip == "yes" else w, padding=padding, padding_mode=mode), expected, atol=1e-12
    )


@pytest.mark.parametrize(
    ("ours", "ndimage", "opencv"),
    [
        ("zeros", "constant", cv2.BORDER_CONSTANT),
        ("replicate", "nearest", cv2.BORDER_REPLICATE),
        ("symmetric", "reflect", cv2.BORDER_REFLECT),
        ("reflect", "mirror", cv2.BORDER_REFLECT_101),
        ("circular", "wrap", cv2.BORDER_WRAP),
    ],
)
def test_the_names_of_borders(ours, ndimage, opencv, rng):
    x, w = rng.standard_normal((8, 9)), rng.standard_normal((5, 5))
    got = fastconv.conv2d(x, w, padding=2, padding_mode=ours)
    np.testing.assert_allclose(got, scipy.ndimage.correlate(x, w, mode=ndimage), atol=1e-12)
    np.testing.assert_allclose(got, fastconv.conv2d(cv2.copyMakeBorder(x, 2, 2, 2, 2, opencv), w), atol=1e-12)
