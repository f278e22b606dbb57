"""The two examples on a photograph."""

import re

import numpy as np
import pytest
from matplotlib.image import imread
from skimage import data

from examples import demo, structure_tensor

SKY, GRASS = np.s_[10:50, 10:100], np.s_[440:500, 430:500]


def test_demo(tmp_path, capsys):
    sharpness, rank = demo.main(tmp_path / "figures" / "demo.png")

    printed = capsys.readouterr().out
    assert "255,025 patches" in printed
    differences = [float(text) for text in re.findall(r"Largest difference.*: +(\S+)", printed)]
    assert len(differences) == 2
    assert max(differences) < 1e-10
    some_patches = demo.patches_of(data.camera())[::9, ::9]
    values = np.linalg.svdvals(some_patches)
    untied = np.all(abs(values - demo.NOISE) > 1e-9, axis=-1)
    assert np.array_equal(rank[::9, ::9][untied], (values > demo.NOISE).sum(axis=-1)[untied])
    assert np.median(rank[SKY]) == 1
    assert sharpness[GRASS].mean() > 10 * sharpness[SKY].mean()
    assert imread(tmp_path / "figures" / "demo.png").std() > 0.1


@pytest.mark.parametrize("degrees", [10, 90, 135])
def test_structure_tensor_finds_the_direction_of_stripes(degrees):
    down, right = np.mgrid[:300, :300]
    across = right * np.sin(np.radians(degrees)) + down * np.cos(np.radians(degrees))

    orientation, coherence = structure_tensor.orientation_and_coherence(100 * np.sin(across / 2))

    inside = np.s_[20:-20, 20:-20]
    np.testing.assert_allclose(orientation[inside], degrees, atol=0.1)
    assert coherence[inside].min() > 0.98


def test_structure_tensor_of_the_photograph(tmp_path):
    _, coherence = structure_tensor.orientation_and_coherence(data.camera())
    structure_tensor.main(tmp_path / "tensor.png")

    assert coherence[SKY].max() < 0.1
    assert coherence.max() > 0.99
    assert imread(tmp_path / "tensor.png").std() > 0.1
