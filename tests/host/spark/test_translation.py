"""The source's settings as Spark's options, and Spark's errors as ours."""

import re

import pytest
import trustme

from headrace.secrets import mask
from headrace_host.engine.supervisor import Options
from headrace_host.engine.tally import Status
from headrace_host.errors import InvalidPipeline
from headrace_host.pipelines import ConnectorSpec, PipelineSpec
from headrace_host.spark import run, runner
from headrace_host.spark.failures import explain
from headrace_host.spark.translation import translate

PEM = "-----BEGIN CERTIFICATE-----"


def translated(settings):
    settings = {"servers": "127.0.0.1:1", "topics": "a.b", **settings}
    origins = dict.fromkeys(settings, "pipeline.yml:7")
    return translate(ConnectorSpec("in", "source", "kafka", settings, "pipeline.yml:3", origins))


def test_topics_and_a_pattern_match_whole_names_and_nothing_internal():
    pattern = translated({"topicPattern": "x[0-9]|.*log"}).options["subscribePattern"]
    names = ["a.b", "aXb", "a.bc", "x1", "x12", "0x1", "audit-log", "__log"]
    assert [name for name in names if re.search(pattern, name)] == ["a.b", "x1", "audit-log"]


@pytest.mark.parametrize(
    ("settings", "option", "text"),
    [
        ({}, "failOnDataLoss", "true"),
        ({"skipMissing": "true"}, "failOnDataLoss", "false"),
        ({}, "maxOffsetsPerTrigger", "100000"),
        ({"commitOffsetsSize": "1000"}, "maxOffsetsPerTrigger", "1000"),
        ({"parameter.commitOffsetsSize": "0"}, "maxOffsetsPerTrigger", "1"),
        ({"pollTimeoutMs": "7"}, "kafka.fetch.max.wait.ms", "7"),
        ({"consumer.fetch.wait.max.ms": "9"}, "kafka.fetch.max.wait.ms", "9"),
        (
            {"consumer.isolation.level": "read_uncommitted"},
            "kafka.isolation.level",
            "read_uncommitted",
        ),
        ({"tls.enabled": "true"}, "kafka.security.protocol", "SSL"),
    ],
)
def test_a_setting_becomes_an_option(settings, option, text):
    assert translated(settings).options[option] == text


def test_a_password_cannot_leave_its_quotes_and_is_masked_within_them():
    login = {"saslMechanism": "PLAIN", "saslUsername": "ann", "saslPassword": 'a" x="\\\n1'}
    topics = translated(login)
    jaas = topics.options["kafka.sasl.jaas.config"]
    assert jaas.endswith(r'PlainLoginModule required username="ann" password="a\" x=\"\\\n1";')
    assert mask(jaas).endswith("password=***;")
    assert "x=" not in repr(topics)


def test_a_key_gets_the_form_that_java_reads():
    key = trustme.CA().issue_cert("client.test").private_key_pem.bytes().decode()
    assert "BEGIN PRIVATE KEY" not in key
    options = translated({"tls.enabled": "true", "clientCert": PEM, "clientKey": key}).options
    assert options["kafka.ssl.keystore.key"].startswith("-----BEGIN PRIVATE KEY")
    assert mask(options["kafka.ssl.keystore.key"]) == "***"


@pytest.mark.parametrize(
    ("settings", "complaint"),
    [
        ({"tls.enabled": "true", "insecureSkipVerify": "true"}, 'give the one in "caCert"'),
        ({"tls.enabled": "true", "clientCert": PEM, "clientKey": "rubbish"}, "not encrypted"),
        (
            {
                "saslMechanism": "OAUTHBEARER",
                "oauth.tokenUrl": "https://127.0.0.1:1",
                "oauth.clientId": "app",
                "oauth.clientSecret": "hunter2",
            },
            "log in with SCRAM",
        ),
        ({"commitOffsetsDelay": "1s"}, "after each micro-batch"),
        ({"retryGroupJoinErrors": "false"}, "--max-restarts"),
        ({"topicPattern": "[a-z&&b]"}, "Java reads"),
        ({"consumer.session.timeout.ms": "9000"}, "leave it out"),
        ({"consumer.security.protocol": "ssl"}, 'use "tls.enabled"'),
        ({"consumer.fetch.min.bytes": "many"}, "librdkafka"),
        ({"topcs": "a"}, "is not known"),
    ],
)
@pytest.mark.filterwarnings("ignore:Possible set intersection")
def test_what_spark_cannot_follow_is_refused_with_advice(settings, complaint):
    with pytest.raises(InvalidPipeline, match=rf'^pipeline.yml:7: connector "in": .*{complaint}'):
        translated(settings)


@pytest.mark.parametrize(
    ("text", "message", "fatal"),
    [
        (
            "[STREAM_FAILED] Query [id = 1] terminated with exception: org.apache.kafka.common."
            "errors.TimeoutException: Timed out waiting for a node. SQLSTATE: XXKST\n=== Query ===",
            "Spark: TimeoutException: Timed out waiting for a node",
            False,
        ),
        (
            "An error occurred while calling o1.collect.\n: org.apache.spark.SparkException: Job"
            "\n\tat a.b(C.java:1)\nCaused by: java.io.IOException: No space left\n\tat a.b",
            "Spark: IOException: No space left",
            False,
        ),
        (
            "Traceback (most recent call last):\n  File\nModuleNotFoundError: No module named 'x'",
            "Spark: ModuleNotFoundError: No module named 'x'; every executor needs",
            True,
        ),
    ],
)
def test_a_stack_trace_becomes_a_line(text, message, fatal):
    error = explain(Exception(text))
    assert (str(error)[: len(message)], error.fatal) == (message, fatal)
    assert "\n" not in str(error)


def test_a_missing_spark_names_the_extra(monkeypatch, caplog, tmp_path):
    monkeypatch.setattr(runner, "find_spec", lambda name: name != "pyspark")
    pipeline = PipelineSpec("one", False, [], [], None, "pipeline.yml:1")
    assert run([pipeline], "local", Options(tmp_path, 1), None, 1)["one"].status is Status.INVALID
    assert 'pyspark is missing: pip install "headrace[spark]"' in caplog.text
