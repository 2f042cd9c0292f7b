"""Clients for the forges that host issues and pull requests: GitHub, and Gitea or Forgejo."""
