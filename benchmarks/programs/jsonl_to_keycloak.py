"""The bare loop: eight connections, each creating a user and then giving it a role.

Usage: jsonl_to_keycloak.py FILE ADDRESS REALM CLIENT SECRET ROLE_ID insert|upsert

Only the upserts, which look each user up first, can be run again.
"""

import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection, HTTPResponse
from pathlib import Path
from urllib.parse import urlencode, urlsplit

import msgspec

path, address, realm, client, secret, role_id, mode = sys.argv[1:]
USERS = f"/admin/realms/{realm}/users"
ROLES = msgspec.json.encode([{"id": role_id, "name": "user"}])
headers = {"Content-Type": "application/x-www-form-urlencoded"}
local = threading.local()


def call(method: str, target: str, body: bytes | None = None) -> tuple[HTTPResponse, bytes]:
    if not hasattr(local, "connection"):
        local.connection = HTTPConnection(urlsplit(address).netloc)
    local.connection.request(method, target, body, headers)
    response = local.connection.getresponse()
    assert response.status < 300, response.status
    return response, response.read()


def write(line: bytes) -> None:
    user = msgspec.json.decode(line)
    if mode == "upsert":
        found = msgspec.json.decode(
            call("GET", f"{USERS}?exact=true&username={user['username']}")[1]
        )
        if found:
            call("PUT", f"{USERS}/{found[0]['id']}", line)
            return
    created, _ = call("POST", USERS, msgspec.json.encode(user | {"enabled": True}))
    call("POST", f"{urlsplit(created.headers['Location']).path}/role-mappings/realm", ROLES)


form = {"grant_type": "client_credentials", "client_id": client, "client_secret": secret}
_, grant = call("POST", f"/realms/{realm}/protocol/openid-connect/token", urlencode(form).encode())
token = msgspec.json.decode(grant)["access_token"]
headers = {"Content-Type": "application/json", "Authorization": f"Bearer {token}"}
with ThreadPoolExecutor(8) as pool:
    list(pool.map(write, Path(path).read_bytes().splitlines()))
