import json

import pytest

from headrace import Operation, Record
from headrace.client import PluginError
from headrace.record import IMAGE
from tests.services.keycloak import CLIENT, SECRET

pytestmark = [pytest.mark.integration, pytest.mark.xdist_group("keycloak")]


def create(username, **fields):
    return Record(b"", after={"username": username, **fields})


def update(key, metadata=(), **fields):
    return Record(b"", Operation.UPDATE, dict(metadata), {"username": key}, after=fields)


def delete(key):
    return Record(b"", Operation.DELETE, key={"username": key})


def write(running, *records):
    assert running.write(records) == [""] * len(records)


def picked(user, *names):
    return [user.get(name) for name in names]


def test_create_update_and_delete(realm, destination):
    running = destination(realm)
    fields = {"email": "ann@example.test", "firstName": "Ann", "lastName": "Lee", "team": 7}
    write(running, create("Ann", **fields, attributes={"tags": ["a", "b"]}), create("annika"))
    ann = realm.users()["ann"]
    assert picked(ann, "email", "firstName", "enabled") == ["ann@example.test", "Ann", True]
    assert (ann["attributes"]["team"], sorted(ann["attributes"]["tags"])) == (["7"], ["a", "b"])
    assert realm.roles("ann") == {"user"}

    write(running, update("ANN", lastName=None, tags=None, enabled="false"))
    shown = "email", "firstName", "lastName", "enabled", "attributes"
    wanted = ["ann@example.test", "Ann", None, False, {"team": ["7"]}]
    assert picked(realm.users()["ann"], *shown) == wanted
    write(running, update("ann", {IMAGE: "full"}, firstName="Anne"))
    assert picked(realm.users()["ann"], *shown) == [None, "Anne", None, False, None]

    write(running, delete("ann"), delete("nobody"), delete("ann*"), delete("%"))
    assert list(realm.users()) == ["annika"]


def test_a_raw_key_can_be_the_username(realm, destination):
    creates = [Record(b"", key=name, after=b"{}") for name in (b"Ann", b"bob")]
    running = destination(realm, rawKeyIsUsername=True)
    write(running, *creates, Record(b"", Operation.DELETE, key=b"bob"))
    assert list(realm.users()) == ["ann"]


def test_only_new_users_get_the_default_roles(realm, destination):
    realm.admin("POST", "/users", {"username": "old"})
    write(running := destination(realm), create("old"), create("new"), update("upserted"))
    assert list(map(realm.roles, ["old", "new", "upserted"])) == [set(), {"user"}, {"user"}]
    role = realm.admin("GET", "/roles/user")
    realm.admin("DELETE", f"/users/{realm.users()['new']['id']}/role-mappings/realm", [role])
    running.kill()
    write(destination(realm), create("new"))
    assert realm.roles("new") == set()


def test_roles_groups_and_passwords(keycloak, realm, destination):
    def logs_in(password):
        form = {"grant_type": "password", "username": "ann", "password": password}
        return keycloak.ask_for_token(realm.name, **form).status == 200

    running = destination(realm)
    person = {"email": "ann@example.test", "firstName": "Ann", "lastName": "Lee"}
    write(
        running, create("ann", **person, realmRoles=["staff"], groups="/sales/é u", password="one")
    )
    assert (realm.roles("ann"), realm.groups("ann")) == ({"user", "staff"}, {"/sales/é u"})
    assert logs_in("one")
    write(running, update("ann", realmRoles=["auditor"], groups=["ops"], password="two"))
    assert (realm.roles("ann"), realm.groups("ann")) == ({"user", "auditor"}, {"/ops"})
    assert logs_in("two")
    write(running, delete("ann"), create("ann", **person))  # another person
    assert (realm.roles("ann"), realm.groups("ann"), logs_in("two")) == ({"user"}, set(), False)


def test_a_rename_keeps_the_account_also_on_a_replay(realm, destination):
    running = destination(realm)
    history = create("ann", team="a"), update("ann", username="anne")
    write(running, history[0])
    account = realm.users()["ann"]["id"]
    for records in (history[1:], history):
        write(running, *records)
        found = {name: picked(user, "id", "attributes") for name, user in realm.users().items()}
        assert found == {"anne": [account, {"team": ["a"]}]}


def test_an_address_passes_from_one_user_to_another(realm, destination):
    running = destination(realm)
    write(running, *(create(f"old{n}", email=f"{n}@example.test") for n in range(4)))
    moves = [(delete(f"old{n}"), create(f"new{n}", email=f"{n}@example.test")) for n in range(4)]
    write(running, *(record for move in moves for record in move))
    assert [user["email"] for user in realm.users().values()] == [
        f"{n}@example.test" for n in range(4)
    ]


def test_what_keycloak_would_drop_or_refuse_is_rejected_alone(realm, destination):
    faults = [
        (create("bad", shoeSize=42), 'would drop the field "shoeSize"'),
        (create("bad", realmRoles=["nope"]), '"nope", which is no role'),
        (create("bad", groups=["/nope"]), "no group"),
        (create("bad", groups=["../users"]), "no group"),
        (create("bad", clientRoles={"a": ["b"]}), '"clientRoles" is not supported'),
        (create("bad", enabled="maybe"), '"enabled" is neither'),
        (create("bad", team="a", attributes={"team": "b"}), "with another value"),
        (create("bad", email="good@example.test"), "another user has"),
        (create("bad", email="nonsense"), 'field "email": error-invalid-email'),
        (create("bad", team="nul\0"), "NUL"),
        (create("bad", attributes={"😀" * 128: "a"}), "a name that no attribute can have"),
        (create("b a&d"), 'field "username"'),
        (create(None), '"username" is part of the primary key'),
        (delete(f"service-account-{CLIENT}"), "service account"),
        (Record(b"", Operation.DELETE, key=b"good"), '"username" is part of the primary key'),
        (Record(b"", after=b"text"), "neither structured"),
        (create("half", requiredActions=["NOPE"]), 'without "NOPE"'),
    ]
    good = create("good", email="good@example.test", requiredActions=["UPDATE_PASSWORD"])
    first, *answers, last = destination(realm).write(
        [good, *(r for r, _ in faults), create("last")]
    )
    for answer, (_, words) in zip(answers, faults, strict=True):
        assert words in answer
    assert (first, last) == ("", "")
    assert list(realm.users()) == ["good", "half", "last"]


def test_a_realm_that_names_users_by_email(new_realm, destination):
    realm = new_realm(registrationEmailAsUsername=True)
    (reason,) = destination(realm).write([create("ann", email="ann@example.test")])
    assert '"usernameField" to email' in reason
    record = Record(b"", after={"email": "Ann@example.test", "firstName": "Ann"})
    write(destination(realm, usernameField="email"), record, record)
    assert list(realm.users()) == ["ann@example.test"]


def test_an_adapters_config_for_another_realm(keycloak, realm, destination):
    adapter = {"realm": "master", "auth-server-url": f"{keycloak.address}/", "resource": CLIENT}
    config = json.dumps(adapter | {"credentials": {"secret": SECRET}})
    unset = dict.fromkeys(realm.login, "")
    write(destination(realm, **unset, config=config, targetRealm=realm.name), create("ann"))
    assert realm.roles("ann") == {"user"}


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ({"credential.secret": "not-the-one"}, "refused the client"),
        ({"roles": "user, nope"}, 'has no role "nope"'),
        ({"targetRealm": "master"}, "needs the role manage-users"),
    ],
)
def test_a_wrong_set_up_stops_at_once(realm, destination, caplog, fault, words):
    with pytest.raises(PluginError, match=words) as raised:
        destination(realm, **fault)
    assert raised.value.fatal
    assert "not-the-one" not in str(raised.value) + caplog.text


def numbered(*records):
    for number, record in enumerate(records):
        record.position = b"%d" % number
    return records


def test_a_replay_gets_past_an_address_that_has_moved_on(realm, destination):
    history = numbered(
        create("ann", email="ann@example.test"),
        update("ann", username="anne"),
        create("bob", firstName="First"),
        update("bob", firstName="Second", email="desk@example.test"),
        update("bob", email="bob@example.test"),
        create("cy", email="desk@example.test"),
    )
    write(running := destination(realm), *history)
    before = realm.users()
    running.kill()
    write(running := destination(realm), *history)
    assert realm.users() == before
    (reason,) = running.write([create("ann", email="ann@example.test")])  # at another position
    assert "another user has" in reason


def test_a_replay_gets_past_a_policy_against_old_passwords(new_realm, destination, tap):
    def lose_an_answer(data):
        if data.startswith(b"PUT"):
            tap.on_request = lambda data: None
            return "no answer"
        return None

    # This Keycloak has no admin console, in whose theme it would look for the refusal's words.
    realm = new_realm(passwordPolicy="passwordHistory(3)", adminTheme="base")
    *history, reuse = numbered(
        create("ann", password="one", firstName="First"),
        update("ann", password="two", firstName="Second"),
        update("ann", password="one", firstName="Third"),
    )
    tap.on_request = lose_an_answer
    for _ in range(2):
        running = destination(realm, authServerUrl=tap.address)
        assert list(map(bool, running.write([*history, reuse]))) == [False, False, True]
        assert realm.users()["ann"]["firstName"] == "Second"
        running.kill()
