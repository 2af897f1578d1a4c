"""Columns of text: which they are, what is learnt from them, and that nothing leaks."""

import pickle
import uuid

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import Ridge
from sklearn.metrics import r2_score
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline

from hpsearch import InputError, TableEncoder
from hpsearch.features import plan_columns
from hpsearch.features.kinds.text import corpus, terms
from hpsearch.features.kinds.tokens import MAX_CHARACTERS, numbers_in, tokenise

N = 600
LATIN = ["".join(word) for word in np.random.default_rng(0).choice(list("bdgkmaeiou"), (300, 6))]
CHINESE = [chr(0x4E00 + 2 * n) + chr(0x4E01 + 2 * n) for n in range(300)]


def reviews(seed, n=N, words=LATIN, joint=" "):
    """The first word raises the target, and the second lowers it."""
    rng = np.random.default_rng(seed)
    verdict = rng.integers(3, size=n)
    bags = [rng.permutation([words[v], *rng.choice(words[3:], 8)]) for v in verdict]
    y = np.array([1.0, -1.0, 0.0])[verdict] + rng.normal(0, 0.1, n)
    return pd.DataFrame({"text": map(joint.join, bags), "x": rng.normal(size=n)}), y


def learnt(frame, y):
    """The R² of a linear model on the last third of the rows."""
    n = len(y) * 2 // 3
    model = make_pipeline(TableEncoder(scaling="standard"), Ridge(0.01)).fit(frame[:n], y[:n])
    return r2_score(y[n:], model.predict(frame[n:]))


@pytest.mark.parametrize(
    ("string", "tokens"),
    [
        ("Don't\tBUY, 128GB!", "don t buy 128 gb !"),
        ("ΟΔΟΣ Éclair ЧАЙ", "οδοσ éclair чай"),
        ("很好。\uff34\uff36👍", "很 好 tv 👍"),
        ("", ""),
    ],
)
def test_tokens(string, tokens):
    found = tokenise([string])
    assert [found.words[at] for at in found.ids[:-1]] == tokens.split()


@pytest.mark.parametrize(
    ("string", "decimal", "numbers"),
    [
        ("4.6 out of 5 stars", ".", [4.6, 5]),
        ("1,234.5 to -.5 or 1e-05", ".", [1234.5, -0.5, 1e-5]),
        ("1.234,5 kg", ",", [1234.5]),
        ("2-3 of No.5, A-1", ".", [2, 3, 5]),
        ("v1.2.3", ".", [1.2]),
        ("10,56 or 0,1234 of 1,23,456", ".", [10.56, 0.1234, 123456]),
    ],
)
def test_numbers_in_a_string(string, decimal, numbers):
    (found,) = numbers_in([string], decimal)
    assert found[~np.isnan(found)].tolist() == numbers


def test_vectors_are_scikit_learns_tf_idf():
    strings = [f"{each} {each[:6]}" for each in reviews(0)[0]["text"]]
    tokens, rows = tokenise(strings), np.arange(N)
    vocabulary = terms.Vocabulary.fit(tokens, rows)
    reference = TfidfVectorizer(ngram_range=(1, 2), min_df=2, sublinear_tf=True).fit(strings)
    assert set(vocabulary.terms) == set(reference.vocabulary_)
    order = [reference.vocabulary_[term] for term in vocabulary.terms]
    (vectors,) = vocabulary.vectors(tokens, rows)
    assert_allclose(vectors.toarray(), reference.transform(strings).toarray()[:, order], atol=1e-3)


def test_which_columns_are_text():
    rng = np.random.default_rng(0)
    hashes = [rng.bytes(16).hex() for _ in range(N)]
    small = rng.integers(1, 60, (N, 2))
    texts = {
        "prose": reviews(0)[0]["text"],
        "chinese": reviews(0, words=CHINESE, joint="")[0]["text"],
        "tags": ["|".join(rng.choice(LATIN[:9], 2)) for _ in range(N)],
        "duration": [f"{hours % 4}h {minutes}m" for hours, minutes in small],
        "year": ["N.V.", *map(str, 1960 + small[1:, 0])],
        "pressure": [f"{high + 100}/{low + 50}" for high, low in small],
        "slipped": ["10,56", *(f"{n}.25" for n in range(1, N))],
        "page": [f"https://example.com/{LATIN[n % 9]}/{n}" for n in range(N)],
    }
    labels = {"town": [f"town {n}" for n in small[:, 0]], "zip": [f"{n:05}" for n in small[:, 0]]}
    labels["shop"] = pd.Categorical(small[:, 0].astype(str))
    identifiers = {
        "hash": hashes,
        "token": [str(uuid.UUID(each, version=4)) for each in hashes],
        "url": [f"https://example.com/item/{each[:10]}" for each in hashes],
        "address": [f"10.{n % 7}.{n // 7}.1" for n in range(N)],
        "code": [f"C-{n:05}" for n in range(N)],
    }
    frame = pd.DataFrame(texts | labels | identifiers)
    plan = plan_columns(frame)
    assert plan.used == dict.fromkeys(texts, "text") | dict.fromkeys(labels, "category")
    assert plan_columns(frame, text=["URL"]).used["url"] == "text"
    with pytest.raises(InputError, match="both --text and --categorical"):
        plan_columns(frame, categorical=["url"], text=["url"])


@pytest.mark.parametrize(("words", "joint"), [(LATIN, " "), (LATIN, ","), (CHINESE, "")])
def test_words_are_learnt_in_any_script(words, joint):
    assert learnt(*reviews(0, words=words, joint=joint)) > 0.9


def test_words_count_beside_a_far_stronger_column():
    frame, y = reviews(0)
    assert 1 - learnt(frame, y + 30 * frame["x"]) < 0.2 * y.var() / 30**2


def test_one_wild_target_does_not_hide_the_words():
    frame, y = reviews(0)
    encoder = TableEncoder().fit(frame, np.append(1e4, y[1:]))
    assert np.corrcoef(encoder.transform(frame)[:, 0], y)[0, 1] > 0.9


@pytest.mark.parametrize("strings", [[None] * 4, ["", "...", " ", None], ["a b"] * 4, list("abcd")])
@pytest.mark.parametrize("y", [None, [1.0] * 4, list("xyzx")])
def test_degenerate_text_does_no_harm(strings, y):
    encoder = TableEncoder({"text": "text"})
    assert np.isfinite(encoder.fit_transform(pd.DataFrame({"text": strings}), y)).all()
    new = pd.DataFrame({"text": ["a " + "9" * 400, None, 5]})
    assert np.isfinite(encoder.transform(new)).all()


def test_the_numbers_in_a_string_count():
    hours, minutes = np.random.default_rng(0).integers(60, size=(2, N))
    frame = pd.DataFrame({"time": [f"{h}h {m}m" for h, m in zip(hours, minutes, strict=True)]})
    assert learnt(frame, hours + minutes) > 0.99


@pytest.mark.parametrize("decimal", ".,")
def test_a_column_of_numbers_and_words_keeps_both(decimal):
    values = np.random.default_rng(0).uniform(1, 9, N).round(2)
    written = [str(value).replace(".", decimal) for value in values]
    frame = pd.DataFrame({"nitrate": [*written[:-20], *["trace", "high"] * 10]})
    encoder = TableEncoder(scaling="none").fit(frame, values)
    assert encoder.schema_.names == [
        "nitrate=high",
        "nitrate=trace",
        "nitrate_number_1",
        "nitrate_number_1_missing",
    ]
    new = encoder.transform(pd.DataFrame({"nitrate": [f"2{decimal}5", "Trace"]}))
    assert (new[0].tolist(), new[1, [0, 1, 3]].tolist()) == ([0, 0, 2.5, 0], [0, 1, 1])
    assert encoder.transform(pd.DataFrame({"nitrate": [2.5]})).tolist() == [[0, 0, 2.5, 0]]


def test_numbers_count_where_most_rows_have_a_word():
    values = np.random.default_rng(0).uniform(1, 9, N).round(2)
    y = np.where(np.arange(N) % 4, 5, values)
    frame = pd.DataFrame({"price": np.where(np.arange(N) % 4, "ask", values.astype(str))})
    encoder = TableEncoder(scaling="none").fit(frame, y)
    (new,) = encoder.transform(pd.DataFrame({"price": ["2.345"]}))
    assert new[encoder.schema_.names.index("price_number_1")] == pytest.approx(2.345)


@pytest.mark.parametrize("unique", [False, True])
def test_text_that_says_nothing_makes_no_input(unique):
    frame, _ = reviews(0)
    if unique:
        frame["text"] = [f"note number {n}" for n in range(N)]
    y = frame["x"] + np.random.default_rng(1).normal(size=N)
    assert TableEncoder().fit(frame, y).schema_.names == ["x"]
    alone = make_pipeline(TableEncoder(), Ridge()).fit(frame[["text"]], y)
    assert cross_val_score(alone, frame[["text"]], y, cv=2).max() < 0.02


def test_random_words_seldom_pass_for_a_signal():
    frame, rng = reviews(0)[0].astype({"text": "category"}), np.random.default_rng(1)
    encoder = TableEncoder({"text": "text", "x": "number"})
    targets = frame["x"].to_numpy() + rng.normal(size=(100, N))
    assert sum("text" in encoder.fit(frame, y).encodings_ for y in targets) <= 1


def with_title(frame):
    return frame.assign(title=reviews(2)[0]["text"])


def scores(frame, y, **arguments):
    """The training rows' scores: of the text alone, and of it beside a second text."""
    encoder = TableEncoder()
    matrix = encoder.fit_transform(with_title(frame), y, **arguments)
    return matrix[:, [encoder.schema_.names.index(f"text_words_{n}") for n in (1, 2)]]


def test_no_training_row_sees_its_own_target():
    frame, y = reviews(0)
    noise = np.random.default_rng(1).normal(size=N)
    honest = scores(frame, y + noise)
    leaky = TableEncoder().fit(with_title(frame), y + noise).transform(with_title(frame))[:, :2]
    assert (np.corrcoef(noise, honest.T)[0, 1:] < 0.08).all()
    assert (np.corrcoef(noise, leaky.T)[0, 1:] > 0.2).all()


def test_no_training_row_sees_the_targets_of_its_group():
    frame, y = reviews(0)
    group = np.arange(N) // 6
    frame["text"] += [f" {CHINESE[n]}" for n in group]
    level = np.random.default_rng(1).normal(size=N)[group]
    assert (np.corrcoef(level, scores(frame, y + level).T)[0, 1:] > 0.4).all()
    assert (np.corrcoef(level, scores(frame, y + level, groups=group).T)[0, 1:] < 0.1).all()


def test_rows_without_weight_teach_nothing():
    frame, y = reviews(0)
    weights = (np.arange(N) % 3 == 0).astype(float)
    misled = scores(frame, np.where(weights, y, -y), sample_weight=weights)
    assert np.corrcoef(y, misled[:, 0])[0, 1] > 0.9


def test_slices_of_a_categorical_column_are_tokenised_once(monkeypatch):
    calls = []
    monkeypatch.setattr(corpus, "tokenise", lambda strings: calls.append(1) or tokenise(strings))
    frame, y = reviews(0)
    model = make_pipeline(TableEncoder({"text": "text"}), Ridge())
    assert cross_val_score(model, frame.astype({"text": "category"}), y, cv=3).min() > 0.9
    assert len(calls) == 1


@pytest.fixture(scope="module")
def encoder():
    return TableEncoder().fit(*reviews(0))


def test_a_saved_encoder_is_plain_and_encodes_alike(encoder):
    saved, new = pickle.dumps(encoder), reviews(1)[0]
    assert b"scipy" not in saved and b"features" + b".kinds" not in saved
    loaded = pickle.loads(saved)
    assert loaded.equals(encoder)
    assert_array_equal(loaded.transform(new), encoder.transform(new))
    assert_array_equal(loaded.transform(new[5:6]), encoder.transform(new)[5:6])
    assert loaded.transform(new[:0]).shape[0] == 0


def test_the_telling_terms(encoder):
    (found,) = encoder.telling_terms(1)
    assert (found.column, found.label) == ("text", None)
    assert (found.up[0][0], found.down[0][0]) == (LATIN[0], LATIN[1])


def test_only_text_of_mostly_unknown_words_is_a_shift(encoder):
    new = reviews(1, 200)[0]
    new.loc[0, "text"] = "one odd row"
    assert encoder.check(new) == encoder.check(new[1:2]) == []
    (sentence,) = encoder.check(new.assign(text=reviews(1, 200, CHINESE)[0]["text"]))
    assert "mostly words that training rarely or never had in 200 of 200 rows" in sentence


def test_the_vocabulary_and_a_cell_are_cut(monkeypatch, encoder):
    frame, y = reviews(0)
    long = frame.assign(text=frame["text"] + " " * MAX_CHARACTERS + LATIN[0])
    assert_array_equal(encoder.transform(long), encoder.transform(frame))
    assert "'text' is longer in 600 of 600 rows" in plan_columns(long).notes[0]
    monkeypatch.setattr(terms, "MAX_TERMS", 50)
    assert len(TableEncoder().fit(frame, y).encodings_["text"].terms) == 50
