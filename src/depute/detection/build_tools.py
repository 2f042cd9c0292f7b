"""The toolchains that one row of a table describes: Go, Maven, Gradle, CMake, Ruby, PHP and .NET."""

import re
import shlex
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from depute.config import Check
from depute.detection import automation
from depute.detection.folder import REPORT, Folder, Toolchain


@dataclass(frozen=True)
class Way:
    """One way to run a check. `{}` in its command stands for what the row's `detail` finds."""

    run: str
    files: Sequence[str] = ()
    """Patterns, of which a tracked file must match one."""
    mentions: str = ""
    """A regular expression that the manifests must match."""
    ci: str = ""
    """A regular expression for this way's command in CI. A way that CI uses comes before the others."""
    junit: str | None = None


@dataclass(frozen=True)
class BuildTool:
    """A toolchain, with the ways to run each of its checks, best first."""

    name: str
    language: str
    manifests: Sequence[str]
    checks: Mapping[str, Sequence[Way]]
    setup: str | None = None
    ci: str = ""
    """A regular expression for this tool in CI, which decides between two tools of one language."""
    detail: Callable[[Folder], str] = field(default=lambda _: "")

    def detect(self, folder: Folder) -> Toolchain | None:
        if not folder.matching(*self.manifests):
            return None
        detail, checks = self.detail(folder), {}
        for name, ways in self.checks.items():
            if way := self._choose(folder, ways, is_linter=name != "test"):
                checks[name] = Check(run=way.run.replace("{}", detail), junit=way.junit)
        return Toolchain(self.name, checks, self.setup and self.setup.replace("{}", detail)) if checks else None

    def _choose(self, folder: Folder, ways: Sequence[Way], is_linter: bool) -> Way | None:
        text = folder.text(*folder.matching(*self.manifests))
        possible = [
            way for way in ways if (not way.files or folder.matching(*way.files)) and re.search(way.mentions, text)
        ]
        in_ci = [way for way in possible if way.ci and automation.runs(folder, way.ci)]
        if is_linter and automation.commands(folder):  # One that CI does not run is often red.
            possible = [way for way in possible if not way.ci]
        return next(iter([*in_ci, *possible]), None)


def _maven(folder: Folder) -> str:
    return "sh mvnw" if folder.has("mvnw") else "mvn"


def _gradle(folder: Folder) -> str:
    return "bash gradlew" if folder.has("gradlew") else "gradle"


def _cmake_options(folder: Folder) -> str:
    """The options that turn the project's tests on."""
    options = re.findall(r"(?im)^\s*(?:cmake_dependent_)?option\s*\(\s*(\w+)", folder.text("CMakeLists.txt"))
    special = r"FUZZ|CUDA|BENCH|PERF|EXTRA|LONG|INSTALL|DISABLE|SKIP|SYSTEM|EXTERNAL|DOWNLOAD|GPU|(^|_)NO_"
    wanted = [
        name
        for name in options
        if re.search(r"(^|_)(UNIT|BUILD)?TEST(S|ING)?$", name.upper()) and not re.search(special, name.upper())
    ]
    return "".join(f" -D{name}=ON" for name in dict.fromkeys(wanted))


def _solution(folder: Folder) -> str:
    """The file to name to dotnet, which refuses a folder that has several."""
    found = folder.matching("*.{sln,slnx}") or folder.matching("*.{cs,fs}proj")
    return shlex.quote(f"./{min(found, key=len)}")


_SPECS, _RAKEFILES = ("spec/**/*_spec.rb",), ("Rakefile", "rakefile", "Rakefile.rb")

BUILD_TOOLS = (
    BuildTool(
        "Go",
        "go",
        ["go.mod"],
        {
            "lint": [Way("golangci-lint run", files=[".golangci.{yml,yaml,toml,json}"])],
            "test": [
                Way(
                    f"go run gotest.tools/gotestsum --junitfile {REPORT}",
                    mentions="gotest.tools/gotestsum",
                    junit=REPORT,
                ),
                Way("go test ./..."),
            ],
        },
        "go mod download",
    ),
    BuildTool(
        "Maven",
        "java",
        ["pom.xml"],
        {"test": [Way("{} --batch-mode --no-transfer-progress test", junit="**/target/surefire-reports/TEST-*.xml")]},
        ci=r"\bmvnw?\b",
        detail=_maven,
    ),
    BuildTool(
        "Gradle",
        "java",
        ["{build,settings}.gradle{,.kts}"],
        # With its build cache, Gradle may take a test's result from another worktree, and run nothing.
        {
            "test": [
                Way(
                    "{} --no-daemon --no-build-cache --console=plain --continue test",
                    junit="**/build/test-results/**/TEST-*.xml",
                )
            ]
        },
        ci=r"\bgradlew?\b",
        detail=_gradle,
    ),
    BuildTool(
        "CMake",
        "c",
        ["CMakeLists.txt"],
        {
            "test": [
                Way(
                    "cmake -S . -B .depute-build{} && cmake --build .depute-build --parallel 4 && "
                    f"ctest --test-dir .depute-build --output-on-failure --no-tests=error --output-junit ../{REPORT}",
                    mentions=r"(?i)enable_testing|include\s*\(\s*CTest",
                    junit=REPORT,
                )
            ]
        },
        detail=_cmake_options,
    ),
    BuildTool(
        "Ruby (Bundler)",
        "ruby",
        ["Gemfile", "*.gemspec"],
        {
            "lint": [Way("bundle exec rubocop", files=[".rubocop.yml"], mentions="rubocop", ci=r"\brubocop\b")],
            "test": [
                Way("bundle exec rspec", files=[".rspec", *_SPECS], mentions="rspec", ci=r"\brspec\b"),
                Way("bin/rails test", files=["bin/rails"], ci=r"\brails test\b"),
                Way("bundle exec rake test", files=_RAKEFILES, ci=r"\brake test\b(?!:)"),
                Way("bundle exec rake spec", files=_RAKEFILES, ci=r"\brake spec\b(?!:)"),
                Way("bundle exec rake", files=_RAKEFILES, ci=r"\brake( default| ci)?$"),
            ],
        },
        "bundle config set --local path vendor/bundle && bundle install",
    ),
    BuildTool(
        "PHP (Composer)",
        "php",
        ["composer.json"],
        {
            "types": [
                Way(
                    "vendor/bin/phpstan analyse --no-progress",
                    files=["phpstan*.neon{,.dist}"],
                    mentions='"phpstan/phpstan"',
                    ci="phpstan",
                )
            ],
            "test": [
                Way(f"vendor/bin/pest --log-junit {REPORT}", mentions='"pestphp/pest"', junit=REPORT),
                Way(f"vendor/bin/phpunit --log-junit {REPORT}", mentions='"phpunit/phpunit"', junit=REPORT),
                Way(
                    f"vendor/bin/simple-phpunit --log-junit {REPORT}", mentions='"symfony/phpunit-bridge"', junit=REPORT
                ),
                Way("composer --no-interaction test", mentions=r'"test"\s*:'),
                Way(f"vendor/bin/phpunit --log-junit {REPORT}", files=["phpunit*.xml{,.dist}"], junit=REPORT),
            ],
        },
        "composer install --no-interaction --no-progress",
    ),
    BuildTool(
        ".NET",
        "dotnet",
        ["*.{sln,slnx,csproj,fsproj}"],
        {"test": [Way("dotnet test {}", files=["**/*[tT]est*/**/*.{cs,fs}", "**/*{Test,Spec}{,s}.{cs,fs}"])]},
        detail=_solution,
    ),
)


def detect(language: str, folder: Folder) -> Toolchain | None:
    """The toolchain of one language. Of two tools, the one that CI uses wins."""
    tools = [tool for tool in BUILD_TOOLS if tool.language == language]
    tools.sort(key=lambda tool: not (tool.ci and automation.runs(folder, tool.ci)))
    return next(filter(None, (tool.detect(folder) for tool in tools)), None)
