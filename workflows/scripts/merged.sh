#!/usr/bin/env bash
# merged.sh OURS THEIRS: fails unless the worktree holds a finished merge of the two commits.
set -eu -o pipefail
export LC_ALL=C
ours=$1 theirs=$2 status=0
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

complain() { # WORDS, about each path on stdin
    local path
    while IFS= read -r -d '' path; do
        printf '%s: %s\n' "$path" "$1"
        status=1
    done
}

git diff-files -z --name-only --diff-filter=U | sort -zu >"$scratch/open"
complain 'not marked as resolved; use `git add` or `git rm`.' <"$scratch/open"

# Git's own attempt is a tree, then the paths that conflict. It exits with 1 if there are any.
git merge-tree -z --write-tree --name-only --no-messages "$ours" "$theirs" >"$scratch/attempt" ||
    [[ $? == 1 ]]
IFS= read -r -d '' attempt <"$scratch/attempt"
tail -z -n +2 "$scratch/attempt" | sort -zu >"$scratch/conflicts"

export GIT_INDEX_FILE=$scratch/index
git read-tree "$attempt"
git add --all
now=$(git write-tree)
changed() { git diff-tree -r -z --name-only "$1" "$2" | sort -z; }

# A file may have such lines of its own, as under a heading.
lines() { git --literal-pathspecs grep -hcE "^$1{7}([[:space:]]|$)" "$2" -- "$3" || echo 0; }
while IFS= read -r -d '' path; do
    for sign in '<' '[|]' = '>'; do
        own=$(($(lines "$sign" "$ours" "$path") + $(lines "$sign" "$theirs" "$path")))
        if (($(lines "$sign" "$now" "$path") > own)); then printf '%s\0' "$path" && break; fi
    done
done < <(changed "$attempt" "$now" | sort -zu - "$scratch/conflicts") >"$scratch/marked"
complain 'a conflict marker is left.' <"$scratch/marked"

# The merge commit will tell git that these changes are in, so it would never offer them again.
comm -z -23 <(changed "$ours" "$attempt") <(changed "$ours" "$now" | sort -zu - "$scratch/conflicts") \
    >"$scratch/lost"
complain "the base branch's change did not conflict, and has been undone." <"$scratch/lost"
exit "$status"
