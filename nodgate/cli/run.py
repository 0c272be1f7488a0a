"""`nodgate run`."""

from nodgate.cli.options import Agent, PolicyFile


def run(agent: Agent = None, policy: PolicyFile = None) -> None:
    """Serve an agent in Slack. AGENT defaults to agent.py:agent."""
    from nodgate.server.process import run_server
    from nodgate.settings import load_settings

    run_server(load_settings(nodgate_agent=agent, nodgate_policy=policy))


COMMANDS = (run,)
