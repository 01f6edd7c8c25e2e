"""Many git repositories in one run: a patch, or a commit on a new branch, for each."""
