"""Files fetched once into the user's cache."""

import logging
import os
from contextlib import ExitStack
from pathlib import Path

from linkcast.errors import InputError
from linkcast.progress import Advance, logger, stage


def cache() -> Path:
    import pooch

    return Path(os.environ.get("LINKCAST_CACHE") or pooch.os_cache("linkcast")).absolute()


def downloaded(family: str, name: str, address: str) -> Path:
    """A file that is in the cache already is used as it is. A download is there whole or not at all."""
    import pooch

    target = cache() / family / name
    if target.exists():
        return target
    if mirror := os.environ.get("LINKCAST_MIRROR"):
        address = f"{mirror.rstrip('/')}/{family}/{name}"
    logger.info(f"Downloading {address} to {target}.")
    pooch.get_logger().setLevel(logging.WARNING)
    try:
        with _Bar() as bar:
            downloader = pooch.HTTPDownloader(progressbar=bar, chunk_size=1 << 16)
            pooch.retrieve(address, None, name, target.parent, downloader=downloader)
    except OSError as error:
        raise InputError(f"Cannot download {address}: {error}. Try again, or put the file at {target}.") from None
    return target


class _Bar(ExitStack):
    """What pooch expects of a progress bar. It sets the total just before the first update."""

    total = 0
    _advance: Advance | None = None

    def update(self, size: int) -> None:
        self._advance = self._advance or self.enter_context(stage("Downloading", self.total))
        self._advance(size)

    def reset(self) -> None:
        pass
