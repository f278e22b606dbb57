"""Depth from two photographs, by matching each pixel's neighbourhood along its row.

The windows are views, so they cost the memory of the two images, and not a thousand times that.

The pair is the motorcycle of the Middlebury 2014 stereo benchmark (Scharstein and others), as
scikit-image ships it, with the disparity that they measured.
"""

from pathlib import Path

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure
from numpy.lib.stride_tricks import sliding_window_view
from skimage import color, data

import dasklinalg as dl

#: In pixels: the side of a window, and the largest shift between the photographs.
SIDE, FURTHEST = 9, 63
LEAST_CORRELATION = 0.7


@dl.vectorize(signature="(s,s),(s,w)->()")
def disparity(patch: np.ndarray, strip: np.ndarray) -> float:
    """How far to the left the patch lies in the strip, to a fraction of a pixel."""
    patch = patch - patch.mean()
    scores = np.zeros(FURTHEST + 1)
    for shift in range(FURTHEST + 1):
        other = strip[:, FURTHEST - shift : FURTHEST - shift + SIDE]
        other = other - other.mean()
        scores[shift] = (patch * other).sum() / np.sqrt((patch**2).sum() * (other**2).sum())

    best = np.argmax(scores)
    if not scores[best] > LEAST_CORRELATION or best in (0, FURTHEST):
        return np.nan
    before, peak, after = scores[best - 1 : best + 2]
    return best + (after - before) / (2 * (2 * peak - before - after))


def disparities(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    half = SIDE // 2
    patches = sliding_window_view(np.pad(left, half, "edge"), (SIDE, SIDE))
    padded = np.pad(right, [(half, half), (half + FURTHEST, half)], "edge")
    return disparity(patches, sliding_window_view(padded, (SIDE, SIDE + FURTHEST))).compute()


def draw(photograph: np.ndarray, found: np.ndarray, measured: np.ndarray) -> Figure:
    figure = Figure(figsize=(13, 3.4), layout="constrained")
    panels = figure.subplots(1, 3)
    panels[0].imshow(photograph)
    colours = colormaps["turbo"].with_extremes(bad="black")
    for axes, values in zip(panels[1:], (found, measured), strict=True):
        image = axes.imshow(values, cmap=colours, vmin=0, vmax=FURTHEST, interpolation="nearest")
    figure.colorbar(image, label="disparity, pixels", shrink=0.85)
    titles = (
        "Left photograph (Middlebury 2014)",
        "Matched; black where unsure",
        "As they measured it",
    )
    for axes, title in zip(panels, titles, strict=True):
        axes.set(title=title, xticks=[], yticks=[])
    return figure


def main(path: Path = Path("output/stereo_depth.png")) -> np.ndarray:
    """Returns the errors in pixels, where there are both values."""
    left, right, measured = data.stereo_motorcycle()
    found = disparities(color.rgb2gray(left), color.rgb2gray(right))
    errors = abs(found - measured)[np.isfinite(found - measured)]
    print(f"{errors.size:,} pixels matched, with a median error of {np.median(errors):.2f} pixels")
    path.parent.mkdir(parents=True, exist_ok=True)
    draw(left, found, measured).savefig(path, dpi=80)
    print(f"Wrote {path}")
    return errors


if __name__ == "__main__":
    main()
