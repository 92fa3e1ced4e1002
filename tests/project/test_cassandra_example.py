"""The example pipeline in the README of Conduit's Cassandra connector."""

import re

import pytest

from headrace.testing import eventually
from tests.support.postgres import Database

AS_PRINTED = """\
   pipelines:
   cassandra-pipeline:
     status: running
     name: example-pipeline
     description: write data into Cassandra.
     connectors:
       postgres-con:
         type: source
         plugin: builtin:postgres
         name: postgres-source
         settings:
           url: postgresql://username:pass@127.0.0.1:5432/mydb
           table: employees
           orderingColumn: id
       cassandra-con:
         type: destination
         plugin: standalone:cassandra
         name: cassandra-dest
         settings:
           nodes: 127.0.0.1:9042 #{host}:{port}
           keyspace: company
           table: employees
     processors:
       proc1:
         type: parsejsonpayload
"""


def test_as_printed_it_gets_a_message_about_its_indentation(workspace):
    (workspace.folder / "pipeline.yml").write_text(AS_PRINTED)
    log = workspace.run(command="validate", status=2)
    assert re.search(r'pipeline.yml:2: "cassandra-pipeline" .* is its indentation right\?', log)


@pytest.mark.integration
@pytest.mark.xdist_group("servers")
def test_once_indented_it_copies_postgres_to_cassandra(workspace, postgres, cassandra, cql):
    def rows():
        return sorted(tuple(row.values()) for row in cql.execute("SELECT id, name FROM employees"))

    # As with PostgreSQL, the address includes the login.
    address = f"\n{' ' * 11}".join(f"{name}: {text}" for name, text in cassandra.settings.items())
    cql.execute("CREATE TABLE employees (id bigint PRIMARY KEY, name text)")
    with Database(postgres, workspace.folder) as db:
        db("CREATE TABLE employees (id bigint PRIMARY KEY, name text)")
        db("INSERT INTO employees VALUES (1, 'ann'), (2, 'bob')")
        (workspace.folder / "pipeline.yml").write_text(
            AS_PRINTED.lstrip()
            .replace("postgresql://username:pass@127.0.0.1:5432/mydb", db.url)
            .replace("nodes: 127.0.0.1:9042", address)
            .replace("company", cql.keyspace)
        )
        host = workspace.start()
        eventually(lambda: rows() == [(1, "ann"), (2, "bob")])
        db("INSERT INTO employees VALUES (9007199254740993, 'cy')")
        db("UPDATE employees SET name = 'anne' WHERE id = 1")
        db("DELETE FROM employees WHERE id = 2")
        eventually(lambda: rows() == [(1, "anne"), (2**53 + 1, "cy")])
        host.terminate()
        assert "cassandra-pipeline: stopped, 5 written, 0 rejected" in host.finish()
