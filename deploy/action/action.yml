name: nodgate
description: Wait for approval in Slack, and then run a command once.
inputs:
  url:
    description: The bot's address.
    required: true
  token:
    description: One of the bot's NODGATE_API_TOKENS, without its name.
    required: true
  tool:
    description: One of the policy's api_tools.
    required: true
  run:
    description: The bash commands to run after a yes.
    required: true
  args:
    description: What the card shows and the rules read, as a JSON object.
    default: "{}"
  channel:
    description: The channel's ID. Without it, the card goes to the requester's DM.
    default: ""
  requester:
    description: The e-mail address or Slack member ID of the author, who then cannot approve.
    default: ""
  purpose:
    description: A sentence on why, for the card. By default, it names the workflow and the commit.
    default: ""
  key:
    description: The same key runs once. By default, it stands for this step of this run.
    default: ""
runs:
  using: composite
  # Inputs reach the scripts as variables, so a commit message in one cannot become a command.
  steps:
    - name: Install nodgate
      shell: bash
      run: '"$GITHUB_ACTION_PATH/install.sh"'
    - name: Ask, and run
      shell: bash
      env:
        NODGATE_URL: ${{ inputs.url }}
        NODGATE_TOKEN: ${{ inputs.token }}
        GATE_TOOL: ${{ inputs.tool }}
        GATE_RUN: ${{ inputs.run }}
        GATE_ARGS: ${{ inputs.args }}
        GATE_CHANNEL: ${{ inputs.channel }}
        GATE_REQUESTER: ${{ inputs.requester }}
        GATE_PURPOSE: ${{ inputs.purpose }}
        GATE_KEY: ${{ inputs.key }}
        GATE_MATRIX: ${{ toJSON(matrix) }}
      run: exec "$GITHUB_ACTION_PATH/ask.sh"
