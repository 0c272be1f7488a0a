# A policy for coding agents behind `nodgate hook`. Put in your own people.
#
# Each command and path of a call takes the first rule that matches it, and the strictest answer
# wins. An agent that may edit files and run tests can run anything: this guards against mistakes,
# and is no sandbox. The agent's housekeeping, such as its to-do list, passes without a rule.
admins: ada@example.com
api_tools: "*"
callers:
  login: {}              # any member may get a token of their own, with `nodgate login`
  "*": {}                # and each token of NODGATE_API_TOKENS may ask

defaults:                # whatever no rule names
  approvers: "@oncall"
  grant: 8h              # offers to cover the same program and subcommand for the session

rules:
  - name: sample settings
    read: [.env.example, .env.sample, .env.template]
    write: [.env.example, .env.sample, .env.template]
    action: allow
    quiet: true

  - name: secrets
    read: &secrets
      - .env
      - .env.*
      - .netrc
      - .git-credentials
      - ~/.ssh
      - ~/.aws
      - ~/.gnupg
      - ~/.kube
      - ~/.npmrc
      - ~/.pypirc
      - ~/.docker/config.json
      - ~/.config/nodgate
      - ~/.config/gh
      - ~/.config/gcloud
      - ~/.claude/.credentials.json
      - ~/.codex/auth.json
      - ~/.gemini/oauth_creds.json
      - /proc/*/environ
    action: deny
    reason: It holds secrets, which must not reach the model.

  - name: writing secrets
    write: *secrets
    grant: never

  - name: hard to undo     # asked each time
    run:
      - git push
      - git subtree push
      - git reset --hard
      - git clean
      - git commit --amend
      - gh pr merge
      - npm publish
      - pnpm publish
      - yarn publish
      - cargo publish
      - terraform apply
      - terraform destroy
      - kubectl apply
      - kubectl delete
      - sudo
    grant: never

  - name: looking
    run: read-only
    action: allow
    quiet: true

  - name: building and testing
    run:
      - npm test
      - npm run test*
      - npm run build
      - npm run check
      - npm run lint
      - npm run typecheck
      - npx tsc
      - pnpm test
      - yarn test
      - go build
      - go test
      - go vet
      - go fmt
      - gofmt
      - cargo build
      - cargo check
      - cargo clippy
      - cargo fmt
      - cargo test
      - pytest
      - python -m pytest
      - python3 -m pytest
      - python -m unittest
      - python3 -m unittest
      - uv run pytest
      - ruff check
      - ruff format
      - mypy
      - make test
      - mise run test*
      - mise run build
      - mise run fmt
      - mise run lint
    action: allow
    quiet: true

  - name: everyday changes  # the paths that these write are judged below
    run: [git add, git commit, git mv, mkdir, touch, tee, cp, mv, sed -i]
    action: allow
    quiet: true

  - name: the project
    read: ./**
    write: ./**
    action: allow
    quiet: true

  - name: outside the project
    read: /**
