# A GitHub workflow that deploys after approval in Slack. In another repository, name the action as
# OWNER/nodgate/deploy/action@COMMIT.
name: Deploy
on:
  push:
    branches: [main]
jobs:
  deploy:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
      - uses: ./deploy/action
        with:
          url: ${{ vars.NODGATE_URL }}
          token: ${{ secrets.NODGATE_TOKEN }}
          channel: ${{ vars.CHANNEL }}
          tool: deploy
          args: '{"env": "prod", "commit": "${{ github.sha }}"}'
          requester: ${{ github.event.head_commit.author.email }}
          run: ./deploy.sh
