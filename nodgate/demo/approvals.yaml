# The policy of the demo's sample agent, and of coding agents.
admins: [ida@example.com, kei@example.com]
api_tools: "*"
callers: {login: {}, "*": {}}  # `nodgate login` works, and so does the token that the demo prints

defaults:
  approvers: "@oncall"
  remind: [30m, 4h]
  expire: 3d

rules:
  - name: protected branches
    tool: delete_branch
    when: args.name == "main"
    action: deny
    reason: The main branch is never deleted.

  - name: branch deletions
    tool: delete_branch
    approvers: "@oncall"
    preview: "sample.py:describe_branch"
    grant: 1h
    remind: [10m, 4h]
    escalate: {after: 30m, to: maya@example.com}

  - name: rollbacks
    tool: roll_back
    approvers: "@oncall"
    preview: "sample.py:describe_rollback"
    escalate: {after: 10m, to: maya@example.com}

  - name: small expenses
    tool: submit_expense
    when: args.amount > 0 && args.amount < 100
    action: allow

  - name: large expenses
    tool: submit_expense
    when: args.amount > 1000
    stages:
      - approvers: {call: "sample.py:manager_of"}
        escalate: {after: 2h, to: omar@example.com}
      - approvers: "@finance"
    preview: "sample.py:describe_expense"
    edit: true
    redact: iban

  - name: expenses
    tool: submit_expense
    approvers: {call: "sample.py:manager_of"}
    escalate: {after: 2h, to: omar@example.com}
    preview: "sample.py:describe_expense"
    edit: true
    redact: iban

  # For coding agents. examples/coding/approvals.yaml is the longer form.
  - {name: sample settings, read: .env.example, action: allow, quiet: true}
  - {name: secrets, read: [".env*", ~/.ssh], action: deny, reason: It holds secrets.}
  - {name: hard to undo, run: [git push, git reset --hard, sudo]}
  - {name: looking, run: read-only, action: allow, quiet: true}
  - {name: the project, read: ./**, write: ./**, action: allow, quiet: true}
  - name: everyday work
    run: [git add, git commit, mkdir, touch, npm test, go test, cargo test, pytest]
    action: allow
    quiet: true
  - {name: other commands, tool: [Bash, Shell, run_shell_command], grant: 1h}
