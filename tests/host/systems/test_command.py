from tests.support.docs import blocks
from tests.support.host import query

SYSTEMS = """
systems:
  disk: {plugin: builtin:file, stream-defaults: {format: jsonl, follow: false}}
  shop: {plugin: builtin:sqlite, settings: {path: shop.db}}
"""
PIPELINE = """
pipelines:
  - id: test
    connectors:
      - {id: in, type: source, system: disk, stream: orders.jsonl}
      - {id: out, type: destination, system: shop, stream: orders}
    dead-letter-queue: {system: disk, stream: letters, settings: {format: lines}}
"""


def test_a_folder_shares_its_systems_and_the_options_override_them(workspace):
    folder = workspace.folder
    (folder / "all").mkdir()
    (folder / "all/pipeline.yml").write_text(PIPELINE)
    (folder / "all/systems.yml").write_text(SYSTEMS)
    (folder / "orders.jsonl").write_text('{"id":1}\nbroken\n')
    (folder / "site.properties").write_bytes(
        b"\xef\xbb\xbfsystems.shop.path=site.db\r\nsystems.disk.streams.orders.jsonl.offset.state=seen\r\n"
    )
    log = workspace.run("--config=site.properties", "--set=systems.shop.path=set.db", path="all")
    assert "1 written, 1 rejected" in log
    assert query(folder / "set.db", "SELECT id FROM orders") == [(1,)]
    assert workspace.position("seen")
    assert "YnJva2Vu" in (folder / "letters").read_text()

    (folder / "all/again.yml").write_text(SYSTEMS)
    log = workspace.run(path="all", status=2)
    assert 'systems.yml:3: the system "disk" is also described at all/again.yml:3' in log


def test_explain_shows_origins_and_no_secret(workspace):
    (workspace.folder / "pipeline.yml").write_text(blocks("docs/systems.md", "yaml")[0])
    login = {"saslMechanism": "PLAIN", "saslUsername": "ann", "saslPassword": "correct-horse"}
    properties = {"consumer.ssl.key.password": "battery-staple", "consumer.fetch.min.bytes": "5"}
    options = [f"--set=systems.events.{name}={text}" for name, text in (login | properties).items()]
    log = workspace.run("--explain", *options, command="validate")
    for line in (
        "pipeline.yml:18: audit is valid",
        "  in: source builtin:kafka, system events",
        "servers = kafka:9092  (pipeline.yml:6)",
        "readFromBeginning = false  (pipeline.yml:24)",
        "backup.servers = standby:9092  (pipeline.yml:16)",
        "consumer.fetch.min.bytes = 5  (--set)",
        "saslPassword = ***  (--set)",
        "acks = all  (default)",
    ):
        assert line in log
    assert "correct-horse" not in log
    assert "battery-staple" not in log

    log = workspace.run("--explain", "--set=systems.events.grupID=x", command="validate", status=2)
    assert '--set: connector "in": setting "grupID": is not known; did you mean "groupID"?' in log
