import io

import pytest
from django.core.management import CommandError, call_command

from apps.catalog import versions
from apps.catalog.builtin import STARTER
from apps.catalog.exporting import export_catalog
from apps.catalog.importing import import_catalog
from apps.catalog.models import Category, Template, Version
from apps.catalog.publishing import publish_draft
from notifier.errors import Invalid

pytestmark = pytest.mark.usefixtures("starter")


def catalog(body="Hi", declared="", key="hello"):
    return f"""
        [templates.{key}]
        category = "social"
        {declared}
        content.en.sms.body = "{body}"
    """


def live_body():
    return versions.live(["hello"])["hello"].content["en"]["sms"]["body"]


def edit(body, *, publish):
    Template.objects.filter(key="hello").update(content={"en": {"sms": {"body": body}}})
    if publish:
        publish_draft(Template.objects.get(key="hello"), by="staff")


def test_a_change_makes_a_version_and_leaves_the_old_one():
    import_catalog(catalog("One"))
    first = Template.objects.get(key="hello").live_id
    assert import_catalog(catalog("One")).published == []
    assert import_catalog(catalog("Two")).published == ["templates.hello"]
    assert (live_body(), versions.live(["hello"])["hello"].number) == ("Two", 2)
    assert versions.load([first])[first].content["en"]["sms"]["body"] == "One"


def test_an_export_imports_as_it_was():
    import_catalog("""
        categories.news = { kind = "marketing", defaults = { push = false } }
        layouts.bare.mjml = "<mjml><mj-body><mj-raw>{{ content }}</mj-raw></mj-body></mjml>"
        [templates."a.b"]
        category = "news"
        events = ["c"]
        params.at = { example = { when = 2027-07-09, rows = [1.5, "x"] }, required = false }
        content.en.email = { subject = "S", body = "B \\\\ é\\n\\"\\"\\"", layout = "bare", from = "A <a@example.com>" }
        content.en.push = { body = "B", data = { id = 7 } }
    """)
    exported = export_catalog()
    assert import_catalog(exported).published == []
    Template.objects.update(live=None)
    Version.objects.all().delete()
    Template.objects.all().delete()
    Category.objects.filter(key="news").delete()
    import_catalog(exported)
    assert export_catalog() == exported
    assert Category.objects.get(key="news").defaults == {"email": True, "sms": False, "push": False, "in_app": True}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (catalog("Hi\\n{{ nme }}"), r"templates\.hello\.content\.en\.sms\.body: Line 2: “nme” is not declared"),
        (catalog("{{ recipient.email }}"), "has no “email”"),
        (catalog("{% if %}"), r"sms\.body: Line 1: Expected an expression"),
        (catalog("{{ 1 | shout }}"), "no filter named “shout”"),
        (catalog("{{ a | date }}", "params.a.example = 'soon'"), "ISO 8601"),
        (
            catalog("{{ a }}", "params.a = { example = 1, required = false }"),
            "empty. This happens without the optional",
        ),
        (catalog("{{ digest.count }}"), "“digest” is not declared"),
        (catalog("\\u0000"), "NUL"),
        (catalog(declared="priority = 'critical'"), "priority: Only a template in a transactional"),
        (catalog(declared="pause = 5"), "pause: Unknown field"),
        (catalog(declared="channels = ['push']"), r"content\.en\.push: The template uses this channel"),
        (catalog(declared="content.pt_br.sms.body = 'a'"), "pt-BR"),
        (catalog(declared="events = ['promotion']"), "already belongs to the template promotion"),
        (catalog(declared="params.recipient.example = 1"), "choose another"),
        (catalog(declared="content.en.email = { subject = 'S', body = 'B', layout = 'x' }"), "No published layout"),
        (catalog(declared="content.en.email = { subject = 'S', mjml = '<mjml>' }"), "MJML is not valid"),
        (catalog(declared="content.en.email = { subject = 'S', body = 'B', from = 'me' }"), r"email\.from: "),
        (catalog().replace("social", "nope"), "No category is named “nope”"),
        ("[layouts.x]\nhtml = '<p>'", r"layouts\.x\.html: A layout must print"),
        ("[categories.marketing]\nkind = 'transactional'", "keeps its kind"),
        ("[templates", r"not valid TOML.*end of document"),
        pytest.param("[x]\nn = " + "9" * 5000, "not valid TOML.*digits", id="a huge number"),
    ],
)
def test_a_fault_is_named_and_nothing_is_imported(text, message):
    with pytest.raises(Invalid, match=message):
        import_catalog(catalog(key="fine") + text)
    assert not Template.objects.filter(key__in=["fine", "hello"])


@pytest.mark.parametrize("publish", [True, False])
def test_staffs_edits_are_overwritten_only_by_force(publish):
    import_catalog(catalog("One"))
    edit("Theirs", publish=publish)
    assert import_catalog(catalog("One", "ttl = 60")).kept == ["templates.hello"]
    assert (live_body(), versions.live(["hello"])["hello"].ttl) == ("Theirs" if publish else "One", 60)
    with pytest.raises(Invalid, match="Staff have edited"):
        import_catalog(catalog("Two"))
    assert Template.objects.get(key="hello").content["en"]["sms"]["body"] == "Theirs"
    import_catalog(catalog("Two"), force=True)
    assert live_body() == "Two"


def test_a_file_that_has_taken_in_staffs_edit_can_change_it_again():
    import_catalog(catalog("One"))
    edit("Theirs", publish=True)
    import_catalog(export_catalog())
    import_catalog(catalog("Two"))
    assert live_body() == "Two"


def test_a_param_becomes_required_only_by_force():
    import_catalog(catalog())
    import_catalog(catalog(declared="params.a = { example = 1, required = false }"))
    with pytest.raises(Invalid, match=r"templates\.hello\.params\.a: Callers"):
        import_catalog(catalog(declared="params.a.example = 1"))
    import_catalog(catalog(declared="params.a.example = 1"), force=True)
    assert versions.live(["hello"])["hello"].required_params == ("a",)


def test_an_event_name_can_move_to_another_template():
    import_catalog(catalog(declared="events = ['greeted']"))
    import_catalog(catalog(declared="events = ['greeted']", key="other") + catalog())
    assert versions.live(["greeted"])["greeted"].names == ("other", "greeted")


def test_a_changed_layout_republishes_only_its_templates():
    import_catalog(catalog())
    report = import_catalog("layouts.default.html = '<main>{{ content }}</main>'")
    with_email = ("login_code", "order_shipped", "overflow_summary", "promotion")
    assert report.published == ["layouts.default", *(f"templates.{key}" for key in with_email)]


def test_the_command_reads_a_file_saved_on_windows(tmp_path):
    file, output = tmp_path / "catalog.toml", io.StringIO()
    file.write_text(STARTER.read_text("utf-8"), "utf-8-sig", newline="\r\n")
    call_command("catalog", "import", str(file), stdout=output)
    call_command("catalog", "export", stdout=output)
    assert output.getvalue() == "Nothing has changed.\n" + export_catalog()


@pytest.mark.parametrize(
    ("data", "message"), [(None, "Cannot read"), (b"\xff\xfe", "not UTF-8"), (b"a=1", "a: Unknown")]
)
def test_the_command_explains_a_file_it_cannot_use(tmp_path, data, message):
    if data:
        (tmp_path / "file").write_bytes(data)
    with pytest.raises(CommandError, match=message):
        call_command("catalog", "import", str(tmp_path / "file"))
