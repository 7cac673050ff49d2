from nimkit.reply import decode
from nimkit.reply.json_lines import json_lines


def test_lines_keep_their_numbers_and_offsets():
    data = b'\xef\xbb\xbf{"a":"\xc3\xa9"}\r\n\n  \nnull\nnot json\n\xef\xbb\xbf[1]\n{"a":"\xc3'
    lines = list(json_lines(data.splitlines(keepends=True)))
    assert [(line.number, line.value, bool(line.fault), line.is_cut) for line in lines] == [
        (1, {"a": "é"}, False, False),
        (4, None, False, False),
        (5, None, True, False),
        (6, [1], False, False),
        (7, None, True, True),
    ]
    assert all(data[line.offset :].removeprefix(b"\xef\xbb\xbf").startswith(line.raw) for line in lines)


def test_a_stricter_decoder_gives_its_own_fault():
    (line,) = json_lines([b'{"a": 1, "a": 2}\n'], decode)
    assert line.fault == "the key 'a' is repeated with different values"
