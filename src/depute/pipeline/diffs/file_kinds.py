"""What a file's path says of it: whether it is a test, a setting, prose, or written by a program."""

from functools import cache

from wcmatch import glob

from depute.workspace.untracked import GLOB_FLAGS
from depute.workspace.worktrees import manifests

_GENERATED = """
    *.{lock,lockb,lockfile} *-lock.{json,yaml,yml} *.lock.{json,hcl} npm-shrinkwrap.json pylock{,.*}.toml
    go{,.work}.sum Package.resolved .pnp.{cjs,loader.mjs} .yarn/{cache,plugins,releases,sdks}/**
    *[.-]min.{js,mjs,cjs,css} *.bundle.{js,css} *.{js,mjs,cjs,css,ts}.map
    *.{snap,ambr,golden} {__snapshots__,__generated__}/** {vendor,_vendor,vendored,third_party,node_modules}/**
    *_pb2{,_grpc}.py{,i} *.pb{,.gw}.{go,cc,h,swift} *_pb.{js,d.ts,rb} *[._]generated.* *.gen.{go,ts} zz_generated*
    *.{g,freezed}.dart *.designer.cs
"""
_PROSE = """
    *.{md,markdown,rst,txt,adoc,asciidoc} *.{png,jpg,jpeg,gif,webp,avif,bmp,ico,svg,pdf}
"""
_NOTICES = """
    {README,LICENSE,LICENCE,UNLICENSE,COPYING,COPYRIGHT,NOTICE,PATENTS,AUTHORS,CONTRIBUTORS,MAINTAINERS,THANKS}
    {CHANGELOG,CHANGES,HISTORY,NEWS,CONTRIBUTING,TODO} {LICENSE,LICENCE}-+([A-Z0-9]) COPYING.{LESSER,LIB}
"""
_READ_BY_PROGRAMS = """
    *{requirements,constraints}*.txt {requirements,constraints}/**/*.txt {CMakeLists,CMakeCache,conanfile}.txt
    {meson_options,runtime,apt,robots,entry_points,compile_flags}.txt
"""
_TESTS = """
    {test,tests,__tests__,spec,e2e,test{,-,_}data,__snapshots__,__fixtures__,fixtures,testutil{,s}}/**
    test*.py *_{test,tests,spec}.*
    *.{test,spec}.* *{Test,Tests}.* test{,s}.* test[-_]*.* *-test.* *.{bats,feature,snap,golden}
"""
_SETTINGS = """
    depute.toml conftest.py {,.}pytest.{ini,toml} tox.{ini,toml} noxfile.py .coveragerc {site,user}customize.py *.pth
    {,.}mypy.ini pyrightconfig.json {,.}ruff.toml .flake8 {,.}pylintrc {test,tests}/**/__init__.py
    {GNUm,M,m}akefile *.mk {j,J}ustfile Taskfile.y{,a}ml .pre-commit-config.yaml .husky/* .githooks/*
    {jest,vitest,vite,playwright,cypress,ava,babel,eslint,karma}.{config,conf,setup,workspace}.* __mocks__/**
    .{mocha,eslint,prettier,c8,nyc,babel,npm}rc{,.*} .{eslint,prettier}ignore tsconfig*.json biome.json{,c}
    .{github,gitea,forgejo}/workflows/* .gitlab-ci.yml .circleci/* .woodpecker* Jenkinsfile
    .cargo/config{,.toml} .config/nextest.toml {,.}{clippy,rustfmt}.toml .golangci.* .rspec phpunit.xml{,.dist}
"""


_MAY_BE_TESTS = (
    "**/{test[a-z]*.py,*_spec.*,*{Test,Tests}.*,spec/**/*.{py,go,rs,c,h}}",
    "!**/{test,tests}/**",
    "!**/*.{rb,java}",
)


@cache  # Compiling them all would add a tenth of a second to every start.
def _anywhere(patterns: str, flags: int = 0) -> glob.WcMatcher[str]:
    return glob.compile([f"**/{pattern}" for pattern in patterns.split()], flags=GLOB_FLAGS | flags)


@cache
def _possible_tests() -> glob.WcMatcher[str]:
    return glob.compile(_MAY_BE_TESTS, flags=GLOB_FLAGS | glob.NEGATE)


def is_generated(path: str) -> bool:
    """Whether the path is that of a lock file, a snapshot, a source map, or minified, generated or vendored code."""
    return _anywhere(_GENERATED, glob.IGNORECASE).match(path)


def is_prose(path: str) -> bool:
    """Whether the path is that of a document or a picture. `requirements.txt` and `CMakeLists.txt` are neither."""
    if _anywhere(_READ_BY_PROGRAMS, glob.IGNORECASE).match(path):
        return False
    # Notices match only in capitals, because `bin/history` is a program.
    return _anywhere(_PROSE, glob.IGNORECASE).match(path) or _anywhere(_NOTICES, glob.EXTGLOB | glob.CASE).match(path)


def is_test(path: str) -> bool:
    """Whether the path is that of a test, or of a file that only tests use."""
    return _anywhere(_TESTS).match(path)


def may_be_test(path: str) -> bool:
    """Whether the path looks like a test's but may be part of the product, as `testing.py` and `pod_spec.go` may."""
    return _possible_tests().match(path)


def is_setting(path: str) -> bool:
    """Whether the path is that of a file which says how checks are run."""
    return _anywhere(_SETTINGS).match(path)


def is_manifest(path: str) -> bool:
    """Whether the path is that of a manifest or a lock file."""
    return _anywhere(" ".join(manifests.PATTERNS)).match(path)


def is_tooling(path: str) -> bool:
    """Whether the path is that of a setting, a manifest, a lock file, or git's list of files to ignore."""
    return is_setting(path) or is_manifest(path) or path.endswith(".gitignore")
