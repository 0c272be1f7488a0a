# The policy of these examples. With no agent.py beside it, `nodgate run` serves only the API.
admins: "@oncall"
api_tools: [deploy, refund, pay_expense]
rules:
  - tool: deploy
    when: args.env == "staging"
    action: allow
  - tool: deploy
    approvers: "@oncall"
    expire: 2h
    supersedes: args.env
  - tool: [refund, pay_expense]
    approvers: "@finance"
