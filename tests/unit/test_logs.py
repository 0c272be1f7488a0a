"""Logs are JSON, or readable lines on a terminal."""

import io
import json

import structlog

from nodgate import logs


class Terminal(io.StringIO):
    def isatty(self):
        return True


def logged(stream):
    logs.configure("info", secrets=["hunter2hunter2"], stream=stream)
    structlog.get_logger().info("request.escalated", cause="hunter2hunter2")
    return stream.getvalue()


def test_a_pipe_gets_json():
    line = json.loads(logged(io.StringIO()))
    assert (line["event"], line["cause"]) == ("request.escalated", "[masked]")


def test_a_terminal_gets_a_readable_line():
    line = logged(Terminal())
    assert not line.startswith("{")
    assert "request.escalated" in line
    assert "hunter2" not in line
