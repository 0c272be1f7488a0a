# What approvals.yaml should do with a call: allow, ask or deny. Run them with: nodgate test
- {tool: announce, args: {text: The office is closed on Friday for the move.}, expect: ask}

# A case may also say who asks and where, and which rule, approvers and quorum it expects.
# - {tool: announce, args: {text: Hello}, requester: U024BE7LH, expect: allow, rule: rule 1}
