"""Where each forge looks for the workflow that `adopt` writes."""

from nicely.forges.base import Kind

GITEA_FOLDERS = (".forgejo/workflows", ".gitea/workflows", ".github/workflows")
"""Only the first of these that exists is read."""
GITHUB_FOLDER = ".github/workflows"
GITLAB = ".gitlab/nicely.yml"
ALL = (*(f"{folder}/nicely.yml" for folder in GITEA_FOLDERS), GITLAB)


def kind_of(path: str, text: str) -> Kind:
    if path == GITLAB:
        return "gitlab"
    return "github" if path.startswith(GITHUB_FOLDER) and "Gitea" not in text else "gitea"
