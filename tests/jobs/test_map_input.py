import pytest

from depute.errors import UsageError
from depute.jobs import map_input

TEMPLATE = "Move {service} to {owner team}."
PROMPTS = ["Move billing, EU to café.", "Move search to 007."]


def prompts(tmp_path, name, content, template=TEMPLATE, **layout):
    (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return [row.prompt for row in map_input.read(tmp_path / name, template, map_input.Layout(**layout))]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("plain.csv", 'service,owner team\n"billing, EU",café\nsearch,007\n'),
        ("excel.csv", '\ufeffservice,owner team\r\n"billing, EU",café\r\nsearch,007\r\n,\r\n'),
        ("unicode.txt", "service\towner team\r\nbilling, EU\tcafé\r\nsearch\t007\r\n".encode("utf-16")),
        ("semicolons.CSV", "Service;Owner Team\nbilling, EU;café\nsearch;007"),
        ("declared.csv", "sep=;\nservice;owner_team\nbilling, EU;café\nsearch;007"),
        ("tabs.txt", "service\towner team\nbilling, EU\tcafé\nsearch\t007"),
        ("titled.csv", 'Services, 2026,\n\n service , owner team,\n"billing, EU", café,\n\nsearch,007,\n'),
        (
            "lines.jsonl",
            '{"service": "billing, EU", "owner team": "café"}\n\n{"Service": "search", "owner_team": "007"}\n',
        ),
        (
            "array.json",
            '[{"service": "billing, EU", "owner team": "café"},\n{"service": "search", "owner team": "007"}]',
        ),
    ],
)
def test_the_same_table_gives_the_same_prompts_however_it_was_saved(tmp_path, name, content):
    assert prompts(tmp_path, name, content) == PROMPTS


def test_a_text_file_has_one_item_a_line(tmp_path):
    assert prompts(tmp_path, "a.txt", "\ufeffone, two\r\n\r\n three\r\n", "Do {line}") == ["Do one, two", "Do three"]


def test_a_whole_row_can_be_given_without_naming_its_columns(tmp_path):
    assert prompts(tmp_path, "a.csv", "Title;\na;b\n1;2,5\n", "{row}") == ['{"a": "1", "b": "2,5"}']


def test_braces_in_the_template_and_in_cells_stay_text(tmp_path):
    template = '{a} as {"ok": true} and {{a}}'
    assert prompts(tmp_path, "a.csv", "a,b\n{b},x\n", template) == ['{b} as {"ok": true} and {a}']


@pytest.mark.parametrize(
    ("name", "content", "template", "message"),
    [
        ("a.csv", "name,team\nx,y\n", "{service}", "no header with the columns service"),
        ("a.csv", "a,b\n1,2\n1,2,3\n", "{a}", "a.csv:3: this row has more cells"),
        ("a.csv", 'a,b\n"1,2\n3,4\n', "{a}", "a quote is out of place"),
        ("a.csv", "a,A\n1,2\n", "{a}", 'two columns are called "a"'),
        ("a.csv", "a,b\n", "{a}", "has 0 rows"),
        ("a.csv", "a\n1\n".encode("utf-16-le"), "{a}", "not UTF-8"),
        ("a.xlsx", "PK", "{a}", "Export its sheet as CSV"),
        ("a.jsonl", '{"a": 1}\n{"a": \n', "{a}", "a.jsonl:2: this is not JSON"),
        ("a.jsonl", '{"a": 1}\n{"b": 2}\n', "{a}", 'a.jsonl:2: this row has no "a"'),
        ("a.txt", "x\n", "No placeholder", "no placeholder"),
    ],
)
def test_what_cannot_be_read_with_certainty_is_refused_with_its_cause(tmp_path, name, content, template, message):
    with pytest.raises(UsageError) as raised:
        prompts(tmp_path, name, content, template)
    assert message in str(raised.value)


def test_any_column_can_be_named_and_nested_json_in_the_template_is_kept(tmp_path):
    template = '{2026} {Done?} {Cost (€)} as {"a": {"b": 1}}'
    assert prompts(tmp_path, "a.csv", "2026,Done?,Cost (€)\n1,2,3\n", template) == ['1 2 3 as {"a": {"b": 1}}']


@pytest.mark.parametrize(
    ("name", "content", "template", "message"),
    [
        ("a.csv", "Details,,Values,\n1,b,c,d\n1,2,3,4\n", "{row}", "a.csv:2: column 2 has no name"),
        ("a.csv", "a,b,c\n,,kg\n1,2,3\n", "Do {a} {b}", "a.csv:2: this row has nothing in"),
        ("a.csv", "```\na,b\n1,2\n```\n", "{a}", "a.csv:4: this line has one cell"),
        ("a.csv", "a,b\n1,2\n", 'Say {"ok": true}', "no placeholder"),
        ("a.csv", "", "{row}", "has 0 rows"),
        ("a.jsonl", '{"a": "\\ud83d"}', "{a}", "a.jsonl:1: this is not JSON"),
        pytest.param("a.jsonl", "[" * 100_000, "{row}", "a.jsonl:1: this is not JSON", id="deep"),
        pytest.param("a.jsonl", "9" * 5000, "{row}", "a.jsonl:1: this is not JSON", id="long"),
    ],
)
def test_a_row_that_would_be_a_wrong_or_empty_job_is_refused(tmp_path, name, content, template, message):
    with pytest.raises(UsageError, match=message):
        prompts(tmp_path, name, content, template)


def test_an_array_is_read_whatever_the_file_is_called_and_so_are_lines_of_arrays(tmp_path):
    assert prompts(tmp_path, "a.jsonl", '[\n{"a": "1"},\n{"a": "2"}\n]', "{a}") == ["1", "2"]
    assert prompts(tmp_path, "a.jsonl", "[1, 2]\n[3]\n", "{row}") == ["[1, 2]", "[3]"]


@pytest.mark.parametrize(
    ("content", "flag", "layout", "rows"),
    [
        ("billing\nsearch\n", "--no-header", {"has_header": False}, ["billing", "search"]),
        ('"a, b"\nc; d\n', "--header", {"has_header": False}, ["a, b", "c; d"]),
        ("Address\nA St, Leeds\nB St, York\n", "one column", {"has_header": True}, ["A St, Leeds", "B St, York"]),
        ("a;b\nc;d\n", "--header", {"has_header": True}, ['{"a": "c", "b": "d"}']),
        ("name\nbilling\n", "--header", {"has_header": True}, ["billing"]),
        (
            "task\nFix a; then b\nFix c; then d\n",
            "one column",
            {"has_header": True},
            ["Fix a; then b", "Fix c; then d"],
        ),
        (
            "a,1\nb,2\n",
            "--no-header",
            {"has_header": False, "separator": ","},
            ['{"1": "a", "2": "1"}', '{"1": "b", "2": "2"}'],
        ),
    ],
)
def test_a_table_that_nothing_confirms_is_refused_with_the_flag_that_settles_it(tmp_path, content, flag, layout, rows):
    with pytest.raises(UsageError, match=flag):
        prompts(tmp_path, "a.csv", content, "{row}")
    assert prompts(tmp_path, "a.csv", content, "{row}", **layout) == rows
