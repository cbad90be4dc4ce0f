import pytest

from tests.app.reporting import pull_with, states

AUTOMATIC = {"on": "pull_request", "mutates_checkout": "false"}
GATE = "- {id: gate, approval: {message: Go on.}}\n- {id: say, depends_on: [gate], bash: echo Hi.}"


def ours(app, comments):
    return [comment for comment in comments if comment.user == app.github.bot_login]


def test_many_pushes_share_one_comment_despite_150_others_a_copy_and_a_deletion(app):
    pull = pull_with(app, "- {id: tests, bash: 'false', check: true}", **AUTOMATIC)
    app.settle()
    [first] = ours(app, pull.comments)
    copy = pull.comment(first.body, user="stranger")
    for number in range(150):
        pull.comment(f"Remark {number}", user="stranger")

    for number in range(3):
        pull.push({"change.txt": f"push {number}"})
    app.settle()
    assert ours(app, pull.comments) == [first] and pull.head_sha in first.body

    pull.delete_comment(first)
    for number in range(2):
        pull.push({"change.txt": f"later {number}"})
        app.settle()

    [second] = ours(app, pull.comments)
    assert pull.head_sha in second.body and "failed" in second.body and copy.edits == []


def test_a_merge_queue_run_posts_no_comment(app):
    pull = pull_with(app, "- {id: tests, bash: 'true', check: true}", **AUTOMATIC)
    app.settle()
    before = app.replies(pull)

    commit = pull.enqueue()
    app.settle()

    assert states(app, commit) == {"archon / flow": "success", "tests": "success"}
    assert app.replies(pull) == before


@pytest.mark.parametrize("leaves", [False, True])
def test_an_automatic_run_mentions_only_someone_who_can_answer(app, leaves):
    second = "- {id: again, depends_on: [say], approval: {message: Sure?}}"
    app.with_flow(f"{GATE}\n{second}", **AUTOMATIC)
    app.repo.grant("ada", "write")
    app.repo.commit({"change.txt": "1\n"}, branch="change", user="ada")
    pull = app.repo.open_pull("change", "A change", user="ada")
    app.settle()
    app.repo.grant("ada", "read" if leaves else "write")

    app.say("/archon approve", pull)

    assert "Sure?" in app.replies(pull)[-1] and ("@ada" in app.replies(pull)[-1]) != leaves


def test_a_run_from_an_inline_thread_asks_and_answers_there_once(app):
    pull = pull_with(app, GATE)
    app.github.fail("POST", "/replies$", after_write=True)
    question = pull.review_comment("change.txt", 1, "/archon flow")
    app.settle()

    pull.reply(question, "/archon approve")
    app.settle()

    asked, answered = ours(app, pull.review_comments)
    assert asked.in_reply_to == answered.in_reply_to == question.id
    assert "Go on." in asked.body and "Hi." in answered.body
    assert len(app.replies(pull)) == 1


def test_a_graphs_labels_stay_text_and_a_large_graph_is_left_out(app):
    app.with_flow("- {id: _end_, bash: 'true'}")
    app.say("/archon flow")
    assert 'n0("#95;end#95;"):::completed' in app.status_comment

    many = "\n".join(f"  - {{id: n{number}, bash: 'true'}}" for number in range(31))
    app.repo.commit({".archon/workflows/big.yaml": f"name: big\ndescription: Big.\nnodes:\n{many}"})
    app.say("/archon big")

    assert "`n30`" in app.replies()[-1] and "mermaid" not in app.replies()[-1]
