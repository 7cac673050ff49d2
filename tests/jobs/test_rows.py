import pytest

from nimkit import UsageError
from nimkit_jobs.batch.rows import Source

WITH_IDS = [("A", "Ada, 14 bolts"), ("B", 'Zoë; "two"\nnuts')]
NUMBERED = [(1, "Ada, 14 bolts"), (2, "Zoë; nuts")]


@pytest.fixture
def read(tmp_path):
    def read(name, text, **options):
        (tmp_path / name).write_bytes(text.encode())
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
