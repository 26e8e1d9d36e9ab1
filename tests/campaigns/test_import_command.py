import csv
import io
import re
import zipfile
from datetime import date, datetime

import openpyxl
import pytest
from django.core.management import CommandError, call_command
from hypothesis import given, settings
from hypothesis import strategies as st

import notifier
from apps.campaigns.imports import checking, workbooks
from apps.recipients.models import Block, Recipient, Subscriber
from tests.pipeline import results

CLEAN = """\
user_id,name,email,phone,timezone,plan
1,Zoë,zoe@example.com,+13035550101,Europe/Lisbon,pro
2,"Lee, Bo",bo@example.com,,,
"""
PEOPLE = [
    ("1", "Zoë", "zoe@example.com", "+13035550101", "Europe/Lisbon", {"plan": "pro"}),
    ("2", "Lee, Bo", "bo@example.com", "", "", {}),
]
ROWS = list(csv.reader(io.StringIO(CLEAN)))


def people():
    return list(Recipient.objects.order_by("pk").values_list("pk", "name", "email", "phone", "timezone", "attributes"))


def saved(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(rows)
    return text.getvalue()


def workbook(formats=(), **sheets):
    book, file = openpyxl.Workbook(), io.BytesIO()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
        for cell, shown_as in formats:
            sheet[cell].number_format = shown_as
    book.save(file)
    return file.getvalue()


def with_sheet_changed(data, change):
    file = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(data)) as old, zipfile.ZipFile(file, "w") as new:
        for name in old.namelist():
            new.writestr(name, change(old.read(name)) if "sheet1" in name else old.read(name))
    return file.getvalue()


@pytest.fixture
def run(db, tmp_path, monkeypatch):
    """Imports text or bytes, a few rows to a batch, and returns what was printed."""
    monkeypatch.setattr(checking, "BATCH_ROWS", 2)

    def call(content, *options):
        file, output = tmp_path / "list", io.StringIO()
        file.write_bytes(content.encode() if isinstance(content, str) else content)
        call_command("recipients", "import", str(file), *options, stdout=output, stderr=output)
        return output.getvalue()

    return call


SAME = {
    "clean": CLEAN,
    "semicolons": saved(ROWS, delimiter=";"),
    "sep line": "sep=;\r\n" + saved(ROWS, delimiter=";"),
    "bom and crlf": "\ufeff" + saved(ROWS, quoting=csv.QUOTE_ALL),
    "cr": CLEAN.replace("\n", "\r"),
    "no last newline": CLEAN.strip(),
    "unicode text": saved(ROWS, delimiter="\t").encode("utf-16"),
    "title": 'Customers, "July\nSorted by,User ID\n\n' + CLEAN,
    "empty rows": CLEAN.replace("\n", "\n\n, ,,\n"),
    "padded": "\n".join(" , ".join(f' "{cell}\u00a0" ' for cell in row) for row in ROWS),
    "headers": CLEAN.replace("user_id,name,email,phone,timezone", "User ID,NAME,E-mail,Phone number,Time zone"),
    "short rows": CLEAN.replace(",,,", ""),
    "unnamed columns": saved([[n or "", *row, "", ""] for n, row in enumerate(ROWS)]),
    "kept as text": CLEAN.replace("+1", "'+1").replace("\n1,", '\n="1",'),
    "xlsx": workbook(Notes=[["Read me"]], List=[["Customers"], [], ROWS[0], [1, *ROWS[1][1:]], [2.0, *ROWS[2][1:]]]),
    "xlsx understating its size": with_sheet_changed(workbook(List=ROWS), lambda xml: xml.replace(b"A1:F3", b"A1:A1")),
}


@pytest.mark.parametrize("form", SAME)
def test_a_file_as_people_save_it_gives_the_same_people(run, form):
    assert run(SAME[form]).endswith("Imported 2 people (2 new, 0 already known).\n")
    assert people() == PEOPLE


def test_any_text_survives_any_delimiter(run):
    cells = st.text(',;\t|"\n aé', min_size=1, max_size=8).map(lambda text: f"<{text}>")

    @settings(max_examples=40)
    @given(st.lists(cells, min_size=3, max_size=3), st.sampled_from(",;\t|"), st.sampled_from(["\n", "\r\n"]))
    def survives(notes, delimiter, newline):
        run(saved([["note", "user_id"], *zip(notes, "abc", strict=True)], delimiter=delimiter, lineterminator=newline))
        assert [person[-1]["note"] for person in people()] == notes

    survives()


def test_a_bad_row_is_reported_by_line_and_the_rest_imported(run):
    output = run('\ufeffuser_id,email,note\r\na,a@example.com,"two\r\nlines"\r\n\r\nb,nope\r\nc,c@example.com\r\n')
    assert "Line 5: email: An email address must have an @-sign." in output
    assert "leaving out 1 bad row." in output
    assert [(person[0], person[-1]) for person in people()] == [("a", {"note": "two\nlines"}), ("c", {})]


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("3,,,1.20256E+10", "phone: .*spreadsheet rounded"),
        ("3,,,13035550101", "phone: .*drops a leading +"),
        ("1.23457E+17,Al", "user_id: .*spreadsheet rounded"),
        ("3.0,Al", "user_id: .*decimal"),
        (",Al", "user_id: Is empty"),
        ("3,A\x00l", "name: Contains a NUL"),
        ("3,,,,,p\x00", "plan: Contains a NUL"),
        ("3,#N/A", "name: .*error #N/A"),
        ("3,Lee, Al,al@example.com,,,pro", "Has more cells"),
        ("Total,,,,,2", "user_id: .*row of totals"),
        ("-----", "user_id: .*a note"),
        ("3;Al;al@example.com", "user_id: .*another delimiter"),
        ("Exported in July,,,,,", "user_id: .*a note"),
    ],
)
def test_a_doubtful_row_is_named_and_not_guessed(run, row, cause):
    assert re.search(f"Line 4: {cause}", run(CLEAN + row))
    assert people() == PEOPLE


MANY = CLEAN + "".join(f"u{n},Name {n}\n" for n in range(1500))
REFUSED = {
    "Line 1: the header repeats a name, as “email” in column 3 and “E-mail” in": CLEAN.replace("plan", "E-mail"),
    "Line 4: the header is repeated": CLEAN + "\ufeff" + CLEAN,
    "Line 4: a quote": CLEAN + '3,"Al',
    "Line 5: a quote": CLEAN + '3,Al\n4,"Cy\n5,"Di"\n',
    "Line 6: a quote": CLEAN + '\n\n3,"Al\n' + "4,Cy\n" * 50_000,
    "Line 4 has 131,072 characters or more": CLEAN + "x" * 200_000,
    "not UTF-8 text, from line 1,504": MANY.encode() + "3,René\n".encode("cp1252"),
    "header with a user_id column": "email\na@example.com\n",
    "no rows below": "user_id\n\n",
    "is empty": "",
    "Every row is bad": "user_id,email\n1,nope\n",
    "old .xls": b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1",
    "damaged": workbook(List=ROWS)[:-100],
    "is not an XLSX": with_sheet_changed(workbook(List=ROWS), lambda xml: xml.replace(b"</sheetData>", b"")),
    "Several sheets have a user_id column: “A”, “B”": workbook(A=ROWS, B=ROWS),
}


@pytest.mark.parametrize("cause", REFUSED)
def test_a_file_is_refused_whole_with_the_cause(run, monkeypatch, cause):
    monkeypatch.setattr(checking, "BATCH_ROWS", 500)
    with pytest.raises(CommandError, match=f"Nothing was imported.*{cause}"):
        run(REFUSED[cause])
    assert people() == []


def test_a_workbook_that_unpacks_past_the_limit_is_refused(run, monkeypatch):
    monkeypatch.setattr(workbooks, "MAX_UNPACKED_BYTES", 1000)
    with pytest.raises(CommandError, match="unpacks to more"):
        run(workbook(List=ROWS))


def test_options_settle_what_is_ambiguous(run):
    run(CLEAN.encode("cp1252"), "--encoding", "windows-1252")
    run(workbook(A=[["user_id"], ["other"]], B=ROWS), "--sheet", "B")
    assert people() == PEOPLE
    for option, cause in {"--encoding=hex": "no encoding named", "--topic=a/b": "no slash"}.items():
        with pytest.raises(CommandError, match=cause):
            run(CLEAN, option)


def test_a_workbook_s_numbers_and_dates_become_the_text_that_they_show(run):
    rows = [
        ["user_id", "phone", "joined", "seen", "share", "vip", 2027],
        [42, 13035550101, date(2027, 1, 31), datetime.fromisoformat("2027-01-31T09:30"), 0.1 + 0.2, True, 0],
        [1234567890123456789],
        [date(2027, 1, 2)],
    ]
    output = run(workbook([("A2", "00000"), ("B2", r"\+0")], List=rows))
    attributes = {"joined": "2027-01-31", "seen": "2027-01-31T09:30:00", "share": "0.3", "vip": "true", "2027": "0"}
    assert people() == [("00042", "", "", "+13035550101", "", attributes)]
    assert re.search(r"Line 3: user_id: .*rounded.*\nLine 4: user_id: .*a date", output)


def test_an_empty_cell_keeps_what_is_stored_and_a_later_row_wins(run):
    notifier.set_recipient("1", name="Ana", email="ana@example.com", attributes={"plan": "pro", "age": 30})
    output = run("user_id,name,email,plan\n1,Anna, ,\n2,Bo,,free\n2,Bob,,\n1,Annie,,\n", "--topic", "news")
    assert people() == [
        ("1", "Annie", "ana@example.com", "", "", {"plan": "pro", "age": 30}),
        ("2", "Bob", "", "", "", {"plan": "free"}),
    ]
    assert "repeat a user_id: 2 (the first is line 4, after line 3)" in output
    assert "Imported 2 people (1 new, 1 already known)" in output
    assert sorted(Subscriber.objects.values_list("topic", "recipient")) == [("news", "1"), ("news", "2")]


def test_dates_and_numbers_in_a_local_form_stay_text_and_are_pointed_out(run):
    output = run("user_id;born;spend;joined\n1;;5;2027-01-31\n2;01/02/1999;1.234,5;\n3;02/02/1999;;\n")
    assert re.findall("“(.*)” has values such as (.*), which", output) == [
        ("born", "01/02/1999 on line 3"),
        ("spend", "1.234,5 on line 3"),
    ]
    assert people()[1][-1] == {"born": "01/02/1999", "spend": "1.234,5"}


def test_a_dry_run_shows_the_rows_and_writes_nothing(run):
    output = run(CLEAN.replace("Zoë", "Zo\x1b[2J"), "--dry-run", "--topic", "news")
    assert "timezone, attribute “plan”\nLine 2: 1 | Zo\\x1b[2J | zoe@example.com" in output
    assert people() == list(Subscriber.objects.all()) == []


def test_importing_again_never_restores_consent(pipeline, run):
    run(CLEAN)
    notifier.set_preferences("1", categories={"marketing": {"email": False}})
    Block.objects.create(address_key="bo@example.com", reason="complained")
    run(CLEAN.replace("plan", "preferences"), "--topic", "news")
    sent = [notifier.notify("offer", user_id, channels=["email"]) for user_id in "12"]
    pipeline.plan()
    assert [results(one)[0][1:] for one in sent] == [("suppressed", "opted_out"), ("suppressed", "address_blocked")]
