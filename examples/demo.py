"""The SVD of every 8 x 8 patch of a photograph: a quarter of a million matrices.

A smooth patch has nearly rank one, and detail adds singular values. So the singular values map
where the picture is sharp. They overlook an exactly upright edge, which has rank one too.

The photograph is scikit-image's "camera", by Lav Varshney (CC0).
"""

import time
from pathlib import Path

import numpy as np
from dask.diagnostics import ProgressBar
from dask.system import CPU_COUNT
from matplotlib import colormaps
from matplotlib.figure import Figure
from skimage import data

import dasklinalg as dl

PATCH = 8
#: In grey levels. Sensor noise alone gives a patch singular values up to about this.
NOISE = 10.0


def patches_of(photograph: np.ndarray) -> np.ndarray:
    windows = np.lib.stride_tricks.sliding_window_view(photograph, (PATCH, PATCH))
    return np.ascontiguousarray(windows, dtype=np.float64)


def sharpness_of(singular_values: np.ndarray) -> np.ndarray:
    """What is left of a patch without its best rank-one fit, in grey levels per pixel."""
    return np.linalg.norm(singular_values[..., 1:], axis=-1) / PATCH


def draw(photograph: np.ndarray, sharpness: np.ndarray, rank: np.ndarray, path: Path) -> None:
    figure = Figure(figsize=(13, 5.6), layout="constrained")
    left, middle, right = figure.subplots(1, 3)
    ranks = colormaps["viridis"].resampled(PATCH + 1)
    panels = {
        "Photograph (Lav Varshney, CC0)": (left.imshow(photograph, cmap="gray"), "grey level"),
        "Sharpness": (
            middle.imshow(sharpness, cmap="magma", vmax=np.percentile(sharpness, 99)),
            "grey levels that a rank-one patch cannot explain",
        ),
        "Rank": (
            right.imshow(rank, cmap=ranks, vmin=-0.5, vmax=PATCH + 0.5, interpolation="nearest"),
            f"singular values above {NOISE:g}",
        ),
    }
    for title, (image, label) in panels.items():
        image.axes.set(title=title, xticks=[], yticks=[])
        figure.colorbar(image, location="bottom", label=label, shrink=0.9, pad=0.02)
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=110)


def main(path: Path = Path("output/demo.png")) -> tuple[np.ndarray, np.ndarray]:
    photograph = data.camera()
    patches = patches_of(photograph)
    print(f"The SVD of {patches[..., 0, 0].size:,} patches of {PATCH} x {PATCH} pixels")

    start = time.perf_counter()
    dl.svd(patches[0, 0]).compute()
    compilation = time.perf_counter() - start

    # The bar is left only at its next redraw, which would count as our time.
    with ProgressBar(dt=0.005):
        start = time.perf_counter()
        U, S, Vh = dl.svd(patches).compute()
        ours = time.perf_counter() - start

    start = time.perf_counter()
    reference = np.linalg.svd(patches)
    numpy = time.perf_counter() - start

    print(f"dasklinalg  {ours:6.2f} s on {CPU_COUNT} threads: {numpy / ours:.1f} times as fast")
    print(f"NumPy       {numpy:6.2f} s")
    print(f"Compiling   {compilation:6.2f} s beforehand; later runs load the kernel from disk")
    print(f"Largest difference from NumPy's singular values: {abs(S - reference.S).max():.1e}")
    rebuilt = U * S[..., None, :] @ Vh
    print(f"Largest difference of U S Vh from the pixels:    {abs(rebuilt - patches).max():.1e}")

    sharpness, rank = sharpness_of(S), dl.matrix_rank(patches, tol=NOISE).compute()
    draw(photograph, sharpness, rank, path)
    print(f"Wrote {path}")
    return sharpness, rank


if __name__ == "__main__":
    main()
