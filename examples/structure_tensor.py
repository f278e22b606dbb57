"""Orientation and coherence of a photograph, from one 2 x 2 eigenproblem per pixel.

The structure tensor is the local mean of the gradient times its transpose. The eigenvector of its
smaller eigenvalue runs along the edges, and the gap between the two says how well they line up.

The photograph is scikit-image's "camera", by Lav Varshney (CC0).
"""

from pathlib import Path
from typing import Any

import dask.array as da
import numpy as np
from matplotlib import colormaps
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from scipy.ndimage import gaussian_filter
from skimage import data

import dasklinalg as dl

#: In squared grey levels per pixel. It keeps faint noise in flat areas from looking coherent.
NOISE = 4.0


def blur(image: da.Array, sigma: int, order: tuple[int, int] = (0, 0)) -> da.Array:
    return image.map_overlap(
        gaussian_filter, depth=4 * sigma, boundary="reflect", sigma=sigma, order=order
    )


@dl.vectorize(signature="(),(),()->(),()")
def structure(xx: Any, xy: Any, yy: Any) -> tuple[Any, Any]:
    """Of one pixel, from the three distinct entries of its tensor."""
    (along, across), vectors = np.linalg.eigh(np.stack([xx, xy, xy, yy]).reshape(2, 2))
    right, up = vectors[:, 0]
    return np.arctan2(up, right) * (180 / np.pi) % 180, (across - along) / (across + along + NOISE)


def orientation_and_coherence(picture: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Degrees anticlockwise from the horizontal, from 0 to 180; and a number from 0 to 1."""
    image = da.from_array(picture.astype(np.float64), chunks=256)
    right, up = blur(image, 1, order=(0, 1)), -blur(image, 1, order=(1, 0))
    return structure(blur(right * right, 2), blur(right * up, 2), blur(up * up, 2)).compute()


def draw(photograph: np.ndarray, orientation: np.ndarray, coherence: np.ndarray) -> Figure:
    figure = Figure(figsize=(13, 5.6), layout="constrained")
    left, middle, right = figure.subplots(1, 3)
    below: dict[str, Any] = {"location": "bottom", "shrink": 0.9, "pad": 0.02}
    figure.colorbar(left.imshow(photograph, cmap="gray"), label="grey level", **below)
    hues = ScalarMappable(Normalize(0, 180), colormaps["hsv"])
    middle.imshow(hues.to_rgba(orientation)[..., :3] * coherence[..., None])
    figure.colorbar(hues, ax=middle, label="degrees", ticks=range(0, 181, 45), **below)
    figure.colorbar(right.imshow(coherence, cmap="magma", vmin=0, vmax=1), **below)
    titles = "Photograph (Lav Varshney, CC0)", "Orientation, dark where incoherent", "Coherence"
    for axes, title in zip((left, middle, right), titles, strict=True):
        axes.set(title=title, xticks=[], yticks=[])
    return figure


def main(path: Path = Path("output/structure_tensor.png")) -> None:
    photograph = data.camera()
    path.parent.mkdir(parents=True, exist_ok=True)
    draw(photograph, *orientation_and_coherence(photograph)).savefig(path, dpi=110)
    print(f"Wrote {path}")


if __name__ == "__main__":
    main()
