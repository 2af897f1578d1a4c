"""Encodings, delimiters, and text files that are no delimited table."""

import pytest

from hpsearch import InputError, read_table
from hpsearch.tables import ReadOptions, load_table
from hpsearch.tables.formats.delimited import decode_text


def towns(label, n_rows=3):
    return "BMI,town\n" + "20,Ayr\n" * n_rows + f"21,{label}\n"


@pytest.mark.parametrize("n_rows", [2, 40_000])
@pytest.mark.parametrize(
    ("label", "encoding"),
    [
        *((label, "utf-8") for label in ("été", "Łódź", "Hà Nội", "≥65")),
        *((label, "cp1252") for label in ("São Paulo", "°C")),
        *(("été", encoding) for encoding in ("utf-16", "utf-16-le", "utf-32")),
        ("一宮", "utf-16-be"),
    ],
)
def test_one_label_shows_the_encoding(label, encoding, n_rows, saved):
    table = load_table(saved(towns(label, n_rows).encode(encoding)))
    assert table.frame["town"].iloc[-1] == label
    assert ("--encoding" in " ".join(table.notes)) == (encoding == "cp1252")


@pytest.mark.parametrize("encoding", ["cp1251", "utf-8", "utf-16"])
@pytest.mark.parametrize("given", [None, "cp1251"])
def test_a_given_code_page_is_remembered_and_yields_to_unicode(encoding, given, saved):
    trained = load_table(saved(towns("Київ").encode("cp1251")), ReadOptions(encoding="cp1251"))
    path = saved(towns("Львів").encode(encoding))
    table = load_table(path, ReadOptions(encoding=given), trained.formats)
    assert table.frame["town"].iloc[-1] == "Львів"


def test_a_stray_byte_in_a_file_that_declares_utf8_is_refused(saved):
    with pytest.raises(InputError, match="0xe9 in position"):
        read_table(saved(towns("été").encode("utf-8-sig") + "22,café\n".encode("cp1252")))


def test_decode_text():
    assert {decode_text("é = 1".encode(e), "a") for e in ("utf-8-sig", "cp1252")} == {"é = 1"}
    with pytest.raises(InputError, match=r"a\.toml cannot be read.*UTF-8"):
        decode_text(bytes(range(256)), "a.toml")


@pytest.mark.parametrize("delimiter", ",;\t|")
@pytest.mark.parametrize("title", ["", "Our report\n"])
@pytest.mark.parametrize(
    "labels",
    [["sold", "not sold"], ["is sold", "not sold"], ["1 2 3", "4 5 6"], ["a;b c", "d|e f"]],
)
def test_a_clean_file_is_split_at_its_delimiter(labels, title, delimiter, saved):
    labels = [label.replace(delimiter, "") for label in labels] * 15
    rows = "".join(f"{n}.5{delimiter}{label}\n" for n, label in enumerate(labels))
    frame = read_table(saved(f"{title}size{delimiter}state\n{rows}"), categorical="state")
    assert frame["state"].tolist() == labels


def test_a_list_in_each_cell_does_not_split_the_file(saved):
    frame = read_table(saved("n,tags\n" + "7,1|2|3|4\n" * 30))
    assert frame.iloc[0].tolist() == [7, "1|2|3|4"]


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("% notes\n\n@RELATION r\n@attribute a real\n@attribute b {x,y}\n@data\n1,x\n", "ARFF"),
        ('{"a": 1, "b": 2}\n{"a": 3, "b": 4}\n', "JSON"),
        ("-- dump\nINSERT INTO t VALUES (1,2);\n", "SQL"),
        ("+1 1:0.5 3:1\n-1 2:0.25 3:1\n", "LIBSVM"),
    ],
)
def test_another_format_is_refused_by_name(text, name, saved):
    with pytest.raises(InputError, match=f"is an? {name}"):
        read_table(saved(text))
