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

# The engine drops MERGE_HEAD when it takes in a person's commits, but only an abort, a reset or a
# commit drops MERGE_MSG. A worktree that was rebuilt from a checkpoint has no ORIG_HEAD.
has() { [[ -e $(git rev-parse --git-path "$1") ]]; }
if has ORIG_HEAD && ! has MERGE_MSG && [[ $(git rev-list -1 "$ours" "$theirs" ^HEAD) ]]; then
    echo "The merge was aborted. Start it again: git reset --hard $ours && git merge --no-commit $theirs"
    status=1
fi

# What a person has pushed meanwhile belongs to the pull request's side.
ours=$(git log --topo-order --ancestry-path --format='%H %ce' "$ours..HEAD" |
    awk -v tip="$ours" -v own="$(git config user.email)" \
        '$2 != own && !found++ { tip = $1 } END { print tip }')

git diff-files -z --name-only --diff-filter=U | sort -zu >"$scratch/open"
complain 'not marked as resolved; use `git add` or `git rm`.' <"$scratch/open"

# Git's own attempt is a tree, then the paths that conflict. It exits with 1 if there are any.
git -c merge.conflictStyle=diff3 merge-tree -z --write-tree --name-only --no-messages \
    "$ours" "$theirs" >"$scratch/attempt" || [[ $? == 1 ]]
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

changed "$attempt" "$now" >"$scratch/edited"
git diff-tree -r -z -M --name-only --diff-filter=D "$attempt" "$now" | sort -z >"$scratch/deleted"
git diff-tree -r -z --name-only --diff-filter=D "$attempt" "$now" | sort -z |
    comm -z -23 - "$scratch/deleted" >"$scratch/moved"

text() { git cat-file blob "$1:$2" 2>/dev/null || true; }
mode() { git --literal-pathspecs ls-tree --format='%(objectmode)' "$1" -- "$2"; }
hunks() { git --literal-pathspecs diff-tree -p -U0 --diff-filter=M "$1" "$2" -- "$3"; }

# The merge commit will tell git that SIDE's changes are in, so it would never offer them again.
require_kept() { # WHOSE SIDE OTHER
    local words="$1's change did not conflict, and has been undone" side=$2 other=$3 path places was
    changed "$other" "$attempt" | comm -z -12 - "$scratch/edited" |
        comm -z -23 - "$scratch/moved" >"$scratch/suspects"
    changed "$other" "$now" | comm -z -23 - "$scratch/deleted" | sort -zu - "$scratch/conflicts" |
        comm -z -23 "$scratch/suspects" - >"$scratch/lost"
    complain "$words." <"$scratch/lost"
    while IFS= read -r -d '' path; do
        places=$(awk -f "$(dirname "$0")/undone.awk" \
            part=attempt <(text "$attempt" "$path") part=side <(text "$side" "$path") \
            part=now <(text "$now" "$path") part=made <(hunks "$other" "$now" "$path") \
            part=due <(hunks "$other" "$attempt" "$path"))
        if [[ $places ]]; then
            complain "$words. See line $places of \`git show $attempt:$path\`." < <(printf '%s\0' "$path")
        fi
        was=$(mode "$other" "$path")
        if [[ $was && $was == $(mode "$now" "$path") && $was != $(mode "$attempt" "$path") ]]; then
            complain "$words: the file's mode." < <(printf '%s\0' "$path")
        fi
    done < <(comm -z -23 "$scratch/suspects" "$scratch/lost")
}
require_kept 'the base branch' "$theirs" "$ours"
require_kept 'the pull request' "$ours" "$theirs"
exit "$status"
