"""Waiting times, as a person would say them."""


def in_words(seconds: int) -> str:
    """Rounded up to a whole minute, so that whoever waits this long has waited enough."""
    hours, minutes = divmod(-(-seconds // 60), 60)
    parts = [(hours, "hour"), (minutes, "minute")]
    return " and ".join(f"{count} {unit}{'s' * (count > 1)}" for count, unit in parts if count)
