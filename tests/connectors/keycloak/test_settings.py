import pytest

from headrace import ConfigError
from headrace_keycloak.config import KeycloakConfig
from tests.support.docs import blocks

LOGIN = {"authServerUrl": "http://127.0.0.1/auth/", "realm": "shop", "resource": "app"}
LOGIN |= {"credential.provider": "secret", "credential.secret": "hunter2"}


def test_the_login_and_roles():
    config = KeycloakConfig.parse(LOGIN | {"parameter.roles": "user, staff", "idToken": "false"})
    assert config.roles == ["user", "staff"]
    assert config.grant.token_url.startswith("http://127.0.0.1/auth/realms/shop/")


@pytest.mark.parametrize(
    ("name", "text", "words"),
    [
        ("idToken", "true", "keycloak.idToken"),
        ("realm", "", "is required"),
        ("requestTimeout", "0s", "more than 0"),
        ("concurrency", "0", "less than 1"),
    ],
)
def test_refusals(name, text, words):
    with pytest.raises(ConfigError) as caught:
        KeycloakConfig.parse(LOGIN | {name: text})
    assert words in caught.value.problems[name]


def test_the_example_of_the_readme_is_valid(workspace):
    (example,) = blocks("connectors/keycloak/README.md", "yaml")
    (workspace.folder / "pipeline.yml").write_text(example)
    workspace.run(command="validate")
