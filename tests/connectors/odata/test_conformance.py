import pytest

from headrace.testing import Replay, SourceDriver, checks_for, samples
from tests.support.plugins import builtin

pytestmark = [pytest.mark.integration, pytest.mark.xdist_group("odata")]


class Rows(SourceDriver):
    command = builtin("odata")
    replay = Replay.REDELIVERS
    values = samples.JSON_VALUES

    def __init__(self, shop, folder):
        self.shop = shop
        self.settings = {"url": shop.url, "path": shop.rows, "stateDir": str(folder)}
        self.settings |= {"pollMs": "20", "pageSize": "40"}

    def put(self, rows):
        self.shop.add(rows := rows[:400])  # the server takes longer for each one
        return rows


@pytest.mark.parametrize("check", checks_for(Rows), ids=str)
def test_conformance(check, shop, tmp_path):
    check.run(Rows(shop, tmp_path))
