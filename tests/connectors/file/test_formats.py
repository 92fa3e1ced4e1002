"""Files as people save them. These read in process, to try many cases quickly."""

import codecs
import contextlib
import csv
import gzip
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from headrace import ConfigError, Fatal
from headrace.record import ERROR
from headrace_file import lines
from headrace_file.config import FileSourceConfig
from headrace_file.position import Position
from headrace_file.reader import FileReader
from tests.support.plugins import as_text

ROWS = [{"id": "007", "name": "Zoë, Jr.", "price": "1.10"}, {"id": "8", "name": "", "price": "2"}]
CLEAN = 'id,name,price\n007,"Zoë, Jr.",1.10\n8,,2\n'


@pytest.fixture
def read(tmp_path):
    def read(content, format="csv", limit=1000, after=None, **settings):
        path = tmp_path / "data"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        config = FileSourceConfig.parse(as_text({"path": path, "format": format, **settings}))
        resume = after and Position.decode(after)
        with contextlib.closing(lines.Lines(config, path)) as opened:
            assert not resume or opened.seek(resume)
            reader = FileReader(config, opened, resume=resume)
            return [
                r for batch in iter(lambda: reader.read(limit, final=True), None) for r in batch
            ]

    return read


def outcomes(records):
    return [
        r.metadata[ERROR].split(", ", 1)[1].split("; if")[0] if ERROR in r.metadata else r.after
        for r in records
    ]


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.rstrip(),
        "\N{BYTE ORDER MARK}" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", "\r\r\n"),
        "id;name;price\n007;Zoë, Jr.;1.10\n8;;2\n",
        "id\tname\tprice\n007\tZoë, Jr.\t1.10\n8\t\t2\n",
        "sep=|\nid|name|price\n007|Zoë, Jr.|1.10\n8||2\n",
        '"id","name","price"\n"007","Zoë, Jr.","1.10"\n"8","","2"\n',
        'id, name, price\n007, "Zoë, Jr.", 1.10\n8, , 2\n',
        CLEAN.replace("id,name,", "id ,name ,"),
        CLEAN.replace("\n", ",\n"),
        "\n\n" + CLEAN.replace("8,", "\n,,\n   \n8,") + ",,\n\n",
        f"Prices\n{CLEAN}",
        f"Price list,,\n,,\n{CLEAN}",
        f"Prices for May, 2027\n\n{CLEAN}",
        f"Account,12\nFrom,May\n\n{CLEAN}",
        f"# Exported: today, 10:00\n# Source: shop\n{CLEAN}",
        "Prices, in euros\nid;name;price\n007;Zoë, Jr.;1.10\n8;;2\n",
    ],
)
def test_csv_as_people_save_it(read, content):
    assert outcomes(read(content)) == ROWS


@pytest.mark.parametrize(
    ("content", "settings", "rows"),
    [
        ("a;b\n1,5;2,5\n", {}, [{"a": "1,5", "b": "2,5"}]),
        (
            "name;city\nx;Paris, FR\ny;Rome, IT\n",
            {},
            [{"name": "x", "city": "Paris, FR"}, {"name": "y", "city": "Rome, IT"}],
        ),
        ('tag\na\n\n""\nb;c\nd\ne\n', {}, [{"tag": tag} for tag in ("a", "", "b;c", "d", "e")]),
        (",value\n0,x\n", {}, [{"column_1": "0", "value": "x"}]),
        ("#,name\n1,x\n", {}, [{"#": "1", "name": "x"}]),
        ("country,2026\nx,1\n", {}, [{"country": "x", "2026": "1"}]),
        ("Sales report\nMarch\nAll shops\nname;n\nAnn;1\n", {}, [{"name": "Ann", "n": "1"}]),
        ('a\tb\n1\t"Al" Live\n', {"quotes": False}, [{"a": "1", "b": '"Al" Live'}]),
        (
            "a,b\nx,1\n,2\n",
            {"keyFields": "a"},
            [{"a": "x", "b": "1"}, "line 3: the key (a) is empty"],
        ),
        (
            "#a,b\nx,y\n1,2,3\n",
            {},
            [{"#a": "x", "b": "y"}, "line 3: the row has 3 fields and the header has 2"],
        ),
        ("a,b\n", {}, []),
        ("", {}, []),
        ("1,x\n2,y\n", {"columns": "a,b"}, [{"a": "1", "b": "x"}, {"a": "2", "b": "y"}]),
        ("x,y\n1,2\n3,4\n", {"headerLine": 2}, [{"1": "3", "2": "4"}]),
        ("a,b;c\n1,2;3\n", {"separator": ";"}, [{"a,b": "1,2", "c": "3"}]),
        ("a,b\nNA,\n", {"nullValues": "NA,empty"}, [{"a": None, "b": None}]),
        ("é,b\nü,1\n".encode("cp1252"), {"encoding": "cp1252"}, [{"é": "ü", "b": "1"}]),
    ],
)
def test_csv_layouts(read, content, settings, rows):
    assert outcomes(read(content, **settings)) == rows


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a,b;c\n1,2;3\n", "separator could be ',' or ';'"),
        ("1,x\n2,y\n", "line 1 looks like data"),
        ("Sales, north\nid,name,price\n1,x,2\n", "line 1 has 2 fields and most rows have 3"),
        ("Details,,Values\nid,name,price\n1,x,2\n", "column 2 has no name on line 1"),
        ("name\nSmith, Jo\nLi, Wu\n", "line 1 could be a title"),
        ("Report\n\nname\nx\ny\n", "line 1 could be a title"),
        ("id,n\n1,10\n2,20\n\nregion,manager,total\nEU,Ann,60\n", "two tables"),
        ("tags\nred\nred|blue\ngreen|blue\nblue|red\n", "line 1 could be a title"),
        ("Sales report, March\n\nname,amount\nAnn,1\n", "line 1 could be a title or the header"),
        (gzip.compress(b"a,b\n", mtime=0), "compressed"),
        ("a,a\n1,2\n", 'has "a" twice'),
        ("é,b\n1,2\n".encode("cp1252"), 'line 1 is not utf-8 text; set "encoding"'),
        (CLEAN.encode("utf-16"), "UTF-16"),
    ],
)
def test_what_is_unclear_is_named(read, content, message):
    with pytest.raises(Fatal, match=message):
        read(content)


def test_a_bad_csv_row_costs_only_itself(read):
    records = read(
        b'a,b\n1,2\n3\n4,5,6\n"7,8\n9,"x\ny"\n\xe9,1\n1,"2"3\n10,11\n12,13\n14,15\n"16,17\n'
    )
    assert outcomes(records) == [
        {"a": "1", "b": "2"},
        "line 3: the row has 1 fields and the header has 2",
        "line 4: the row has 3 fields and the header has 2",
        "line 5: a quote is out of place",
        {"a": "9", "b": "x\ny"},
        'line 8: not utf-8 text; set "encoding" to what the file is saved in',
        "line 9: a quote is out of place",
        *({"a": str(n), "b": str(n + 1)} for n in (10, 12, 14)),
        "line 13: a quote is never closed",
    ]
    assert (records[2].key, records[2].after) == (None, b"4,5,6")


cells = st.text('ab 1,;"\n\r\t|é', max_size=4)


@given(
    st.lists(st.lists(cells, min_size=3, max_size=3).filter(any), min_size=1),
    st.sampled_from(",;\t|"),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    st.integers(1, 5),
    st.integers(1, 40),
    st.data(),
)
def test_csv_reads_back_in_any_block_size_and_from_any_position(
    read, monkeypatch, rows, separator, quoting, limit, block, data
):
    monkeypatch.setattr(lines, "_BLOCK_BYTES", block + 3)
    text = io.StringIO()
    csv.writer(text, delimiter=separator, quoting=quoting).writerows([["x", "y", "z"], *rows])
    content = text.getvalue().removesuffix(data.draw(st.sampled_from(["", "\r\n"])))
    records = read(content, limit=limit)
    assert outcomes(records) == [dict(zip("xyz", row, strict=True)) for row in rows]
    index = data.draw(st.integers(0, len(rows) - 1))
    rest = read(content, after=records[index].position)
    assert [(r.key, r.after) for r in rest] == [(r.key, r.after) for r in records[index + 1 :]]


@given(
    st.binary(max_size=40) | st.text('a1,;"\n\r #', max_size=40).map(str.encode), st.integers(1, 3)
)
def test_any_bytes_give_records_or_a_message(read, content, limit):
    for format in ("csv", "jsonl", "opencdc"):
        try:
            positions = [record.position for record in read(content, format, limit)]
        except Fatal as error:
            assert "data" in str(error)
        else:
            assert len(set(positions)) == len(positions)


@given(st.binary(max_size=60) | st.text("a\r\n", max_size=20).map(str.encode), st.integers(1, 9))
def test_lines_are_raw(read, monkeypatch, content, block):
    monkeypatch.setattr(lines, "_BLOCK_BYTES", block)
    expected = content.removesuffix(b"\n").split(b"\n") if content else []
    assert [record.after for record in read(content, "lines", 3)] == expected


def test_json_lines_as_people_save_them(read):
    content = codecs.BOM_UTF8 + b'{"id":1}\r\n\r\n  \r\n {"id": 2} '
    assert outcomes(read(content, "jsonl")) == [{"id": 1}, {"id": 2}]
    title, array, row = outcomes(read('My export\n[{"id":1}]\n{"id":2}\n', "jsonl"))
    assert title.startswith("line 1: JSON is malformed")
    assert "no array around it" in array
    assert row == {"id": 2}


def test_key_fields(read):
    assert [r.key for r in read(CLEAN, keyFields="ID,price")] == [
        {"id": "007", "price": "1.10"},
        {"id": "8", "price": "2"},
    ]
    with pytest.raises(Fatal, match='"nme" of "keyFields"; did you mean "name"'):
        read(CLEAN, keyFields="nme")
    first, second = read('{"id":1}\n{"other":2}\n', "jsonl", keyFields="id")
    assert first.key == {"id": 1}
    assert '"id" of "keyFields" is missing' in second.metadata[ERROR]


@pytest.mark.parametrize(
    ("format", "content"),
    [("lines", "x" * 2**21), ("csv", 'a,b\n1,2\n"' + "x\n" * 2**20)],
    ids=["line", "quote"],
)
def test_an_endless_record_is_refused_by_name(read, format, content):
    with pytest.raises(Fatal, match=r"line \d.*sdk\.record\.maxBytes"):
        read(content, format, **{"sdk.record.maxBytes": 2000})


@pytest.mark.parametrize(
    "settings",
    [
        {"keyFields": "id"},
        {"separator": ";"},
        {"format": "csv", "encoding": "utf-16"},
        {"format": "csv", "encoding": "zip"},
    ],
)
def test_settings_that_cannot_work_are_refused(settings):
    with pytest.raises(ConfigError) as raised:
        FileSourceConfig.parse({"path": "a", **settings})
    assert list(raised.value.problems) == [list(settings)[-1]]
