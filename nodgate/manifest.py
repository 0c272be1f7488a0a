"""The Slack app manifest: the scopes that the bot needs, and some optional ones."""

from typing import Any

# Start-up warns of any of these that is missing, and refuses without chat:write or users:read.
SCOPES = (
    "app_mentions:read",
    "channels:history",
    "channels:read",
    "chat:write",
    "commands",
    "groups:history",
    "groups:read",
    "im:history",
    "im:read",
    "im:write",
    "mpim:history",
    "mpim:read",
    "reactions:write",
    "usergroups:read",
    "users:read",
    "users:read.email",
)
# An app that lacks one of these works without what it adds.
OPTIONAL_SCOPES = {
    "assistant:write": "comes with Slack's agent feature, for the status and the Stop button",
    "files:read": "lets the agent read the files that people attach",
    "files:write": "lets the bot upload long replies and the agent's files",
}
EVENTS = (
    "agent_session_stopped",
    "app_home_opened",
    "app_mention",
    "channel_id_changed",
    "channel_shared",
    "message.channels",
    "message.groups",
    "message.im",
    "message.mpim",
)


def manifest(
    *, command: str = "/approvals", url: str | None = None, guests: bool = False
) -> dict[str, Any]:
    """The manifest for Socket Mode, or for signed HTTP when Slack is given a `url` to call.

    Slack keeps guests from using an agent, so an app for `guests` is not declared as one.
    """
    description = "Asks a person before your agent acts."
    agent = {} if guests else {"agent_view": {"agent_description": description}}
    left_out = {"assistant:write", "agent_session_stopped"} if guests else set()
    request_url = {"request_url": url} if url else {}
    return {
        "display_information": {
            "name": "nodgate",
            "description": description,
        },
        "features": {
            **agent,
            "bot_user": {"display_name": "nodgate", "always_online": True},
            "app_home": {
                "home_tab_enabled": True,
                "messages_tab_enabled": True,
                "messages_tab_read_only_enabled": False,
            },
            "slash_commands": [
                {
                    "command": command,
                    "description": "List and manage approval requests",
                    "usage_hint": "[help]",
                    "should_escape": True,
                    **({"url": url} if url else {}),
                }
            ],
        },
        "oauth_config": {"scopes": {"bot": sorted({*SCOPES, *OPTIONAL_SCOPES} - left_out)}},
        "settings": {
            "event_subscriptions": {"bot_events": sorted({*EVENTS} - left_out), **request_url},
            "interactivity": {"is_enabled": True, **request_url},
            "socket_mode_enabled": url is None,
            "org_deploy_enabled": False,
            "token_rotation_enabled": False,
        },
    }
