import random
from contextlib import closing

import pytest

from tests.voices import stories
from tests.voices.steps import phone
from tests.voices.world import CLIENTS, KEYS, SCALE, SEED

SAMPLE = 4 * SCALE


def play(new_world, client, story):
    with closing(new_world(client, story.keys)) as world:
        world.set_up(*story.given)
        for step in story.steps:
            assert world.play(step), f"{step} never reached its point"
        world.finish()


def chosen_points():
    """With an outside signer, another name stands by and must be left alone."""
    bystander = [phone.enroll(name="bob"), phone.appoint(name="bob")]
    cases = [
        pytest.param(client, story, id=f"{client}-{story.keys}-{story.steps[:2]}")
        for own in stories.at_every_point()
        for story in (own, stories.Story([*bystander, *own.given], own.steps, KEYS[1]))
        for client in CLIENTS
    ]
    return random.Random(SEED).sample(cases, min(len(cases), SAMPLE))


@pytest.mark.parametrize("client", CLIENTS)
@pytest.mark.parametrize("title", stories.STORIES)
def test_story(new_world, client, title):
    play(new_world, client, stories.STORIES[title])


@pytest.mark.parametrize(("client", "story"), chosen_points())
def test_at_every_point(new_world, client, story):
    play(new_world, client, story)


@pytest.mark.parametrize("client", CLIENTS)
def test_the_points_are_every_request_that_changes_anything(new_world, client):
    with closing(new_world(client, "own keys")) as world:
        enrolling, *rest = stories.EVERYTHING
        world.set_up(enrolling)
        assert world.points_passed("phone") == stories.ENROLLING
        world.set_up(*rest, phone.renew())
        assert sorted(world.points_passed("phone")) == sorted(stories.RENEWING)
