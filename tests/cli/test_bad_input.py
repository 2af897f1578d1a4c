"""One message with the cause and the remedy, exit status 2, and nothing written."""

from pathlib import Path

import pytest

SALES = "regress shop.csv --target sales"


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("classify --param nuerons=5", ["nuerons", "'neurons'"]),
        ("classify --param scalng=none", ["'scaling'"]),
        ("classify --param scaling=robsut", ["'robust'"]),
        ("classify --param activation=relu,rleu", ["rleu", "'relu'"]),
        ("classify --param dropout_rate=0.1,1.5", ["dropout_rate", "1.5"]),
        ("classify --param dropout_rate={low=0.5,high=1.5}", ["dropout_rate"]),
        ("classify --param learning_rate={low=0,high=1,log=true}", ["above 0"]),
        ("classify --param neurons", ["NAME=V1,V2"]),
        ("classify --param neurons=[1,2", ["brackets"]),
        ("classify --param optimizer=sgd --param optimizer__beta_2=0.9", ["optimizer__beta_2"]),
        ("classify --strategy grid --param learning_rate={low=0.1,high=1.0}", ["steps"]),
        (
            "classify --strategy grid --param neurons={low=1,high=999} "
            "--param epochs={low=1,high=999}",
            ["998,001", "limit"],
        ),
        ("classify --param neurons=[99999,99999]", ["limit"]),
        ("classify --cv 1", ["--cv", "2"]),
        ("classify --test-size 20", ["--test-size", "less than 1"]),
        ("classify --time 0", ["--time"]),
        ("classify --n-jobs 0", ["--n-jobs"]),
        ("classify --test a.csv --test-size 0.3", ["only one"]),
        ("classify --scoring acuracy", ["'accuracy'"]),
        ("classify --scoring rmse", ["--scoring rmse", "log_loss"]),
        ("classify penguins --scoring f1", ["f1_macro"]),
        ("regress --scoring accuracy", ["rmse"]),
        ("regress --class-weight balanced", ["--weight"]),
        ("regress --positive 1", ["--positive", "classify"]),
        ("classify penguins --positive Adelie", ["--positive", "there are 3"]),
        ("classify shop.csv --positive god", ["--positive", "Did you mean 'good'"]),
        ("classify --search enrgy-classify", ["'energy-classify'"]),
        ("classify --search housing", ["`regress`"]),
        ("regress concret", ["no file", "'concrete'"]),
        ("regress shop.csv --target sale", ["'sales'"]),
        (f"{SALES} --drop sise", ["'size'"]),
        (f"{SALES} --keep di", ["'di'"]),
        (f"{SALES} --group sales", ["is the target"]),
        (f"{SALES} --group staff", ["line", "'staff'", "--group"]),
        (f"{SALES} --group region", ["'region'", "--cv"]),
        (f"{SALES} --order-by region", ["numbers or dates"]),
        (f"{SALES} --weight staff", ["line", "weight"]),
        (f"{SALES} --test nowhere.csv", ["nowhere.csv"]),
        ("regress shop.csv", ["line 2", "'grade'", "classify"]),
        ("classify shop.csv --target sales", ["continuous", "regress"]),
        ("classify shop.csv --target id", ["240 different values", "--target"]),
        ("regress shop.csv --target day", ["line 2", "is a date"]),
        (f"{SALES} --test ./shop.csv", ["the training file"]),
        (f"{SALES} --order-by day --categorical DAY", ["--order-by", "--categorical"]),
        ("classify --param random_state=none", ["--seed"]),
        ("classify shop.csv --target store --cv 9", ["too few to stratify", "--cv"]),
    ],
)
def test_flags(hp, shop, line, expected):
    message = hp.refusal(line)
    assert message.count("Error") == 1
    assert all(part in message for part in expected), message
    assert not Path("results").exists()


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("[space\n", ["search.toml", "line 1"]),
        ("n_itr = 3", ["search.toml", "'n_iter'"]),
        ("neurons = 3", ["[fixed]"]),
        ("cv = 'five'", ["cv", "'five'"]),
        ("space = 3", ["space"]),
        ("[space]\nneurons = []", ["[[]]"]),
        ("[space]\nneurons = {low = 1, hihg = 9}", ["neurons", "'high'"]),
        ("[space]\nneurons = {low = 9, high = 1}", ["below"]),
        ("[fixed]\nneurons = 3\n[space]\nneurons = [4]", ["both"]),
        ("[fixed]\nepochs = -3", ["epochs", "-3"]),
        ("[space]\nactivation = ['relu']\nleaky_slope = [0.1, 0.3]", ["leaky_slope"]),
        ("model = 'absent.py:build'", ["absent.py"]),
    ],
)
def test_search_files(hp, text, expected):
    Path("search.toml").write_text(text)
    message = hp.refusal("regress --search search.toml")
    assert all(part in message for part in expected), message


@pytest.mark.parametrize(
    ("task", "text", "expected"),
    [
        ("regress", "", "empty"),
        ("regress", "x,y\n1,2\n3,5\n", "too few"),
        ("regress", "x,y\n" + "".join(f"{n / 7},5\n" for n in range(40)), "nothing to learn"),
        ("regress", "x,y\n" + "".join(f"1,{n / 7}\n" for n in range(40)), "constant"),
        ("regress", "x,y\n" + "".join(f"{n / 7},\n" for n in range(40)), "No row has a value"),
        ("classify", "x,y\n" + "".join(f"{n / 7},a\n" for n in range(40)), "two classes"),
        ("classify", "x,y\n0,c\n" + "1,a\n2,b\n" * 20, "'c' has only 1 row"),
        ("regress", "x,y\n0,1\n1,1e45\n", "line 3, column 'y': 1e+45 is past the limit"),
    ],
    ids=["empty", "tiny", "flat y", "flat x", "no y", "one class", "rare class", "huge y"],
)
def test_tables(hp, task, text, expected):
    Path("table.csv").write_text(text)
    assert expected in hp.refusal(f"{task} table.csv")
