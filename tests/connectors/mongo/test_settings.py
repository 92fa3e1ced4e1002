import re
from pathlib import Path

import pytest

import headrace_mongo
from headrace import ConfigError
from headrace_mongo.config import MongoDestinationConfig, MongoSourceConfig


@pytest.mark.parametrize("config_class", [MongoSourceConfig, MongoDestinationConfig])
def test_conduits_settings_are_known(config_class):
    settings = {"db": "shop", "collection": "t", "auth.db": "admin", "auth.username": "u"}
    config = config_class.parse(settings | {"auth.mechanism": "scram-sha-1"})
    assert (config.database, config.auth_database) == ("shop", "admin")
    assert config.mechanism == "SCRAM-SHA-1"


@pytest.mark.parametrize(("text", "names"), [("", []), ("*", []), ("a, b.c, a", ["a", "b.c"])])
def test_collections(text, names):
    assert MongoSourceConfig.parse({"database": "d", "collection": text}).names == names


@pytest.mark.parametrize(
    ("name", "text", "words"),
    [
        ("uri", "localhost", "mongodb://"),
        ("database", "a.b", "63 characters"),
        ("database", "admin", "no change streams"),
        ("collection", "system.views", "system."),
        ("auth.mechanism", "MONGODB-CR", "use SCRAM-SHA-256"),
        ("auth.awsSessionToken", "dummy-token", "only when"),
        ("orderingField", "$where", "must be a field"),
        ("offset.type", "long", "unordered or comparable"),
        ("batchSize", "100000", "more than"),
    ],
)
def test_refusals(name, text, words):
    with pytest.raises(ConfigError) as caught:
        MongoSourceConfig.parse({"database": "d", name: text})
    assert words in caught.value.problems[name]


def test_the_example_of_the_readme_is_valid(workspace):
    readme = Path(headrace_mongo.__file__).parents[1] / "README.md"
    (example,) = re.findall(r"```yaml\n(.*?)```", readme.read_text(), re.DOTALL)
    (workspace.folder / "pipeline.yml").write_text(example)
    workspace.run(command="validate")
