"""Keep a small folder of each model in the current format, with its answers. Run once for each format version."""

import shutil
import sys
import tempfile
from pathlib import Path

import pandas as pd

sys.path.insert(0, str(Path(__file__).parents[1]))
from logs import frame, friends

import linkcast
from linkcast.store import FORMAT_VERSION

MODELS = {
    "hybrid-window": {"horizon": 10, "settings": {"hidden": 8}},
    "hybrid-event": {"undirected": True, "settings": {"hidden": 8}},
    "rag4dyg": {"model": "rag4dyg", "horizon": 10, "settings": {"width": 8, "layers": 1}},
    "simpledyg": {"model": "simpledyg", "horizon": 10, "settings": {"width": 8, "layers": 1}},
    "asdgt": {"model": "asdgt", "horizon": 10, "settings": {"width": 8, "initial": "gcn"}},
    "recency": {"model": "recency", "horizon": 10},
}

archive = Path(__file__).with_name(f"version-{FORMAT_VERSION}.zip")
if archive.exists():
    sys.exit(f"{archive} exists. Folders of a released format must never be rewritten.")
features = pd.DataFrame({"node": [f"n{n}" for n in range(8)], "size": range(8), "team": list("aabbccdd")})
with tempfile.TemporaryDirectory() as work:
    for name, options in MODELS.items():
        model = linkcast.fit(friends(120, nodes=8), node_features=features, **options)
        model.update(frame([("n1", "new", 104), ("n2", "n3", 50)]))
        model.save(Path(work, name))
        model.predict(4).to_csv(Path(work, f"{name}.csv"), index=False)
    shutil.make_archive(str(archive.with_suffix("")), "zip", work)
