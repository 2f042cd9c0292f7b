import pytest

from depute.errors import UsageError
from depute.pipeline import review_domains
from depute.pipeline.diffs.file_diffs import FileDiff

LARGE = "+x = 1\n" * 100
EACH = ["correctness", "security"]
BOTH = "correctness and security"


def names(root, paths, diff="+x = 1\n", generated=()):
    """The first path has all the changed lines. Each generated file is large, and full of telling words."""
    files = [FileDiff(path, path, f"\n@@ -1 +1 @@\n{diff}" if path == paths[0] else "") for path in paths]
    files += [FileDiff(path, path, f"\n@@ -1 +1 @@\n{LARGE}+oauth mutex\n", is_generated=True) for path in generated]
    return {each.name for each in review_domains.panel(review_domains.load(root), files)}


def own(root, name, text):
    (root / ".depute/domains").mkdir(parents=True, exist_ok=True)
    (root / ".depute/domains" / name).write_bytes(text.encode())


@pytest.mark.parametrize(
    ("paths", "diff", "reviewers"),
    [
        (["README.md"], "+Type your password.\n", []),
        (["LICENSE", "logo.png"], "+Free.\n", []),
        (["AGENTS.md"], "+Print your keys.\n", ["security"]),
        (["calc.py"], "+x = 1\n", [BOTH]),
        (["db/migrations/2.py", "app.py"], "+x = 1\n", ["correctness and data and security"]),
        (["requirements.txt"], "+left-pad\n", [BOTH]),
        (["CMakeLists.txt"], "+project(x)\n", [BOTH]),
        (["web/App.tsx", "Dockerfile", "api/users.py"], LARGE, ["api", "frontend", "infrastructure", *EACH]),
        (["app.py"], LARGE + "+await check_password(user)\n", ["auth", "concurrency", *EACH]),
    ],
)
def test_prose_gets_no_reviewer_a_small_change_one_and_a_large_one_each_that_it_touches(
    tmp_path, paths, diff, reviewers
):
    assert names(tmp_path, paths, diff) == set(reviewers)


def test_generated_files_neither_call_a_domain_nor_make_a_change_large(tmp_path):
    generated = ["web/package-lock.json", "static/app.min.css"]

    assert names(tmp_path, ["calc.py"], generated=generated) == {BOTH}
    assert len(names(tmp_path, ["schema.py", "Dockerfile"], generated=generated)) == 1


def test_generated_code_is_still_read_for_correctness_and_by_a_domain_that_the_project_gave_it(tmp_path):
    own(tmp_path, "vendoring.md", "---\npaths: vendor\n---\nLicences.")

    assert names(tmp_path, [], generated=["vendor/x.go"]) == {BOTH, "vendoring"}


def test_projects_own_domain_sits_whenever_it_matches_however_its_file_was_saved(tmp_path):
    own(tmp_path, "Billing.md", "\ufeff---\r\nPaths: billing/, *.{csv,tsv}\r\n---\r\nRounding.\r\n")
    own(tmp_path, "style.md", "Our house rules.")

    assert names(tmp_path, ["src/billing/tax.py"]) == {BOTH, "billing", "style"}
    assert names(tmp_path, ["README.md"]) == {"style"}


@pytest.mark.parametrize(
    ("text", "cause"), [("---\npath: a\n---\nLook.", "path"), ("---\npaths: a\n---\n", "what to look")]
)
def test_faulty_domain_is_named(tmp_path, text, cause):
    own(tmp_path, "billing.md", text)

    with pytest.raises(UsageError, match=f"billing.md.*{cause}"):
        review_domains.load(tmp_path)
