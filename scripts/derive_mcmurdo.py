"""Derive the bundled palaeomagnetic directions from the MagIC tables that come with `pmagpy`.

pip install --no-deps pmagpy==4.5.2
python scripts/derive_mcmurdo.py
"""

from importlib.metadata import distribution
from pathlib import Path

import pandas as pd

TARGET = Path(__file__).parents[1] / "src/spherelearn/datasets/mcmurdo.csv"
POLARITIES = {"n": "normal", "r": "reversed"}

source = next(
    file for file in distribution("pmagpy").files if file.match("3_0/McMurdo/sites.txt")
).locate()
sites = pd.read_csv(source, sep="\t", skiprows=1)
# A site's second row holds its virtual pole, and says "n" whatever the polarity.
sites = sites[sites["dir_dec"].notna() & sites["vgp_lat"].isna()]
table = pd.DataFrame(
    {
        "site": sites["site"],
        "dec": sites["dir_dec"],
        "inc": sites["dir_inc"],
        "polarity": sites["dir_polarity"].map(POLARITIES),
    }
).dropna()
table.to_csv(TARGET, index=False, lineterminator="\n")
print(f"Wrote {len(table)} sites to {TARGET}")
