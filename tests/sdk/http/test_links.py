import pytest

from headrace.cdc import HistoryGone
from headrace.http import HttpConfig, links
from headrace.http.links import Links
from headrace.http.tokens import logged_in

HOME = "http://127.0.0.1:1"


@pytest.fixture
def client():
    config = HttpConfig.parse({"bearerToken": "own/t0ken=", "headers.X-Key": "header-secret"})
    with logged_in(HOME, config) as client:
        yield client


@pytest.mark.parametrize(
    "rest", ["", "/a?", "/a/?pageToken=a+b%2F&author=ann&flag&$skiptoken=x=y&assignee=7&token="]
)
def test_a_link_without_credentials_is_stored_as_it_is(client, tmp_path, rest):
    assert Links(tmp_path).store(HOME + rest, client) == HOME + rest
    assert not list(tmp_path.iterdir())


def test_own_credentials_reach_no_disk_and_no_other_server(client, tmp_path):
    rest = "/header-secret/rows?t=own%2Ft0ken%3D"
    stored = Links(tmp_path).store(HOME + rest, client)
    assert stored == f"{HOME}/~own~x-key/rows?t=~own~authorization"
    assert Links(tmp_path).restore(stored, client) == HOME + rest
    assert not list(tmp_path.iterdir())
    elsewhere = stored.replace(":1/", ":2/")
    assert Links(tmp_path).restore(elsewhere, client) == elsewhere


@pytest.mark.parametrize(
    "pair", ["sig=a+b%2F", "X-Amz-Signature=abc", "back=/x/header-secret", "a=~own~x-key"]
)
def test_other_credentials_are_kept_in_the_folder(client, tmp_path, pair):
    stored = Links(tmp_path).store(link := f"{HOME}/rows?{pair}", client)
    assert pair not in stored
    assert Links(tmp_path).store(link, client) == stored
    assert Links(tmp_path).restore(stored, client) == link
    with pytest.raises(HistoryGone, match="private folder"):
        Links(tmp_path / "other").restore(stored, client)


def test_only_the_latest_are_kept_and_those_of_the_confirmed_token(client, tmp_path, monkeypatch):
    monkeypatch.setattr(links, "_MOST_KEPT", 2)
    own = Links(tmp_path)
    own.confirm((first := own.store(f"{HOME}/?sig=0", client)).encode())
    second, *_ = [own.store(f"{HOME}/?sig={number}", client) for number in (1, 2, 3)]
    assert Links(tmp_path).restore(first, client) == f"{HOME}/?sig=0"
    with pytest.raises(HistoryGone):
        own.restore(second, client)
