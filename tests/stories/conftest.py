import pytest

from tests.support.browser import page  # noqa: F401
from tests.support.samples import EXPENSES, HR


@pytest.fixture
async def expenses(world):
    (world.folder / "hr.py").write_text(HR)
    await world.start(EXPENSES)
    return world
