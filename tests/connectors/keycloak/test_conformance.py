import pytest

from headrace.testing import DestinationDriver, checks_for, samples
from tests.support.plugins import builtin

pytestmark = [pytest.mark.integration, pytest.mark.xdist_group("keycloak")]


class Users(DestinationDriver):
    """The id is the username, and other fields are attributes."""

    command = builtin("keycloak")
    upserts = has_bad_input = True
    bulk = 60
    values = (*(text for text in samples.TEXTS if 0 < len(text) < 2048), None, True, 2**63 - 1, 0.1)

    def __init__(self, realm, folder):
        self.realm = realm
        self.settings = realm.login | {
            "usernameField": "id",
            "roles": "user",
            "stateDir": str(folder),
        }

    def rows(self):
        return [
            {"id": name, "value": None} | {n: v for n, (v,) in user.get("attributes", {}).items()}
            for name, user in self.realm.users().items()
        ]

    def spoil(self, record):
        record.after["email"] = "not an address"
        return "email"


@pytest.fixture(scope="module")
def open_realm(keycloak, new_realm):
    realm = new_realm()
    keycloak.allow_attributes(realm.name, others=True)
    return realm


@pytest.mark.parametrize("check", checks_for(Users), ids=str)
def test_conformance(check, open_realm, tmp_path):
    open_realm.clear()
    check.run(Users(open_realm, tmp_path))
