from hpsearch.tables import ReadOptions, load_table

TEXT = "n,region\n1,NA\n2,None\n3,\n4,EU\n5,lost\n"


def test_none_is_a_label_and_na_is_missing(saved):
    labels = load_table(saved(TEXT)).frame["region"]
    assert labels.fillna("-").tolist() == ["-", "None", "-", "EU", "lost"]


def test_na_is_a_label_on_request_and_in_new_rows(saved):
    trained = load_table(saved(TEXT), ReadOptions(missing=("lost",)), text=["region"])
    for table in (trained, load_table(saved(TEXT), like=trained.formats)):
        assert table.frame["region"].fillna("-").tolist() == ["NA", "None", "-", "EU", "-"]
