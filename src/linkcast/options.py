"""Every option, declared once. A function takes one by naming it in its signature.

Its docstring, its command and its route follow from that signature and this table.
"""

import inspect
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any, TypeVar

Function = TypeVar("Function", bound=Callable[..., Any])

DEFAULT_MODEL = "hybrid"


class Takes(Enum):
    """What an option's value is. The command line and the service each have their own way to take each."""

    SWITCH = auto()
    TEXT = auto()
    TEXTS = auto()
    COUNT = auto()
    LENGTH = auto()  # Of a list: a count, or "auto"
    TIME = auto()  # Or a duration
    ID = auto()
    SETTINGS = auto()
    PATH = auto()  # Of a model folder, or of a file to write
    EVENTS = auto()
    PAIRS = auto()
    SOURCES = auto()  # Nodes, each of which gets several rows or columns
    NODES = auto()
    DESTINATIONS = auto()
    TABLES = auto()


@dataclass(frozen=True)
class Option:
    takes: Takes
    help: str
    metavar: str = ""
    flag: str = ""  # If not its name with dashes
    off: str = ""  # The flag that turns a switch off
    choices: tuple[str, ...] = ()
    is_argument: bool = False  # On the command line, though it has a default
    is_local: bool = False  # It concerns files or runs SQL, so the service does not take it.

    def flag_for(self, name: str) -> str:
        return self.flag or f"--{name.replace('_', '-')}"


def _column(help: str) -> Option:
    return Option(Takes.TEXT, help, "COLUMN", is_local=True)


_MODELS = ("hybrid", "rag4dyg", "simpledyg", "asdgt", "frequency", "recency", "neighbours", "popularity", "edgebank")

OPTIONS = {
    "folder": Option(Takes.PATH, "A model folder.", "MODEL"),
    "events": Option(
        Takes.EVENTS,
        "CSV, Parquet, JSON Lines or Excel files; - for standard input; a public set such as jodie:wikipedia; or in "
        "Python a table, a graph or the result of `read`.",
        "EVENTS",
    ),
    # Reading
    "src": _column("The column of sources: a name, or a position from 1. Usual names need no option."),
    "dst": _column("The column of destinations."),
    "time": _column("The column of times."),
    "time_format": Option(Takes.TEXT, "A strptime pattern for unclear dates, such as %d/%m/%Y.", "PATTERN"),
    "time_unit": Option(Takes.TEXT, "The unit of times that are plain numbers: w d h m s ms us ns.", "UNIT"),
    "timezone": Option(
        Takes.TEXT,
        "The zone of the calendar, and of dates that have none, such as Europe/Berlin. Default: the model's or the "
        "log's own, or else UTC.",
        "NAME",
    ),
    "encoding": Option(Takes.TEXT, "Of text files. Default: UTF-8.", "NAME", is_local=True),
    "sheet": Option(Takes.TEXTS, "The sheets to read, of a workbook with several tables.", "NAME", is_local=True),
    "where": Option(
        Takes.TEXT, 'Only the rows that meet an SQL condition, such as "quantity > 0".', "SQL", is_local=True
    ),
    "drop_invalid": Option(Takes.SWITCH, "Skip and count rows that lack an id or a time, instead of refusing them."),
    "split_on": Option(Takes.TEXT, 'The mark between several destinations in one cell. With "", none.', "TEXT"),
    "bipartite": Option(Takes.SWITCH, "Whether source 7 and destination 7 are different nodes.", off="--no-bipartite"),
    "edge_features": Option(Takes.TEXT, "Columns of numbers that describe an event.", "A,B", is_local=True),
    "label": _column("The column of the source's state at each event, to learn for `classify`."),
    "node_features": Option(Takes.TABLES, "Tables with a row of features for each node.", "FILE", is_local=True),
    # Fitting
    "horizon": Option(Takes.TIME, "The window to forecast, such as 7d or 1mo. Without it, the next event.", "H"),
    "until": Option(Takes.TIME, "Use only events before this time. Default: just after the last.", "T"),
    "undirected": Option(Takes.SWITCH, "Whether the order of an event's two ends means nothing.", off="--directed"),
    "model": Option(Takes.TEXT, f"One of {', '.join(_MODELS)}. Default: {DEFAULT_MODEL}.", "NAME", choices=_MODELS),
    "preset": Option(Takes.TEXT, "A named set of the model's settings.", "NAME"),
    "settings": Option(Takes.SETTINGS, "Single settings of the model, by name.", "KEY=VALUE", "--set"),
    "seed": Option(Takes.COUNT, "The same seed gives the same model. Default: 0.", "N"),
    "device": Option(
        Takes.TEXT, "For training: cpu (the default), cuda or auto.", "NAME", choices=("cpu", "cuda", "auto")
    ),
    "backtest": Option(Takes.SWITCH, "Measure on the end of the log too, beside the rules.", off="--no-backtest"),
    # Asking
    "k": Option(Takes.LENGTH, "The length of each list (default 10), or auto for the likeliest set.", "N|auto", "-k"),
    "nodes": Option(
        Takes.SOURCES,
        "The sources, as ids or in a column `node`; with a column `time`, each as of then. Default: all.",
        "FILE",
    ),
    "new_only": Option(Takes.SWITCH, "Only destinations that the source has never had."),
    "exclude": Option(Takes.DESTINATIONS, "Destinations to leave out.", "FILE"),
    "candidates": Option(Takes.DESTINATIONS, "Destinations to choose among.", "FILE"),
    "pairs": Option(Takes.PAIRS, "Rows of src, dst and, if you like, time.", "PAIRS"),
    "at": Option(
        Takes.TIME,
        "The time to answer every row at. Default: latest, just after the last event.",
        "T",
        choices=("latest",),
    ),
    "in_sample": Option(Takes.SWITCH, "Allow times inside the training period, whose outcome the weights have seen."),
    "every": Option(Takes.TIME, "Each node's path through time, in steps such as 7d or 1mo, counted back.", "STEP"),
    "node": Option(Takes.ID, "A node's id.", "NODE"),
    "side": Option(
        Takes.TEXT, "Where there are two id spaces: src (the default) or dst.", "SIDE", choices=("src", "dst")
    ),
    "limit": Option(Takes.COUNT, "The most rows to give. Default: 1000.", "N"),
    # Updating
    "overlap": Option(
        Takes.TEXT,
        "For rows that equal stored events: skip them, or keep them as real repeats. With restore, forgotten events go "
        "back in.",
        "skip|keep|restore",
        choices=("skip", "keep", "restore"),
    ),
    "allow_gap": Option(Takes.SWITCH, "Accept events that lie far before or after all others."),
    "key": Option(Takes.TEXT, "A name for this batch, under which it is added once.", "NAME", is_local=True),
    "destination": Option(Takes.PATH, "A new or empty folder, or a model to replace whole.", "DESTINATION"),
    # Backtests
    "models": Option(
        Takes.TEXTS, f"The models to measure beside the rules. Default: {DEFAULT_MODEL}.", "NAME", "--model"
    ),
    "split": Option(
        Takes.TEXT,
        "Shares of the events for training, validation and test (70/15/15); with a horizon, a number of windows.",
        "SPLIT",
    ),
    "negatives": Option(
        Takes.TEXTS,
        "Without a horizon: all, random, historical or inductive. Default: each.",
        "KIND",
        choices=("all", "random", "historical", "inductive"),
    ),
    "validation": Option(Takes.SWITCH, "Measure on the part before the test part, to choose settings."),
    "frozen": Option(Takes.SWITCH, "No model or rule sees any event of the test period."),
    "queries": Option(Takes.COUNT, "The most sources, or events, to rank. Beyond it a sample is taken.", "N"),
    "predictions": Option(Takes.TABLES, "Forecasts made elsewhere, as rows of src, dst, time, score.", "FILE"),
    "cases": Option(Takes.PATH, "Also write the pairs to score, for a model of your own.", "FILE"),
    "report": Option(Takes.PATH, "Also write a page with charts. It takes three more fits.", "FILE.html"),
}


def public(**own: Option) -> Callable[[Function], Function]:
    """Mark a function of the interface. Its docstring gains each argument's meaning, from `own` or else the table."""

    def declare(function: Function) -> Function:
        vars(function)["options"] = OPTIONS | own
        summary, returns, rest = inspect.cleandoc(function.__doc__ or "").partition("\n\nReturns:")
        names = function.__code__.co_varnames[: function.__code__.co_argcount + function.__code__.co_kwonlyargcount]
        lines = (f"    {name}: {(own.get(name) or OPTIONS[name]).help}" for name in names if name != "self")
        function.__doc__ = "\n".join([summary, "", "Args:", *lines]) + returns + rest
        return function

    return declare


def options_of(function: Callable[..., Any]) -> Iterator[tuple[inspect.Parameter, Option]]:
    for name, parameter in inspect.signature(function).parameters.items():
        if name != "self":
            yield parameter, vars(function)["options"][name]


def summary_of(function: Callable[..., Any]) -> str:
    return (function.__doc__ or "").partition("\n")[0]
