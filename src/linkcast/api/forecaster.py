"""A fitted model together with its history. Each method in `QUESTIONS` is also a command and a route."""

from __future__ import annotations

import pathlib
import threading
from typing import TYPE_CHECKING, Any

from linkcast import cluster
from linkcast.api.types import Column, Names, NodeList, Path, Source
from linkcast.options import Option, Takes, public

if TYPE_CHECKING:
    import pandas as pd

    from linkcast.data.clock import Duration, Time
    from linkcast.lifecycle.fitted import Fitted
    from linkcast.lifecycle.updating import Update

QUESTIONS = ("predict", "score", "classify", "embed", "explain", "history")

NEW_EVENTS = Option(Takes.EVENTS, "New or late events, read as the model's log was.", "EVENTS", is_argument=True)
_PARTS = Option(Takes.PATH, "The folder of parts to write, such as top.parquet.")


class Forecaster:
    """A model and the events that it knows, made by `linkcast.fit` or `linkcast.load`.

    Asking changes nothing, and `update` changes it only in memory. Many threads may use one: updates and saves take
    turns, and each answer comes from the model as it stood between two updates.
    """

    def __init__(self, fitted: Fitted) -> None:
        self._fitted, self._changing = fitted, threading.Lock()
        self._revisions: dict[pathlib.Path, str] = {}  # Of the folders that this model was read from or written to

    def __getstate__(self) -> tuple[Fitted, dict[pathlib.Path, str]]:
        with self._changing:
            return self._fitted, dict(self._revisions)

    def __setstate__(self, state: tuple[Fitted, dict[pathlib.Path, str]]) -> None:
        (self._fitted, self._revisions), self._changing = state, threading.Lock()

    def _given(self, arguments: dict[str, Any]) -> dict[str, Any]:
        """A method's `locals()`, with the model as it stands in place of `self`."""
        return {"fitted": self._fitted} | {name: value for name, value in arguments.items() if name != "self"}

    @public()
    def predict(
        self,
        k: int | str = 10,
        *,
        nodes: NodeList | None = None,
        at: Time | None = None,
        new_only: bool = False,
        exclude: NodeList | None = None,
        candidates: NodeList | None = None,
        in_sample: bool = False,
        time: Column = None,
        time_format: str | None = None,
        time_unit: str | None = None,
        timezone: str | None = None,
        encoding: str | None = None,
        sheet: Names | None = None,
    ) -> pd.DataFrame:
        """List the likeliest partners of each source.

        Returns:
            Rows of `src, [time], rank, dst, score, [probability], known`. There is a `time` if `nodes` has one, and a
            `probability` from the default model, or with a horizon.

        Example:
            >>> model.predict(5, nodes=["C-1042"], new_only=True)
        """
        given = self._given(locals())
        from linkcast.questions.links import predict

        return predict(**given)

    @public(folder=_PARTS)
    def predict_to(
        self,
        folder: Path,
        k: int | str = 10,
        *,
        nodes: NodeList | None = None,
        at: Time | None = None,
        new_only: bool = False,
        exclude: NodeList | None = None,
        candidates: NodeList | None = None,
        in_sample: bool = False,
        time: Column = None,
        time_format: str | None = None,
        time_unit: str | None = None,
        timezone: str | None = None,
        encoding: str | None = None,
        sheet: Names | None = None,
    ) -> None:
        """Write the lists of `predict` into a resumable folder of Parquet parts.

        Run again after a stop, it keeps the parts that were done. Inside `distributed()`, the workers share them.

        Returns:
            Nothing. `pandas.read_parquet(folder)` gives the rows of `predict`.

        Example:
            >>> model.predict_to("top.parquet", k=100)
        """
        given = self._given(locals())
        from linkcast.questions.links import predict_to

        predict_to(**given)

    @public()
    def score(
        self,
        pairs: Source,
        *,
        in_sample: bool = False,
        src: Column = None,
        dst: Column = None,
        time: Column = None,
        time_format: str | None = None,
        time_unit: str | None = None,
        timezone: str | None = None,
        where: str | None = None,
        drop_invalid: bool = False,
        split_on: str | None = None,
        encoding: str | None = None,
        sheet: Names | None = None,
    ) -> pd.DataFrame:
        """Score pairs, each as of its own time.

        Returns:
            Rows of `src, dst, time, score, [probability], known`, in the order of `pairs`.

        Example:
            >>> model.score(pandas.DataFrame({"src": ["C-1042"], "dst": ["milk"]}))
        """
        given = self._given(locals())
        from linkcast.questions.pairs import score

        return score(**given)

    @public(folder=_PARTS)
    def score_to(
        self,
        folder: Path,
        pairs: Source,
        *,
        in_sample: bool = False,
        src: Column = None,
        dst: Column = None,
        time: Column = None,
        time_format: str | None = None,
        time_unit: str | None = None,
        timezone: str | None = None,
        where: str | None = None,
        drop_invalid: bool = False,
        split_on: str | None = None,
        encoding: str | None = None,
        sheet: Names | None = None,
    ) -> None:
        """Score pairs into a resumable folder of Parquet parts.

        Run again after a stop, it keeps the parts that were done. Inside `distributed()`, the workers share them.

        Returns:
            Nothing. `pandas.read_parquet(folder)` gives the rows of `score`.

        Example:
            >>> model.score_to("scores.parquet", "pairs.csv")
        """
        given = self._given(locals())
        from linkcast.questions.pairs import score_to

        score_to(**given)

    @public(nodes=Option(Takes.NODES, "Sources, as ids or as rows of node and, if you like, time.", "NODES"))
    def classify(
        self,
        nodes: NodeList,
        *,
        at: Time | None = None,
        in_sample: bool = False,
        src: Column = None,
        time: Column = None,
        time_format: str | None = None,
        time_unit: str | None = None,
        timezone: str | None = None,
        encoding: str | None = None,
        sheet: Names | None = None,
    ) -> pd.DataFrame:
        """Give the state of nodes, each as of its own time.

        Returns:
            Rows of `node, time, label, p_<class>..., known`, in the order of `nodes`.

        Example:
            >>> linkcast.fit("edits.csv", label="banned").classify(["alice", "bob"])
        """
        given = self._given(locals())
        from linkcast.questions.states import classify

        return classify(**given)

    @public(
        nodes=Option(
            Takes.SOURCES, "Ids, or a column `node`; with a column `time`, each as of then. Default: all.", "FILE"
        )
    )
    def embed(
        self,
        nodes: NodeList | None = None,
        *,
        at: Time | None = None,
        every: Duration | None = None,
        side: str | None = None,
        in_sample: bool = False,
        time: Column = None,
        time_format: str | None = None,
        time_unit: str | None = None,
        timezone: str | None = None,
        encoding: str | None = None,
        sheet: Names | None = None,
    ) -> pd.DataFrame:
        """Give a vector for each node.

        A path runs back to the end of training, or with `in_sample` to the start of the log.

        Returns:
            Rows of `node, [side], [time], e0, e1, ..., known`. There is a `time` with `every`, or if `nodes` has one.

        Example:
            >>> model.embed(["C-1042"], every="7d", in_sample=True)
        """
        given = self._given(locals())
        from linkcast.questions.embeddings import embed

        return embed(**given)

    @public(
        src=Option(Takes.ID, "The source's id.", "SRC"),
        dst=Option(Takes.ID, "A destination's id. Default: the source's top five.", "DST", is_argument=True),
    )
    def explain(
        self, src: str | int, dst: str | int | None = None, *, at: Time | None = None, in_sample: bool = False
    ) -> pd.DataFrame:
        """Show the evidence behind a source's forecast.

        Returns:
            For the default model, rows of `dst, rank, score, [probability], evidence, effect, reason`, and the most
            similar histories in `attrs["demonstrations"]`. The papers' models have columns of their own.

        Example:
            >>> model.explain("C-1042", "milk")
        """
        given = self._given(locals())
        from linkcast.questions.explanations import explain

        return explain(**given)

    @public()
    def history(self, node: str | int, *, side: str = "src", limit: int = 1000) -> pd.DataFrame:
        """List a node's latest events, oldest first.

        Returns:
            Rows of `src, dst, time, sent`, where `sent` says whether the node was the source.

        Example:
            >>> model.history("milk", side="dst", limit=20)
        """
        given = self._given(locals())
        from linkcast.questions.history import history

        return history(**given)

    @public(events=NEW_EVENTS)
    def update(
        self,
        events: Source | None = None,
        *,
        node_features: Source | None = None,
        overlap: str | None = None,
        allow_gap: bool = False,
        key: str | None = None,
        src: Column = None,
        dst: Column = None,
        time: Column = None,
        time_format: str | None = None,
        time_unit: str | None = None,
        timezone: str | None = None,
        where: str | None = None,
        drop_invalid: bool = False,
        split_on: str | None = None,
        encoding: str | None = None,
        sheet: Names | None = None,
        bipartite: bool | None = None,
        edge_features: Names = (),
        label: Column = None,
    ) -> Update:
        """Add events and nodes in memory, without training.

        Returns:
            How many events and nodes were added, late, skipped or left out.

        Example:
            >>> model.update("export.csv", overlap="skip").events
        """
        given = self._given(locals())
        from linkcast.lifecycle.updating import updated

        with self._changing:
            given["fitted"] = self._fitted  # As it stands now that it is this call's turn
            self._fitted, report = updated(**given)
        return report

    @public(folder=Option(Takes.PATH, "A new or empty folder, or a model to replace. Anything else is refused."))
    def save(self, folder: Path) -> None:
        """Write the model and its history.

        It refuses to undo what someone else has written there since this model was loaded or saved.

        Returns:
            Nothing. Once it returns, the model is on disk.

        Example:
            >>> model.save("orders.model")
        """
        from linkcast.storage import store

        path = pathlib.Path(folder)
        with self._changing:
            self._fitted = self._fitted.with_parts()
            if cluster.rank() == 0:
                earlier = self._revisions.get(path.resolve())
                self._revisions[path.resolve()] = store.write(path, *self._fitted.stored(), earlier)
        cluster.wait_for_all()

    def info(self) -> dict[str, Any]:
        """Say what the model is, and what it holds.

        Returns:
            Plain values, as `linkcast info MODEL --json` prints them.

        Example:
            >>> model.info()["events"]
        """
        from linkcast.lifecycle.summaries import describe_model

        return describe_model(self._fitted)

    def __repr__(self) -> str:
        fitted = self._fitted
        return (
            f"<Forecaster: {fitted.trained.name}, {len(fitted.history):,} events, {len(fitted.history.nodes):,} nodes>"
        )
