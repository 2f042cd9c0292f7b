"""Where issues and pull requests live: one protocol, for GitHub and for Gitea or Forgejo."""
