# Prints the lines of git's own merge where one side's clean change to a file has been undone.
# `part` names each input, in this order:
#   attempt, side, now   the file in git's merge, on that side, and in the worktree
#   made, due            -U0 diffs from the other side to the worktree, and to git's merge
# A change is undone if nothing at its place differs from the other side, and its lines have not
# turned up elsewhere. So it may be adapted, moved, or dropped as a duplicate.

# Sets `from` and `to` for a hunk header's "-START,COUNT". An empty range lies between two lines.
function range(field,    n) {
    if (split(substr(field, 2), n, ",") == 1) n[2] = 1
    from = n[2] ? n[1] - 1 : n[1] + 0
    to = from + n[2]
}

function meets(gaps,    i) {
    for (i = from; i <= to; i++) if (i in gaps) return 1
    return 0
}

function finish() {
    if (suspect && missed && found++ < 10) places = places (places ? ", " : "") suspect
    suspect = missed = 0
}

part == "attempt" {
    if (/^<<<<<<<+ [0-9a-f]+/) inside = 1
    if (inside) conflict[FNR - 1] = conflict[FNR] = 1
    if (/^>>>>>>>+ [0-9a-f]+/) inside = 0
}
part == "side" { surplus[$0]-- }
part == "now" { surplus[$0]++ }
part == "made" && /^@@/ {
    range($2)
    for (i = from; i <= to; i++) touched[i] = 1
}
part == "due" && /^@@/ {
    finish()
    range($2)
    if (meets(touched)) next
    range($3)
    if (!meets(conflict)) suspect = from + 1
}
part == "due" && /^[+]/ && surplus[substr($0, 2)] < 0 { missed = 1 }
part == "due" && /^-/ && surplus[substr($0, 2)] > 0 { missed = 1 }
END {
    finish()
    print places
}
