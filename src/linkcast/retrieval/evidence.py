"""The kinds of evidence. Each input belongs to one, and `explain` shares a score out among them."""

SOURCE_ACTIVITY = "source's activity"
PAST_MEETINGS = "past meetings"  # In both directions, which several inputs do not tell apart
DESTINATION = "destination"
SHARED_PARTNERS = "shared partners"
SIMILAR_HISTORIES = "similar histories"
NODE_FEATURES = "node features"
EVENT_FEATURES = "event features"
GOES_WITH = "goes with"
FOLLOWS = "follows"
SEQUENCE = "sequence"
CALENDAR = "calendar"
LEVEL = "level"

OPTIONAL = (SEQUENCE, CALENDAR, LEVEL, FOLLOWS, GOES_WITH)  # Kept only where they pay. The dearest is judged first.
