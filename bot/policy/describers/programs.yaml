# What nodgate knows of programs. Each entry is a command, and all that may follow it:
#
#   --all  -[abc]   flags without a value; the second stands for -a, -b and -c
#   -n=             a flag with a value; -f=FILE says what kind of value
#   --color[=]      a flag whose value is optional, and so must be attached
#   -NUMBER         such as -20
#   TEXT  FILE      one operand: any text, or a path that is read
#   NAME            a path of which nothing is printed that it holds, be it a file or a folder
#   TREE            a path that is read with all that is under it; "." if there is none
#   GLOB            a pattern of paths that are read, which the program expands itself
#   SKIP  SKIPDIR   a pattern of the files, or of the folders, that a search leaves out
#   REVISION        for git: a commit, a path, or both as in HEAD:a.py
#   PATTERN         what is searched for; left out if a flag gives it
#   SED  AWK  JQ    a script that only prints, and not the environment
#   PAIR            for a flag: two values
#   FILE...         any number of them
#   *               no flag of this program writes or runs anything, so a word such as *.py, which
#                   could expand to a flag, may stand anywhere, and xargs or find -exec may run it
#   UNJOINED        its short flags must stand one by one
#   ANYTHING        it has no flags that matter, and reads no file
#
# COLUMNS, PRINTF, DATE, KEY, GET, ENDPOINT and GITHUB are texts, and BINARY is a FILE, that _CHECKS
# in usage.py holds to one form.
# A flag that is not listed makes the command ask.

read-only:
  # The shell's own
  cd: TEXT
  pwd: -[LP]
  echo: ANYTHING
  printf: PRINTF TEXT...
  "true": ANYTHING
  "false": ANYTHING
  ":": ANYTHING
  exit: ""   # zsh takes any other operand for arithmetic, which can run a command.
  exit 0: ""
  exit 1: ""
  exit 2: ""
  exit $?: ""
  set -e: -u
  set -eu: ""
  set -u: ""
  set -x: ""
  set -ex: ""
  set +e: ""
  set -o pipefail: ""
  set -eo pipefail: ""
  set -euo pipefail: ""
  sleep: TEXT
  test: &test UNJOINED -[defhLnrswxzao] -eq -ne -lt -le -gt -ge NAME...
  "[": *test
  type: -[apPt] TEXT...
  command -v: TEXT...
  command -V: TEXT...
  which: -[as] TEXT...
  whereis: -[bms] TEXT...
  expr: ANYTHING

  # Files
  cat: "* -[AbeEnstTuv] --number --number-nonblank --show-all --show-ends FILE..."
  head: "* -NUMBER -[qv] -n= -c= --lines= --bytes= --quiet FILE..."
  tail: "* -NUMBER -[fFqrv] -n= -c= --lines= --bytes= --quiet FILE..."
  nl: "* -b= -n= -s= -v= -w= -i= FILE..."
  tac: "* FILE..."
  rev: "* FILE..."
  wc: "* -[clLmw] --lines --words --bytes --chars --max-line-length FILE..."
  ls: >-
    * -[1aAbBcCdfFgGhHiklLmnopqQrRsStTuUvxX] --ignore= --directory --reverse --classify
    --all --almost-all --color[=] --full-time --recursive --inode --size --time= -I=
    --group-directories-first --human-readable --sort= --time-style= FILE...
  tree: >-
    UNJOINED -[adDfFghiCnprstu] -L= -I= -P= --charset= --dirsfirst --du --filelimit=
    --gitignore --noreport --prune FILE...
  stat: "* -[fLtx] -c= --format= --printf= NAME..."
  file: -[biIL] --brief --mime --mime-encoding --mime-type FILE...
  du: >-
    * -[abchkmsSx] -d= -t= --max-depth= --apparent-size --exclude= --human-readable --summarize
    --threshold= --total FILE...
  df: "* -[hHiklPT] FILE..."
  realpath: "* -[emqs] --relative-to= NAME..."
  readlink: "* -[efmn] NAME..."
  basename: "* -a -s= TEXT..."
  dirname: "* TEXT..."
  diff: >-
    -[abBciNpqrstuwyZ] -U= -W= -x= --brief --color[=] --exclude= --ignore-all-space --label=
    --new-file --recursive --side-by-side --strip-trailing-cr --suppress-common-lines --unified[=]
    --ignore-blank-lines --ignore-case --ignore-space-change --report-identical-files TREE...
  cmp: "* -[bls] FILE..."
  comm: "* -[123] FILE..."
  od: "* -[abcdhovx] -A= -j= -N= -t= FILE..."
  hexdump: "* -[bcCdovx] -n= -s= FILE..."
  xxd: UNJOINED -[bpu] -c= -g= -l= -s= FILE
  strings: -a -n= BINARY...
  base64: -[dD] -w= --decode FILE
  md5sum: "* FILE..."
  sha1sum: "* FILE..."
  sha256sum: "* FILE..."
  sha384sum: "* FILE..."
  sha512sum: "* FILE..."
  shasum: "* -a= FILE..."
  b2sum: "* FILE..."
  md5: "* -[qr] FILE..."
  zcat: FILE...
  cksum: "* FILE..."

  # Searching
  grep: &grep >-
    * -NUMBER -[abcEFGhHiIlLnoPqrRsvwxzZ] -A= -B= -C= -m= -e=PATTERN --regexp=PATTERN --include=GLOB
    --exclude=SKIP --exclude-dir=SKIPDIR --color[=] --colour[=] --after-context= --before-context=
    --context[=] --max-count= --binary-files= --count --extended-regexp --files-with-matches
    --files-without-match --fixed-strings --ignore-case --invert-match --line-buffered
    --line-number --no-filename --null --only-matching --perl-regexp --quiet --recursive --text
    --with-filename --word-regexp --line-regexp --no-messages --byte-offset --no-group-separator
    --null-data --basic-regexp --group-separator= --label= --silent PATTERN TREE...
  egrep: *grep
  fgrep: *grep
  rg: >-
    -[0acFHiIlLnNopPqsSuUvwx] -A= -B= -C= -m= -M= -r= -t= -T= -g=GLOB --glob=GLOB --iglob=GLOB
    -e=PATTERN --regexp=PATTERN --type= --type-not= --color= --context= --after-context=
    --before-context= --max-count= --max-columns= --max-depth= --replace= --sort= --case-sensitive
    --column --count --count-matches --files --files-with-matches --files-without-match
    --fixed-strings --follow --heading --hidden --ignore-case --invert-match --json --line-number
    --multiline --multiline-dotall --no-filename --no-heading --no-ignore --no-line-number
    --no-messages --only-matching --pcre2 --quiet --smart-case --stats --trim --vimgrep
    --with-filename --word-regexp --byte-offset --line-regexp --max-filesize= --null --passthru
    --pretty --sortr= --text --context-separator= --crlf --engine= --include-zero --line-buffered
    --max-columns-preview --no-column --no-config --threads= -j= --type-list PATTERN TREE...
  rg --files: >-
    -[0Lu] -g= --glob= -t= --type= --hidden --no-ignore --max-depth= --sort= --iglob=
    --follow --no-ignore-vcs --no-messages --type-not= -T= FILE...
  find: >-
    UNJOINED -[EHLPao] -name= -iname= -path= -ipath= -wholename= -regex= -iregex= -regextype= -type=
    -size= -maxdepth= -mindepth= -mtime= -mmin= -ctime= -cmin= -atime= -newer= -newermt=
    -perm= -user= -group= -printf= -and -or -not -depth -empty -executable -readable -ls -print
    -print0 -prune -quit -xdev -amin= -links= -lname= -writable -true -false -follow -ilname=
    -inum= -iwholename= -mount -nouser -samefile= -daystart -gid= -uid= -newerct= -xtype= FILE...

  # Filters
  sed: -[nErsuz] --quiet --regexp-extended -e=SED --expression=SED SED FILE...
  awk: -F= -v= AWK FILE...
  jq: >-
    -[acCejMnrRsS] --arg=PAIR --argjson=PAIR --indent= --compact-output --exit-status --null-input
    --join-output --raw-input --raw-output --slurp --sort-keys --tab --ascii-output --color-output
    --monochrome-output JQ FILE...
  sort: >-
    -[bcCdfghiMnrRsuVz] -k= -t= --key= --field-separator= --human-numeric-sort --numeric-sort
    --reverse --stable --unique --version-sort --general-numeric-sort --ignore-case FILE...
  uniq: -[cdDiu] -f= -s= -w= --count --ignore-case --repeated --unique FILE
  cut: "* -s -b= -c= -d= -f= --characters= --complement --delimiter= --fields= FILE..."
  tr: "* -[cCds] TEXT..."
  paste: "* -s -d= FILE..."
  column: "* -[tx] -c= -s= FILE..."
  fold: "* -[bs] -w= FILE..."
  expand: "* -t= FILE..."
  unexpand: "* -a -t= FILE..."
  fmt: "* -[su] -w= FILE..."
  numfmt: "* --field= --from= --to= --suffix= TEXT..."
  join: "* -i -1= -2= -a= -t= -v= FILE..."
  seq: -w -s= TEXT...

  # The machine
  date: -[uR] -I[=] -r=NAME --date= --rfc-3339= --utc --iso-8601[=] DATE
  whoami: ""
  id: -[gGnu] TEXT
  hostname: -[fs]
  uname: -[amnoprsv]
  uptime: ""
  nproc: --all
  groups: TEXT
  locale: -a
  getconf: TEXT
  lscpu: ""
  lsb_release: -[acdirs]
  ss: -[46alnptu]
  netstat: -[alnptu]
  printenv HOME: ""
  printenv PATH: ""
  printenv SHELL: ""
  printenv VIRTUAL_ENV: ""
  sw_vers: -productVersion
  uuidgen: ""
  arch: ""
  free: -[bghkm]
  ps: -[Aafuwx] -o=COLUMNS -p=
  ps aux: --sort=
  ps auxww: ""
  ps ax: ""
  ps -eo: --sort= COLUMNS
  ps -ef: ""
  pgrep: -[aflx] TEXT

  # Languages and their tools
  gofmt: UNJOINED -[dels] FILE...
  pip list: &packages -v --format= --not-required
  pip3 list: *packages
  pip freeze: ""
  pip3 freeze: ""
  pip check: ""
  pip show: &package -f --files TEXT...
  pip3 show: *package
  pip3 --version: ""
  git version: ""
  bash --version: ""
  rg --version: ""
  jq --version: ""
  cmake --version: ""
  clang --version: ""
  node -v: ""
  bun --version: ""
  java -version: ""
  java --version: ""
  perl -v: ""
  php --version: ""
  curl --version: ""
  sed --version: ""
  grep --version: ""
  git --version: ""
  gh --version: ""
  node --version: ""
  python --version: ""
  python -V: ""
  python3 -V: ""
  python2 --version: ""
  python3 --version: ""
  pip --version: ""
  uv --version: ""
  ruff --version: ""
  mypy --version: ""
  sphinx-build --version: ""
  ruby --version: ""
  gcc --version: ""
  make --version: ""
  docker --version: ""
  docker ps: -[aq] --all -f= --filter= --format=
  docker images: -[aq] --format= TEXT
  docker logs: -[ft] -n= --tail= --since= TEXT

  # git, which may also have -C, --no-pager, -c color.ui=never and the like in front
  git status: >-
    -[bsz] -u[=] --branch --ignored[=] --ahead-behind --no-renames --show-stash
    --long --porcelain[=] --short --untracked-files[=] FILE...
  git diff: &history >-
    -NUMBER -[abEFgiPpRrsuwWz] -n= -S= -G= -L=REVISION -U[=] -M[=] -C[=] --abbrev[=] --abbrev-commit
    --after= --all --ancestry-path --author= --before= --branches[=] --cached --check --cherry-pick
    --color[=] --color-words[=] --compact-summary --count --date= --date-order --decorate[=]
    --diff-filter= --dirstat[=] --exit-code --find-renames[=] --first-parent --follow --format[=]
    --full-history --function-context --graph --grep= --ignore-all-space --ignore-space-change
    --left-right --max-count= --merge-base --merges --name-only --name-status --no-color
    --no-commit-id --no-decorate --no-ext-diff --no-merges --no-patch --no-renames --not --numstat
    --oneline --patch --pretty[=] --quiet --raw --relative[=] --remotes[=] --reverse --shortstat
    --since= --skip= --source --staged --stat[=] --summary --tags[=] --topo-order --unified[=]
    --until= --word-diff[=] --cherry --cherry-mark --committer= --find-copies[=] --full-index
    --histogram --ignore-blank-lines --ignore-space-at-eol --invert-grep --all-match --minimal
    --no-prefix --no-walk[=] --parents --patience --regexp-ignore-case --root
    --simplify-by-decoration --author-date-order --boundary --color-moved[=] --extended-regexp
    --fixed-strings --ignore-cr-at-eol --left-only --right-only --max-parents= --min-parents=
    --no-abbrev --no-notes --pickaxe-regex --relative-date --stat-width= --walk-reflogs
    --exclude= --glob= --mailmap --use-mailmap --reflog --no-min-parents --no-max-parents
    --stat-count= --diff-algorithm= --no-textconv --decorate-refs=
    --inter-hunk-context= --perl-regexp --pickaxe-all --simplify-merges REVISION...
  git log: *history
  git show: *history
  git diff-tree: *history
  git diff-index: *history
  git diff-files: *history
  git rev-list: *history
  git reflog show: *history
  git stash list: *history
  git stash show: *history
  git reflog: &reflog -NUMBER -n= --all --date[=] --format[=] --oneline --since=
  git reflog HEAD: *reflog
  git shortlog: >-
    -NUMBER -[ens] --after= --all --author= --before= --email --no-merges --numbered --since=
    --summary --until= REVISION...
  git blame: -[CeflMnpstw] -L= --date= --line-porcelain --porcelain --show-email REVISION...
  git grep: >-
    -[cEFhHiIlLnoPqvw] -A= -B= -C= -e=PATTERN --cached --count --ignore-case --line-number
    --name-only --untracked --extended-regexp --files-with-matches --fixed-strings --word-regexp
    --all-match --no-color --full-name --invert-match --max-count=
    --only-matching --perl-regexp --files-without-match -m= --break --heading --context=
    -NUMBER PATTERN TREE...
  git ls-files: >-
    -[cdimosz] --cached --deleted --error-unmatch --exclude-standard --ignored --modified --others
    --stage --directory --eol --exclude= --full-name --unmerged -[tuv] FILE...
  git ls-tree: -[dlrtz] --full-name --full-tree --long --name-only REVISION...
  git cat-file: -[epst] REVISION...
  git rev-parse: >-
    -q --abbrev-ref[=] --git-common-dir --git-dir --is-inside-work-tree --quiet --short[=]
    --show-prefix --show-toplevel --symbolic-full-name --verify --absolute-git-dir --git-path=
    --is-bare-repository --is-shallow-repository --show-cdup --is-inside-git-dir --symbolic
    --show-superproject-working-tree TEXT...
  git symbolic-ref: -q --quiet --short TEXT
  git show-branch: -[ar] --all --list TEXT...
  git check-attr: -a --all TEXT...
  git merge-base: --all --fork-point --is-ancestor TEXT...
  git describe: >-
    --abbrev[=] --all --always --contains --dirty[=] --exact-match --first-parent --long --match=
    --tags TEXT...
  git show-ref: -[dqs] --hash[=] --head --heads --tags --verify --quiet TEXT...
  git for-each-ref: --contains= --count= --format= --merged= --no-merged= --sort= TEXT...
  git check-ignore: -[nqv] --no-index --verbose TEXT...
  git branch: >-
    -[alrv] --all --contains= --format= --merged= --no-color --no-merged= --remotes --show-current
    --points-at= --sort= --verbose --no-contains= --no-column --abbrev[=] --no-abbrev
  git branch --list: &branches >-
    -[arv] --all --contains= --format= --merged= --no-merged= --sort= TEXT...
  git branch -a --list: *branches
  git branch -r --list: *branches
  git tag: -n[=] --contains= --merged= --points-at= --sort=
  git tag -l: &tags -n[=] --contains= --format= --merged= --points-at= --sort= TEXT...
  git tag --list: *tags
  git remote: -v --verbose
  git remote get-url: TEXT
  git config: --global --local KEY
  git config --get: TEXT
  git config --get-regexp: TEXT
  git config --get-all: TEXT
  git config --global --get: TEXT
  git config --local --get: TEXT
  git config --list: &settings --global --local --show-origin --show-scope
  git config -l: *settings
  git config --global --list: *settings
  git config --local --list: *settings
  git check-ref-format: --branch TEXT
  git var: TEXT
  git cherry: -v TEXT...
  git count-objects: -[Hv]
  git name-rev: --name-only --tags TEXT...
  git worktree list: -v --porcelain

  # GitHub. Without -f, -F and --input, `gh api` only gets.
  gh api: -X=GET --method=GET --paginate --slurp -q=JQ --jq=JQ ENDPOINT
  gh pr view: &view -c --comments --json= -q=JQ --jq=JQ -R=GITHUB --repo=GITHUB GITHUB
  gh issue view: *view
  gh repo view: *view
  gh pr checks: --json= -q=JQ --jq=JQ -R=GITHUB --repo=GITHUB --required --watch GITHUB
  gh issue status: *view
  gh workflow view: -y --yaml -R=GITHUB --repo=GITHUB TEXT
  gh auth status: ""
  gh pr status: *view
  gh pr diff: --color= --name-only --patch -R=GITHUB --repo=GITHUB GITHUB
  gh run view: -v --log --log-failed -j= --job= --json= -q=JQ --jq=JQ -R=GITHUB --repo=GITHUB TEXT
  gh pr list: &list >-
    -L= --limit= -s= --state= --author= --assignee= --base= --branch= --head= --label= --search=
    -b= -B= -H= -l= -S= --commit= --draft --app= --created= --mention= --user= -A= -a= -u=
    --event= --milestone= --status= --workflow= --json= -q=JQ --jq=JQ
    -R=GITHUB --repo=GITHUB
  gh issue list: *list
  gh run list: *list
  gh release list: *list
  gh release view: *view
  gh workflow list: *list
  gh label list: *list
  gh search issues: &search >-
    -L= --limit= -R=GITHUB --repo=GITHUB --state= --json= -q=JQ --jq=JQ TEXT...
  gh search prs: *search

# These are never read-only. They are here so that `write` rules see their paths:
#
#   WRITTEN  REMOVED   a path that is written; with all that is under it
#   EDITED   MOVED     a path that is read and written; with all that is under it
#   TARGET             the last operand, where the others land
writing:
  mkdir: -[pv] --parents WRITTEN...
  touch: -[acm] WRITTEN...
  tee: -a --append WRITTEN...
  truncate: -s= WRITTEN...
  rm: -[dfirRv] --force --recursive --verbose REMOVED...
  rmdir: -v WRITTEN...
  unlink: WRITTEN
  cp: -[afinprRv] --force --recursive TREE... TARGET
  mv: -[finv] --force MOVED... TARGET
  ln: -[fnsv] MOVED... TARGET   # What is linked can be written through the link.
  chmod: -[Rv] TEXT REMOVED...
  git mv: -[fkv] MOVED... TARGET
  git rm: -[fqr] --cached REMOVED...
  sed -i: -[nErsuz] --regexp-extended -e=SED --expression=SED SED EDITED...

names:
  # Any other may be an alias, such as `git pf`.
  git commands: >-
    add am annotate apply archive bisect blame branch bundle cat-file check-attr check-ignore
    check-ref-format checkout cherry cherry-pick clean clone commit commit-tree config count-objects
    describe diff diff-files diff-index diff-tree difftool fast-export fetch filter-branch
    for-each-ref format-patch fsck gc grep hash-object help init lfs log ls-files ls-remote ls-tree
    maintenance merge merge-base merge-file merge-tree mergetool mktree mv name-rev notes prune pull
    push range-diff read-tree rebase reflog remote repack replace rerere reset restore rev-list
    rev-parse revert rm shortlog show show-branch show-index show-ref sparse-checkout stage stash
    status submodule subtree switch symbolic-ref tag update-index update-ref var verify-commit
    verify-tag version whatchanged worktree write-tree

  # A grant covers these only as the exact command.
  exact programs: >-
    . alias at chgrp chown crontab curl dd declare dropdb export fd ftp gawk http https install java
    kill killall launchctl mkfs mount nc ncat open patch pkill read rsync scp set sftp shred socat
    source systemctl tar telnet unset unzip wget zip

  # And these, whose arguments decide what is lost or what runs. `run` may name a task instead.
  exact subcommands: >-
    api apply bisect checkout clean clear clone config cp delete destroy difftool dlx down drain
    drop eval exec filter-branch kill merge mergetool prune publish purge push rebase remove
    reset restore rm rmi run sync uninstall unpublish update-ref x

  # Programs and subcommands that have subcommands of their own.
  two levels: >-
    aws az compose container gcloud gh glab image mod network remote rollout stash state submodule
    system tool volume workspace worktree

  # A grant covers these with any arguments.
  no subcommands: >-
    black ctest eslint flake8 gofmt goimports isort jest mocha mypy nox phpunit prettier pylint
    pyright pytest rspec rubocop rustfmt shellcheck sphinx-build staticcheck tox tsc vitest
