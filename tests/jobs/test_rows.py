import csv
import io
import json
import os

import pytest

from nimkit import UsageError
from nimkit_jobs.batch.rows import Source

WITH_IDS = [("A", "Ada, 14 bolts"), ("B", 'Zoë; "two"\nnuts')]
NUMBERED = [(1, "Ada, 14 bolts"), (2, "Zoë; nuts")]


@pytest.fixture
def read(tmp_path):
    def read(name, text, **options):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return [(row.id, row.prompt) for row in Source(tmp_path / name, **options)]

    return read


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.csv", 'id,prompt\nA,"Ada, 14 bolts"\nB,"Zoë; ""two""\nnuts"\n'),
        ("a.CSV", '\ufeff"Prompt ";ID;note\r\n Ada, 14 bolts ;A;\r\n\r\n"Zoe\u0308; ""two""\r\nnuts";B\r\n;;\r\n'),
        ("a.csv", 'Orders, by prompt\n\nsep=,\nid, prompt,\nA, "Ada, 14 bolts",\n  \nB, "Zoë; ""two""\nnuts",'),
        ("a.tsv", 'id\tprompt\rA\tAda, 14 bolts\rB\t"Zoë; ""two""\rnuts"\r'),
        ("a.txt", 'id\tprompt\nA\tAda, 14 bolts\nB\t"Zoë; ""two""\nnuts"\n'),
        ("a.jsonl", '{"id": "A", "prompt": "Ada, 14 bolts"}\n\n{"Prompt": "Zoë; \\"two\\"\\nnuts", "ID": "B", "x": 1}'),
        ("a", '{"id": "A", "prompt": "Ada, 14 bolts"}\n{"prompt": "Zoë; \\"two\\"\\nnuts", "id": "B"}'),
    ],
)
def test_a_file_gives_the_same_rows_however_it_was_saved(read, name, text):
    assert read(name, text) == WITH_IDS


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.txt", "\ufeffAda, 14 bolts \r\n\r\nZoë; nuts"),
        ("a.jsonl", '"Ada, 14 bolts"\n{"prompt": "Zoë; nuts", "id": 2.0}'),
        ("a.json", '\n[\n  "Ada, 14 bolts",\n  {"prompt": "Zoë; nuts"}\n]\n'),
        ("a.csv", 'prompt\nAda, 14 bolts\n\n"Zoë; nuts"\n'),
        ("a.csv", "Text\nAda, 14 bolts\nZoë; nuts\n"),
        ("a.csv", 'sep=,\ntext,\n"Ada, 14 bolts",\nZoë; nuts,\n'),
    ],
)
def test_rows_without_ids_are_numbered(read, name, text):
    assert read(name, text) == NUMBERED


def test_columns_can_be_named(read):
    assert read("a.csv", "id;Ticket No;Body\n0;007;hi\n", prompt_column="body", id_column="ticket no") == [
        ("007", "hi")
    ]


def test_a_template_takes_columns_once_and_leaves_json_alone(read):
    template = '{Full name} wants {{ n }}, like {"a": {"b": 1}}'
    filled = [(1, '{n} wants 14, like {"a": {"b": 1}}')]
    assert read("a.csv", "full name,n\n{n},14\n", template=template) == filled
    assert read("a.jsonl", '{"full name": "{n}", "n": 14}', template=template) == filled
    assert read("a.txt", "bolts", template="Order: {prompt}") == [(1, "Order: bolts")]


def test_the_system_text_goes_before_a_rows_own(read):
    row = '{"messages": [{"role": "system", "content": "Own."}, {"role": "user", "content": "Hi"}]}\n"Hi"'
    user = {"role": "user", "content": "Hi"}
    assert read("a.jsonl", row, system="All.") == [
        (1, [{"role": "system", "content": "All.\n\nOwn."}, user]),
        (2, [{"role": "system", "content": "All."}, user]),
    ]


def test_a_cell_may_be_a_whole_document(read):
    assert read("a.csv", f"id,prompt\nA,{'x' * 300_000}") == [("A", "x" * 300_000)]


@pytest.mark.parametrize(
    ("name", "text", "options", "message"),
    [
        ("a.csv", "id,prompt\nA,Ada, 14 bolts\n", {}, "line 2, has more cells"),
        ("a.csv", 'id,prompt\nA,a\nB,"open\nC,c\n', {}, "line 3, is not valid CSV"),
        ("a.csv", "id,prompt\nA,a\nTotal\n", {}, "line 3: the row has no 'prompt'"),
        ("a.csv", "id,text\nA,a\n", {}, "it begins 'id,text'.*--prompt-column"),
        ("a.csv", "Orders\nid,text\nA,a\n", {}, "no header with 'prompt'"),
        ("a.csv", 'Weekly orders\n""\ntext\na\n', {}, "no header with 'prompt'"),
        ("a.csv", "Orders\n,\ntext\na\n", {}, "no header with 'prompt'"),
        ("a.csv", "Ada wants 14 bolts.\nBo wants nuts.\n", {}, "add a header"),
        ("a.csv", "Great service\nVery slow\n", {}, r"begins 'Great service' \(line 1\)"),
        ("a.csv", "Excellent\nThe staff were slow.\n", {}, "add a header"),
        ("a.csv", "review\nGreat service\nPrompt\nRude staff\n", {}, "line 3, may be the header or a row"),
        ("a.csv", "review\nGreat\n\nprompt\nRude\n", {}, "line 4, may be the header or a row"),
        ("a.csv", "no,text\n1,slow\n\n2,prompt\n3,rude\n", {}, "line 4, may be the header or a row"),
        ("a.csv", "Good!\nKind, prompt, cheap\nSlow, rude, dear\n", {}, "line 2, may be the header or a row"),
        ("a.csv", "review\nkind,prompt\nslow,rude\n", {}, "line 2, may be the header or a row"),
        ("a.txt", "Kind, prompt, cheap\nSlow, rude, dear\n", {}, "line 1, may be a header or a prompt"),
        ("a.txt", "Prompt\nRude staff\n", {}, "line 1, may be a header or a prompt"),
        ("a.csv", "id,prompt\nA,a\nid,prompt\nB,b\n", {}, "line 3, repeats the header"),
        ("a.tsv", 'id\tprompt\n1\t"Best\n2\tplain\n3\tnails 5"\n', {}, "line 2, opens a quote that ends on line 4"),
        ("a.csv", 'id,prompt\n1,a\n2,"Best\n3,say hi"\n', {}, "line 3, opens a quote"),
        ("a.csv", 'prompt;id;note\n"Best;1;\nplain;2;\nnails";3;x\n', {}, "line 2, opens a quote"),
        ("a.csv", 'prompt\n"Best bolts\nplain\nnails 5"\nlast\n', {}, "line 2, opens a quote"),
        ("a.csv", "a,Why?\n1,2\n", {"template": "{a} {How?}"}, r"no header with 'a' and 'how\?'"),
        ("a.csv", "a,Size: cm\n1,2\n", {"template": "{a} {Size:cm}"}, "Did you mean 'size: cm'"),
        ("a.jsonl", '{"a": 1}\n{"a": 2, "b?": 3}', {"template": "{a} {b?}"}, r"line 1: the row has no 'b\?'"),
        ("a.jsonl", '{"a": 1}', {"template": '{"a": 1}'}, "names no column of the file"),
        ("a.jsonl", '{"prompt": "a", "Prompt": "b"}', {}, "two keys named 'prompt'"),
        ("a.txt", "Привет, Ада".encode("cp1251"), {}, "--encoding"),
        ("a.txt", "注文は十四個です".encode("cp932"), {}, "--encoding"),
        ("a.txt", "Zoë\n".encode() + "Café\n".encode("cp1252"), {}, "--encoding"),
        ("a.txt", "Ada\n".encode("utf-16-le"), {}, "--encoding"),
        ("a.txt", "a", {"encoding": "klingon"}, "there is no encoding"),
        ("a.csv", "prompt,Prompt\na,b\n", {}, "two columns named 'prompt'"),
        ("a.csv", "name\nAda\n", {"template": "Hi {nmae}"}, "no header with 'nmae'"),
        ("a.csv", "name\nAda\n", {"template": "Hi"}, "names no column"),
        ("a.jsonl", '"a"\n{"text": "b"}', {}, "line 2: the row has no 'prompt', only 'text'"),
        ("a.jsonl", '{"prompt": "a"}', {"id_column": "key"}, "no 'key'"),
        ("a.jsonl", '{"prompt": 14}', {}, "line 1: the prompt must be"),
        ("a.jsonl", '{"messages": ["a"]}', {}, "line 1: the prompt must be"),
        ("a.jsonl", '{"prompt": "a", "messages": []}', {}, "both"),
        ("a.jsonl", '{"prompt": "a", "id": true}', {}, "id must be text or a whole number"),
    ],
)
def test_what_is_unclear_is_refused_with_its_cause(read, name, text, options, message):
    with pytest.raises(UsageError, match=message):
        read(name, text, **options)


@pytest.mark.parametrize("name", ["What now?", "Discount %", "$", "Ada's", "a:b", 'Size 5"', "Price {EUR}", "a, b"])
def test_a_template_fills_a_column_of_any_name(read, name):
    table = io.StringIO()
    csv.writer(table).writerows([["id", name], ["A", "it"]])
    for template in (f"<{{{name}}}>", f"<{{{{{name.upper()}}}}}>"):
        assert read("a.csv", table.getvalue(), template=template) == [("A", "<it>")]
        assert read("a.jsonl", json.dumps({"id": "A", name: "it"}), template=template) == [("A", "<it>")]


def test_a_template_fills_columns_inside_json_and_leaves_other_braces(read):
    template = '{"a": {a}, "b": {b?}} {yes|no} {} {'
    assert read("a.csv", "a,b?\n1,2\n", template=template) == [(1, '{"a": 1, "b": 2} {yes|no} {} {')]


@pytest.mark.parametrize("title", ["Orders\n\n", "Orders,\nMay,\n", "Orders of May 2024\n"])
def test_a_title_may_stand_above_a_wider_header(read, title):
    assert read("a.csv", f"{title}name,prompt\nAda,a\n") == [(1, "a")]


def test_naming_the_column_settles_what_the_header_is(read):
    assert read("a.csv", "Great service\nPrompt\n", prompt_column="great service") == [(1, "Prompt")]
    assert read("a.txt", "Prompt, kind\na, b\n", prompt_column="prompt") == [(1, "a")]


def test_a_header_may_go_over_two_lines(read):
    assert read("a.csv", 'prompt,"Long\nname"\na,b\n') == [(1, "a")]


def test_rows_of_punctuation_are_data(read):
    assert read("a.csv", "prompt\n;\n```\nsep=\n") == [(1, ";"), (2, "```"), (3, "sep=")]
    assert read("a.csv", "```csv\nid,prompt\nA,a\n```\n") == [("A", "a")]


@pytest.mark.parametrize("separator", ",;\t")
@pytest.mark.parametrize("header", [["id", "prompt"], ["prompt", "id", "note"], ["prompt"]])
def test_letters_that_a_csv_writer_saved_are_not_taken_for_stray_quotes(read, header, separator):
    letters = ["Dear Ada,\nThanks, Bo", "Hi,\n\nsend 1,000 bolts, please.\nBest,\nBo", 'Nails 5"\nCall 555 0100']
    table = io.StringIO()
    writer = csv.DictWriter(table, header, extrasaction="ignore", delimiter=separator)
    writer.writeheader()
    writer.writerows({"id": number, "prompt": letter} for number, letter in enumerate(letters))
    assert [prompt for _, prompt in read("a.csv", table.getvalue())] == letters


def test_a_cell_that_holds_a_table_can_be_trusted(read):
    assert read("a.csv", 'id,prompt\nA,"x,y\n1,2"\n', multiline=True) == [("A", "x,y\n1,2")]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252", "utf-16", "utf-32"])
@pytest.mark.parametrize("text", ["Café", "é", "£5", "€", "“Hi” – 5 €…", "¿Qué año?", "Größe ½", "l’été à Évry"])
def test_short_western_text_is_read_in_any_usual_encoding(read, text, encoding):
    assert read("a.txt", text.encode(encoding)) == [(1, text)]
    assert read("a.csv", f"id;prompt\r\nA;{text}\r\n".encode(encoding)) == [("A", text)]
    assert read("a.jsonl", f'"{text}"'.encode(encoding)) == [(1, text)]


@pytest.mark.parametrize(("encoding", "last"), [("utf-8", "é😀"), ("utf-16", "😀"), ("cp1252", "é")])
def test_the_encoding_is_found_wherever_its_first_sign_lies(read, encoding, last):
    for length in (2**15 - 2, 2**16 - 1, 2**16 - 4, 2**18):
        assert read("a.txt", ("x" * length + last).encode(encoding)) == [(1, "x" * length + last)]


def test_an_encoding_can_be_named(read):
    assert read("a.txt", "Zażółć".encode("cp1250"), encoding="cp1250") == [(1, "Zażółć")]


def test_a_pipe_is_read_whole():
    source, sink = os.pipe()
    os.write(sink, "id\tprompt\nA\tCafé\nB\tb\n".encode("utf-16"))
    os.close(sink)
    assert [(row.id, row.prompt) for row in Source(f"/dev/fd/{source}")] == [("A", "Café"), ("B", "b")]
    os.close(source)
