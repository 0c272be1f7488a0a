# The policy that the demo gives an agent of your own, unless you name one.
admins: [ida@example.com, kei@example.com]

defaults:
  approvers: "@oncall"
  remind: [10m, 4h]
  escalate:
    - {after: 30m, to: maya@example.com}
    - {after: 2h, to: omar@example.com}
  expire: 1d
  edit: true
  grant: 1h
