"""Picks the slow tests that run only with `--thorough`, so that CI ends within half an hour.

Each is a variant of a test that always runs, or a rare case that takes a minute or so.
"""

import re

_VARIANTS = re.compile(
    r"""
    camel/test_conformance.*Files-(?!replays|converges)
    | test_conformance_of_folders.*\[(hdfs|s3|sftp)-(?!replays|converges)
    | test_open_finishes_what_a_kill_interrupted\[(?!.*local)
    | test_watching.*\[(hdfs|s3)
    | test_a_pipeline_that_is_killed_again_and_again_loses_nothing\[(hdfs|sftp)
    | debezium/test_resuming.*(\[maria|idle_binlog|silent_binlog|table_that_is_added|row_deleted)
    | test_a_short_campaign\[from-postgres
    | test_the_copy_ends_equal\[(postgres-cassandra|postgres-mongo|mongo-cassandra|1-OnPostgres)
    | test_flights_arrive_whole\[(?!origin-0)
    | test_each_key_ends_on_its_last_value_when_one_of_two_hosts_fails\[freeze
    | test_the_stored_position_is_never_behind_an_ack
    | test_the_table_ends_complete_though_an_executor
    | test_with_a_second_broker
    | test_kafka_outlasts_a_token
    | test_an_installed_headrace_runs_a_pipeline\[git
    | test_built_plugins_run
    | test_memory_levels_off
    """,
    re.VERBOSE,
)


def pytest_addoption(parser):
    parser.addoption("--thorough", action="store_true", help="run the slow variants too")


def pytest_collection_modifyitems(config, items):
    if config.getoption("thorough"):
        return
    names = {item.nodeid for item in items}
    left_out = {item for item in items if _is_variant(item, names)}
    config.hook.pytest_deselected(items=list(left_out))
    items[:] = [item for item in items if item not in left_out]


def _is_variant(item, names):
    """The wire form is the SDK's business, but for how it spells awkward values."""
    name = item.nodeid
    has_twin = "-plain" in name and name.replace("-plain", "-packed") in names
    # Debezium's two forms run on different databases.
    differs = "awkward" in name or "/debezium/" in name
    is_variant = (has_twin and not differs) or _VARIANTS.search(name)
    return is_variant and item.get_closest_marker("integration")
