name: nodgate
description: Wait for approval in Slack, and then run a command once.
inputs:
  url:
    description: The bot's address.
    required: true
  token:
    description: >-
      One of the bot's NODGATE_API_TOKENS, without its name. Leave it out to use the job's OIDC token.
    default: ""
  tool:
    description: One of the policy's api_tools.
    required: true
  run:
    description: The bash commands to run after a yes.
    required: true
  people:
    description: >-
      A JSON object from GitHub accounts to Slack member IDs or addresses, or to null for a bot.
      Whoever started the run is its requester, and cannot approve. Needed with `token`.
    default: ""
  args:
    description: What the card shows and the rules read, as a JSON object.
    default: "{}"
  channel:
    description: The channel's ID. Without it, the card goes to the requester's DM.
    default: ""
  purpose:
    description: A sentence on why, for the card.
    default: ""
  attach:
    description: Files that the approver reads whole, such as a plan or a diff. One path a line.
    default: ""
  key:
    description: The same key runs once. By default, it stands for this step of this run.
    default: ""
  timeout:
    description: >-
      How long the job can wait for a yes. By default, and at most on GitHub's own runners, until
      half an hour before the job's sixth hour ends.
    default: ""
  working-directory:
    description: Where `run` runs, and `attach` is read. GitHub gives no action `defaults.run`.
    default: ""
runs:
  using: composite
  # Inputs reach the scripts as variables, so a commit message in one cannot become a command.
  # The job's PATH, BASH_ENV and PYTHONPATH may lead into the checkout, which nobody has approved
  # yet. Whole paths, bash's -p and Python's -I keep them out, and leave them to `run`.
  steps:
    - name: Install nodgate
      shell: /bin/bash -p {0}
      run: source "$GITHUB_ACTION_PATH/install.sh"
    - name: Ask, and run
      shell: /bin/bash -p {0}
      env:
        NODGATE_URL: ${{ inputs.url }}
        NODGATE_TOKEN: ${{ inputs.token }}
        GATE_TOOL: ${{ inputs.tool }}
        GATE_RUN: ${{ inputs.run }}
        GATE_ARGS: ${{ inputs.args }}
        GATE_CHANNEL: ${{ inputs.channel }}
        GATE_PEOPLE: ${{ inputs.people }}
        GATE_PURPOSE: ${{ inputs.purpose }}
        GATE_ATTACH: ${{ inputs.attach }}
        GATE_KEY: ${{ inputs.key }}
        GATE_TIMEOUT: ${{ inputs.timeout }}
        GATE_FOLDER: ${{ inputs.working-directory }}
        GATE_ENV: ${{ toJSON(env) }}
        GATE_MATRIX: ${{ toJSON(matrix) }}
      # With exec, the Ctrl-C of a cancelled job reaches nodgate, which withdraws the card.
      run: exec "$RUNNER_TEMP/nodgate/bin/python" -I "$GITHUB_ACTION_PATH/ask.py"
