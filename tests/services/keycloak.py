"""Keycloak, with its database in memory. It starts slowly, so tests share one, and have realms."""

import os
import secrets
import shutil
import subprocess
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

import urllib3

from tests.services.base import Service, free_ports
from tests.services.packages import CACHE, installing

VERSION = "26.7.3"
CLIENT, SECRET = "headrace", "correct-horse"
"""A service account, in `master` and in each new realm."""
HTTP = urllib3.PoolManager(timeout=120, retries=False)

_UNUSED = (
    "account,admin,admin-fine-grained-authz,ciba,client-policies,device-flow,dpop,impersonation,"
    "kerberos,opentelemetry,organization,par,passkeys,persistent-user-sessions,recovery-codes,"
    "token-exchange-standard,update-email,web-authn,workflows"
)
# That provider would look for the machine's D-Bus.
_NO_SSSD = "--spi-storage--sssd--enabled=false"
_QUICK_START = (
    "-XX:TieredStopAtLevel=1 -XX:+UnlockDiagnosticVMOptions -XX:-BytecodeVerificationRemote"
)
_JAVA = "-Xms768m -Xmx1g -XX:+UseParallelGC -Djava.security.egd=file:/dev/urandom"


class Keycloak(Service):
    name = "keycloak"
    keeps_data = False
    """Whether the database is a file, which makes the start slower still. Set it before that."""
    _token, _token_expires = "", 0.0

    @staticmethod
    def install() -> Path:
        """Keycloak compiles its options into itself. That is done here, once."""
        home = CACHE / f"keycloak-{VERSION}"
        with installing():
            if not (home / "complete").exists():
                shutil.rmtree(home, ignore_errors=True)
                artifact = f"-Dartifact=org.keycloak:keycloak-quarkus-dist:{VERSION}:tar.gz"
                fetch = ["mvn", "--batch-mode", "--quiet", "dependency:copy", artifact]
                subprocess.run([*fetch, "-DoutputDirectory=."], cwd=CACHE, check=True)
                archive = CACHE / f"keycloak-quarkus-dist-{VERSION}.tar.gz"
                subprocess.run(["tar", "xzf", archive], cwd=CACHE, check=True)
                archive.unlink()
                options = ["--db=dev-mem", f"--features-disabled={_UNUSED}", _NO_SSSD]
                java = os.environ | {"JAVA_OPTS": f"{_JAVA} {_QUICK_START}"}
                java["DBUS_SYSTEM_BUS_ADDRESS"] = f"unix:path={home}/no-bus"
                subprocess.run([home / "bin/kc.sh", "build", *options], env=java, check=True)
                (home / "complete").touch()
        return home / "bin/kc.sh"

    def prepare(self, folder: Path) -> Sequence[str | Path]:
        (port,) = free_ports(1)
        self.address = f"http://127.0.0.1:{port}"
        # H2 would otherwise answer a commit half a second before it writes it.
        database = f"jdbc:h2:file:{folder}/db;NON_KEYWORDS=VALUE;DB_CLOSE_DELAY=-1;WRITE_DELAY=0"
        return [
            "env",
            *([f"KC_DB_URL={database}"] if self.keeps_data else []),
            f"DBUS_SYSTEM_BUS_ADDRESS=unix:path={folder}/no-bus",
            f"JAVA_OPTS={_JAVA} {_QUICK_START * (not self.for_speed)}",
            self.install(),
            "start",
            "--optimized",
            "--cache=local",
            "--http-enabled=true",
            "--http-host=127.0.0.1",
            f"--http-port={port}",
            "--hostname-strict=false",
            "--log-level=warn",
            f"--bootstrap-admin-client-id={CLIENT}",
            f"--bootstrap-admin-client-secret={SECRET}",
        ]

    def is_ready(self) -> bool:
        self._token_expires = 0  # a token need not outlast a restart
        return bool(self.admin("GET", "/master"))

    def admin(self, method: str, path: str, body: Any = None, **query: Any) -> Any:
        """Calls the admin API, below `/admin/realms`. Returns the reply's JSON, if it has any."""
        if time.monotonic() > self._token_expires:
            granted = self.ask_for_token("master", grant_type="client_credentials").json()
            self._token = granted["access_token"]
            self._token_expires = time.monotonic() + granted["expires_in"] / 2
        login = {"Authorization": f"Bearer {self._token}"}
        url = f"{self.address}/admin/realms{path}?{urlencode(query)}"
        reply = HTTP.request(method, url, json=body, headers=login)
        assert reply.status < 300, f"{method} {path}: {reply.status} {reply.data!r}"
        return reply.json() if reply.data else None

    def ask_for_token(self, realm: str, **form: str) -> urllib3.BaseHTTPResponse:
        url = f"{self.address}/realms/{realm}/protocol/openid-connect/token"
        form |= {"client_id": CLIENT, "client_secret": SECRET}
        return HTTP.request_encode_body("POST", url, form, encode_multipart=False)

    def new_realm(self, roles: Sequence[str] = (), more: Mapping[str, Any] = {}) -> str:
        """Its client has the least rights that the destination needs."""
        name = f"realm-{secrets.token_hex(6)}"
        client = {"clientId": CLIENT, "secret": SECRET, "serviceAccountsEnabled": True}
        account = {
            "username": f"service-account-{CLIENT}",
            "enabled": True,
            "serviceAccountClientId": CLIENT,
            "clientRoles": {"realm-management": ["manage-users"]},
        }
        realm = {
            "realm": name,
            "enabled": True,
            "clients": [client | {"directAccessGrantsEnabled": True}],
            "users": [account],
            "roles": {"realm": [{"name": role} for role in roles]},
        }
        self.admin("POST", "", realm | dict(more))
        self._token_expires = 0  # a token has no rights in realms that are younger than it
        return name

    def allow_attributes(self, realm: str, *names: str, others: bool = False) -> None:
        """Declares these in the user profile, and lets usernames be short."""
        profile = self.admin("GET", f"/{realm}/users/profile")
        profile["attributes"][0]["validations"].pop("length", None)
        rights = {"permissions": {"view": ["admin"], "edit": ["admin"]}, "multivalued": True}
        profile["attributes"] += [{"name": name, **rights} for name in names]
        policy = {"unmanagedAttributePolicy": "ADMIN_EDIT"} if others else {}
        self.admin("PUT", f"/{realm}/users/profile", profile | policy)

    def login(self, realm: str, prefix: str = "") -> dict[str, str]:
        """The settings of the realm's client."""
        where = {"authServerUrl": self.address, "realm": realm}
        client = {"resource": CLIENT, "credential.secret": SECRET}
        return {prefix + name: text for name, text in (where | client).items()}
