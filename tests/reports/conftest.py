import pytest

from tests.reports import story


@pytest.fixture
def prod(db, clock):
    clock.now = story.minute(120)
    return story.tell()
