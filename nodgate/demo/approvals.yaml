# The policy of the demo's sample agent.
admins: ida@example.com

defaults:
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
