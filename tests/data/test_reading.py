import bz2
import gzip
import json
import lzma
import pickle
import random
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
import xlsxwriter

from helpers import SHARED, needs_shared
from robustemb import Dataset, RobustembError, RobustembWarning, evaluate, read_dataset
from robustemb.data import as_dataset, as_texts

TEXTS, LABELS = ['Good, "fine"; fun', "Dull\nfilm", "NA"], ["pos", "neg", "pos"]
CSV = 'text,label\n"Good, ""fine""; fun",pos\n"Dull\nfilm",neg\nNA,pos\n'
RECORDS = [{"text": text, "label": label} for text, label in zip(TEXTS, LABELS, strict=True)]


def read(content, name="d.csv", **options):
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    return read_dataset(name, **options)


@pytest.mark.parametrize(
    ("content", "name"),
    [
        (CSV, "d.csv"),
        (gzip.compress(CSV.encode(), mtime=0), "d.CSV.gz"),
        (bz2.compress(CSV.encode()), "d.csv"),
        ("\ufeffMy reviews,\n\n" + CSV.replace("text,label", " Text , LABEL ") + ",\n", "d.csv"),
        ('sep=;\nid;Sentiment;Review Text\n1;pos;"Good, ""fine""; fun"\r\n2;neg;"Dull\nfilm"\r\n3; pos ;NA', "d.csv"),
        ('label\ttext\t\npos\tGood, "fine"; fun\t\nneg\t"Dull\nfilm"\t\nlabel\ttext\t\npos\tNA\t\n', "d.tsv"),
        ("\n\n".join(map(json.dumps, RECORDS)), "d.jsonl"),
        ("\ufeff" + CSV.replace("NA,pos", '\ufeff"Text","Label"\nNA,pos'), "joined.csv"),
        (CSV.replace("text,label", "text,label,2024").replace("pos\n", "pos,1\n"), "d.csv"),
        ('"text","label"\n"1","Good, ""fine""; fun","pos"\n"2","Dull\nfilm","neg"\n"3","NA","pos"\n', "r.csv"),
        ('"text" "label"\n"a" "Good, ""fine""; fun" "pos"\n"b" "Dull\nfilm" "neg"\n"c" "NA" "pos"\n', "r.txt"),
        (json.dumps([record | {"label": [record["label"]]} for record in RECORDS]), "d.json"),
        (CSV.replace("pos", "['pos']").replace("neg", "['neg']"), "d.csv"),
        (json.dumps({"text": TEXTS, "label": LABELS}), "d.json"),
        (pd.DataFrame(RECORDS).to_csv(sep="\t"), "d.tsv"),
        (pd.DataFrame(RECORDS).to_csv(header=False, index=False), "d.csv"),
        *((pd.DataFrame(RECORDS).to_json(orient=each), "d.json") for each in ("columns", "index", "split", "table")),
        (json.dumps(RECORDS, indent=2).replace('"text"', '"Text"'), "d.txt"),
    ],
)
def test_as_people_save_it(content, name):
    data = read(content, name)
    assert (data.texts, data.labels, data.skipped) == (TEXTS, LABELS, {})


def test_a_tsv_may_leave_its_quotes_open():
    assert read('text\tlabel\n"Wow\ta\n"No" he said\tb\n', "d.tsv").texts == ['"Wow', '"No" he said']


def test_the_headerless_form():
    data = read('My news,,\n"3","Title","One\\nTwo"\n"1","Review","Body"\n')
    assert (data.texts, data.labels) == (["Title One\nTwo", "Review Body"], ["3", "1"])


def test_columns_by_name_or_number():
    assert read("a,b,c\nx,y,z\n", text_column=["C", "a"], label_column="b") == Dataset(["z x"], ["y"])
    assert read("ham\tHi there\nspam\tWin\n", text_column="2", label_column="1").labels == ["ham", "spam"]


def test_pairs_and_skipped_rows():
    rows = [("a", "b", "yes"), ("c", "d", "-"), ("e", " ", "no"), ("f", "g", None), ("h", "i", 0)]
    lines = (json.dumps(dict(zip(("sentence1", "sentence2", "gold_label"), row, strict=True))) for row in rows)
    data = read("\n".join(lines), "d.jsonl")
    assert data == Dataset([("a", "b"), ("h", "i")], ["yes", "0"], {"without a label": 2, "without a text": 1})


def test_a_rare_ragged_row_is_skipped_and_counted():
    assert read("text,label\n" + "a,x\n" * 30 + "b,c,y\n").skipped == {"with too many cells (the first on line 32)": 1}


def test_labels_that_differ_in_spelling_are_one_class():
    with pytest.warns(RobustembWarning, match="SPAM as Spam"):
        assert read("text,label\na,Spam\nb,SPAM\nc,Spam\nd,1\ne,1\nf,1.0\n").labels == ["Spam"] * 3 + ["1"] * 3


def test_an_accent_in_two_forms_is_one_class():
    assert repr(read("text,label\na,n\u00e9g\nb,ne\u0301g\n")) == "2 rows in 1 class ('n\u00e9g' 2)"


def test_the_acl_imdb_folder():
    for name in ("train/pos/1_9", "train/neg/2_1", "train/unsup/3_0", "train/urls_pos", "test/pos/4_8"):
        path = Path(f"acl/{name}.txt")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(path.stem)
    assert read_dataset("acl") == read_dataset("acl/train") == Dataset(["2_1", "1_9"], ["neg", "pos"])
    assert read_dataset("acl", split="test").texts == ["4_8"]


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("text,mood\na,b\n", {}, "holds the label. Its columns are 'text', 'mood'. Set `label_column=`"),
        ("ham,Hi\nspam,Win\n", {}, "Set `text_column=` and `label_column=`"),
        (CSV, {"text_column": "body"}, "no column 'body'"),
        ("text,label,label\na,b,c\n", {}, "more than one column"),
        ("text,label\na, b,x\nc,y\nd,y\n", {}, "line 2: more cells"),
        ('text,label\na,x\n"b,y\nc,z\n', {}, "line 3: a quoted cell"),
        ('{"text": "a", "label": 1}\n{"text": "b', {}, "line 2: not valid JSON"),
        ("text,label\n", {}, "no rows"),
        ("", {}, "no rows"),
        ("said,mood\n" + "Hi there,ham\nWin now,spam\n" * 5, {}, "It starts 'said', 'mood'"),
        ("title,question,label\nHelp,How do I reset it,a\n", {}, "holds the text"),
        ('{"text": "a", "label": ["x", "y"]}', {}, "multi-label"),
        ("__label__x __label__y a\n", {}, "multi-label"),
        ("__label__x,__label__y a\n", {}, "multi-label"),
        ("text,label,w\na,x,1\nb,y,-1\n", {"weight_column": "w"}, "line 3: the weight '-1'"),
        ("text,label,w\na,x,\n", {"weight_column": "w"}, "line 2: the weight ''"),
        ("text,label\na,x\nlabel,text\ny,b\n", {}, "line 3: the header again"),
        ('{"text": "a", "label": ' + "9" * 4400 + "}", {}, "a number is too long"),
        (CSV.encode("utf-16"), {}, "not UTF-8"),
        (CSV.encode("utf-16-le"), {}, "not UTF-8"),
        ("text,label\ncafé,a\n".encode("latin-1"), {}, "`encoding=`"),
    ],
)
def test_refused(content, options, message):
    with pytest.raises(RobustembError, match=message):
        read(content, **options)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (lzma.compress(CSV.encode())[:-30], "cut off"),
        (b"7z\xbc\xaf'\x1c" + bytes(99), "7-Zip.*Unpack it"),
        (b"SQLite format 3\0" + bytes(99), "SQLite"),
        (pickle.dumps(RECORDS), "pickle"),
        (b"%PDF-1.7\n\xe2\xe3", "Portable Document Format"),
        (b"PAR1\x15\x04\xff\xfe", "Parquet table that looks cut off"),
        (b"\xd0\xcf\x11\xe0" + bytes(600), "does not open as a workbook"),
        (random.Random(0).randbytes(300), "binary file"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:ab\nsize 5\n", "Git LFS pointer"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_not_text_is_named_and_its_encoding_is_not_blamed(content, cause):
    with pytest.raises(RobustembError, match=cause) as refusal:
        read(content)
    assert "encoding" not in str(refusal.value)


def test_quotes_in_a_tsv_never_join_whole_rows():
    texts = ['"Quoted"', '"never again', "a terrace", 'a full 16"', "slow"]
    assert read("text\tlabel\n" + "".join(f"{text}\tx\n" for text in texts), "d.tsv").texts == texts


@pytest.mark.parametrize("separator", ",\t;")
def test_any_texts_come_back_as_pandas_wrote_them(separator):
    rng = random.Random(0)
    for _ in range(100):
        texts = ["a" + "".join(rng.choices('ab ,;|"\n', k=rng.randrange(9))) for _ in range(rng.randrange(1, 6))]
        texts = [rng.choice(["", '"']) + text for text in texts]
        assert read(pd.DataFrame({"text": texts, "label": "x"}).to_csv(sep=separator, index=False)).texts == texts


def test_without_a_header_the_labels_are_the_column_that_recurs(caplog):
    with caplog.at_level("INFO", "robustemb"):
        data = read('ham\tHi, you\nspam\t"Win\nham\tmessage\nham\tOk, then\n', "d.tsv")
    assert data == Dataset(["Hi, you", '"Win', "message", "Ok, then"], ["ham", "spam", "ham", "ham"])
    assert "d.tsv: text from column 2, label from column 1" in caplog.text


def test_a_second_column_of_labels_is_named_and_never_joins_the_text():
    content = "".join(f"{n}\tTweet {n}\t{['OK', 'BAD'][n % 2]}\t{['OK', 'A', 'OK', 'B'][n % 4]}\n" for n in range(12))
    with pytest.warns(RobustembWarning, match="from column 3, but column 4"):
        assert read(content, "d.tsv") == Dataset([f"Tweet {n}" for n in range(12)], ["OK", "BAD"] * 6)
    assert read(content, "d.tsv", label_column="4") == Dataset(
        read_dataset("d.tsv", label_column="3").texts, "OK A OK B".split() * 3
    )
    with pytest.warns(RobustembWarning, match="'category', but 'sentiment'"):
        read("category,review,sentiment\nbooks,good,pos\n")


def test_fasttext_lines():
    assert read("__label__a one, two\n\nthree __label__b\n", "d.txt") == Dataset(["one, two", "three"], ["a", "b"])


def test_marks_for_no_label():
    def labels(*cells):
        return read("text,label\n" + "".join(f"t,{cell}\n" for cell in cells)).labels

    assert labels("0", "NA", "1", "nan", "None", "[]") == ["0", "1"]
    assert labels("-", "+") == ["-", "+"]
    assert labels("-1", "1") == ["-1", "1"]
    with pytest.warns(RobustembWarning, match="kept 'NA' as a class"):
        assert labels("EU", "NA") == ["EU", "NA"]
    with pytest.warns(RobustembWarning, match="-1 beside 0 and 1"):
        labels("0", "1", "-1")


@pytest.mark.parametrize(
    "labels",
    [
        ["spam,promo", "spam", "ham"],
        ["a; b", "a", "B"],
        ["8,20", "8", "20"],
        ["a|b", "b|c", "c|a"],
        [["a", "b"], ["a"]],
    ],
)
def test_several_labels_on_a_row_are_refused(labels):
    texts = ["t"] * len(labels)
    for source in (texts, labels), {"text": texts, "label": labels}:
        with pytest.raises(RobustembError, match=r"multi-label.*OneVsRestClassifier"):
            as_dataset(source, "train")


@pytest.mark.parametrize(
    "labels",
    [
        ["Food, Drink", "Sports"],
        ["Portland, OR", "Portland, ME", "Salem, OR"],
        ["Yes, definitely", "Yes", "No"],
        ["Sports|Tennis", "Sports"],
        ["over 1,000", "under 1,000"],
    ],
)
def test_a_class_may_hold_a_comma(labels):
    assert read_dataset({"text": ["t"] * len(labels), "label": labels}).labels == labels


def test_a_label_that_may_be_two_is_pointed_out():
    with pytest.warns(RobustembWarning, match="'spam,promo' as one class"):
        read('text,label\na,"spam,promo"\nb,ham\n')


@pytest.mark.parametrize("label", ["review", "text", "class"])
def test_a_first_label_that_could_name_a_column_is_no_header(label):
    labels = [label, "news", label, "news"]
    assert read("".join(f"{each}\tText {n}\n" for n, each in enumerate(labels)), "d.tsv").labels == labels
    once = f"{label}\tThe soup was lovely\n" + "news\tRain is coming\n" * 3
    assert read(once, "d.tsv", text_column="2", label_column="1").labels == [label, "news", "news", "news"]


def test_a_text_may_repeat_the_name_of_its_column():
    assert read("review,label\nreview,a\nfine,b\n").texts == ["review", "fine"]


def test_weights_follow_their_rows():
    data = read("w,text,label\n2,a,x\n3,b,\n0.5,c,y\n", weight_column="w")
    assert (data.texts, data.weights, data.subset([1]).weights) == (["a", "c"], [2, 0.5], [0.5])
    assert read("1,Hi,0.5\n0,Yo,2\n", weight_column="3") == Dataset(["Hi", "Yo"], ["1", "0"], weights=[0.5, 2])


@pytest.mark.parametrize("missing", [None, float("nan"), np.float32("nan"), pd.NA])
def test_a_missing_label_in_memory_is_no_class(missing):
    with pytest.warns(RobustembWarning, match="Skipped 1 row"):
        data = Dataset(["a", "b", "c"], ["None", missing, 1], weights=[1, 2, 3])
    assert data == Dataset(["a", "c"], ["None", "1"], {"without a label": 1}, [1, 3])


def test_the_limit_on_labels_holds_in_memory():
    with pytest.raises(RobustembError, match="10,001 different labels"):
        Dataset(["t"] * 10_001, range(10_001))


@pytest.mark.parametrize(
    "texts",
    [{"text": "a"}, pd.DataFrame(RECORDS), pl.DataFrame(RECORDS), {"a"}, None, 3, [{"text": "a"}], [b"a"], [None]],
)
def test_what_is_not_a_list_of_texts_is_refused(texts):
    with pytest.raises(RobustembError, match=r"list of texts|neither a string"):
        as_texts(texts)


def test_numpy_strings_and_half_an_emoji():
    assert as_texts(np.array([["a", "b"]])) == as_texts([(np.str_("a"), np.str_("b"))]) == [("a", "b")]
    assert read('{"text": "fun \\ud83d", "label": 1}', "d.jsonl").texts == as_texts(["fun \ud83d"]) == ["fun \ufffd"]


def test_every_class_is_counted():
    assert "'c76' 1" in repr(Dataset(["t"] * 77, [f"c{n}" for n in range(77)]))


def test_parquet_and_excel():
    pl.DataFrame(RECORDS).write_parquet("d.parquet")
    assert read_dataset("d.parquet") == Dataset(TEXTS, LABELS)
    with xlsxwriter.Workbook("d.xlsx") as book:
        book.add_worksheet("Empty")
        book.add_worksheet("Notes").write(0, 0, "Read me")
        sheet = book.add_worksheet("Reviews")
        for number, row in enumerate([["My reviews"], [], ["Text", "Label"], ["Good", 1], [2024, 0], ["Unrated"]]):
            sheet.write_row(number, 1, row)
    with pytest.warns(RobustembWarning, match="'Reviews', and not 'Notes'"):
        assert read_dataset("d.xlsx") == Dataset(["Good", "2024"], ["1", "0"], {"without a label": 1})


@pytest.mark.parametrize(
    "frame", [dict, pd.DataFrame, lambda columns: pd.DataFrame(columns).convert_dtypes(), pl.DataFrame, pl.LazyFrame]
)
def test_a_frame(frame):
    columns = {"id": [1, 2, 3, 4], "Review": ["a", "b", None, "d"], "label": ["x", "y", "x", None]}
    expected = Dataset(["a", "b"], ["x", "y"], {"without a text": 1, "without a label": 1})
    assert as_dataset(frame(columns), "train") == expected
    assert read_dataset(frame(columns), label_column="id").labels == ["1", "2", "4"]


@pytest.mark.filterwarnings("ignore:The model was trained on")
def test_fit_and_evaluate_take_frames(fit_task, task, caplog):
    data = task.data(40)
    columns, quick = {"Review": data.texts, "label": data.labels}, {"defense": "standard", "epochs": 1}
    expected = fit_task(data=data, **quick)
    clean = evaluate(expected, data, attacks="none", held_out=False)["clean"]
    caplog.clear()
    with caplog.at_level("INFO", "robustemb"):
        model = fit_task(data=pl.LazyFrame(columns), **quick)
        result = evaluate(model, pd.DataFrame(columns), attacks="none", held_out=False)
    assert (model.probabilities(data.texts) == expected.probabilities(data.texts)).all()
    assert result["clean"] == clean
    assert caplog.text.count("text from 'Review', label from 'label'") == 2
    assert caplog.text.count("40 rows in 2 classes ('down' 20, 'up' 20)") == 2


def test_a_hugging_face_data_set_gives_its_class_names():
    import datasets

    features = datasets.Features(text=datasets.Value("string"), label=datasets.ClassLabel(names=["neg", "pos"]))
    part = datasets.Dataset.from_dict({"text": ["a", "b", "c"], "label": [1, 0, -1]}, features)
    expected = Dataset(["a", "b"], ["pos", "neg"], {"without a label": 1})
    assert as_dataset(part.with_format("numpy"), "test") == as_dataset(part.to_iterable_dataset(), "test") == expected
    assert as_dataset(datasets.DatasetDict(train=part.select([0]), validation=part), "dev") == expected
    with pytest.raises(RobustembError, match="no split 'test'"):
        as_dataset(datasets.DatasetDict(train=part), "test")


@needs_shared
@pytest.mark.parametrize(
    ("name", "rows", "classes"),
    [
        ("imdb/test.csv.gz", 25_000, 2),
        ("ag_news/train.csv.gz", 28_203, 4),
        ("snli/dev.jsonl.gz", 9842, 3),
        ("sms_spam/all.tsv.gz", 5574, 2),
    ],
)
def test_real_data(name, rows, classes):
    data = read_dataset(SHARED / "data" / name)
    assert (len(data), len(set(data.labels))) == (rows, classes)
