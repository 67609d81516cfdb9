import time


def eventually(condition, seconds=60):
    """Poll until `condition` gives something true, and return that."""
    give_up = time.monotonic() + seconds
    while not (result := condition()):
        if time.monotonic() > give_up:
            raise TimeoutError(f"the condition did not hold within {seconds} s")
        time.sleep(0.1)
    return result
