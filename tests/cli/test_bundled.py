def test_a_workflow_that_reads_from_github_says_so_locally(checkout):
    ran = checkout.archon("workflow", "run", "review")

    assert ran.code == 1 and "Comment `/archon review` there" in ran.out + ran.err
