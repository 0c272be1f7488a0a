# A GitHub workflow that deploys after approval in Slack. OWNER/nodgate is your copy of nodgate's
# repository: an action from the checkout would be code that nobody has approved.
name: Deploy
on:
  push:
    branches: [main]
jobs:
  deploy:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
      - uses: OWNER/nodgate/deploy/action@COMMIT
        with:
          url: ${{ vars.NODGATE_URL }}
          token: ${{ secrets.NODGATE_TOKEN }}
          channel: ${{ vars.CHANNEL }}
          tool: deploy
          args: '{"env": "prod", "commit": "${{ github.sha }}"}'
          people: ${{ vars.SLACK_IDS }}
          run: ./deploy.sh
