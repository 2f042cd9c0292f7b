"""What a file's path says of it: whether a program wrote it, and whether it is only for people to read."""

from wcmatch import glob

from depute.workspace.worktree import GLOB_FLAGS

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


def _anywhere(patterns: str, flags: int) -> glob.WcMatcher[str]:
    return glob.compile([f"**/{pattern}" for pattern in patterns.split()], flags=GLOB_FLAGS | flags)


_IS_GENERATED = _anywhere(_GENERATED, glob.IGNORECASE)
_IS_PROSE = _anywhere(_PROSE, glob.IGNORECASE)
# Only in capitals, because `bin/history` is a program.
_IS_NOTICE = _anywhere(_NOTICES, glob.EXTGLOB | glob.CASE)
_IS_READ_BY_PROGRAMS = _anywhere(_READ_BY_PROGRAMS, glob.IGNORECASE)


def is_generated(path: str) -> bool:
    """Whether the path is that of a lock file, a snapshot, a source map, or minified, generated or vendored code."""
    return _IS_GENERATED.match(path)


def is_prose(path: str) -> bool:
    """Whether the path is that of a document or a picture. `requirements.txt` and `CMakeLists.txt` are neither."""
    return (_IS_PROSE.match(path) or _IS_NOTICE.match(path)) and not _IS_READ_BY_PROGRAMS.match(path)
