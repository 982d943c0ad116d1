"""The link data sets of the Temporal Graph Benchmark, numbered and split by py-tgb itself."""

import os
import shutil
import sys
import tempfile
import zipfile
from contextlib import redirect_stdout
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np

from linkcast.arrays import Ints
from linkcast.data.sources import archives, downloads
from linkcast.data.sources.objects import read_arrays
from linkcast.data.tables import Table
from linkcast.errors import InputError, require_choice


@dataclass(frozen=True)
class TgbSet:
    name: str
    dataset: Any

    @classmethod
    def named(cls, name: str) -> "TgbSet":
        try:
            from tgb.linkproppred.dataset import LinkPropPredDataset
            from tgb.utils.info import DATA_URL_DICT, PROJ_DIR
        except ImportError:
            raise InputError("TGB's data sets need py-tgb. Run: pip install py-tgb") from None
        name = "tgbl-" + name.removeprefix("tgbl-")
        require_choice("TGB link data set", name, [other for other in DATA_URL_DICT if other.startswith("tgbl-")])
        address = DATA_URL_DICT[name]
        archive = downloads.downloaded("tgb", PurePosixPath(address).name, address)
        root = archive.with_suffix("")
        try:
            if not root.exists():
                _unpack(archive, root, name.replace("-", "_"))
            with redirect_stdout(sys.stderr):
                # py-tgb appends the root to its own folder.
                relative = os.path.relpath(root, os.path.realpath(PROJ_DIR))
                return cls(name, LinkPropPredDataset(name, relative, download=False))
        except (OSError, zipfile.BadZipFile) as error:
            raise InputError(f"{archive} cannot be read: {error}. Delete it and {root}, and try again.") from None

    def table(self) -> Table:
        data = self.dataset.full_data
        columns = {"src": data["sources"], "dst": data["destinations"], "time": data["timestamps"]}
        return read_arrays(f"tgb:{self.name}", "TGB", columns, data["edge_feat"])

    def parts(self) -> tuple[Ints, Ints]:
        """The rows of the validation part and of the test part. All earlier rows are for training."""
        return np.flatnonzero(self.dataset.val_mask), np.flatnonzero(self.dataset.test_mask)

    def negatives(self, rows: Ints, validation: bool) -> list[Ints]:
        """The official rival destinations of each row. The lists differ in length."""
        part, sampler = "val" if validation else "test", self.dataset.negative_sampler
        if part not in sampler.eval_set:
            getattr(self.dataset, f"load_{part}_ns")()
        columns = (self.dataset.full_data[name][rows] for name in ("sources", "destinations", "timestamps"))
        return [np.array(rivals, np.int64) for rivals in sampler.query_batch(*columns, split_mode=part)]


def _unpack(archive: Path, root: Path, folder: str) -> None:
    """All files into one folder, which appears only once it is whole."""
    with zipfile.ZipFile(archive) as packed, tempfile.TemporaryDirectory(dir=root.parent) as work:
        partial = Path(work, "set")
        (partial / folder).mkdir(parents=True)
        for info in archives.members(packed):
            with packed.open(info) as source, (partial / folder / PurePosixPath(info.filename).name).open("wb") as copy:
                shutil.copyfileobj(source, copy)
        partial.rename(root)
