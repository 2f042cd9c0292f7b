"""What the stand-in for GitHub does to a repository. Each public method is named for an operation of the description.

Replies hold only the fields that mean something here, and the server pads them with the other required ones.
"""

import re
import tempfile
from itertools import count
from pathlib import Path

from support.forges.forge import git

NOW = "2026-01-01T00:00:00Z"
ROLES = {"maintainer": "admin", "depute": "write", "outsider": "read"}
ACTIONS = {"slug": "github-actions", "owner": {"login": "github"}}

_ids = count(1001)


class Refusal(Exception):
    def __init__(self, status, message, headers=None):
        self.status, self.message, self.headers = status, message, headers or {}


def _take(table, key):
    if key not in table:
        raise Refusal(404, "Not Found")
    return table[key]


def _need_write(me):
    if ROLES[me] == "read":
        raise Refusal(403, "Resource not accessible by personal access token")


class Repository:
    def __init__(self, server, name):
        self.server, self.name, self.id = server, name, next(_ids)
        self.folder = server.folder / "maintainer" / f"{name}.git"
        self.url = f"{server.url}/maintainer/{name}"
        self.issues, self.pulls, self.comments, self.labels = {}, {}, {}, {}
        self.children, self.statuses, self.runs, self.logs = {}, {}, {}, {}
        self.suites = []
        self.required, self.approvals = set(), 0
        self.reviews, self.line_comments, self.resolved = {}, {}, set()
        self.rules, self.workflow_runs = [], []
        self.is_linear = False
        """A classic protection, which only an administrator can read."""
        self.queue = None
        """The numbers of the queued pull requests, where there is a merge queue."""
        self.switches = dict.fromkeys(("allow_merge_commit", "allow_squash_merge", "allow_rebase_merge"), True)
        git(server.folder, "init", "--bare", "--initial-branch=main", self.folder)

    def _git(self, *args, **options):
        return git(self.folder, *args, **options)

    def repos_get(self, me):
        role = ROLES[me]
        permissions = {"admin": role == "admin", "push": role != "read", "pull": True}
        permissions = dict.fromkeys(permissions, False) if me in self.server.apps else permissions
        return {"id": self.id, "default_branch": "main", "permissions": permissions, **self.switches}

    def repos_update(self, me, **switches):
        self.switches |= switches
        return self.repos_get(me)

    def repos_create_fork(self, me):
        fork = self.server.folder / me / self.folder.name
        if not fork.exists():
            self._git("clone", "--bare", ".", fork)
        return {"id": -self.id}

    def repos_get_collaborator_permission_level(self, me, username):
        return {"permission": _take(ROLES, username), "user": {"login": username}}

    def issues_create(self, me, title, body=None, place="issues"):
        number = len(self.issues) + 1
        self.issues[number] = {
            "id": next(_ids),
            "number": number,
            "title": title,
            "body": self._text(body),
            "state": "open",
            "labels": [],
            "user": {"login": me},
            "html_url": f"{self.url}/{place}/{number}",
        }
        return self.issues[number]

    def _text(self, body):
        if body and len(body) > 65536:
            raise Refusal(422, "Body is too long (maximum is 65536 characters)")
        return body or None

    def issues_get(self, me, issue_number):
        pictures = re.findall(r"!\[.*?\]\((.*?)\)", _take(self.issues, issue_number)["body"] or "")
        html = {"body_html": "".join(f'<img alt="" src="{url}">' for url in pictures)}
        return self.issues[issue_number] | html | ({"pull_request": {}} if issue_number in self.pulls else {})

    def issues_update(self, me, issue_number, **changes):
        _take(self.issues, issue_number).update(changes)
        return self.issues_get(me, issue_number)

    def issues_list_for_repo(self, me, state="open", labels="", creator=None, sort="created", direction="desc"):
        wanted = set(filter(None, labels.casefold().split(",")))
        return [
            self.issues_get(me, number)
            for number, issue in sorted(self.issues.items(), reverse=direction == "desc")
            if state in ("all", issue["state"]) and creator in (None, issue["user"]["login"])
            if wanted <= {label["name"].casefold() for label in issue["labels"]}
        ]

    def issues_add_sub_issue(self, me, issue_number, sub_issue_id):
        parent = _take(self.issues, issue_number)
        child = _take({issue["id"]: issue for issue in self.issues.values()}, sub_issue_id)
        if child["number"] in self.children:
            raise Refusal(422, "Issue may not contain duplicate sub-issues and Sub issue may only have one parent")
        self.children[child["number"]] = issue_number
        return parent

    def issues_list_sub_issues(self, me, issue_number):
        return [self.issues[child] for child, parent in self.children.items() if parent == issue_number]

    def issues_create_comment(self, me, issue_number, body):
        key, issue = next(_ids), _take(self.issues, issue_number)
        links = {"issue_url": issue["html_url"], "html_url": f"{issue['html_url']}#issuecomment-{key}"}
        self.comments[key] = {"id": key, "body": self._text(body), "user": {"login": me}, **links}
        return self.comments[key]

    def issues_update_comment(self, me, comment_id, body):
        _take(self.comments, comment_id)["body"] = self._text(body)
        return self.comments[comment_id]

    def issues_list_comments(self, me, issue_number):
        url = _take(self.issues, issue_number)["html_url"]
        return [comment for comment in self.comments.values() if comment["issue_url"] == url]

    def issues_list_labels_for_repo(self, me):
        return list(self.labels.values())

    def issues_create_label(self, me, name, color="ededed"):
        _need_write(me)
        if name.casefold() in self.labels:
            raise Refusal(422, "Validation Failed")
        return self.labels.setdefault(name.casefold(), {"id": next(_ids), "name": name, "color": color})

    def issues_add_labels(self, me, issue_number, labels):
        _need_write(me)
        held = _take(self.issues, issue_number)["labels"]
        held += [label for name in labels if (label := _take(self.labels, name.casefold())) not in held]
        return held

    def issues_remove_label(self, me, issue_number, name):
        held = _take(self.issues, issue_number)["labels"]
        held.remove(_take({label["name"].casefold(): label for label in held}, name.casefold()))
        return held

    def pulls_create(self, me, head, base, title, body=None):
        label = head if ":" in head else f"maintainer:{head}"
        owner, branch = label.split(":")
        if self.pulls_list(me, head=label):
            raise Refusal(422, f"A pull request already exists for {label}.")
        if not self._tip(owner, branch):
            raise Refusal(422, "Validation Failed")
        number = self.issues_create(me, title, body, place="pull")["number"]
        source = {"label": label, "ref": branch, "repo": {"id": self.id if owner == "maintainer" else -self.id}}
        self.pulls[number] = {"head": source, "base": {"ref": base, "repo": {"id": self.id}}}
        return self.pulls_get(me, number)

    def _tip(self, owner, branch):
        folder = self.server.folder / owner / self.folder.name
        return git(folder, "rev-parse", "--verify", f"refs/heads/{branch}", check=False)

    def _pull(self, number):
        pull, issue = _take(self.pulls, number), self.issues[number]
        owner, branch = pull["head"]["label"].split(":")
        if issue["state"] == "open" and (tip := self._tip(owner, branch)) != pull["head"].get("sha"):
            if tip:
                self._git("fetch", f"../../{owner}/{self.folder.name}", f"+{tip}:refs/pull/{number}/head")
                pull["head"]["sha"] = tip
            else:
                issue["state"] = "closed"
        return {"merge_commit_sha": "f" * 40} | issue | pull  # GitHub names a trial merge until there is a real one.

    def pulls_list(self, me, state="open", head=None, sort="created", direction="desc"):
        numbers = [number for number, pull in self.pulls.items() if head in (None, pull["head"]["label"])]
        pulls = map(self._pull, sorted(numbers, reverse=direction == "desc"))
        return [pull for pull in pulls if state in ("all", pull["state"])]

    def pulls_get(self, me, pull_number):
        pull = self._pull(pull_number)
        clean = self._git("merge-tree", "--write-tree", pull["base"]["ref"], pull["head"]["sha"], check=False)
        state = "dirty" if not clean else "blocked" if self._unmet(pull) or self.queue is not None else "clean"
        return pull | {"merged": "merged_at" in pull, "mergeable": bool(clean), "mergeable_state": state}

    def pulls_update(self, me, pull_number, **changes):
        self.issues_update(me, pull_number, **changes)
        return self.pulls_get(me, pull_number)

    def _unmet(self, pull):
        head = pull["head"]["sha"]
        met = {name for name, status in self.statuses.get(head, {}).items() if status["state"] == "success"}
        met |= {run["name"] for run in self.runs.get(head, {}).values() if run["conclusion"] == "success"}
        verdicts = {
            each["user"]["login"]: each["state"]
            for each in self.reviews.get(pull["number"], [])
            if each["state"] != "COMMENTED"
        }
        approvals = sum(state == "APPROVED" and ROLES[name] != "read" for name, state in verdicts.items())
        lacks_review = [f"At least {self.approvals} approving review is required."] * (approvals < self.approvals)
        return [f'Required status check "{name}" is expected.' for name in sorted(self.required - met)] + lacks_review

    def pulls_merge(self, me, pull_number, sha=None, merge_method="merge", commit_title="Merge", commit_message=""):
        _need_write(me)
        pull = self.pulls_get(me, pull_number)
        if pull["state"] != "open" or not pull["mergeable"]:
            raise Refusal(405, "Pull Request is not mergeable")
        if sha not in (None, pull["head"]["sha"]):
            raise Refusal(409, "Head branch was modified. Review and try the merge again.")
        if ROLES[me] != "admin":  # By default, protection does not bind an administrator.
            unmet = self._unmet(pull) + ["Changes must be made through the merge queue"] * (self.queue is not None)
            unmet += ["Merge commits are not allowed on this branch."] * (self.is_linear and merge_method == "merge")
            if unmet:
                raise Refusal(405, unmet[0])
        if not self.switches["allow_merge_commit" if merge_method == "merge" else f"allow_{merge_method}_merge"]:
            raise Refusal(405, f"{merge_method.title()} merges are not allowed on this repository.")
        base = pull["base"]["ref"]
        before = self._git("rev-parse", base)
        commit = self._combine(before, pull["head"]["sha"], merge_method, f"{commit_title}\n\n{commit_message}")
        self._git("update-ref", f"refs/heads/{base}", commit, before)
        self.pulls[pull_number] |= {"merged_at": NOW, "merge_commit_sha": commit}
        words = f"{pull['body']}\n{self._git('log', '--format=%B', f'{before}..{commit}')}"
        closed = re.findall(r"(?i)\b(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?):? +#(\d+)", words)
        for number in {pull_number, *map(int, closed)} & set(self.issues):
            self.issues[number]["state"] = "closed"
        return {"sha": commit, "merged": True, "message": "Pull Request successfully merged"}

    def repos_get_branch_rules(self, me, branch):
        return self.rules

    def repos_get_branch_protection(self, me, branch):
        if ROLES[me] != "admin":
            raise Refusal(404, "Not Found")
        return {"required_linear_history": {"enabled": self.is_linear}}

    def pulls_create_review(self, me, pull_number, event=None, body="", comments=()):
        states = {
            "APPROVE": "APPROVED",
            "REQUEST_CHANGES": "CHANGES_REQUESTED",
            "COMMENT": "COMMENTED",
            None: "PENDING",
        }
        key = next(_ids)
        url = f"{self.url}/pull/{pull_number}#pullrequestreview-{key}"
        review = {"id": key, "user": {"login": me}, "state": states[event], "body": body, "html_url": url}
        self.reviews.setdefault(pull_number, []).append(review)
        for each in comments:
            self._comment_on_line(
                me, pull_number, {"pull_request_review_id": key, "diff_hunk": "@@ -0,0 +1 @@", **each}
            )
        return review

    def _comment_on_line(self, me, number, fields):
        key = next(_ids)
        own = {"id": key, "user": {"login": me}, "html_url": f"{self.url}/pull/{number}#discussion_r{key}"}
        self.line_comments.setdefault(number, []).append(fields | own)
        return fields | own

    def pulls_list_reviews(self, me, pull_number):
        reviews = self.reviews.get(pull_number, [])
        return [each for each in reviews if each["state"] != "PENDING" or each["user"]["login"] == me]

    def pulls_list_review_comments(self, me, pull_number):
        visible = {each["id"] for each in self.pulls_list_reviews(me, pull_number)}
        return [each for each in self.line_comments.get(pull_number, []) if each["pull_request_review_id"] in visible]

    def pulls_create_reply_for_review_comment(self, me, pull_number, comment_id, body):
        firsts = {each["id"]: each for each in self.line_comments[pull_number] if "in_reply_to_id" not in each}
        review = self.pulls_create_review(me, pull_number, "COMMENT")
        fields = {"in_reply_to_id": comment_id, "body": self._text(body), "pull_request_review_id": review["id"]}
        return self._comment_on_line(me, pull_number, _take(firsts, comment_id) | fields)

    def actions_list_workflow_runs_for_repo(self, me, head_sha):
        runs = [run for run in self.workflow_runs if run["head_sha"] == head_sha]
        return {"total_count": len(runs), "workflow_runs": runs}

    def _combine(self, base, head, method, message):
        if method == "rebase":
            with tempfile.TemporaryDirectory() as folder:
                self._git("worktree", "add", "--force", "--detach", folder, head)
                if git(Path(folder), "rebase", "--force-rebase", base, check=False) is None:
                    raise Refusal(405, "This branch can't be rebased")
                return git(folder, "rev-parse", "HEAD")
        parents = ["-p", base, "-p", head] if method == "merge" else ["-p", base]
        return self._git("commit-tree", *parents, "-m", message, self._git("merge-tree", "--write-tree", base, head))

    def repos_create_commit_status(self, me, sha, **status):
        self.statuses.setdefault(sha, {})[status["context"]] = status = {"id": next(_ids), **status}
        return status

    def repos_get_combined_status_for_ref(self, me, ref):
        statuses = list(self.statuses.get(ref, {}).values())
        states = {status["state"] for status in statuses}
        state = "failure" if states & {"failure", "error"} else "success" if states == {"success"} else "pending"
        return {"state": state, "sha": ref, "total_count": len(statuses), "statuses": statuses}

    def checks_create(self, me, head_sha, name, status="queued", conclusion=None, output=None, suite=None):
        run = {"id": next(_ids), "name": name, "head_sha": head_sha, "app": ACTIONS, "output": output or {}}
        run |= {"status": "completed" if conclusion else status, "conclusion": conclusion}
        run |= {"check_suite": {"id": suite}} if suite else {}
        self.runs.setdefault(head_sha, {})[(name, suite) if suite else name] = run  # Each suite has its own latest.
        return run

    def checks_list_for_ref(self, me, ref, filter="latest"):
        runs = list(self.runs.get(ref, {}).values())
        return {"total_count": len(runs), "check_runs": runs}

    def checks_list_suites_for_ref(self, me, ref):
        idle = {"id": 1, "status": "queued", "app": ACTIONS | {"slug": "an-app-with-no-checks"}}
        suites = [idle, *(suite for suite in self.suites if suite["head_sha"] == ref)]
        return {"total_count": len(suites), "check_suites": suites}

    def actions_download_job_logs_for_workflow_run(self, me, job_id):
        return self.server.store(self.logs.get(job_id))
