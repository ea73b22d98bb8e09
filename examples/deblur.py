"""Undoes a known motion blur with SciPy's least-squares solver: `python examples/deblur.py [PICTURE.png]`."""

import sys
import time
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from scipy.sparse.linalg import lsqr
from skimage import data, metrics

from fastconv.interop.scipy import linear_operator


def main(picture: str | Path = "build/deblur.png") -> tuple[float, float]:
    """Returns the peak signal-to-noise ratios before and after, in dB."""
    sharp = (data.astronaut() / 255).astype(np.float32)
    streak = np.eye(13, dtype=np.float32) / 13
    blur = linear_operator(streak, sharp.shape, ndim=2, padding="same", padding_mode="reflect", channels_last=True)
    noise = np.random.default_rng(0).standard_normal(sharp.size, np.float32) / 500
    blurred = blur @ sharp.ravel() + noise

    start = time.perf_counter()
    restored, _, iterations, *_ = lsqr(blur, blurred, damp=0.02, iter_lim=60, x0=blurred)
    print(f"{iterations} iterations in {time.perf_counter() - start:.1f} s")

    figure, ratios = Figure(figsize=(9, 4.8), layout="constrained"), []
    for axes, title, flat in zip(figure.subplots(1, 2), ("blurred", "restored"), (blurred, restored), strict=True):
        image = flat.reshape(sharp.shape).clip(0, 1).astype(np.float32)
        ratios.append(metrics.peak_signal_noise_ratio(sharp, image))
        axes.imshow(image)
        axes.set_title(f"{title}: {ratios[-1]:.1f} dB")
        axes.set_axis_off()
    Path(picture).parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(picture)
    print(f"From {ratios[0]:.1f} dB to {ratios[1]:.1f} dB; saved {picture}")
    return ratios[0], ratios[1]


if __name__ == "__main__":
    main(*sys.argv[1:2])
