# Who may approve what. Name people by e-mail address or user ID, and groups as "@group".
admins: [you@example.com]

defaults:
  # approvers: ["@oncall"]       # without this line, the admins are asked
  remind: [30m, 4h]
  expire: 3d
  self_approval: false           # true lets you approve your own requests, to try it alone

# rules:                         # the first that matches wins
#   - tool: announce
#     when: size(args.text) < 40
#     action: allow
