"""The shell and file tools of coding agents. The hook reads this too, so it imports nothing."""

from typing import Any

_FILE = ["file_path", "path", "absolute_path"]
_EDIT = {"write": _FILE, "old": "old_string", "new": "new_string"}
ROLES: dict[str, dict[str, Any]] = {
    # Claude Code. Codex calls its shell Bash too, and Cursor shares the file tools' names.
    "Bash": {"command": "command"},
    "Monitor": {"command": "command"},
    "PowerShell": {"script": "command"},
    "Read": {"read": _FILE},
    "LS": {"read": ["path"]},
    "Glob": {"read": ["path"]},
    "Grep": {"search": ["path", "file_path", "glob"]},
    "Edit": _EDIT,
    "MultiEdit": _EDIT | {"edits": "edits"},
    "Write": {"write": _FILE, "content": "content"},
    "NotebookEdit": {"write": ["notebook_path"]},
    # Codex
    "apply_patch": {"patch": "command"},
    "view_image": {"read": ["path"]},
    # Gemini CLI
    "run_shell_command": {"command": "command", "folder": "dir_path"},
    "read_file": {"read": _FILE},
    "read_many_files": {"search": ["include", "paths"]},
    "list_directory": {"read": ["dir_path", "path"]},
    "glob": {"read": ["dir_path", "path"]},
    "grep_search": {"search": ["dir_path", "path", "include", "include_pattern"]},
    "replace": _EDIT,
    "write_file": {"write": _FILE, "content": "content"},
    # Cursor
    "Shell": {"command": "command", "folder": "working_directory"},
    "StrReplace": _EDIT,
    "Delete": {"write": _FILE},
}
"""Which argument of each tool is what. `facts.Roles` says what the keys mean."""
HOUSEKEEPING = (
    *("AskUserQuestion", "ExitPlanMode", "request_user_input", "ask_user", "exit_plan_mode"),
    *("ToolSearch", "TodoWrite", "TaskCreate", "TaskGet", "TaskList", "TaskUpdate", "TaskOutput"),
    *("TaskStop", "BashOutput", "KillShell", "EnterPlanMode", "Agent", "Task"),
    *("ListAgents", "ReportFindings", "ScheduleWakeup", "CronList"),
    *("update_plan", "tool_search", "spawn_agent", "wait_agent", "close_agent"),
    "list_agent_models",
    *("write_todos", "update_topic", "enter_plan_mode", "get_internal_docs", "activate_skill"),
    *("invoke_agent", "complete_task", "list_background_processes", "read_background_output"),
    *("tracker_create_task", "tracker_update_task", "tracker_get_task", "tracker_list_tasks"),
    *("tracker_add_dependency", "tracker_visualize"),
)
"""They ask the developer, or touch only the agent's own state. A subagent's calls are hooked."""

FOLDER_FLAGS = ("--dir", "--directory", "--cwd", "--cd", "--prefix")
"""Like -C, they move a command. The hook must look for symlinks wherever the server follows one."""
TOO_MANY_LINKS = "*"
"""A key among a workspace's links: its wildcards reach more than the hook could look at."""
