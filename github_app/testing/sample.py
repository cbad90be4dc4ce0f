"""The demo's repository, issue and review, and the script that its model follows."""

from github_app.testing.model import ModelRequest, Reply, call, calls, is_review, say, verdicts

FILES = {
    "README.md": "# slugs\n\nTurns titles into URL slugs.\n",
    "Makefile": "test:\n\tpython3 -m unittest\n",
    "slugs.py": '''\
import re


def slugify(title):
    """A lower-case slug, with a hyphen between words."""
    return re.sub(r"[^a-z0-9]+", "-", title.lower())
''',
    "test_slugs.py": """\
import unittest

from slugs import slugify


class SlugifyTest(unittest.TestCase):
    def test_joins_words(self):
        self.assertEqual(slugify("Hello World"), "hello-world")
""",
}
ISSUE_TITLE = "Slugs start or end with a hyphen"
ISSUE_BODY = '`slugify("(Draft) Hello!")` gives `-draft-hello-`. It should give `draft-hello`.'
REVIEW_BODY = "The fix looks right. One small thing."
REVIEW_COMMENTS = [{"path": "slugs.py", "line": 5, "body": "Say in the docstring what is trimmed."}]

_NEW_TEST = """"hello-world")

    def test_trims_hyphens(self):
        self.assertEqual(slugify("(Draft) Hello!"), "draft-hello")
"""
_SUMMARY = (
    "`slugify` turned leading and trailing punctuation into hyphens. It now strips them from both "
    "ends, and a new test covers the case from the issue."
)


def _edit(path: str, old: str, new: str) -> Reply:
    return call("Edit", file_path=path, old_string=old, new_string=new)


# The replies to each prompt, in order. The first fix is half of one, and claims success.
_CONVERSATION = [
    [
        calls(call("Read", file_path="slugs.py"), call("Read", file_path="test_slugs.py")),
        say("Punctuation at either end becomes a hyphen. Strip those in slugs.py, and add a test."),
    ],
    [
        calls(
            _edit("slugs.py", "title.lower())", 'title.lower()).rstrip("-")'),
            _edit("test_slugs.py", '"hello-world")\n', _NEW_TEST),
        ),
        say("Done. All tests pass."),
    ],
    [_edit("slugs.py", ".rstrip(", ".strip("), call("Bash", command="make test"), say(_SUMMARY)],
    [
        _edit("slugs.py", "between words.", "between words and none at either end."),
        say(f"{_SUMMARY} The docstring says so too."),
    ],
]


def script(request: ModelRequest) -> Reply:
    if is_review(request):
        return verdicts(request, "slugs.py:6 strips both ends; test_trims_hyphens covers it.")
    replies = sum(message["role"] == "assistant" for message in request.body["messages"])
    return [reply for stage in _CONVERSATION for reply in stage][replies]
