import pytest

from tests.dashboard.story import tell
from tests.factories import at


@pytest.fixture
def told(cluster, clock):
    """The cluster of the story, five seconds after its last collection."""
    clock.now = at(140)
    return tell(cluster)
