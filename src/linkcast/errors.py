"""The errors that linkcast raises on purpose. The command line prints them and exits with status 2."""

from collections.abc import Collection


class LinkcastError(Exception):
    """Something that the user can fix. The message names the cause and the fix."""


class InputError(LinkcastError, ValueError):
    """A file, table or option cannot be used as given."""


class TooLittleHistoryError(InputError):
    """The log is too short for the task."""


class ConflictError(InputError):
    """A batch of events may repeat what a model holds, and only the user can say whether it does."""


class ModelFolderError(LinkcastError):
    """A model folder is missing, damaged or not safe to write."""


class TrainingError(LinkcastError):
    """Training diverged."""


class ClusterError(LinkcastError):
    """The workers of one job disagree, or one has stopped."""


def require_choice(what: str, value: object, choices: Collection[str]) -> None:
    if value not in choices:
        raise InputError(f"Unknown {what} {value!r}. Choose from: {', '.join(choices) or '(none)'}.")
