"""Redraw docs/images from two of the examples, with few colours so that the files are small."""

import contextlib
import runpy
import tempfile
from pathlib import Path

from PIL import Image

ROOT = Path(__file__).resolve().parents[1]
PICTURES = {"places.py": "continents.png", "palaeomagnetism.py": "mcmurdo.png"}

with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
    for example, picture in PICTURES.items():
        runpy.run_path(str(ROOT / "examples" / example))
        with Image.open(picture) as image:
            fewer = image.convert("RGB").quantize(256, Image.Quantize.MEDIANCUT, kmeans=3)
            fewer.save(ROOT / "docs/images" / picture, optimize=True)
