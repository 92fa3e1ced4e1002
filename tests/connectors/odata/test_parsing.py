from urllib.parse import quote

import pytest
from hypothesis import given
from hypothesis import strategies as st

from headrace import ConfigError, Operation
from headrace.record import ERROR
from headrace_odata.config import ODataConfig
from headrace_odata.entities import Entities
from headrace_odata.keys import key_of
from headrace_odata.model import Model, read_model

METADATA = b"""<Edmx xmlns="urn:edmx"><DataServices><Schema xmlns="urn:edm" Namespace="A.B" Alias="S">
<TypeDefinition Name="Blob" UnderlyingType="Edm.Binary"/>
<EntityType Name="Base"><Key><PropertyRef Name="id"/></Key><Property Name="id" Type="Edm.Int32"/></EntityType>
<EntityType Name="Order" BaseType="S.Base"><NavigationProperty Name="Lines" Type="Collection(S.Line)"/></EntityType>
<EntityType Name="Line"><Key><PropertyRef Name="sku"/></Key><Property Name="sku" Type="S.Blob"/></EntityType>
<EntityContainer Name="C"><EntitySet Name="Things" EntityType="A.B.Base"/></EntityContainer>
</Schema></DataServices></Edmx>"""  # noqa: E501
NUMBER, TEXT = (Model(["id"], {"id": kind}) for kind in ("Edm.Int64", "Edm.String"))
PAIR = Model(["n", "s"], {"n": "Edm.Int64", "s": "Edm.String"})


def parse(**settings):
    return ODataConfig.parse({"url": "https://svc.test", "path": "Rows", **settings})


def test_a_path_is_followed_through_the_model():
    assert read_model(METADATA, ["Things", "S.Order"]) == Model(["id"], {"id": "Edm.Int32"})
    segments = parse(path="/Things('a/)')/A.B.Order/Lines?$top=1").segments
    assert read_model(METADATA, segments) == Model(["sku"], {"sku": "Edm.Binary"})
    for document, segments in [(METADATA, ["Things", "Lines"]), (b"{}", ["Things"])]:
        with pytest.raises(ValueError, match=r"navigation|XML"):
            read_model(document, segments)


@pytest.mark.parametrize(
    ("entity_id", "model", "key"),
    [
        ("https://svc.test/(S(x))/Rows(9007199254740993)", NUMBER, 2**53 + 1),
        ("Shops('a')/Rows(id=-7)/S.Special", NUMBER, -7),
        ("https://svc.test/Rows/7", NUMBER, 7),
        ("Rows/a%2Fb", TEXT, "a/b"),
        ("7", TEXT, "7"),
        ("Rows(S.Color'Red')", TEXT, "Red"),
        ("Rows(2027-01-02T03%3A04:05Z)", TEXT, "2027-01-02T03:04:05Z"),
        ("Rows('7')", Model(["id"], {}), "7"),
        ("Rows(7)", Model(["id"], {}), 7),
    ],
)
def test_ids(entity_id, model, key):
    assert key_of(entity_id, model, "Rows") == {"id": key}


@pytest.mark.parametrize(
    ("entity_id", "model"),
    [
        ("Rows(7)", PAIR),
        ("Rows(x)", NUMBER),
        ("Rows(other=7)", NUMBER),
        ("Rows('a", TEXT),
        ("https://svc.test/Other/7", TEXT),
        ("", TEXT),
        ("7", Model(["id"], {})),
    ],
)
def test_a_key_is_never_guessed(entity_id, model):
    with pytest.raises(ValueError, match="its id"):
        key_of(entity_id, model, "Rows")


@given(st.integers(), st.text("'(),=/%4a é"))
def test_any_text_survives_an_id(number, text):
    literal = quote(text.replace("'", "''"), safe="'(),=/")
    assert key_of(f"Rows(s='{literal}',n={number})", PAIR, "Rows") == {"n": number, "s": text}


@pytest.mark.parametrize(
    "entry",
    [
        {"@odata.context": "$metadata#Rows/$deletedEntity", "id": "Rows('a')", "reason": "changed"},
        {"@context": "#Rows/$deletedEntity", "@removed": {"reason": "changed"}, "id": "a"},
        {"@odata.removed": {"reason": "changed"}, "@odata.id": "Rows('a')"},
    ],
)
def test_every_shape_of_delete(entry):
    for record in Entities(TEXT, "Rows", "Rows").records([entry] * 2, Operation.UPDATE):
        assert (record.operation, record.key) == (Operation.DELETE, {"id": "a"})
        assert record.metadata["odata.reason"] == "changed"


def test_columns_and_records_agree_on_what_is_data():
    entry = {"@odata.etag": "W/1", "#S.Act": {}, "id": 1, "id@type": "x", "id@My.Note": "kept"}
    entities = Entities(NUMBER, "Rows", "c")
    for entries in ([entry, entry], [entry, {"id": 2}]):
        record = entities.records(entries, Operation.UPDATE)[0]
        assert record.after == {"id": 1, "id@My.Note": "kept"}
        assert record.metadata == {"opencdc.collection": "c", "odata.etag": "W/1"}


def test_what_is_no_entity_is_unreadable_alone():
    entities = Entities(Model(["id"], {"b": "Edm.Binary"}), "Rows", "Rows")
    link = {"@odata.context": "#Rows/$link", "id": 1}
    for bad in (7, link, {"id": 2, "b": "*"}, {"id": None, "b": ""}):
        records = entities.records([{"id": 1, "b": "AP8"}, bad], Operation.UPDATE)
        assert (records[0].after["b"], ERROR in records[1].metadata) == (b"\0\xff", True)


@pytest.mark.parametrize(
    ("settings", "name"),
    [
        ({"path": "Rows?$expand=Lines"}, "path"),
        ({"path": "https://svc.test/Rows"}, "path"),
        ({"snapshot": "false", "trackChanges": "false"}, "snapshot"),
        ({"snapshot": "false", "resumeReset": "OLDEST"}, "resumeReset"),
        ({"offset.type": "long"}, "offset.type"),
    ],
)
def test_wrong_settings_are_named(settings, name):
    with pytest.raises(ConfigError) as caught:
        parse(**settings)
    assert list(caught.value.problems) == [name]


def test_the_users_preferences_are_kept():
    wanted = "odata.allow-entityreferences, odata.maxpagesize=1000, odata.track-changes"
    assert parse(headers="Prefer:odata.allow-entityreferences").headers["prefer"] == wanted
